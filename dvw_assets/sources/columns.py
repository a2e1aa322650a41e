"""A table's columns, with enough of their values to check a guess, and the roles that they are given."""

import shlex
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from dvw_assets.errors import UserError
from dvw_assets.sources.cells import cell_text, is_blank
from dvw_assets.sources.json_rows import dig
from dvw_assets.sources.notes import Notes, quoted
from dvw_assets.sources.records import Record, column_key

Cells = dict[str, Any]  # a row, by the keys of its columns
IGNORE = "ignore"
MAX_NAMES = 10_000
_ROWS_KEPT = 2_000
_CHARACTERS_KEPT = 16_000_000
_LATE_VALUES_KEPT = 20


@dataclass(eq=False)
class Column:
    name: str
    key: str
    rows: list[Cells] = field(repr=False)  # those of the table that were kept
    filled: int = 0  # in the whole table
    twin: str | None = None  # another column with the same key and other values

    @cached_property
    def values(self) -> list[Any]:
        return [row[self.key] for row in self.rows if not is_blank(row.get(self.key))]

    @cached_property
    def texts(self) -> list[str]:
        return list(filter(None, map(cell_text, self.values)))

    def share(self, holds: Callable[[str], object]) -> float:
        """Of the filled cells, how many are single values for which this holds."""
        return sum(bool(holds(text)) for text in self.texts) / max(len(self.values), 1)

    def text_in(self, row: Cells) -> str | None:
        return cell_text(row.get(self.key))


def cells_of(fields: Mapping[str, Any]) -> Cells:
    return {column_key(name): value for name, value in _flattened(fields)}


def _flattened(fields: Mapping[str, Any]) -> Iterable[tuple[str, Any]]:
    """The members of an object are columns too, as `usage.tokens`, and so are those of a list of them."""
    for name, value in fields.items():
        if isinstance(value, dict):
            yield from ((f"{name}.{inner}", each) for inner, each in value.items())
        elif isinstance(value, list) and value and isinstance(value[0], dict) and "role" not in value[0]:
            yield from ((f"{name}.{inner}", [dig(each, inner) for each in value]) for inner in value[0])
    yield from fields.items()


class Roles:
    """Reads all of `records` on creation. `named` has the user's choices, in which "" means no column."""

    def __init__(
        self, records: Iterable[Record], named: Mapping[str, str], option: Callable[[str, str], str]
    ) -> None:
        self.named = named
        self.option = option  # how the user names the column of a role
        self.columns: dict[str, Column] = {}
        self.rows: list[Cells] = []
        self.first: Record | None = None
        self.height = 0
        self.chosen: dict[str, list[Column]] = {}
        self._names: dict[str, None] = {}
        self._survey(records)
        ignored = named.get(IGNORE, "").split(",")
        self._reserved = {column_key(name) for name in (*named.values(), *ignored) if name}

    def candidates(
        self, role: str, names: Sequence[str], fits: Callable[[Column], object] = bool
    ) -> list[Column]:
        """The column that the user named, or else the free ones with these names whose values fit."""
        if role in self.named:
            return [self.require(self.named[role], role)] if self.named[role] else []
        present = (self.columns.get(key) for key in dict.fromkeys(map(column_key, names)))
        return [column for column in present if column and self.is_free(column) and fits(column)]

    def guess(
        self, role: str, names: Sequence[str], fits: Callable[[Column], object] = bool
    ) -> Column | None:
        return self.give(role, self.candidates(role, names, fits)[:1])

    def give(self, role: str, columns: Sequence[Column]) -> Column | None:
        for column in columns:
            if column.twin:
                raise self.fault(f"has two columns named {quoted([column.name, column.twin])}. Rename one")
            self.chosen.setdefault(role, []).append(column)
        return columns[0] if columns else None

    def is_free(self, column: Column) -> bool:
        chosen = (own for each in self.chosen.values() for own in each)
        taken = any(own is column or column.name.startswith(f"{own.name}.") for own in chosen)
        return column.filled > 0 and column.key not in self._reserved and not taken

    @property
    def free(self) -> list[Column]:
        return [column for column in self.columns.values() if self.is_free(column)]

    def require(self, name: str, role: str) -> Column:
        if column_key(name) not in self.columns:
            raise self.missing(self.option(role, name), role)
        return self.columns[column_key(name)]

    def missing(self, what: str, role: str) -> UserError:
        found = quoted(
            name if self.columns[column_key(name)].filled else f"{name} (empty)" for name in self._names
        )
        return self.fault(
            f"has no column for {what}; its columns are {found or 'none'}. "
            f"Name one with {self.option(role, 'NAME')}"
        )

    def doubt(self, role: str, rivals: Sequence[Column], more: str = "") -> UserError:
        options = " or ".join(self.option(role, column.name) for column in rivals)
        names = quoted(column.name for column in rivals)
        return self.fault(
            f"has columns that differ, and each could be the {role}: {names}. Choose with {options}{more}"
        )

    def fault(self, what: str) -> UserError:
        return UserError(f"{self.first.path if self.first else 'The table'} {what}.")

    def tell(self, notes: Notes) -> None:
        order = list(self.columns.values())
        roles = sorted(self.chosen, key=lambda role: order.index(self.chosen[role][0]))
        read = {role: [column.name for column in self.chosen[role]] for role in roles}
        used = keys_of(*([name, name.split(".")[0]] for names in read.values() for name in names))
        notes.columns(read, (name for name in self._names if name and column_key(name) not in used))

    def _survey(self, records: Iterable[Record]) -> None:
        room = _CHARACTERS_KEPT
        for record in records:
            self.first = self.first or record
            self.height += 1
            keep = room > 0 and len(self.rows) < _ROWS_KEPT
            cells: Cells = {}
            for name, value in _flattened(record.fields):
                column = self.columns.get(key := column_key(name))
                if column is None:
                    if len(self.columns) >= MAX_NAMES and name not in record.fields:
                        continue
                    if len(self.columns) >= 2 * MAX_NAMES:
                        raise self.fault(
                            f"is over the limit of {MAX_NAMES:,} columns. Give each row the same keys"
                        )
                    column = self.columns[key] = Column(name, key, self.rows)
                if name in record.fields:
                    self._names[name] = None
                if key in cells and cells[key] != value and name != column.name:
                    column.twin = name
                cells[key] = value
                if not is_blank(value):
                    column.filled += 1
                    keep = keep or (column.filled <= _LATE_VALUES_KEPT and room > -_CHARACTERS_KEPT)
            if keep:
                self.rows.append(cells)
                room -= len(str(record.fields))


def alike(one: Column, other: Column, text_of: Callable[[Any], str | None] = cell_text) -> bool:
    """Whether in most rows one column repeats the other, or part of it."""
    pairs = [(text_of(row.get(one.key)), text_of(row.get(other.key))) for row in one.rows]
    squeezed = [("".join(a.split()), "".join(b.split())) for a, b in pairs if a and b]
    return 2 * sum(a in b or b in a for a, b in squeezed) >= len(squeezed)


def usual_cell(fields: Any, names: Sequence[str]) -> Any:
    """The first filled cell under one of these names, in a mapping that is no table of its own."""
    cells = cells_of(fields) if isinstance(fields, dict) else {}
    return next((cells[key] for key in map(column_key, names) if not is_blank(cells.get(key))), None)


def keys_of(*name_lists: Iterable[str]) -> set[str]:
    return {column_key(name) for names in name_lists for name in names} - {""}


def column_option(role: str, name: str) -> str:
    return f"--column {shlex.quote(f'{role}={name}')}"


def require_roles(named: Iterable[str], roles: Sequence[str]) -> None:
    if unknown := next((role for role in named if role not in (*roles, IGNORE)), None):
        raise UserError(
            f"--column: there is no role {unknown!r}. The roles are {', '.join(roles)} and {IGNORE}."
        )
