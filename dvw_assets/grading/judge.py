"""Read and compare answers, asking the worker only for what is not plain, and only once."""

import logging
from collections import defaultdict
from functools import lru_cache

from dvw_assets.grading.gold import as_subtraction, is_rounding, states_on_its_right
from dvw_assets.grading.numerals import plain_number
from dvw_assets.grading.readings import Meaning, Reading, spelled
from dvw_assets.grading.supervisor import supervisor

MAX_ANSWER_CHARACTERS = 1000

logger = logging.getLogger(__name__)


class Judge:
    """Judges one set of answers, and remembers those that a limit left undecided."""

    def __init__(self) -> None:
        self.undecided: set[str] = set()
        self._spellings: dict[frozenset[str], set[str]] = defaultdict(set)  # by formulas to prove

    def read(self, answer: str | None) -> Meaning:
        text = (answer or "").strip()
        meaning = _meaning(text) if len(text) <= MAX_ANSWER_CHARACTERS else (spelled(text, undecided=True),)
        for reading in meaning:
            if reading.unproven:
                self._spellings[reading.unproven].add(answer or "")
        if any(reading.undecided for reading in meaning):
            self.undecided.add(answer or "")
        return meaning

    def same(self, a: Meaning, b: Meaning) -> bool:
        return any(ours.agrees_with(theirs) and self._proven(ours, theirs) for ours in a for theirs in b)

    def is_right(self, answer: str, gold: str) -> bool | None:
        """None for an equation whose right side is 0, which says nothing: any equation can be given one."""
        ours, theirs = self.read(answer), self.read(gold)
        if self.same(ours, theirs) or is_rounding(answer, ours, theirs) or is_rounding(gold, theirs, ours):
            return True
        if self.same(self.read(as_subtraction(answer)), theirs):
            return True
        if any(reading.right_side == 0 for reading in ours):
            return None
        return states_on_its_right(ours, theirs)

    def warn_if_undecided(self) -> None:
        if count := len(self.undecided):
            logger.warning("%d answer(s) were past the grader's limits and compared only by form", count)

    def _proven(self, ours: Reading, theirs: Reading) -> bool:
        if ours.unproven == theirs.unproven:
            return True
        pair = frozenset((ours.unproven, theirs.unproven))
        if (verdict := _proof(pair)) is None:
            self.undecided |= self._spellings[ours.unproven] | self._spellings[theirs.unproven]
        return bool(verdict)


@lru_cache(maxsize=2**17)
def _meaning(answer: str) -> Meaning:
    if not answer:
        return ()
    if (number := plain_number(answer)) is not None:
        return (Reading(number),)
    meaning: Meaning | None = supervisor.call("read_answer", answer)
    return (spelled(answer, undecided=True),) if meaning is None else meaning


@lru_cache(maxsize=2**12)
def _proof(pair: frozenset[frozenset[str]]) -> bool | None:
    return supervisor.call("prove_equal", *sorted(pair, key=sorted))
