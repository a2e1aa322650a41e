"""Reading a file of problems, and refusing one that would be misread."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from dvw_assets.errors import UserError
from dvw_assets.sources.cells import SWALLOWED_BACKSLASH, is_blank, with_backslashes
from dvw_assets.sources.choices import SEVERAL_LETTERS
from dvw_assets.sources.columns import Roles, cells_of, keys_of
from dvw_assets.sources.notes import Notes
from dvw_assets.sources.problem_columns import MAX_QUESTION_CHARACTERS
from dvw_assets.sources.problem_roles import KNOWN_PROBLEM_KEYS, find_problem_columns
from dvw_assets.sources.problems import PlacedProblem, letters_of
from dvw_assets.sources.records import Record, UserFile
from dvw_assets.sources.tables import read_records, require_intact


class ProblemFile(NamedTuple):
    problems: dict[str, PlacedProblem]  # by id, in the file's order
    has_ids: bool


def read_problem_file(
    files: Sequence[UserFile],
    named: Mapping[str, str],
    option: Callable[[str, str], str],
    *,
    needs_gold: bool,
) -> ProblemFile:
    """`named` gives roles their columns, and `option` says how the user does that."""

    def records() -> Iterator[Record]:
        for file in files:
            file.known = KNOWN_PROBLEM_KEYS | keys_of(*(re.split("[{}]", name) for name in named.values()))
            yield from read_records(file)

    require_intact(file.path for file in files)
    notes, roles = files[0].notes, Roles(records(), named, option)
    if not roles.height:
        raise UserError(
            f"{files[0].path} holds no problems. Give it a row for each, with a question and answer."
        )
    ids, columns = find_problem_columns(roles, notes, needs_gold=needs_gold)
    roles.tell(notes)
    problems: dict[str, PlacedProblem] = {}
    for number, record in enumerate(records(), 1):
        row = cells_of(record.fields)
        cells = columns.read(record, row, needs_gold=needs_gold)
        problem_id = ids.text_in(row) if ids else str(number)
        if problem_id is None:
            notes.count("Problems with no id, named after their row", record.place)
            problem_id = f"row-{number}"
        if problem_id in problems:
            raise record.fault(
                f"duplicate id {problem_id!r}, as at {problems[problem_id].place}. Give each problem its own "
                f"id, or number the rows with {option('id', '')}"
            )
        if cells.question is None:
            raise record.fault("the question is empty or not text. Fill it in, or remove the row")
        if len(cells.question) > MAX_QUESTION_CHARACTERS:
            raise record.fault(f"the question has over {MAX_QUESTION_CHARACTERS:,} characters. Shorten it")
        for level in roles.chosen.get("level", []):
            if cells.level is None and not is_blank(row.get(level.key)):
                raise record.fault(
                    f"the level {row[level.key]!r:.60} is not a whole number. Correct it, or do without "
                    f"levels with {option('level', '')}"
                )
        problems[problem_id] = PlacedProblem(record.place, cells)
    _mend_backslashes(problems, notes)
    _check_choices(problems, notes, option)
    return ProblemFile(problems, ids is not None)


def _mend_backslashes(problems: dict[str, PlacedProblem], notes: Notes) -> None:
    """Large public sets have a damaged row or two. Where most formulas are, the file was written wrongly."""
    texts = {
        id_: [cells.question or "", *(cells.choices.texts if cells.choices else [])]
        for id_, (_, cells) in problems.items()
    }
    damaged = [id_ for id_, own in texts.items() if any(map(SWALLOWED_BACKSLASH.search, own))]
    if 20 * len(damaged) > sum("\\" in "".join(own) for own in texts.values()):
        raise UserError(
            f"{problems[damaged[0]].place}: a backslash in the question was read as a control character. "
            "In JSON, write each backslash twice, as in \\\\frac."
        )
    for problem_id in damaged:
        (place, cells), (question, *options) = problems[problem_id], map(with_backslashes, texts[problem_id])
        choices = cells.choices and cells.choices._replace(texts=options)
        problems[problem_id] = PlacedProblem(place, cells._replace(question=question, choices=choices))
        notes.count("Questions whose backslashes had become control characters, mended", place)


def _check_choices(
    problems: dict[str, PlacedProblem], notes: Notes, option: Callable[[str, str], str]
) -> None:
    """Leaves out the few problems with several right choices. Refuses any other gold that is no choice."""
    listing = {id_: own for id_, own in problems.items() if own.cells.choices and own.cells.gold}
    letters = letters_of(listing)
    several = {
        id_
        for id_, own in listing.items()
        if not letters[id_] and SEVERAL_LETTERS.fullmatch(own.cells.gold_text)
    }
    for problem_id, own in list(problems.items()) if listing else []:
        gold, question = own.cells.gold_text, own.cells.question or ""
        if problem_id in several and 2 * len(several) < len(listing):
            notes.count("Problems with several right choices, left out", own.place, serious=True)
            del problems[problem_id]
        elif problem_id in listing and not letters[problem_id]:
            raise UserError(
                f"{own.place}: the gold answer {gold!r:.60} is no choice. Write the letter of one choice. "
                f"If the problems are not multiple choice, set {option('choices', '')}."
            )
        elif problem_id not in listing and re.fullmatch("[A-J]", gold) and gold not in question:
            raise UserError(
                f"{own.place}: the gold answer is {gold}, but there are no choices. Fill them in."
            )
