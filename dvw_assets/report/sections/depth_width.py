"""One long chain against the splits of the same budget."""

import polars as pl

from dvw_assets.report import charts
from dvw_assets.report.charts import Chart
from dvw_assets.report.section import Section, Tables
from dvw_assets.report.words import (
    ACCURACY_AXIS,
    ARM_NAME,
    GAIN_AXIS,
    SPLIT_AXIS,
    SPLIT_NAME,
    arm_name,
    arm_names,
    by_arm,
    difference,
    highest,
    named,
    overall,
    percent,
    split_name,
)
from dvw_assets.study import Study
from dvw_assets.wording import counted

_TWO_CHAINS = (
    "Two chains can only agree or tie, so their vote scores what one of them does. The two-chain split "
    "therefore measures the shorter cap, not voting."
)


def _splits_sentences(_: Study, tables: Tables) -> list[str]:
    sentences = []
    for arm, rows in by_arm(overall(tables["splits"])):
        best, thinnest = highest(rows, "maj"), highest(rows, "n")
        sentence = (
            f"{arm}: {split_name(best)} scores highest, {percent(best['maj'])} on "
            f"{counted(best['problems'], 'problem')}, and stays highest in {percent(best['chance_best'])} "
            "of random redraws of the problems."
        )
        thin = f" The widest split, {split_name(thinnest)}, scores {percent(thinnest['maj'])}."
        sentences.append(sentence + thin * (thinnest != best))
    return [*sentences, *[_TWO_CHAINS] * (2 in tables["splits"]["n"])]


def by_split(study: Study, rows: pl.DataFrame, panel: pl.Expr) -> Chart:
    return charts.lines(
        rows.sort("n", maintain_order=True),
        x=SPLIT_NAME,
        y="maj",
        series=ARM_NAME,
        panel=panel,
        order=arm_names(study),
        x_label=SPLIT_AXIS,
        y_label=ACCURACY_AXIS,
        ringed=("two chains: no real vote", pl.col("n") == 2) if 2 in rows["n"] else None,
    )


def _splits_chart(study: Study, tables: Tables) -> Chart:
    return by_split(study, overall(tables["splits"]), named("A budget of {:,} tokens".format, "budget"))


def _verdict_sentences(_: Study, tables: Tables) -> list[str]:
    return [
        f"{arm_name(row)}: “{row['claim']}” is {row['verdict']}. On "
        f"{counted(row['problems'], 'problem')}, the best vote minus one chain is {difference(row)}."
        for row in tables["verdicts"].to_dicts()
    ]


def _verdict_chart(study: Study, tables: Tables) -> Chart | None:
    if tables["best_vote"]["difficulty"].n_unique() == 1:
        return None
    return charts.lines(
        easiest_first(study, tables["best_vote"]),
        x=pl.col("difficulty"),
        y="delta",
        series=ARM_NAME,
        order=arm_names(study),
        x_label="Difficulty",
        y_label="Best vote minus one chain (points)",
        joined=False,
    )


def _budget_sentences(_: Study, tables: Tables) -> list[str]:
    sentences = []
    for arm, rows in by_arm(overall(tables["same_budget"])):
        one, votes, unclear = ((rows["winner"] == side).sum() for side in ("one chain", "vote", "unclear"))
        sentences.append(
            f"{arm}: of {counted(rows.height, 'comparison')} at the same budget, one chain wins {one}, the "
            f"split wins {votes}, and the data cannot settle {unclear}."
        )
    return sentences


def _budget_chart(_: Study, tables: Tables) -> Chart:
    return charts.grid(
        overall(tables["same_budget"]).sort("budget", descending=True, maintain_order=True),
        x=pl.col("n"),
        y=named("{:,}".format, "budget"),
        value="delta",
        panel=ARM_NAME,
        heading=f"{GAIN_AXIS}; * marks a clear one",
        x_label="Chains that share the budget",
        y_label="Budget (tokens)",
    )


def easiest_first(study: Study, rows: pl.DataFrame) -> pl.DataFrame:
    return rows.sort(pl.col("difficulty").cast(pl.Enum(list(study.difficulties))), maintain_order=True)


DEPTH_WIDTH_SECTIONS = [
    Section(
        "splits",
        "Think once at length, or make several short attempts and vote?",
        ("splits",),
        _splits_sentences,
        _splits_chart,
        "Accuracy of each split of the budget, with 95% ranges. The splits share their problems, so "
        "their differences are known more precisely than these ranges suggest.",
    ),
    Section(
        "verdicts",
        "Does the best vote beat one chain?",
        ("verdicts", "best_vote", "decisions"),
        _verdict_sentences,
        _verdict_chart,
        "The best vote of three chains or more minus one chain, with 95% ranges that allow for the luck of "
        "picking the best. A verdict must also hold when all comparisons are counted, so it can be "
        "inconclusive where a range excludes zero.",
    ),
    Section(
        "winner_map",
        "Does the winner change with the budget?",
        ("same_budget",),
        _budget_sentences,
        _budget_chart,
        "Orange favours one chain and blue the split. A star marks a difference that is clear even when all "
        "these comparisons are counted.",
    ),
]
