"""What the values in a table of chains show about its columns."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

from dvw_assets.grading import answer_kind, has_marked_answer, infer_kind
from dvw_assets.sources.cells import (
    cell_text,
    is_blank,
    last_number,
    read_verdict,
    spelling_of,
    spoken_text,
    unpacked,
)
from dvw_assets.sources.columns import Cells, Column, Roles, keys_of
from dvw_assets.sources.imports.chain_names import ARM_NAMES, PER_CHAIN_NAMES
from dvw_assets.sources.json_rows import dig
from dvw_assets.sources.problem_columns import asked_text, first_gold
from dvw_assets.sources.records import column_key

_PROBLEMS_OWN = ("choices", "options", "answers", "answer", "doc", "question", "rewardmodel")


class ChainSurvey:
    """`identifying` are the columns that tell which rows are of one problem."""

    def __init__(self, roles: Roles, identifying: Sequence[Column | None]) -> None:
        self.roles = roles
        groups: dict[object, list[Cells]] = defaultdict(list)
        for row in roles.rows:
            groups[tuple(asked_text(row.get(column.key)) for column in identifying if column)].append(row)
        self.repeats = [rows for rows in groups.values() if len(rows) > 1]
        self.lists = False
        outputs = [*self.candidates("text", holds_text), *self.candidates("answer", holds_text)]
        self.lists = any(holds_lists(column, longer_than=1) for column in outputs)
        if not self.lists and not roles.named.keys() & {"text", "answer"}:
            self._find_unusual_lists(outputs)

    def _find_unusual_lists(self, singles: list[Column]) -> None:
        """Under any name, lists of worked answers may be the chains, and a single one only a pick of them."""
        for column in self.roles.free:
            items = [cell_text(item) or "" for item in items_of(column)[:200]]
            if holds_lists(column, longer_than=1) and 2 * sum(map(has_marked_answer, items)) > len(items):
                if singles and not all(_is_among(row, singles[0], column) for row in self.roles.rows):
                    raise self.roles.doubt("text", [column, singles[0]])
                self.roles.named, self.lists = {**self.roles.named, "text": column.name}, True
                return

    def candidates(self, role: str, fits: Callable[[Column], object]) -> list[Column]:
        """Also the members of objects, such as `usage.completion_tokens`.

        Beside lists of chains, a single value is a summary, such as the pick of a reward model.
        """
        names = {**PER_CHAIN_NAMES, **ARM_NAMES}[role]
        members = [
            column.name
            for column in self.roles.free
            for outer, _, inner in [column.name.rpartition(".")]
            if (outer and column_key(inner) in keys_of(names) and column_key(outer) not in _PROBLEMS_OWN)
            or (role in ("temperature", "correct") and column.key.endswith(role))
        ]
        must_list = self.lists and role in PER_CHAIN_NAMES
        return self.roles.candidates(
            role, [*names, *members], lambda own: fits(own) and (holds_lists(own) or not must_list)
        )

    def guess(self, role: str, fits: Callable[[Column], object]) -> Column | None:
        return self.roles.give(role, self.candidates(role, fits)[:1])

    def varies(self, column: Column) -> bool:
        """Whether rows of one problem differ in it."""
        filled = (
            [row[column.key] for row in rows if not is_blank(row.get(column.key))] for rows in self.repeats
        )
        return any(len(set(map(str, values))) > 1 for values in filled)

    def answers_in(self, text: Column, like: Column) -> list[tuple[Cells, str]]:
        """The rows whose text gives an answer, and that answer, read as the kind that `like` holds."""
        kind = answer_kind(infer_kind(like.texts))
        said = ((row, kind.read_finished(reply_text(row.get(text.key)) or "")) for row in self.roles.rows)
        return [(row, _bare(answer)) for row, answer in said if answer]


def _is_among(row: Cells, single: Column, listed: Column) -> bool:
    return single.text_in(row) in map(cell_text, listed_chains(row.get(listed.key)) or [None])


def spelt(row: Cells, column: Column) -> str:
    """The answer in a cell, in the form that `answers_in` gives."""
    return _bare(first_gold(row.get(column.key)) or "")


def _bare(answer: str) -> str:
    return "".join(spelling_of(answer).split()).strip("$").removesuffix(".0")


def listed_chains(value: Any) -> list[Any] | None:
    """The list in a cell, unless it is a conversation."""
    value = unpacked(value)
    return value if isinstance(value, list) and not any(dig(item, "role") for item in value) else None


def reply_text(value: Any) -> str | None:
    """The text of a chain, or of the first of a row's chains."""
    chains = listed_chains(value) if isinstance(value, list) else None
    return spoken_text(chains[0] if chains else value, "assistant")


def items_of(column: Column) -> list[Any]:
    return [item for value in column.values for item in listed_chains(value) or [value]]


def holds_lists(column: Column, longer_than: int = 0) -> bool:
    """Text counts as a list only if all of the column does, since one reply may look like a list."""
    lists = [listed_chains(value) for value in column.values]
    if not any(isinstance(value, list) for value in column.values):
        is_answer = column.key in keys_of(PER_CHAIN_NAMES["answer"], ["answer"])
        intervals = is_answer and column.share(lambda text: text[1:2] in "'\"") < 0.5
        if None in lists or intervals:
            return False
    return any(len(own or ()) > longer_than for own in lists)


def holds_text(column: Column) -> bool:
    is_count = column.key in ("samples", "chains") and not holds_lists(column)
    return not is_count and any(spoken_text(item, "assistant") for item in items_of(column))


def holds_verdicts(column: Column) -> bool:
    items = [item for item in items_of(column) if cell_text(item)]
    return bool(items) and all(read_verdict(item) is not None for item in items)


def holds_scores(column: Column) -> bool:
    """A score of 0 or 1 is a verdict: choosing by it would be choosing by the gold."""
    numbers = sum(last_number(value) is not None for value in column.values)
    return 2 * numbers > len(column.values) and not holds_verdicts(column)
