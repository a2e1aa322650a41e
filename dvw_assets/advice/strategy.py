"""A strategy: an allocation, a way to weigh votes, and a reason to stop."""

from typing import NamedTuple

from dvw_assets.advice.allocations import Allocation
from dvw_assets.advice.rules import NEVER, PLAIN, Selection, Stop


class Strategy(NamedTuple):
    allocation: Allocation
    selection: Selection = PLAIN
    stop: Stop = NEVER
    most: int | None = None  # stop after this many answers, whatever they are
