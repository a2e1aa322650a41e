"""What an answer can be taken to say, as plain data that is cheap to compare."""

import re
from collections.abc import Hashable, Sequence
from typing import NamedTuple, Self

PartLabels = frozenset[tuple[str, Hashable]]  # each label with the value that it is attached to

_NAME_STYLING = re.compile(r"[\s{}]|\\(?:overline|vec)|m(?=\\angle)")


class Reading(NamedTuple):
    """One way to read an answer: `x = 19 cm` is the value 19, with a name and a unit."""

    value: Hashable
    names: PartLabels = frozenset()
    units: PartLabels = frozenset()
    unproven: frozenset[str] = frozenset()  # formulas for which equal values do not prove equality
    undecided: bool = False  # past a limit, so known only by its form
    right_side: Hashable = None  # of an equation

    @property
    def is_spelled(self) -> bool:
        return isinstance(self.value, tuple) and self.value[0] == "text"

    def named(self, name: str) -> Self:
        """`y(t)` also has the name `y`, which says less."""
        name = _NAME_STYLING.sub(
            "", name.casefold() if re.search("[a-z]{3}", name) and "\\" not in name else name
        )
        names = {name, re.sub(r"\((?:[a-z]|\\theta|\\xi_?\d?)(?:,(?:[a-z]|\\xi_\d))*\)$", "", name)}
        return self._replace(names=self.names | {(each, self.value) for each in names})

    def measured_in(self, *units: str) -> Self:
        return self._replace(units=self.units | {(unit, self.value) for unit in units})

    def agrees_with(self, other: Self) -> bool:
        """The same value, with labels that one side may leave out but not contradict."""
        return (
            self.value == other.value
            and (self.names <= other.names or other.names <= self.names)
            and (self.units <= other.units or other.units <= self.units)
        )

    def with_value(self, value: Hashable) -> Self:
        """The same labels on another value."""
        names, units = (
            frozenset((label, value) for label, _ in labels) for labels in (self.names, self.units)
        )
        return self._replace(value=value, names=names, units=units)


Meaning = tuple[Reading, ...]
"""Every reading of an answer, likeliest first. `35%` has two, and an empty box has none."""


def spelled(text: str, *, undecided: bool = False) -> Reading:
    """The reading of last resort, equal only to the same characters."""
    return Reading(("text", "".join(text.split())), undecided=undecided)


def compound(value: Hashable, parts: Sequence[Reading]) -> Reading:
    """A reading that keeps the labels and doubts of its parts."""
    return Reading(
        value,
        frozenset().union(*(part.names for part in parts)),
        frozenset().union(*(part.units for part in parts)),
        frozenset().union(*(part.unproven for part in parts)),
        any(part.undecided for part in parts),
    )


def ordered(parts: Sequence[Reading], brackets: str = "()") -> Reading:
    """A tuple or an interval. Nothing tells the point (2, 9) from the interval, so they are one value."""
    return compound((brackets, *(part.value for part in parts)), parts)


def unordered(parts: Sequence[Reading], kind: str = "set") -> Reading:
    """A collection in which order does not count and repeats do. One of a single part is that part."""
    if len(parts) == 1:
        return parts[0]
    values = [part.value for part in parts]
    return compound((kind, frozenset((value, values.count(value)) for value in values)), parts)
