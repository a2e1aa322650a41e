"""How the report names things and writes numbers."""

from collections.abc import Callable, Iterator
from math import floor
from typing import Any

import polars as pl

from dvw_assets.study import UNKNOWN_CAP, Study, arm_label
from dvw_assets.wording import counted

TableRow = dict[str, Any]
ACCURACY_AXIS = "Accuracy (%)"
CAP_AXIS = "Cap (tokens)"
GAIN_AXIS = "Split minus one chain (points)"
SPLIT_AXIS = "Split (chains × tokens each)"


def cap_name(cap: int) -> str:
    return "full length" if cap == UNKNOWN_CAP else f"{cap:,}"


def at_cap(cap: int) -> str:
    return "at full length" if cap == UNKNOWN_CAP else f"at {cap:,} tokens"


def split_label(n: int, cap: int) -> str:
    return counted(n, "chain") if cap == UNKNOWN_CAP else f"{n} × {cap:,}"


def split_name(row: TableRow) -> str:
    return split_label(row["n"], row["cap"])


def arm_name(row: TableRow) -> str:
    return arm_label(row["model"], row["mode"])


def named(name: Callable[..., str], *columns: str) -> pl.Expr:
    """A function of some columns, called once for each distinct row. Null where one of them is."""

    def names(rows: pl.Series) -> pl.Series:
        values = rows.struct.unnest().rows()
        known = {value: name(*value) for value in set(values) if None not in value}
        return pl.Series([known.get(value) for value in values], dtype=pl.String)

    return pl.struct(columns).map_batches(names, return_dtype=pl.String, is_elementwise=True)


ARM_NAME = named(arm_label, "model", "mode")
CAP_NAME = named(cap_name, "cap")
SPLIT_NAME = named(split_label, "n", "cap")


def arm_names(study: Study) -> list[str]:
    return [arm_label(*arm) for arm in study.arms]


def by_arm(table: pl.DataFrame) -> Iterator[tuple[str, pl.DataFrame]]:
    for rows in table.partition_by("model", "mode"):
        yield arm_label(rows["model"][0], rows["mode"][0]), rows


def overall(table: pl.DataFrame) -> pl.DataFrame:
    return table.filter(difficulty="all")


def highest(table: pl.DataFrame, by: str | pl.Expr) -> TableRow:
    """The first row that is highest."""
    return table.sort(by, descending=True, maintain_order=True, nulls_last=True).row(0, named=True)


def points(fraction: float) -> str:
    """Every output rounds here, and rounds halves up: 86.75 summed in two orders must not read two ways."""
    tenths = floor(1000 * abs(fraction) + 0.501)
    return f"{'−' * (fraction < 0 < tenths)}{tenths / 10:.1f}"


def percent(fraction: float) -> str:
    return f"{points(fraction)}%"


def signed(fraction: float) -> str:
    text = points(fraction)
    return f"+{text}" if fraction > 0 and text != "0.0" else text


def span(row: TableRow, name: str, form: Callable[[float], str] = percent) -> str:
    return f"{form(row[f'{name}_low'])} to {form(row[f'{name}_high'])}"


def difference(row: TableRow, name: str = "delta") -> str:
    return f"{signed(row[name])} points (95% range {span(row, name, signed)})"


def tested(row: TableRow) -> str:
    return difference(row) + ("" if row["significant"] else ", which could be chance")
