"""The rows of JSON and JSONL files. Numbers keep their spelling."""

import json
from collections.abc import Iterator
from itertools import islice
from typing import Any

from dvw_assets.errors import UserError
from dvw_assets.sources.records import Limits, Record, UserFile, table_suffix

JSONL_LIMITS = Limits(32_000_000, 4_000_000, 4_000_000_000)
MAX_DOCUMENT_CHARACTERS = 512_000_000  # parsed whole
_DECODER = json.JSONDecoder(parse_float=str, parse_constant=lambda _: None, strict=False)


def json_rows(file: UserFile) -> Iterator[Record]:
    """Tools write both one array and a row per line under either suffix."""
    with file.text() as text:
        start = (
            line for line in iter(lambda: text.readline(JSONL_LIMITS.line_characters), "") if line.strip()
        )
        first, second, *_ = *islice(start, 2), "", ""
        row_per_line = first.rstrip().endswith("}") and second.startswith("{")
        whole = table_suffix(file.path) == ".json" and first and not row_per_line
        if whole or first.lstrip().startswith("[") or first.strip() == "{":
            return _items(file)
    return _lines(file)


def read_document(file: UserFile) -> Any:
    """The value in a JSON file."""
    content = ""
    with file.text() as text:
        content = text.read(MAX_DOCUMENT_CHARACTERS + 1)
    if len(content) > MAX_DOCUMENT_CHARACTERS:
        raise file.over_limit(MAX_DOCUMENT_CHARACTERS, "characters")
    return parse_json(content, str(file.path))


def parse_json(text: str, place: str) -> Any:
    try:
        return _DECODER.decode(text)
    except (ValueError, RecursionError) as error:
        cure = "Write each backslash twice" if "escape" in str(error) else "Repair or remove it"
        raise UserError(f"{place} is not valid JSON ({error}). {cure}.") from error


def dig(value: Any, *steps: Any) -> Any:
    """What lies at this path in nested mappings and lists, or None."""
    for step in steps:
        try:
            value = value[step] if isinstance(value, dict | list) else None
        except (LookupError, TypeError):
            return None
    return value


def _lines(file: UserFile) -> Iterator[Record]:
    lines = ((number, line) for number, line in enumerate(file.lines(JSONL_LIMITS), 1) if not line.isspace())
    for number, line in lines:
        try:
            fields = parse_json(line, f"{file.path}, line {number}")
        except UserError:
            if not file.may_be_torn or line.endswith(("}\n", "},\n")) or next(lines, None):
                raise
            file.torn()
        else:
            yield _record(file, f"line {number}", fields)


def _items(file: UserFile) -> Iterator[Record]:
    document = read_document(file)
    if isinstance(document, dict):
        tables = [rows for rows in document.values() if isinstance(rows, list) and rows]
        wrapped = len(tables) == 1 and isinstance(tables[0][0], dict)
        document = tables[0] if wrapped else [document]
    for number, fields in enumerate(document if isinstance(document, list) else [document], 1):
        yield _record(file, f"item {number}", fields)


def _record(file: UserFile, position: str, fields: Any) -> Record:
    if not isinstance(fields, dict):
        raise UserError(f"{file.path}, {position} is not a JSON object. Write one {{...}} for each row.")
    return Record(file.path, position, fields)
