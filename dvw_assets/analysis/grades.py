"""The grades as a person checks them: each distinct answer, and what must be said before any accuracy."""

from collections.abc import Iterator
from typing import NamedTuple

import polars as pl

from dvw_assets.schemas.answers import GRADING_NOTES
from dvw_assets.schemas.columns import dtypes
from dvw_assets.study.problems import arm_label
from dvw_assets.wording import counted, one_line

MUCH_ABSTAINS = 0.25  # of an arm's chains, each at its largest cap
_QUOTED_CHARACTERS = 100

DISAGREES = (pl.col("correct") != pl.col("source_correct")).fill_null(False)


class GradingNote(NamedTuple):
    kind: str
    text: str
    leads: bool = False
    model: str | None = None
    mode: str | None = None
    problem_id: str | None = None


def grade_tables(
    kind: str | None, graded: pl.DataFrame, distinct: pl.DataFrame, overrides: pl.DataFrame
) -> dict[str, pl.DataFrame]:
    """The tables of GRADE_SCHEMAS. The answers likeliest to be misgraded come first."""
    distinct = distinct.sort(
        DISAGREES, "undecided", ~pl.col("correct"), "count", descending=True, maintain_order=True
    )
    chain = ["model", "mode", "problem_id", "sample"]
    last = graded.filter(pl.col("cap") == pl.col("cap").max().over(chain))
    notes = [
        note
        for (model, mode), chains in last.group_by("model", "mode", maintain_order=True)
        for note in _alarms(kind, chains, distinct.filter(model=model, mode=mode))
    ]
    notes += [*_doubts(distinct), *_disclosures(distinct, overrides)]
    table = pl.DataFrame(notes, schema=dtypes(GRADING_NOTES), orient="row")
    return {"distinct_answers": distinct, "overrides": overrides, "grading_notes": table}


def _alarms(kind: str | None, chains: pl.DataFrame, distinct: pl.DataFrame) -> Iterator[GradingNote]:
    model, mode = chains.select("model", "mode").row(0)
    advice = f"Answers were graded as {kind}; `dvw grades` lists them."
    silent = chains.filter(pl.col("cluster") < 0)
    if silent.height >= MUCH_ABSTAINS * chains.height:
        example = silent.sort("finished", descending=True, nulls_last=True, maintain_order=True).row(
            0, named=True
        )
        ran_out = silent.filter(~pl.col("finished")).height
        ending = f" One ends {_quoted(example['excerpt'], end=True)}" if example["excerpt"] else " One is"
        text = (
            f"No answer could be read from {silent.height:,} of the {chains.height:,} chains of "
            f"{arm_label(model, mode)}, and those count as wrong."
            + (f" {ran_out:,} of them ran out of tokens." if ran_out else "")
            + f"{ending} on problem {example['problem_id']}. {advice}"
        )
        yield GradingNote("abstains", text, True, model, mode, example["problem_id"])
    answered = distinct.drop_nulls("answer")
    if answered.height and not answered["correct"].any():
        example = answered.row(0, named=True)
        text = (
            f"No answer of {arm_label(model, mode)} is right, so check the golds and the grading. On problem "
            f"{example['problem_id']} it answered {_quoted(example['answer'])}, and the gold is "
            f"{_quoted(example['gold'])}. {advice}"
        )
        yield GradingNote("never right", text, True, model, mode, example["problem_id"])


def _doubts(distinct: pl.DataFrame) -> Iterator[GradingNote]:
    doubts = {
        "undecided": (
            pl.col("undecided"),
            "too long or too large to work out, so that their spelling decided",
        ),
        "disagreement": (DISAGREES, "graded otherwise by the source"),
    }
    for kind, (applies, what) in doubts.items():
        if (found := distinct.filter(applies)).height:
            example = found.row(0, named=True)
            answer = _quoted(example["answer"]) if example["answer"] else "no answer"
            text = (
                f"Answers {what}: {found['count'].sum():,}. One is {answer} on problem "
                f"{example['problem_id']}, "
                f"counted {'right' if example['correct'] else 'wrong'} for the gold "
                f"{_quoted(example['gold'])}."
            )
            yield GradingNote(kind, text, False, example["model"], example["mode"], example["problem_id"])


def _disclosures(distinct: pl.DataFrame, overrides: pl.DataFrame) -> Iterator[GradingNote]:
    if overrides.is_empty():
        return
    golds, affected = overrides["gold"].count(), distinct.filter("overridden")
    yield GradingNote(
        "override",
        f"The study's overrides.csv sets {counted(overrides.height - golds, 'verdict')} and "
        f"{counted(golds, 'gold')}, which bear on {counted(int(affected['count'].sum()), 'answer')}.",
    )
    idle = overrides.join(affected, on="problem_id", how="anti", maintain_order="left")
    if idle.height:
        example = _quoted(idle["problem_id"][0])
        text = f"Lines of overrides.csv that match no answer: {idle.height:,}. One is for problem {example}."
        yield GradingNote("override", text)


def _quoted(text: str, *, end: bool = False) -> str:
    text = one_line(text)
    if len(text) > _QUOTED_CHARACTERS:
        text = f"...{text[-_QUOTED_CHARACTERS:]}" if end else f"{text[:_QUOTED_CHARACTERS]}..."
    return f'"{text}"'
