"""The advice at every budget."""

import polars as pl

from dvw_assets.report import charts
from dvw_assets.report.charts import Chart
from dvw_assets.report.section import Section, Tables
from dvw_assets.report.words import ACCURACY_AXIS, ARM_NAME, arm_names, by_arm, highest, percent
from dvw_assets.study import Study

_LIMITS = {"hard": "A limit on every problem", "average": "A limit on the average"}


def _sentences(_: Study, tables: Tables) -> list[str]:
    sentences = []
    for arm, rows in by_arm(tables["advice_by_budget"].filter(limit="hard")):
        ends = [highest(rows, -pl.col("budget")), highest(rows, "budget")][: rows.height]
        reach = ", and ".join(
            f"{percent(row['accuracy'])} within {row['budget']:,} tokens (it spends {row['tokens']:,.0f})"
            for row in ends
        )
        sentences.append(f"{arm}: the advised strategy scores {reach}.")
    return sentences


def _chart(study: Study, tables: Tables) -> Chart:
    return charts.lines(
        tables["advice_by_budget"],
        x=pl.col("tokens"),
        y="accuracy",
        series=ARM_NAME,
        panel=pl.col("limit").replace_strict(_LIMITS),
        order=arm_names(study),
        intervals="band",
        x_label="Tokens spent on a problem, on average",
        y_label=ACCURACY_AXIS,
    )


BUDGET_SECTIONS = [
    Section(
        "advice",
        "What does each budget buy?",
        ("advice_by_budget", "advice", "strategy_front"),
        _sentences,
        _chart,
        "The strategy advised at each budget, with 95% bands. Each is scored by replaying the stored chains, "
        "on problems that had no part in choosing it.",
    )
]
