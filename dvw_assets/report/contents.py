"""The report's chapters and sections, in order, and what each has to say of a study."""

from typing import NamedTuple

import polars as pl

from dvw_assets.report.charts import Chart
from dvw_assets.report.section import Section, Tables, main_budget
from dvw_assets.report.sections import arms, budgets, chains, depth_width, parts, picking, votes
from dvw_assets.report.words import TableRow
from dvw_assets.study import UNKNOWN_CAP, Study

_CHAPTERS = {
    "Depth against width": depth_width.DEPTH_WIDTH_SECTIONS + parts.PART_SECTIONS,
    "Budgets and votes": budgets.BUDGET_SECTIONS + votes.VOTE_SECTIONS + picking.PICKING_SECTIONS,
    "Models and modes": arms.ARM_SECTIONS,
    "Single chains": chains.CHAIN_SECTIONS,
}


class Finding(NamedTuple):
    chapter: str
    section: Section
    sentences: list[TableRow]
    chart: Chart | None


def for_readers(study: Study, tables: Tables) -> dict[str, pl.DataFrame]:
    """The tables that have rows, as they are shown. The CSV files keep the originals."""
    shown = {name: table for name, table in tables.items() if table.height}
    for name in shown.keys() & {"by_level", "by_subject"} if "splits" in shown else ():
        shown[name] = shown[name].with_columns(budget=main_budget(shown))
    if "own_problems" in shown:
        shown["own_problems"] = shown["own_problems"].with_columns(own=True)
    if "distinct_answers" in shown:
        shown["distinct_answers"] = shown["distinct_answers"].with_columns(
            pl.col("answer").fill_null("(none)")
        )
    if study.whole_chains:
        # Such a cap is the source's limit or its longest chain, and no cut that anyone chose.
        return {name: table.with_columns(pl.col("^cap$") * UNKNOWN_CAP) for name, table in shown.items()}
    return shown


def findings_of(study: Study, tables: Tables) -> list[Finding]:
    """The sections that have their first table and something to say."""
    return [
        Finding(
            chapter,
            section,
            [{"text": each} if isinstance(each, str) else each for each in said],
            section.chart(study, tables) if section.chart else None,
        )
        for chapter, sections in _CHAPTERS.items()
        for section in sections
        if section.tables[0] in tables and (said := section.sentences(study, tables))
    ]
