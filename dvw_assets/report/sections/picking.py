"""How well an answer is picked from among the chains."""

import polars as pl

from dvw_assets.report import charts
from dvw_assets.report.charts import Chart
from dvw_assets.report.section import Section, Tables
from dvw_assets.report.words import (
    ACCURACY_AXIS,
    ARM_NAME,
    CAP_AXIS,
    CAP_NAME,
    arm_names,
    at_cap,
    by_arm,
    difference,
    highest,
    named,
    overall,
    percent,
    split_name,
    tested,
)
from dvw_assets.study import Study
from dvw_assets.wording import counted


def _score_sentences(_: Study, tables: Tables) -> list[str]:
    return [
        f"{arm}: with {counted(row['n'], 'chain')}, {row['selection']} scores {percent(row['accuracy'])} and "
        f"the plain vote {percent(row['maj'])}: {tested(row)}."
        for arm, rows in by_arm(tables["by_score"])
        for row in rows.filter(pl.col("n") == pl.col("n").max()).to_dicts()
    ]


def _score_chart(_: Study, tables: Tables) -> Chart:
    return charts.lines(
        tables["by_score"].sort("n", maintain_order=True),
        x=pl.col("n").cast(pl.String),
        y="delta",
        series=pl.col("selection"),
        panel=ARM_NAME,
        x_label="Chains to choose from",
        y_label="Gain over the plain vote (points)",
    )


def _widest_votes(tables: Tables) -> pl.DataFrame:
    return overall(tables["surface"]).filter(
        pl.col("n") > 1, pl.col("n") == pl.col("n").max().over("model", "mode", "cap")
    )


def _selection_sentences(_: Study, tables: Tables) -> list[str]:
    return [
        f"{arm}: the gap is widest with {split_name(row)}, where some chain is right on "
        f"{percent(row['pass'])} of problems and the vote on {percent(row['maj'])}: "
        f"{difference(row, 'selection_gap')}."
        for arm, rows in by_arm(_widest_votes(tables))
        for row in [highest(rows, "selection_gap")]
    ]


def _selection_chart(study: Study, tables: Tables) -> Chart:
    return charts.lines(
        _widest_votes(tables).sort("cap", maintain_order=True),
        x=pl.col("cap") if tables["surface"]["cap"].n_unique() > 1 else CAP_NAME,
        y="selection_gap",
        series=ARM_NAME,
        order=arm_names(study),
        intervals="band",
        x_label=CAP_AXIS,
        y_label="Right answer present, vote wrong (points)",
        zero=True,
    )


def _end_caps(tables: Tables) -> pl.DataFrame:
    cap = pl.col("cap")
    return (
        tables["vote_share"].filter((cap == cap.min()) | (cap == cap.max())).sort("cap", maintain_order=True)
    )


def _share_sentences(_: Study, tables: Tables) -> list[str]:
    sentences = []
    for arm, rows in by_arm(_end_caps(tables)):
        for bands in rows.partition_by("cap"):
            most, least = highest(bands, "share"), highest(bands, -pl.col("share"))
            ends = ", and ".join(
                f"{percent(row['accuracy'])} when {row['band']} of chains agree "
                f"({counted(row['problems'], 'problem')})"
                for row in ([most, least] if least != most else [most])
            )
            sentences.append(f"{arm}: {at_cap(most['cap'])}, the vote's accuracy is {ends}.")
    return sentences


def _share_chart(study: Study, tables: Tables) -> Chart:
    rows = _end_caps(tables)
    return charts.lines(
        rows,
        x=pl.col("band"),
        x_order=rows["band"].unique().sort().to_list(),
        y="accuracy",
        series=ARM_NAME,
        panel=named(lambda cap: at_cap(cap).capitalize(), "cap"),
        order=arm_names(study),
        x_label="Share of the chains that give the winning answer",
        y_label=ACCURACY_AXIS,
    )


PICKING_SECTIONS = [
    Section(
        "scores",
        "Do the chains' scores choose better than a vote?",
        ("by_score",),
        _score_sentences,
        _score_chart,
        "Each chain came with a score, such as a reward model's. Best of n takes the chain that scores "
        "highest, and the weighted vote adds up the scores behind each answer. With 95% ranges.",
    ),
    Section(
        "selection_gap",
        "How often is the right answer there, and the vote misses it?",
        ("surface",),
        _selection_sentences,
        _selection_chart,
        "What a perfect judge would add to the vote of all of a problem's chains, with 95% bands.",
    ),
    Section(
        "vote_share",
        "Can agreement be trusted?",
        ("vote_share",),
        _share_sentences,
        _share_chart,
        "Accuracy of the vote of all of a problem's chains, by how many of them agree, with 95% ranges.",
    ),
]
