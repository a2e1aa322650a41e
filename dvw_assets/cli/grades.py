"""`dvw grades`"""

import json
from typing import Annotated, Any

import typer

from dvw_assets.cli.options import (
    DEFAULT_DATA,
    DEFAULT_STUDY,
    DataOption,
    JsonOption,
    StudyArgument,
    console,
    error_console,
)
from dvw_assets.errors import UserError
from dvw_assets.wording import one_line

_CELL_CHARACTERS = 200


def grades(
    study: StudyArgument = DEFAULT_STUDY,
    model: Annotated[list[str] | None, typer.Option(help="Only this model.")] = None,
    mode: Annotated[list[str] | None, typer.Option(help="Only this mode.")] = None,
    problem: Annotated[str | None, typer.Option(metavar="ID", help="Only this problem.")] = None,
    limit: Annotated[int, typer.Option(min=0, help="The most rows to show; 0 for all. JSON has all.")] = 30,
    as_json: JsonOption = False,
    data: DataOption = DEFAULT_DATA,
) -> None:
    """List each distinct answer with its count and verdict, the likeliest misgrades first."""
    import polars as pl

    from dvw_assets.analysis.grades import grade_tables
    from dvw_assets.cli.selection import select_partitions
    from dvw_assets.pipeline.catalog import open_project
    from dvw_assets.pipeline.overrides import read_overrides
    from dvw_assets.pipeline.pipeline import Pipeline

    project = open_project(study, data)
    pipeline, kind = Pipeline(project, error_console.print), project.study.answers.kind
    built = [
        pipeline.tables("answer_clusters", each)
        for each in select_partitions(project.study, model, mode, None)
    ]
    graded, distinct = (
        pl.concat(each[name] for each in built) for name in ("answer_clusters", "distinct_answers")
    )
    tables = grade_tables(kind, graded, distinct, read_overrides(project.folder.overrides_file))
    answers, notes = tables["distinct_answers"], tables["grading_notes"]["text"].to_list()
    if problem is not None:
        answers = answers.filter(problem_id=problem)
    if answers.is_empty():
        what = "chains yet" if problem is None else f"chains for a problem with the id {problem!r}"
        raise UserError(f"{project.study.name} has no {what}. `dvw status {study}` shows what is stored.")
    if as_json:
        print(json.dumps({"kind": kind, "notes": notes, "answers": answers.to_dicts()}, indent=2))
        return
    for note in notes:
        console.print(note, soft_wrap=False)
    shown = answers.head(limit or answers.height)
    _print_table(shown.to_dicts(), with_arms=answers.n_unique(["model", "mode"]) > 1)
    more = "" if shown.height == answers.height else "; --limit 0 shows all"
    console.print(f"{shown.height:,} of {answers.height:,} distinct answers, graded as {kind}{more}.")
    console.print(f"To correct a verdict or a gold, add a line to {project.folder.overrides_file}:")
    console.print("  problem_id,answer,correct,gold,note\n  ID,THE ANSWER,true,,\n  ID,,,THE NEW GOLD,")


def _print_table(rows: list[dict[str, Any]], *, with_arms: bool) -> None:
    from rich import box
    from rich.table import Table

    from dvw_assets.study.problems import arm_label

    words = {True: "right", False: "wrong", None: ""}
    columns = {
        "arm": [arm_label(row["model"], row["mode"]) if with_arms else "" for row in rows],
        "problem": [row["problem_id"] for row in rows],
        "gold": [row["gold"] for row in rows],
        "answer": [row["answer"] or "(none)" for row in rows],
        "chains": [f"{row['count']:,}" for row in rows],
        "verdict": [
            ", ".join([words[row["correct"]], *(flag for flag in ("overridden", "undecided") if row[flag])])
            for row in rows
        ],
        "source": [words[row["source_correct"]] for row in rows],
    }
    columns = {name: cells for name, cells in columns.items() if any(cells)}
    table = Table(box=box.SIMPLE_HEAD)
    for name in columns:
        table.add_column(name, overflow="fold", justify="right" if name == "chains" else "left")
    for cells in zip(*columns.values(), strict=True):
        table.add_row(*map(_cell, cells))
    console.print(table, soft_wrap=False)


def _cell(text: str) -> str:
    text = one_line(text)
    return text if len(text) <= _CELL_CHARACTERS else f"{text[:_CELL_CHARACTERS]}..."
