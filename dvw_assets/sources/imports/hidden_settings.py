"""Finding an ignored column that splits every problem's chains in the same way, as a setting would."""

import re
from collections import Counter, defaultdict

from dvw_assets.sources.columns import IGNORE, Cells, Column, Roles, column_option
from dvw_assets.sources.imports.source import ImportedChain
from dvw_assets.sources.notes import quoted

_MOST_GROUPS = 16
_COUNTING_NAME = re.compile("seed|run|rep|trial|try|attempt|sample|epoch|idx|index|id$")


class HiddenSettings:
    def __init__(self, ignored: list[Column]) -> None:
        self._values: dict[Column, set[str]] = {column: set() for column in ignored if column.texts}
        self._counts: dict[Column, dict[object, Counter[str]]] = {
            column: defaultdict(Counter) for column in self._values
        }

    def add(self, chain: ImportedChain, row: Cells) -> None:
        key = (chain.problem_id, chain.model, chain.mode, chain.settings, chain.limit_tokens)
        for column in list(self._counts):
            self._values[column].add(value := (column.text_in(row) or "")[:200])
            self._counts[column][key][value] += 1
            if len(self._values[column]) > _MOST_GROUPS:
                del self._counts[column]

    def require_none(self, roles: Roles) -> None:
        for column, problems in self._counts.items():
            values = self._values[column]
            even = [
                own
                for own in problems.values()
                if len(own) == len(values) > 1 and len(set(own.values())) == 1
            ]
            # A column that counts the samples has each value once, and a flag often goes both ways by chance.
            counts_samples = _counts_samples(column, values) and all(max(own.values()) == 1 for own in even)
            if len(even) >= max(0.8 * len(problems), 2) and not counts_samples and "" not in values:
                raise roles.fault(
                    f"has a column {quoted([column.name])} that splits each problem's chains into the "
                    f"same groups ({quoted(sorted(values)[:4])}). If they were sampled differently, "
                    f"pass {column_option('mode', column.name)}; to pool them, "
                    f"{column_option(IGNORE, column.name)}"
                )


def _counts_samples(column: Column, values: set[str]) -> bool:
    numbers = {re.sub(r"^(?:run|seed|sample|try|s|r)?[\W_]?(?=\d)", "", value) for value in values}
    if not all(number.isdecimal() for number in numbers):
        return False
    consecutive = set(map(int, numbers)) in ({*range(len(values))}, {*range(1, len(values) + 1)})
    return consecutive or numbers != values or bool(_COUNTING_NAME.search(column.key))
