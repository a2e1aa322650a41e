"""`dvw solve --problems`: the progress, and what was achieved beside what was promised."""

import time
from collections.abc import Callable, Mapping
from hashlib import sha256
from pathlib import Path
from tempfile import gettempdir
from typing import Any

import polars as pl
from filelock import FileLock, Timeout
from rich.progress import MofNCompleteColumn, Progress

from dvw_assets.cli.options import error_console
from dvw_assets.errors import UserError
from dvw_assets.grading import Question, answer_kind
from dvw_assets.recipe import Recipe
from dvw_assets.report.words import percent
from dvw_assets.solving import Query, Solver
from dvw_assets.solving.answer_file import AnswerFile
from dvw_assets.sources import read_questions
from dvw_assets.wording import counted

_LOG_EVERY_SECONDS = 30


def solve_file(
    recipe: Recipe,
    load: Callable[[], Solver],
    problems: Path,
    columns: Mapping[str, str],
    out: Path,
    seed: int | None,
) -> dict[str, Any]:
    """Returns the tally."""
    table, account = read_questions(problems, columns)
    error_console.print(account)
    rows = table.to_dicts()
    answers = AnswerFile(out, recipe, table["problem_id"].to_list(), table["question"].to_list())
    lock = Path(gettempdir(), f"dvw-solve-{sha256(bytes(answers.journal.resolve())).hexdigest()[:16]}.lock")
    try:
        with FileLock(lock, timeout=0):
            if unsolved := answers.resume():
                with error_console.status("Loading the model"):
                    solver = load()
                with solver:
                    _solve(solver, rows, unsolved, answers, seed)
            solved = answers.table()
            if table["gold"].count():
                verdicts = [_is_right(recipe, *each) for each in zip(rows, solved["answer"], strict=True)]
                solved = solved.with_columns(gold=table["gold"], correct=pl.Series(verdicts))
            answers.finish(solved)
    except Timeout:
        raise UserError(f"Another `dvw solve` is writing {out}. Wait for it to end.") from None
    except KeyboardInterrupt:
        error_console.print(f"Stopped. Answers so far are in {answers.journal}; the same command resumes.")
        raise
    return _tally(recipe, solved, out)


def describe(tally: dict[str, Any]) -> str:
    expected = tally["expected"]
    lines = [f"Answered {counted(tally['questions'], 'question')} in {tally['out']}"]
    if tally["graded"]:
        lines.append(
            f"Right:      {_accuracy(tally)} of the {tally['graded']:,} with a gold answer; "
            f"promised {_accuracy(expected)}"
        )
    lines.append(f"Tokens:     {tally['tokens']:,.0f} a question; promised {expected['tokens']:,.0f}")
    lines.append(f"Confidence: {percent(tally['confidence'])} on average")
    return "\n".join(lines)


def _solve(
    solver: Solver, rows: list[dict[str, Any]], unsolved: list[int], answers: AnswerFile, seed: int | None
) -> None:
    attempts, done = [], len(rows) - len(unsolved)
    for row in map(rows.__getitem__, unsolved):
        try:
            attempts.append(solver.attempt(Query(row["question"], row["options"] or (), seed=seed)))
        except UserError as error:
            raise UserError(f"Problem {row['problem_id']!r:.60}: {error}") from None
    if done:
        error_console.print(f"Resuming: {done:,} of {len(rows):,} are already answered.")
    on_terminal, logged_at = error_console.is_terminal, time.monotonic()
    parts = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*parts, console=error_console, disable=not on_terminal) as bar:
        task = bar.add_task("Solving", total=len(rows), completed=done)
        for count, (place, solution) in enumerate(solver.as_solved(attempts), done + 1):
            answers.add(unsolved[place], solution)
            bar.advance(task)
            if not on_terminal and time.monotonic() > logged_at + _LOG_EVERY_SECONDS:
                error_console.print(f"{count:,} of {len(rows):,} answered.")
                logged_at = time.monotonic()


def _is_right(recipe: Recipe, row: dict[str, Any], answer: str | None) -> bool | None:
    if row["gold"] is None:
        return None
    question = Question(row["question"], row["options"] or ())
    kind = answer_kind(recipe.answers.kind, question)
    golds = [kind.read_stated(gold, question) or gold for gold in (row["gold"], *(row["aliases"] or ()))]
    return kind.grade([answer], golds, question).correct[0]


def _tally(recipe: Recipe, solved: pl.DataFrame, out: Path) -> dict[str, Any]:
    verdicts = solved.get_column("correct", default=pl.Series(dtype=pl.Boolean)).drop_nulls()
    tally: dict[str, Any] = {"out": str(out), "questions": solved.height, "graded": len(verdicts)}
    if len(verdicts):
        from scipy.stats import binomtest

        low, high = binomtest(int(verdicts.sum()), len(verdicts)).proportion_ci(method="wilson")
        tally |= {"accuracy": verdicts.mean(), "accuracy_low": float(low), "accuracy_high": float(high)}
    means = solved.select(pl.mean("tokens", "confidence")).row(0, named=True)
    return tally | means | {"expected": recipe.expected.model_dump()}


def _accuracy(of: dict[str, Any]) -> str:
    low, high = percent(of["accuracy_low"]), percent(of["accuracy_high"])
    return f"{percent(of['accuracy'])} (95% interval {low} to {high})"
