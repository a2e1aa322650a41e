"""A chart as plain data, which the page draws for the screen and Matplotlib for paper.

There are three kinds: lines with intervals, stacked shares, and grids of numbers. Each is made from a result
table and expressions that say what goes where. Fractions are drawn in percent.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from math import log2
from typing import Literal

import polars as pl

from dvw_assets.report.words import TableRow, named, percent, signed

# The columns of a row that say which problems are behind it.
_PLACES = (
    *("model", "mode", "other_model", "other_mode", "difficulty", "level", "subject"),
    *("limit", "budget", "n", "cap", "next_cap", "problem_id", "own", "strategy"),
)
_ONE_PANEL = pl.lit("")
_POWERS_OF_TWO = [2**power for power in range(33)]
_DOUBLINGS = [1, 2, 4, 8, 16, 32, 64, *(125 * 2**power for power in range(26))]


@dataclass(frozen=True)
class Chart:
    """All panels share both scales."""

    kind: Literal["lines", "stacks", "grid"]
    x_label: str
    y_label: str
    # Each panel's points: series, x, y, low, high, `at` and `text` (x and y in words), and `place`.
    panels: dict[str, list[TableRow]]
    ticks: list[tuple[float, str]]
    # Each series' style: a number for a line, or a fill's colour and hatching. In a grid, its row.
    series: Mapping[str, int | tuple[str, str]] = field(default_factory=dict)
    x_range: tuple[float, float] = (0, 1)
    y_range: tuple[float, float] = (0, 100)  # of a grid: what its colours span
    intervals: Literal["bars", "band"] | None = None
    joined: bool = True
    ring: str = ""  # what the ringed points are
    heading: str = ""
    baseline: bool = False  # a rule at zero, for differences


def place_of(table: pl.DataFrame) -> pl.Expr:
    columns = [name for name in _PLACES if name in table.columns]
    return pl.struct(columns) if columns else pl.lit(None)


def lines(
    table: pl.DataFrame,
    *,
    x: pl.Expr,
    y: str,
    series: pl.Expr,
    x_label: str,
    y_label: str,
    panel: pl.Expr = _ONE_PANEL,
    order: Sequence[str] = (),
    x_order: Sequence[str] = (),
    intervals: Literal["bars", "band"] | None = "bars",
    joined: bool = True,
    zero: bool = False,
    ringed: tuple[str, pl.Expr] | None = None,
) -> Chart:
    """A text `x` is spaced evenly (in `x_order`, or as it appears), and a number logarithmically.

    `order` lists every series that the study could have, so that each keeps its colour in all figures.
    `ringed` names some points and picks them out.
    """
    differences = y == "delta"
    form = signed if differences else percent
    low, high = (f"{y}_low", f"{y}_high") if intervals else (y, y)
    words = "{} (95% range {} to {})" if intervals else "{}"
    points = table.select(
        x=x,
        series=series,
        panel=panel,
        y=100 * pl.col(y),
        low=100 * pl.col(low),
        high=100 * pl.col(high),
        text=pl.format(words, *(named(form, name) for name in ((y, low, high) if intervals else (y,)))),
        ringed=ringed[1] if ringed else False,
        place=place_of(table),
    )
    shown = _distinct(points["series"])
    styles = {name: index for index, name in enumerate(order or shown) if name in shown}
    if points["x"].dtype != pl.String:
        ticks, x_range = _doublings(points["x"].clip(1).to_list())
        points = points.with_columns(pl.col("x").clip(1).log(2), at=named("{:,.0f}".format, "x"))
    else:
        points, ticks, x_range = _evenly(points, x_order)
        spread = min(0.07, 0.5 / len(styles))
        shift = {name: spread * (rank - (len(styles) - 1) / 2) for rank, name in enumerate(styles)}
        points = points.with_columns(pl.col("x") + pl.col("series").replace_strict(shift))
    ends = [*points["low"], *points["high"], *[0] * (zero or differences)]
    margin = max(0.05 * (max(ends) - min(ends)), 1)
    y_range = (min(ends) - margin if differences else max(min(ends) - margin, 0), max(ends) + margin)
    panels = {title: sorted(rows, key=lambda row: row["x"]) for title, rows in _panels(points).items()}
    ring = ringed[0] if ringed else ""
    frame = (x_label, y_label, panels, ticks, styles, x_range, y_range)
    return Chart("lines", *frame, intervals, joined, ring, baseline=differences)


def stacks(
    table: pl.DataFrame,
    *,
    x: pl.Expr,
    y: str,
    part: pl.Expr,
    panel: pl.Expr,
    fills: Mapping[str, tuple[str, str]],
    x_label: str,
    y_label: str,
) -> Chart:
    """`fills` gives each part's colour and hatching, from the bottom up."""
    shares = table.select(
        x=x, series=part, panel=panel, y=100 * pl.col(y), text=named(percent, y), place=place_of(table)
    )
    shares, ticks, x_range = _evenly(shares)
    top = pl.col("y").cum_sum().over("panel", "x", order_by=pl.col("series").cast(pl.Enum(list(fills))))
    styles = {name: fill for name, fill in fills.items() if name in shares["series"]}
    panels = _panels(shares.with_columns(low=top - pl.col("y"), high=top))
    return Chart("stacks", x_label, y_label, panels, ticks, styles, x_range)


def grid(
    table: pl.DataFrame,
    *,
    x: pl.Expr,
    y: pl.Expr,
    value: str,
    heading: str,
    x_label: str,
    y_label: str = "",
    panel: pl.Expr = _ONE_PANEL,
) -> Chart:
    """A numeric `x` ascends. A table with a `significant` column holds differences, and gets stars."""
    tested = "significant" in table.columns
    text = named(signed, value) if tested else named(percent, value).str.strip_suffix("%")
    cells = table.select(
        x=x,
        series=y,
        panel=panel,
        y=100 * pl.col(value),
        text=pl.when("significant" if tested else False).then(text + "*").otherwise(text),
        place=place_of(table),
    )
    columns = cells["x"].sort() if cells["x"].dtype.is_numeric() else cells["x"]
    cells, ticks, x_range = _evenly(cells.cast({"x": pl.String}), _distinct(columns.cast(pl.String)))
    rows = {name: row for row, name in enumerate(_distinct(cells["series"]))}
    reach = max(10, *cells["y"].abs())
    y_range = (-reach, reach) if tested else (min(reach - 10, *cells["y"]), reach)
    return Chart("grid", x_label, y_label, _panels(cells), ticks, rows, x_range, y_range, heading=heading)


def _distinct(values: pl.Series) -> list[str]:
    return values.unique(maintain_order=True).to_list()


def _panels(points: pl.DataFrame) -> dict[str, list[TableRow]]:
    short = points.with_columns(pl.col(pl.Float64).round(3))
    return {rows["panel"][0]: rows.drop("panel").to_dicts() for rows in short.partition_by("panel")}


def _evenly(
    points: pl.DataFrame, order: Sequence[str] = ()
) -> tuple[pl.DataFrame, list[tuple[float, str]], tuple[float, float]]:
    """Names at x = 0, 1, ..."""
    names = list(order) or _distinct(points["x"])
    placed = points.with_columns(at="x", x=pl.col("x").replace_strict(names, range(len(names))))
    return placed, list(enumerate(names)), (-0.5, len(names) - 0.5)


def _doublings(values: list[float]) -> tuple[list[tuple[float, str]], tuple[float, float]]:
    """Ticks at the doublings of a round number, or at the ends of a range that holds too few."""
    low, high = min(values), max(values)
    margin = max(high / low, 2) ** 0.05
    ladder = _POWERS_OF_TWO if high in _POWERS_OF_TWO else _DOUBLINGS
    marks = [mark for mark in ladder if low / margin <= mark <= high * margin]
    if len(marks) < 2:
        marks = sorted({round(low), round(high)} if high > 1.1 * low else {round(high)})
    return [(log2(mark), f"{mark:,}") for mark in marks], (log2(low / margin), log2(high * margin))
