"""A study's subset of a problem set, or all of a file, with an account of how it was read."""

import json
import random
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

import polars as pl

from dvw_assets.errors import UserError
from dvw_assets.sources.columns import column_option, require_roles
from dvw_assets.sources.notes import Notes, account_of
from dvw_assets.sources.problem_file import read_problem_file
from dvw_assets.sources.problem_roles import PROBLEM_ROLES
from dvw_assets.sources.problems import Problem, finished_problems, problem_table
from dvw_assets.sources.records import UserFile
from dvw_assets.study import Problems


def read_subset(paths: Sequence[Path], source: str, spec: Problems) -> tuple[pl.DataFrame, str]:
    notes = Notes(paths[0].parent)
    named = {role: name for role in PROBLEM_ROLES if (name := getattr(spec, f"{role}_column")) is not None}
    named |= {"question": spec.question} if spec.question else {}
    # Neither can be done without.
    named = {role: name for role, name in named.items() if name or role not in ("question", "answer")}
    files = [
        UserFile(path, notes, stated_encoding=spec.encoding, sheet=spec.sheet, option=_key) for path in paths
    ]
    found = read_problem_file(files, named, _column_key, needs_gold=True)
    problems = finished_problems(found.problems, notes)
    if found.has_ids:
        problems.sort(key=lambda problem: problem.problem_id)
    subset = _draw_subset(problems, spec)
    return problem_table(subset), _account(source, subset, len(problems), notes)


def read_all(path: Path, columns: Mapping[str, str]) -> tuple[pl.DataFrame, str]:
    require_roles(columns, PROBLEM_ROLES)
    notes = Notes(path.parent)
    found = read_problem_file([UserFile(path, notes)], columns, column_option, needs_gold=False)
    problems = finished_problems(found.problems, notes)
    return problem_table(problems, needs_gold=False), _account(path.name, problems, len(problems), notes)


def _key(key: str, value: str) -> str:
    return f"{key} = {json.dumps(value, ensure_ascii=False)}"


def _column_key(role: str, name: str) -> str:
    return _key("question" if "{" in name else f"{role}_column", name)


def _account(source: str, problems: Sequence[Problem], found: int, notes: Notes) -> str:
    first = problems[0]
    example = {"question": first.question, "gold": " or ".join([first.gold or "", *(first.aliases or [])])}
    title = f"The first problem, {first.problem_id!r:.60}"
    share = f"{found:,}" if found == len(problems) else f"{len(problems):,} of {found:,}"
    account = account_of(notes.written(serious=False), title, example, notes.written(serious=True))
    return f"Problems: {share} from {source}\n{account}"


def _draw_subset(problems: list[Problem], spec: Problems) -> list[Problem]:
    by_level: dict[int, list[Problem]] = defaultdict(list)
    for problem in problems:
        by_level[problem.level].append(problem)
    chosen: list[Problem] = []
    for level in spec.levels or sorted(by_level):
        if level not in by_level:
            raise UserError(
                f"{spec.source} has no problem of level {level}. Its levels are {sorted(by_level)}; "
                "list only those as levels under [problems]."
            )
        own = by_level[level]
        if spec.per_level and spec.per_level > len(own):
            raise UserError(
                f"{spec.source}: per_level asks for {spec.per_level} problems, and level {level} has only "
                f"{len(own)}. Lower it, or remove it to take them all."
            )
        # A prefix of one shuffle, so that raising per_level keeps the problems already run.
        order = random.Random(level).sample(range(len(own)), len(own))
        chosen += [own[index] for index in sorted(order[: spec.per_level])]
    return chosen
