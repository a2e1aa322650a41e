"""What votes cost and gain, at every size and cap."""

import polars as pl

from dvw_assets.report import charts
from dvw_assets.report.charts import Chart
from dvw_assets.report.section import Section, Tables, main_budget
from dvw_assets.report.words import (
    ACCURACY_AXIS,
    ARM_NAME,
    CAP_AXIS,
    CAP_NAME,
    arm_names,
    at_cap,
    by_arm,
    highest,
    overall,
    percent,
    split_name,
    tested,
)
from dvw_assets.study import Study

_VOTE_AXIS = "Chains in the vote"
_GRID_CAPS = 8
# Votes of powers of two exist at every cap, so they compare like with like.
_POWER_OF_TWO = (pl.col("n") & (pl.col("n") - 1)) == 0


def _cost_sentences(_: Study, tables: Tables) -> list[str]:
    sentences, budget = [], main_budget(tables)
    for arm, rows in by_arm(tables["front"]):
        affordable = rows.filter(pl.col("tokens") <= budget)
        top = highest(rows, "maj")
        sentence = (
            f"{arm}: fixed splits peak at {percent(top['maj'])} with {split_name(top)}, for "
            f"{top['tokens']:,.0f} tokens."
        )
        if affordable.height and (best := highest(affordable, "maj")) != top:
            sentence += (
                f" The best of them that averages {budget:,} tokens or fewer is {split_name(best)}: "
                f"{percent(best['maj'])} for {best['tokens']:,.0f}."
            )
        sentences.append(sentence)
    return sentences


def _cost_chart(study: Study, tables: Tables) -> Chart:
    splits = {"The splits of the budget": overall(tables["splits"])} if "splits" in tables else {}
    longest = tables["surface"].filter(pl.col("cap") <= main_budget(tables))["cap"].max()
    panels = {**splits, "The best at each cost": tables["front"]}
    points = pl.concat(
        [rows.with_columns(title=pl.lit(title)) for title, rows in panels.items()], how="diagonal"
    )
    return charts.lines(
        points.drop_nulls("tokens"),
        panel=pl.col("title"),
        ringed=("one chain, longest cap", (pl.col("n") == 1) & (pl.col("cap") == longest)),
        x=pl.col("tokens"),
        y="maj",
        series=ARM_NAME,
        order=arm_names(study),
        intervals=None,
        x_label="Tokens spent on a problem, on average",
        y_label=ACCURACY_AXIS,
    )


def _surface_sentences(_: Study, tables: Tables) -> list[str]:
    sentences = []
    for arm, rows in by_arm(overall(tables["surface"])):
        low, high = highest(rows, -pl.col("maj")), highest(rows, "maj")
        reach = f"runs from {percent(low['maj'])} with {split_name(low)} to" if low != high else "is"
        sentences.append(f"{arm}: accuracy {reach} {percent(high['maj'])} with {split_name(high)}.")
    return sentences


def _surface_chart(study: Study, tables: Tables) -> Chart:
    caps = sorted(tables["surface"]["cap"].unique())
    if len(caps) > _GRID_CAPS:
        # The longest cap in each halving of the longest of all.
        caps = list({(caps[-1] // cap).bit_length(): cap for cap in caps}.values())
    return charts.grid(
        overall(tables["surface"]).filter(pl.col("cap").is_in(caps), _POWER_OF_TWO | (study.samples < 4)),
        x=pl.col("n"),
        y=CAP_NAME,
        value="maj",
        panel=ARM_NAME,
        heading=ACCURACY_AXIS,
        x_label=_VOTE_AXIS,
        y_label=CAP_AXIS,
    )


def _gain_sentences(_: Study, tables: Tables) -> list[str]:
    return [
        f"{arm}: {at_cap(row['cap'])}, a vote of {row['n']} scores {percent(row['maj'])} and one chain "
        f"{percent(row['one_chain'])}: {tested(row)}."
        for arm, rows in by_arm(tables["vote_gains"])
        for row in [highest(rows, "n")]
    ]


def _gain_chart(study: Study, tables: Tables) -> Chart:
    return charts.lines(
        tables["vote_gains"].sort("n", maintain_order=True),
        x=pl.col("n").cast(pl.String),
        y="delta",
        series=ARM_NAME,
        order=arm_names(study),
        x_label=f"{_VOTE_AXIS}, each with the longest cap",
        y_label="Vote minus one chain (points)",
    )


VOTE_SECTIONS = [
    Section(
        "cost",
        "What does accuracy cost in tokens really spent?",
        ("front",),
        _cost_sentences,
        _cost_chart,
        "A cap is a limit, not a cost: a chain that finishes early spends less. The best at each cost are "
        "the splits that are more accurate than every cheaper one. The advice can do better, by adapting to "
        "each problem.",
    ),
    Section(
        "surface",
        "How does accuracy vary with every vote size and cap?",
        ("surface",),
        _surface_sentences,
        _surface_chart,
        "Accuracy of the commonest answer, averaged over every way to choose that many of the stored "
        "chains. The table has every cap.",
    ),
    Section(
        "voting",
        "What does a vote add when no chain is shortened?",
        ("vote_gains",),
        _gain_sentences,
        _gain_chart,
        "Each vote minus one chain of the same cap, with 95% ranges. These votes spend more than it does.",
    ),
]
