"""What happens to single chains."""

import polars as pl

from dvw_assets.report import charts
from dvw_assets.report.charts import Chart
from dvw_assets.report.section import Section, Tables
from dvw_assets.report.words import (
    ARM_NAME,
    CAP_AXIS,
    CAP_NAME,
    arm_names,
    at_cap,
    by_arm,
    highest,
    overall,
    percent,
)
from dvw_assets.study import Study
from dvw_assets.wording import counted

# Blues are right and oranges wrong; hatching marks a forced answer.
_OUTCOME_FILLS = {
    "finished, right": ("#0072B2", ""),
    "no box, right": ("#2E9BD6", "xxx"),
    "ran out, right": ("#9AD2F2", "///"),
    "ran out, wrong": ("#F5C56B", "///"),
    "no box, wrong": ("#E8862A", "xxx"),
    "finished, wrong": ("#B34700", ""),
}
_RARE = 0.02
_ENDINGS = {
    "finished": "Finished",
    "no box": "Finished with no answer, then forced",
    "ran out": "Ran out, then forced",
}


def _outcome_sentences(_: Study, tables: Tables) -> list[str]:
    sentences = []
    for arm, rows in by_arm(overall(tables["outcomes"])):
        parts = []
        for cap in rows["cap"].unique().sort().gather([0, -1]).unique(maintain_order=True):
            share = dict(rows.filter(cap=cap).select("outcome", "share").rows())
            boxless = share.get("no box, right", 0) + share.get("no box, wrong", 0)
            parts.append(
                f"{at_cap(cap)}, {percent(share.get('ran out, wrong', 0))} of chains run out and are wrong, "
                f"and {percent(share.get('finished, wrong', 0))} finish but are wrong"
                + f" (another {percent(boxless)} finish with no answer)"
                * (boxless >= 0.01)
            )
        sentences.append(f"{arm}: {'; '.join(parts)}.")
    return sentences


def _outcome_chart(_: Study, tables: Tables) -> Chart:
    return charts.stacks(
        overall(tables["outcomes"]).filter(pl.col("share") > 0).sort("cap", maintain_order=True),
        x=CAP_NAME,
        y="share",
        part=pl.col("outcome"),
        panel=ARM_NAME,
        fills=_OUTCOME_FILLS,
        x_label=CAP_AXIS,
        y_label="Share of chains (%)",
    )


def _forcing_sentences(_: Study, tables: Tables) -> list[str]:
    sentences = []
    for arm, rows in by_arm(tables["answer_accuracy"]):
        # The cap at which the endings are most evenly mixed compares them best.
        mixed = pl.col("chains").sum().over("cap") - pl.col("chains").max().over("cap")
        cap = highest(rows, mixed)["cap"]
        kinds = ", ".join(
            f"{percent(row['accuracy'])} for the {counted(row['chains'], 'chain')} that "
            f"{'finished with no answer' if row['ending'] == 'no box' else row['ending']}"
            for row in rows.filter(cap=cap).to_dicts()
        )
        sentences.append(f"{arm}: {at_cap(cap)}, accuracy is {kinds}.")
    return sentences


def _forcing_chart(study: Study, tables: Tables) -> Chart:
    common = pl.col("chains") >= _RARE * pl.col("chains").sum().over("model", "mode", "cap")
    return charts.lines(
        tables["answer_accuracy"].filter(common).sort("ending", maintain_order=True),
        x=pl.col("cap") if tables["surface"]["cap"].n_unique() > 1 else CAP_NAME,
        y="accuracy",
        series=ARM_NAME,
        panel=pl.col("ending").replace_strict(_ENDINGS),
        order=arm_names(study),
        intervals="band",
        x_label=CAP_AXIS,
        y_label="Accuracy of one chain (%)",
    )


def _transition_sentences(_: Study, tables: Tables) -> list[str]:
    sentences = []
    for arm, rows in by_arm(tables["transitions"]):
        step = highest(rows, pl.col("rate") * pl.col("chains"))
        rate = dict(rows.filter(cap=step["cap"]).select("change", "rate").rows())
        moves = [
            f"{percent(rate[f'{old} to {new}'])} of {old} answers turn {new}"
            for old, new in (("wrong", "right"), ("right", "wrong"))
            if f"{old} to {new}" in rate
        ]
        sentences.append(
            f"{arm}: answers change most from {step['cap']:,} to {step['next_cap']:,} tokens, where "
            f"{' and '.join(moves)}."
        )
    return sentences


def _transition_chart(study: Study, tables: Tables) -> Chart:
    return charts.lines(
        tables["transitions"].sort("change", descending=True, maintain_order=True),
        x=pl.col("next_cap"),
        y="rate",
        series=ARM_NAME,
        panel=pl.col("change").str.replace("^w", "W").str.replace("^r", "R"),
        order=arm_names(study),
        intervals="band",
        x_label="The longer cap (tokens)",
        y_label="Answers that change (%)",
        zero=True,
    )


def _length_sentences(_: Study, tables: Tables) -> list[str]:
    sentences = []
    for arm, rows in by_arm(tables["lengths"]):
        half, last = (
            rows.filter(pl.col("finished_share") >= 0.5)["length_tokens"],
            highest(rows, "finished_share"),
        )
        sentences.append(
            f"{arm}: {percent(last['finished_share'])} of chains end within {last['length_tokens']:,} tokens"
            + (f", and half within {half[0]:,}." if len(half) else ".")
        )
    return sentences


def _length_chart(study: Study, tables: Tables) -> Chart:
    return charts.lines(
        tables["lengths"],
        x=pl.col("length_tokens"),
        y="finished_share",
        series=ARM_NAME,
        order=arm_names(study),
        intervals=None,
        x_label="Chain length (tokens)",
        y_label="Chains that have ended (%)",
        zero=True,
    )


CHAIN_SECTIONS = [
    Section(
        "outcomes",
        "Do chains fail by running out, or by being wrong?",
        ("outcomes",),
        _outcome_sentences,
        _outcome_chart,
        "How single chains end at each cap. Blues are right and oranges wrong. A chain that ran out, or "
        "that finished with no answer (“no box”), was forced to give one.",
    ),
    Section(
        "forced_answers",
        "How good is a forced answer?",
        ("answer_accuracy",),
        _forcing_sentences,
        _forcing_chart,
        "Accuracy by how the chain ended, with 95% bands. Chains finish sooner on easier problems, so the "
        "difference is not the effect of cutting alone. Endings of under 2% of chains are only in the "
        "table.",
    ),
    Section(
        "transitions",
        "What does a longer cap change?",
        ("transitions",),
        _transition_sentences,
        _transition_chart,
        "The same chain's answer before and after its cap doubles (or takes the next step, if no cap is "
        "twice another), with 95% bands.",
    ),
    Section(
        "lengths",
        "How long do chains get?",
        ("lengths",),
        _length_sentences,
        _length_chart,
        "The share of chains that have ended by each length. What is missing at the right ran into the "
        "longest cap.",
    ),
]
