"""From a table of problems to the subset that a study runs."""

import random
from collections import defaultdict
from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import polars as pl

from dvw_assets.errors import UserError
from dvw_assets.schemas.columns import conform
from dvw_assets.schemas.problems import PROBLEM_SUBSET
from dvw_assets.sources import columns
from dvw_assets.sources.choices import (
    CHOICES_NAMES,
    Choices,
    gold_letters,
    has_spread_choices,
    read_choices,
    spread_choices,
)
from dvw_assets.sources.columns import by_key, cell_text
from dvw_assets.sources.records import Record, read_columns, read_records
from dvw_assets.study import Problems

MAX_QUESTION_CHARACTERS = 1_000_000
_USUAL_NAMES = {
    "id": columns.ID_NAMES,
    "question": columns.QUESTION_NAMES,
    "answer": (*columns.GOLD_NAMES, "final_answer", "answer_key", "answer", "target", "label", "solution"),
    "level": columns.LEVEL_NAMES,
    "choices": CHOICES_NAMES,
}


class Problem(NamedTuple):
    level: int
    problem_id: str
    question: str | None
    gold: str
    options: list[str] | None = None
    aliases: list[str] | None = None
    subject: str | None = None


def problem_table(problems: Sequence[Problem]) -> pl.DataFrame:
    rows = pl.DataFrame(problems, Problem._fields, orient="row", infer_schema_length=None)
    return conform(rows, PROBLEM_SUBSET)


def read_problems(paths: Sequence[Path], spec: Problems) -> pl.DataFrame:
    named: dict[str, str | None] = {role: getattr(spec, f"{role}_column") for role in _USUAL_NAMES}
    known = columns.keys_of(*_USUAL_NAMES.values(), [name for name in named.values() if name])
    records = chain.from_iterable(read_records(path, known) for path in paths)
    first = read_columns(paths[0], known) or next(records, None)
    if first is None:
        raise UserError(f"{paths[0]} holds no problems. Give it a row for each, with a question and answer.")
    keys = {role: _column_for(role, name, first) for role, name in named.items()}
    problems: list[Problem] = []
    choices: list[Choices] = []
    places: dict[str, str] = {}
    spread = named["choices"] is None and has_spread_choices(by_key(first.fields))
    for number, record in enumerate(records, 1):
        problem = _read_problem(record, keys, number)
        if problem.problem_id in places:
            raise UserError(
                f"{record.place}: duplicate id {problem.problem_id!r}, as at {places[problem.problem_id]}. "
                'Give each problem its own id, or set id_column = "" to number the rows.'
            )
        places[problem.problem_id] = record.place
        problems.append(problem)
        if keys["choices"] or spread:
            fields = by_key(record.fields)
            listed = fields.get(keys["choices"]) if keys["choices"] else spread_choices(fields)
            choices.append(read_choices(listed, record.place))
    if choices:
        letters = gold_letters([problem.gold for problem in problems], choices, list(places.values()))
        problems = [
            problem._replace(question=listed.after(problem.question or ""), gold=letter, options=listed.texts)
            for problem, listed, letter in zip(problems, choices, letters, strict=True)
        ]
    if keys["id"]:
        problems.sort(key=lambda problem: problem.problem_id)
    return problem_table(_subset(problems, spec))


def _column_for(role: str, name: str | None, record: Record) -> str | None:
    """An empty `name` turns an optional column off."""
    required = role in ("question", "answer")
    if name == "" and not required:
        return None
    key = columns.find_column(record, [name] if name else _USUAL_NAMES[role])
    if key is None and (name or required):
        what = f"{role}_column = {name!r}" if name else f"the {role}"
        raise columns.missing_column(record, what, f"Name one of them as {role}_column under [problems].")
    return key


def _read_problem(record: Record, keys: dict[str, str | None], number: int) -> Problem:
    fields = by_key(record.fields)
    cells = {"id": number, "level": 1} | {role: fields.get(key) for role, key in keys.items() if key}
    problem_id, question = cell_text(cells["id"]), cell_text(cells["question"])
    if problem_id is None or question is None:
        role = "question" if problem_id else "id"
        raise UserError(f"{record.place}: the {role} is empty or not text. Fill it in, or remove the row.")
    if len(question) > MAX_QUESTION_CHARACTERS:
        raise UserError(
            f"{record.place}: the question has over {MAX_QUESTION_CHARACTERS:,} characters. Shorten it."
        )
    level = columns.read_level(cells["level"])
    if level is None:
        raise UserError(
            f"{record.place}: the level {cells['level']!r:.60} is not a whole number. Correct it, or set "
            'level_column = "" to do without levels.'
        )
    return Problem(level, problem_id, question, columns.read_gold(cells["answer"], record))


def _subset(problems: list[Problem], spec: Problems) -> list[Problem]:
    pools: dict[int, list[Problem]] = defaultdict(list)
    for problem in problems:
        pools[problem.level].append(problem)
    chosen: list[Problem] = []
    for level in spec.levels or sorted(pools):
        if level not in pools:
            raise UserError(
                f"{spec.source} has no problem of level {level}. Its levels are {sorted(pools)}; "
                "list only those as levels under [problems]."
            )
        pool = pools[level]
        if spec.per_level and spec.per_level > len(pool):
            raise UserError(
                f"{spec.source}: per_level asks for {spec.per_level} problems, and level {level} has only "
                f"{len(pool)}. Lower it, or remove it to take them all."
            )
        # A prefix of one shuffle, so that raising per_level keeps the problems already run.
        order = random.Random(level).sample(range(len(pool)), len(pool))
        chosen += [pool[index] for index in sorted(order[: spec.per_level])]
    return chosen
