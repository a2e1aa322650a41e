"""A section of the report as one declaration."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from dvw_assets.report.charts import Chart
from dvw_assets.report.words import TableRow
from dvw_assets.study import Study

Tables = Mapping[str, pl.DataFrame]


@dataclass(frozen=True)
class Section:
    """Shown if its first table has rows.

    Sentences are plain text. One that says "problem ID" is a row, with `text` and where that problem is.
    """

    name: str  # the anchor, and the figure's file name
    question: str
    tables: tuple[str, ...]
    sentences: Callable[[Study, Tables], Sequence[str | TableRow]]
    chart: Callable[[Study, Tables], Chart | None] | None = None
    caption: str = ""


def main_budget(tables: Tables) -> int:
    """From the tables and not the study: a cap that most problems still lack has no results."""
    budgets = tables["splits"]["budget"] if "splits" in tables else tables["surface"]["cap"]
    return int(max(budgets))
