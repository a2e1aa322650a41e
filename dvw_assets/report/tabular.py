"""A result table as CSV, and as the text that a reader sees."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypedDict

import polars as pl

from dvw_assets.report.charts import place_of
from dvw_assets.report.words import ARM_NAME, cap_name, named, points, signed
from dvw_assets.study import arm_label

_DIFFERENCES = re.compile("delta|contribution|gain|gap|margin|error")
_AMOUNTS = re.compile("tokens|seconds|bytes")
_RATIOS = {"p", "p_adjusted", "widening"}
_LABELS = {
    "model": "Model",
    "other_model": "Compared with",
    "n": "Chains",
    "maj": "Accuracy",
    "other_maj": "Its accuracy",
    "pass": "Any chain right",
    "selection_gap": "Missed by the vote",
    "delta": "Difference",
    "delta_corrected": "Less luck",
    "p": "p",
    "p_adjusted": "Adjusted p",
    "significant": "Clear",
    "winner": "Verdict",
    "problem_id": "Problem",
    "published_maj": "Published",
    "summary": "Advice",
    "tokens": "Tokens spent",
    "gold": "Expected answer",
    "correct": "Right",
    "source_correct": "Right in the source",
}
# The names that are merged into their model's column, and what the answer's own words say better.
_NOT_SHOWN = {"mode", "other_mode", "instructions", "notes", "own"}
_LONGEST_CELL = 300
# What a spreadsheet would run as a formula.
_FORMULA = r"^\s*[=+\-@]|^[\t\r]"
_NUMBER = r"^-?\d+(\.\d+)?$"


class ShownColumn(TypedDict):
    name: str
    label: str
    unit: str
    numeric: bool
    cells: list[str]
    ranges: list[str] | None


class Shown(TypedDict):
    columns: list[ShownColumn]
    places: list[dict[str, Any] | None]  # for each row, which problems are behind it


def to_csv(table: pl.DataFrame) -> bytes:
    flat = table.with_columns(pl.col(pl.List(pl.String)).list.join("; "))
    text = pl.col(pl.String)
    risky = text.str.contains(_FORMULA) & ~text.str.contains(_NUMBER)
    safe = flat.with_columns(
        pl.when(risky).then(pl.lit("'") + text).otherwise(text).name.keep(),
        pl.col(pl.Float64).round(8) + 0.0,
    )
    return safe.write_csv().encode()


def unit_of(column: pl.Series) -> str:
    """`%` or `points` for what is stored as a fraction, else nothing."""
    if not column.dtype.is_float() or column.name in _RATIOS or _AMOUNTS.search(column.name):
        return ""
    return "points" if _DIFFERENCES.search(column.name) else "%"


def shown(table: pl.DataFrame, only: Sequence[str] = (), labels: Mapping[str, str] = {}) -> Shown:
    """Fractions become percent, an estimate shares a cell with its range, and an arm has one column."""
    ends = {f"{name}_{end}" for name in table.columns for end in ("low", "high")}
    only = only or [name for name in table.columns if name not in ends | _NOT_SHOWN]
    places = table.with_columns(place=place_of(table))["place"].to_list()
    if "other_mode" in table.columns:
        table = table.with_columns(other_model=named(arm_label, "other_model", "other_mode"))
    if "mode" in table.columns:
        table = table.with_columns(model=ARM_NAME)
    columns = []
    for name in only:
        ranges = None
        if f"{name}_low" in table.columns:
            lows, highs = (_texts(table[f"{name}_{end}"]) for end in ("low", "high"))
            ranges = [low and f"{low} to {high}" for low, high in zip(lows, highs, strict=True)]
        columns.append(
            ShownColumn(
                name=name,
                label={**_LABELS, **labels}.get(name) or name.replace("_", " ").capitalize(),
                unit=unit_of(table[name]),
                numeric=table[name].dtype.is_numeric(),
                cells=_texts(table[name]),
                ranges=ranges,
            )
        )
    return Shown(columns=columns, places=places)


def _texts(column: pl.Series) -> list[str]:
    form: Callable[[Any], str]
    if unit := unit_of(column):
        form = signed if unit == "points" else points
    elif column.dtype == pl.Boolean:
        form = {True: "yes", False: "no"}.__getitem__
    elif column.name == "cap":
        form = cap_name
    elif column.dtype.is_numeric():
        form = ("{:.2g}" if column.name in _RATIOS else "{:,.0f}").format
    else:
        form = _brief
    return ["" if value is None else form(value) for value in column.to_list()]


def _brief(text: object) -> str:
    whole = str(text)
    return whole if len(whole) <= _LONGEST_CELL else f"{whole[:_LONGEST_CELL]}…"
