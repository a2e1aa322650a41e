"""From what a source says of its problems to the rows of PROBLEM_SUBSET."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import polars as pl

from dvw_assets.schemas.columns import conform, dtypes
from dvw_assets.schemas.problems import PROBLEM_SUBSET
from dvw_assets.sources.cells import spelling_of
from dvw_assets.sources.choices import gold_letters
from dvw_assets.sources.notes import Notes
from dvw_assets.sources.problem_columns import ProblemCells

LEVEL_OF_UNLEVELLED = 0


class Problem(NamedTuple):
    """A row of PROBLEM_SUBSET."""

    level: int
    problem_id: str
    question: str | None
    gold: str | None
    options: list[str] | None = None
    aliases: list[str] | None = None
    subject: str | None = None


class PlacedProblem(NamedTuple):
    place: str
    cells: ProblemCells


def letters_of(problems: Mapping[str, PlacedProblem]) -> dict[str, str | None]:
    """The right letter of each problem with choices and a gold. None where the gold is no choice."""
    listing = {
        id_: own.cells.choices for id_, own in problems.items() if own.cells.choices and own.cells.gold
    }
    if not listing:
        return {}
    golds = [problems[problem_id].cells.gold_text for problem_id in listing]
    place = problems[next(iter(listing))].place
    return dict(zip(listing, gold_letters(golds, list(listing.values()), place), strict=True))


def finished_problems(problems: Mapping[str, PlacedProblem], notes: Notes) -> list[Problem]:
    """With their choices in the question, a level each, and one spelling of each subject."""
    letters = letters_of(problems)
    levelled = any(cells.level is not None for _, cells in problems.values())
    subjects: dict[str, str] = {}
    finished = []
    for problem_id, (place, (question, gold, choices, level, subject)) in problems.items():
        text, aliases = gold or (None, None)
        if choices and gold and not letters[problem_id]:
            notes.count(
                "Problems whose gold answer is no choice, graded without their choices", place, serious=True
            )
            choices = None
        elif choices:
            question, text, aliases = choices.after(question), letters.get(problem_id), None
        if level is None and levelled:
            notes.count(f"Problems with no level, put in level {LEVEL_OF_UNLEVELLED}", place)
        level = (LEVEL_OF_UNLEVELLED if levelled else 1) if level is None else level
        subject = subject and subjects.setdefault(spelling_of(subject), subject)
        finished.append(
            Problem(level, problem_id, question, text, choices.texts if choices else None, aliases, subject)
        )
    return finished


def problem_table(problems: Iterable[Problem], *, needs_gold: bool = True) -> pl.DataFrame:
    rows = pl.DataFrame(list(problems), dtypes(PROBLEM_SUBSET), orient="row")
    return conform(rows, PROBLEM_SUBSET) if needs_gold else rows
