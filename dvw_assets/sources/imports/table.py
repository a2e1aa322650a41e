"""A table with a row for each chain, or with a row for each problem that lists its chains."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any

from dvw_assets.sources.cells import (
    MISSING_MARK,
    cell_text,
    is_blank,
    is_prose,
    last_number,
    read_number,
    read_verdict,
    spoken_text,
    unpacked,
    with_backslashes,
)
from dvw_assets.sources.columns import Cells, Roles, cells_of, column_option, keys_of
from dvw_assets.sources.golds import MANGLED_BY_SPREADSHEET
from dvw_assets.sources.imports.chain_names import KNOWN_CHAIN_KEYS, PER_CHAIN_NAMES
from dvw_assets.sources.imports.chain_roles import ChainColumns, find_chain_columns
from dvw_assets.sources.imports.chain_values import listed_chains
from dvw_assets.sources.imports.hidden_settings import HiddenSettings
from dvw_assets.sources.imports.source import (
    SETTING_NAMES,
    ImportedChain,
    Source,
    has_stopped,
    settings_in,
    with_thinking,
)
from dvw_assets.sources.records import Record, column_key
from dvw_assets.study import MAX_CAP

# Left as text, these would outvote real answers.
_NO_ANSWER_MARKS = {"None", "NA", "[invalid]"}
_GROUPED_DIGITS = re.compile(r"\d{1,3}(?:[,.' \xa0\u202f]\d{3})+")
# Columns such as `response 1`, `response 2` are one list.
_NUMBERED = re.compile(
    r"(response|completion|generation|output|reply|pred|prediction|predictedanswer|modelanswer|score|reward"
    r"|tokens|correct|sample|attempt|chain)(\d+)"
)


def known_keys(named: Mapping[str, str]) -> set[str]:
    return KNOWN_CHAIN_KEYS | keys_of(*(re.split("[{}]", name) for name in named.values()))


def read_chains(path: Path, source: Source) -> Iterator[ImportedChain]:
    named = source.options.columns

    def records() -> Iterator[Record]:
        for record in source.records(path, known_keys(named)):
            yield record._replace(fields=gathered(record.fields))

    roles = Roles(records(), named, column_option)
    if not roles.height:
        return
    found = find_chain_columns(roles, source.notes, golds_elsewhere=source.options.problems is not None)
    roles.tell(source.notes)
    keys = {role: columns[0].key for role, columns in roles.chosen.items()}
    groups = HiddenSettings(roles.free)
    for record in records():
        row = cells_of(record.fields)
        cells = {role: row.get(key) for role, key in keys.items()}
        problem = _problem_chain(record, cells, found, row, source)
        groups.add(problem, row)
        if not found.lists:
            yield _chain(problem, cells, record, source)
            continue
        for position, own in enumerate(_each_chain(record, cells), 1):
            sample = f"{problem.sample} {position:04}" if problem.sample else None
            placed = problem._replace(place=f"{record.place}, chain {position}", sample=sample)
            yield _chain(placed, own, record, source)
    groups.require_none(roles)


def gathered(fields: dict[str, Any]) -> dict[str, Any]:
    if not (lists := _numbered_columns(tuple(fields))):
        return fields
    rest = {
        name: value for name, value in fields.items() if not any(name in names for names in lists.values())
    }
    return rest | {plural: [fields[name] for name in names] for plural, names in lists.items()}


@lru_cache(maxsize=64)
def _numbered_columns(names: tuple[str, ...]) -> dict[str, list[str]]:
    numbered: dict[str, list[tuple[int, str]]] = defaultdict(list)
    for name in names:
        if (match := _NUMBERED.fullmatch(column_key(name))) and "@" not in name:
            numbered[match[1]].append((int(match[2][:9]), name))
    lists = {}
    for stem, own in numbered.items():
        columns = [name for name in names if column_key(name) == stem] + [name for _, name in sorted(own)]
        if len(columns) > 1:
            lists["samples" if stem in ("sample", "attempt", "chain") else stem] = columns
    return lists


def _problem_chain(
    record: Record, cells: dict[str, Any], found: ChainColumns, row: Cells, source: Source
) -> ImportedChain:
    """All that a row's chains have in common."""
    for role in ("model", "mode", "sample"):
        if role in cells and cell_text(cells[role]) is None:
            raise record.fault(f"the {role} is empty. Fill it in")
    settings = {name: cells[name] for name in SETTING_NAMES if not _is_missing(cells.get(name))}
    if "temperature" in settings and read_number(settings["temperature"]) is None:
        raise record.fault(f"the temperature {settings['temperature']!r:.60} is not a number. Correct it")
    problem = found.problem.read(record, row, needs_gold=source.options.problems is None)
    problem_id = cell_text(cells.get("id")) or ""
    if problem.question and (found.ids_may_number_rows or not problem_id):
        problem_id = source.id_of(problem, problem_id, worded_freely=found.asks_by_prompt)
    return ImportedChain(
        record.place,
        problem_id,
        problem,
        cell_text(cells.get("model")),
        cell_text(cells.get("mode")),
        settings_in(settings),
        cell_text(cells.get("sample")),
        limit_tokens=read_count(cells.get("cap"), "cap", record) or None,
    )


def _each_chain(record: Record, cells: dict[str, Any]) -> Iterator[dict[str, Any]]:
    lists = {
        role: listed_chains(cells[role]) or [cells[role]]
        for role in PER_CHAIN_NAMES
        if not _is_absent(cells.get(role))
    }
    if len({len(own) for own in lists.values()}) > 1:
        lengths = ", ".join(f"{len(own)} for {role}" for role, own in lists.items())
        raise record.fault(
            f"the lists differ in length ({lengths}). Mend the row, or do without one list, "
            "as in --column score="
        )
    if not lists:
        raise record.fault("the row has no chains. Fill it in, or remove it")
    return (dict(zip(lists, values, strict=True)) for values in zip(*lists.values(), strict=True))


def _is_absent(cell: Any) -> bool:
    """A list of blanks is so many chains that said nothing."""
    return unpacked(cell) == [] or (not isinstance(cell, list) and is_blank(cell))


def _chain(problem: ImportedChain, cells: dict[str, Any], record: Record, source: Source) -> ImportedChain:
    text, thinking, answer = (
        spoken_text(cells.get(role), "assistant") for role in ("text", "thinking", "answer")
    )
    for role, read in (("text", text), ("answer", answer)):
        if read is None and not is_blank(cells.get(role)) and listed_chains(cells[role]) is not None:
            raise record.fault(f"the {role} is not a single text. Give each chain its own row")
    is_mark = answer and (MISSING_MARK.fullmatch(answer) or answer in _NO_ANSWER_MARKS)
    if is_mark and answer != problem.problem.gold_text:
        answer = None
    if answer and text is None and ("\n" in answer or "\\boxed" in answer or is_prose(answer)):
        text, answer = answer, None  # a `prediction` that is the whole reply
    if answer and record.separator is not None and MANGLED_BY_SPREADSHEET.fullmatch(answer) and text is None:
        raise record.fault(
            f"the answer {answer} is what a spreadsheet makes of a fraction or a long number. "
            "Import the file as it was before a spreadsheet saved it"
        )
    if text and "\x08oxed" in text:
        text = with_backslashes(text)
        source.notes.count("Chains whose backslashes had become control characters, mended", problem.place)
    verdict, score = read_verdict(cells.get("correct")), last_number(cells.get("score"))
    for role, value in (("correct", verdict), ("score", score)):
        if value is None and not _is_missing(cells.get(role)):
            raise record.fault(f"{role} cannot be {cells[role]!r:.60}. Correct it")
    return problem._replace(
        text=with_thinking(thinking, text),
        answer=answer,
        source_correct=verdict,
        score=score,
        length_tokens=read_count(cells.get("tokens"), "tokens", record),
        stopped=has_stopped(cells.get("finish_reason")),
    )


def _is_missing(cell: Any) -> bool:
    return is_blank(cell) or bool(MISSING_MARK.fullmatch(cell_text(cell) or "")) or cell == "None"


def read_count(cell: Any, role: str, record: Record) -> int | None:
    if isinstance(cell := unpacked(cell), list) and len(cell) > 1:
        return len(cell)  # the tokens themselves
    if _is_missing(cell):
        return None
    text = cell_text(cell) or ""
    # A count is whole, so the mark in 1,024 or 1.024 can only group its digits.
    number = read_number(re.sub(r"\D", "", text) if _GROUPED_DIGITS.fullmatch(text) else text)
    if number is None or not number.is_integer() or not 0 <= number <= MAX_CAP:
        raise record.fault(f"{role} must be a whole number up to {MAX_CAP:,}, not {cell!r:.60}. Correct it")
    return int(number)
