"""The rows of CSV files and workbooks, as text: cells under a header, which may have a title above it."""

import csv
import re
import warnings
import zipfile
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import closing
from datetime import datetime, time
from itertools import chain, islice, pairwise
from typing import Any

from dvw_assets.errors import UserError
from dvw_assets.sources.notes import quoted
from dvw_assets.sources.records import MAX_ROWS, Limits, Record, UserFile, column_key

MAX_COLUMNS = 1_000
MAX_WORKBOOK_BYTES = 2_000_000_000
CSV_LIMITS = Limits(8_000_000, 40_000_000, 4_000_000_000)  # a cell may span lines
_SEPARATORS = ",\t;|"
_ROWS_ABOVE_HEADER = 20
_TOTALS = {"total", "totals", "grandtotal", "sum", "average", "mean"}
_Row = tuple[str, list[str]]  # its position and cells


def csv_rows(file: UserFile) -> Iterator[Record]:
    csv.field_size_limit(max(csv.field_size_limit(), CSV_LIMITS.line_characters))
    lines = file.lines(CSV_LIMITS)
    top = list(islice(lines, _ROWS_ABOVE_HEADER))

    def fit(candidate: tuple[int, str]) -> tuple[int, int]:
        number, separator = candidate
        cells = top[number][:10_000].split(separator)
        return _known_among(cells, file), (len(cells) if number == 0 else 0)

    if top:
        above, separator = max(
            ((number, mark) for number in range(len(top)) for mark in _SEPARATORS), key=fit
        )
        yield from _under_header(_split(chain(top[above:], lines), above, separator, file), separator, file)


def workbook_rows(file: UserFile) -> Iterator[Record]:
    import openpyxl

    # openpyxl raises whatever its XML leads to, and warns of features that hold no values.
    faults = (zipfile.BadZipFile, LookupError, ValueError, TypeError, SyntaxError, NotImplementedError)
    with file.readable(*faults), file.path.open("rb") as content:
        if sum(part.file_size for part in zipfile.ZipFile(content).infolist()) > MAX_WORKBOOK_BYTES:
            raise file.over_limit(MAX_WORKBOOK_BYTES, "bytes")
        with warnings.catch_warnings(action="ignore"):
            book = openpyxl.load_workbook(content, read_only=True, data_only=True)
        with closing(book):
            sheet = _sheet_with_table(book.worksheets, file)
            if len(book.worksheets) > 1:
                file.notes.remark(f"Of {len(book.worksheets)} sheets, {quoted([sheet.title])} was read.")
            yield from _under_header(islice(_shown_rows(sheet), _header_of(sheet, file)[1], None), "", file)


def _known_among(cells: list[str], file: UserFile) -> int:
    filled = [cell for cell in cells if cell.strip()]
    return len({column_key(cell) for cell in filled}.intersection(file.known)) if len(cells) > 1 else 0


def _split(lines: Iterable[str], above: int, separator: str, file: UserFile) -> Iterator[_Row]:
    rows = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    position = f"line {above + 1}"
    try:
        for cells in rows:
            yield position, cells
            position = f"line {above + rows.line_num + 1}"
    except csv.Error as error:
        raise UserError(
            f'{file.path}, {position} has a stray or unclosed quote ({error}). Write a quote in a cell as "".'
        ) from error


def _under_header(rows: Iterator[_Row], separator: str, file: UserFile) -> Iterator[Record]:
    position, header = next(rows, ("", []))
    header = [name.strip() for name in header]
    while header and not header[-1]:
        header.pop()
    if len(header) > MAX_COLUMNS:
        raise file.over_limit(MAX_COLUMNS, "columns")
    named = Counter(key for key in map(column_key, header) if key in file.known)
    if twice := [key for key, times in named.items() if times > 1]:
        raise UserError(f"{file.path}, {position}: two columns are named {twice[0]!r}. Rename one.")
    filled = (
        row for row in islice(rows, MAX_ROWS) if "".join(row[1]).strip() and row[1][: len(header)] != header
    )
    for (position, cells), (following, _) in pairwise(chain(filled, [("", [])])):
        if separator and "".join(cells[len(header) :]).strip():
            raise UserError(
                f"{file.path}, {position} has {len(cells)} cells under {len(header)} columns. "
                f'Put "double quotes" around each cell that contains {separator!r}.'
            )
        if not following and _is_footer(cells):
            file.notes.warn(f"{file.notes.within(file.path)}, {position} was skipped as a footer.")
        else:
            yield Record(
                file.path, position, dict(zip(header, cells + [""] * len(header), strict=False)), separator
            )
    if next(rows, None):
        raise file.over_limit(MAX_ROWS, "rows, empty ones included")


def _is_footer(cells: list[str]) -> bool:
    """A row of totals, or the fence around a table that was copied from a page."""
    first, *rest = (cell.strip() for cell in cells if cell.strip())
    numbers = all(re.fullmatch(r"[^a-zA-Z]*", cell) for cell in rest)
    return first == "```" or (column_key(first) in _TOTALS and numbers)


def _sheet_with_table(sheets: list[Any], file: UserFile) -> Any:
    if file.sheet:
        fitting = [sheet for sheet in sheets if sheet.title.casefold() == file.sheet.casefold()]
    else:
        visible = [sheet for sheet in sheets if sheet.sheet_state == "visible"]
        fitting = [sheet for sheet in visible if _header_of(sheet, file)[0] > 1] or visible[:1]
    if len(fitting) != 1:
        fault = "has tables on several sheets" if fitting else f"has no sheet {file.sheet!r}"
        names = quoted(sheet.title for sheet in fitting or sheets)
        raise UserError(f"{file.path} {fault}. Save one of {names} alone{file.or_set('sheet')}.")
    return fitting[0]


def _header_of(sheet: Any, file: UserFile) -> tuple[int, int]:
    """How many known columns the likeliest header has, and how many rows are above it."""
    top = [cells for _, cells in islice(_shown_rows(sheet), _ROWS_ABOVE_HEADER)]
    fits = [(_known_among(cells, file), any(cells)) for cells in top] or [(0, False)]
    return max(fits)[0], fits.index(max(fits))


def _shown_rows(sheet: Any) -> Iterator[_Row]:
    sheet.reset_dimensions()  # some programs state them wrongly
    for number, cells in enumerate(sheet.iter_rows(), 1):
        yield f"row {number}", [_shown(cell) for cell in cells[: MAX_COLUMNS + 1]]


def _shown(cell: Any) -> str:
    """A cell as its sheet shows it, but never rounded."""
    value = cell.value
    if value is None:
        return ""
    if isinstance(value, str):
        return value.replace("_x000D_", "")
    shape = cell.number_format.lower()
    if isinstance(value, datetime):
        # Excel turns 1/2 into a date with no year, which is kept recognizable.
        pattern = "%Y-%m-%d" if "y" in shape and "d" in shape else "%d-%b"
        return f"{value:{pattern}}" + (f" {value:%H:%M}" if value.time() != time() else "")
    if isinstance(value, time):
        return f"{value.hour}:{value:%M:%S}".removesuffix(":00")
    if isinstance(value, bool) or not isinstance(value, int | float):
        return str(value)
    if shape.endswith("0%"):
        return f"{value * 100:.15g}%"
    return f"{value:.15g}".zfill(len(shape) if set(shape) == {"0"} else 0)
