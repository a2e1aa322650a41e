"""The same comparison within levels and subjects."""

import polars as pl

from dvw_assets.report import charts
from dvw_assets.report.charts import Chart
from dvw_assets.report.section import Section, Tables
from dvw_assets.report.sections.depth_width import by_split, easiest_first
from dvw_assets.report.words import (
    ACCURACY_AXIS,
    ARM_NAME,
    GAIN_AXIS,
    SPLIT_AXIS,
    SPLIT_NAME,
    by_arm,
    highest,
    percent,
    signed,
    split_name,
    tested,
)
from dvw_assets.study import Study
from dvw_assets.wording import counted

_MOST_SUBJECTS = 20


def _level_sentences(_: Study, tables: Tables) -> list[str]:
    sentences = []
    for arm, rows in by_arm(tables["by_level"]):
        thinnest = rows.filter(pl.col("n") == pl.col("n").max()).sort("level").to_dicts()
        ends = " and ".join(
            f"{signed(row['delta'])} points on level {row['level']}"
            for row in thinnest[:1] + thinnest[1:][-1:]
        )
        sentences.append(f"{arm}: {split_name(thinnest[0])} minus one chain is {ends}.")
    return sentences


def _level_chart(_: Study, tables: Tables) -> Chart:
    rows = tables["by_level"]
    return charts.lines(
        rows,
        x=pl.col("level").cast(pl.String),
        x_order=[str(level) for level in rows["level"].unique().sort()],
        y="delta",
        series=SPLIT_NAME,
        panel=ARM_NAME,
        x_label="Level",
        y_label=GAIN_AXIS,
    )


def _difficulty_sentences(_: Study, tables: Tables) -> list[str]:
    sentences = []
    for arm, rows in by_arm(tables["splits"].filter(pl.col("difficulty") != "all")):
        bests = [highest(group, "maj") for group in rows.partition_by("difficulty")]
        listed = ", ".join(
            f"{split_name(row)} on {row['difficulty']} ({percent(row['maj'])})" for row in bests
        )
        sentences.append(f"{arm}: the split that scores highest is {listed}.")
    return sentences


def _difficulty_chart(study: Study, tables: Tables) -> Chart:
    return by_split(study, easiest_first(study, tables["splits"]), pl.col("difficulty"))


def _effect_sentences(_: Study, tables: Tables) -> list[str]:
    sentences = []
    for (factor,), rows in tables["effects"].partition_by("factor", as_dict=True).items():
        largest = highest(rows, pl.col("delta").abs())
        sentences.append(
            f"The {factor} clearly changes what splitting gains in {rows['significant'].sum()} of "
            f"{counted(rows.height, 'comparison')}. The largest change is {largest['comparison']} at "
            f"{split_name(largest)}: {tested(largest)}."
        )
    return sentences


def _effect_chart(_: Study, tables: Tables) -> Chart:
    return charts.grid(
        tables["effects"].sort("n", maintain_order=True),
        x=SPLIT_NAME,
        y=pl.col("comparison"),
        value="delta",
        heading="Change in split minus one chain (points); * marks a clear one",
        x_label=SPLIT_AXIS,
    )


def _subject_sentences(_: Study, tables: Tables) -> list[str]:
    sentences = []
    for arm, splits in by_arm(tables["subjects"]):
        rows = splits.filter(pl.col("n") == pl.col("n").min())
        best_in = rows.join(splits.group_by("subject").agg(pl.col("maj").max()), on=["subject", "maj"]).height
        ends = [highest(rows, -pl.col("maj")), highest(rows, "maj")][: rows.height]
        reach = " to ".join(f"{percent(row['maj'])} on {row['subject']}" for row in ends)
        sentence = f"{arm}: {split_name(ends[0])} scores {'from ' * (len(ends) > 1)}{reach}."
        unbeaten = f" Nothing scores higher in {best_in} of {counted(rows.height, 'subject')}."
        sentences.append(sentence + unbeaten * (splits.height > rows.height))
    if "by_subject" in tables and (tests := tables["by_subject"]).height:
        sentences.append(
            f"A split differs clearly from one chain in {tests['significant'].sum()} of "
            f"{counted(tests.height, 'comparison')}."
        )
    return sentences


def _subject_chart(_: Study, tables: Tables) -> Chart:
    rows = tables["subjects"]
    largest = rows.sort(-pl.col("problems"), "subject")["subject"].unique(maintain_order=True)[
        :_MOST_SUBJECTS
    ]
    return charts.grid(
        rows.filter(pl.col("subject").is_in(largest.implode())).sort("n", "subject", maintain_order=True),
        x=SPLIT_NAME,
        y=pl.col("subject"),
        value="maj",
        panel=ARM_NAME,
        heading=ACCURACY_AXIS,
        x_label=SPLIT_AXIS,
    )


PART_SECTIONS = [
    Section(
        "difficulty",
        "Does the best split depend on difficulty?",
        ("splits",),
        _difficulty_sentences,
        _difficulty_chart,
        "Accuracy of each split within each group of levels, with 95% ranges.",
    ),
    Section(
        "levels",
        "What does splitting cost at each level?",
        ("by_level",),
        _level_sentences,
        _level_chart,
        "Each split minus one chain on the same problems, with 95% ranges. Below zero, one chain is ahead.",
    ),
    Section(
        "subjects",
        "Does the best split depend on the subject?",
        ("subjects", "by_subject"),
        _subject_sentences,
        _subject_chart,
        f"Accuracy of each split within each subject, for at most the {_MOST_SUBJECTS} largest. A subject "
        "has few problems, so read the tables' ranges before trusting a difference.",
    ),
    Section(
        "effects",
        "Which matters more: difficulty, model or mode?",
        ("effects",),
        _effect_sentences,
        _effect_chart,
        "Each row takes what splitting gains on one side, minus what it gains on the other. Orange means "
        "that splitting does worse on the side named first.",
    ),
]
