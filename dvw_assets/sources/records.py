"""A user's file of rows, its text, and the limits on both."""

import gzip
import re
import zlib
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from itertools import islice
from pathlib import Path
from typing import IO, Any, NamedTuple

import chardet

from dvw_assets.errors import UserError
from dvw_assets.sources.notes import Notes

MAX_ROWS = 2_000_000
JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm")
TABLE_SUFFIXES = (".parquet", *JSON_SUFFIXES, ".csv", ".tsv", *WORKBOOK_SUFFIXES)
# Unicode, and what Excel saves on Windows. Among more code pages, a short file's £ is taken for Ł.
_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
_BYTES_EXAMINED = 8_000_000


class Limits(NamedTuple):
    """In characters, after decompression."""

    line_characters: int
    lines: int
    file_characters: int


class Record(NamedTuple):
    path: Path
    position: str
    fields: dict[str, Any]
    separator: str | None = None  # of a spreadsheet's cells; "" in a workbook

    @property
    def place(self) -> str:
        return f"{self.path}, {self.position}"

    def fault(self, what: str) -> UserError:
        return UserError(f"{self.place}: {what}.")


@dataclass
class UserFile:
    path: Path
    notes: Notes
    known: Collection[str] = ()  # the keys of columns, which tell a header from a title above it
    stated_encoding: str | None = None
    sheet: str | None = None
    may_be_torn: bool = False  # a writer that died leaves half a line
    option: Callable[[str, str], str] | None = None  # how the user sets `encoding` and `sheet`, if they can

    @cached_property
    def encoding(self) -> str:
        if self.stated_encoding:
            return self.stated_encoding
        with self._open("rb") as file:
            start = file.read(_BYTES_EXAMINED)
        found = chardet.detect(start, max_bytes=_BYTES_EXAMINED, include_encodings=_ENCODINGS)["encoding"]
        if found is None:
            raise UserError(
                f"{self.path} has too many control characters for text. Export it again"
                f"{self.or_set('encoding')}."
            )
        return found.replace("ascii", "utf-8")  # its superset, since only the start was examined

    @contextmanager
    def text(self) -> Iterator[IO[str]]:
        with self.readable():
            if not self.stated_encoding and self.encoding.endswith("1252"):
                self.notes.warn(
                    f"{self.notes.within(self.path)} is not Unicode, and was read as Windows-1252. If "
                    f"its letters come out wrong, save it as UTF-8{self.or_set('encoding')}."
                )
            try:
                file = self._open("rt", self.encoding)
            except LookupError as error:
                raise UserError(f"{self.encoding!r} is no text encoding. Try cp1252 or utf-16.") from error
            with file:
                yield file

    def lines(self, limits: Limits) -> Iterator[str]:
        size = 0
        with self.text() as file:
            for line in islice(iter(partial(file.readline, limits.line_characters + 1), ""), limits.lines):
                size += len(line)
                if len(line) > limits.line_characters:
                    raise self.over_limit(limits.line_characters, "characters in a line")
                if size > limits.file_characters:
                    raise self.over_limit(limits.file_characters, "characters")
                yield line
            if file.read(1):
                raise self.over_limit(limits.lines, "lines")

    @contextmanager
    def readable(self, *faults: type[BaseException]) -> Iterator[None]:
        """Turns what a damaged file raises into a message."""
        faults = (OSError, EOFError, zlib.error, *faults)
        try:
            yield
        except UnicodeError as error:
            if self.may_be_torn and getattr(error, "reason", "") == "unexpected end of data":
                return self.torn()
            raise UserError(
                f"{self.path} is not all {self.encoding} text. Save it as UTF-8{self.or_set('encoding')}."
            ) from error
        except faults as error:
            raise UserError(f"{self.path} cannot be read: {error}. Copy or export it again.") from error

    def torn(self) -> None:
        self.notes.warn(f"The last line of {self.notes.within(self.path)} is torn, and was dropped.")

    def over_limit(self, limit: int, what: str) -> UserError:
        cure = "Split it, or save it as JSONL with short rows (an Inspect log as .eval)"
        return UserError(f"{self.path} is over the limit of {limit:,} {what}. {cure}.")

    def or_set(self, setting: str) -> str:
        return f", or set {self.option(setting, 'NAME')}" if self.option else ""

    def _open(self, mode: str, encoding: str | None = None) -> IO[Any]:
        opener: Any = gzip.open if self.path.suffix.lower() == ".gz" else open
        file: IO[Any] = opener(self.path, mode, encoding=encoding)
        return file


@lru_cache(maxsize=4096)
def column_key(name: str) -> str:
    """What stays of a column's name when letter case, spaces and punctuation are ignored."""
    return re.sub(r"[\W_]+", "", name.casefold())


def table_suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix
