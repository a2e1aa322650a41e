"""What each stored chain comes to under a strategy, given so much room."""

from typing import NamedTuple

import numpy as np

from dvw_assets.advice.chains import NO_CUT, ArmChains, Flags, Ints
from dvw_assets.strategies import Strategy, rules

_ENDLESS = 2**30


class Votes(NamedTuple):
    answer: Ints  # the class; -1 abstains
    correct: Flags  # for scoring only: no rule is shown it
    ended: Flags
    settled: Flags
    length: Ints  # behind the answer
    tokens: Ints  # all that the chain cost
    forcings: Ints

    def take(self, places: Ints) -> "Votes":
        return Votes._make(values.take(places) for values in self)


class Walk:
    """The array form of what `strategies.play` does with one chain. Only the cap, cuts and probes matter.

    A slot is a chain's place among those that reach the cap: problem x most chains + chain.
    """

    def __init__(self, chains: ArmChains, strategy: Strategy) -> None:
        self.chains, self._strategy = chains, strategy
        paths, self.counts = chains.reaching(strategy.cap)
        self.stored = paths.shape[1]
        paths, cuts = paths.reshape(-1, paths.shape[2]), chains.cuts
        self._last = paths[:, -1]
        self._own_end = np.where(cuts.ended[self._last], cuts.length[self._last], _ENDLESS)
        # Column j is the chain after j cuts.
        self._lengths = np.array([0, *strategy.cuts])
        self._paths = np.full((len(paths), len(self._lengths)), NO_CUT, order="F")  # read a cut at a time
        self._paths[:, 1:] = paths[:, np.searchsorted(chains.caps, strategy.cuts)]
        self._rooms = np.minimum.accumulate(rules.rooms(strategy)[::-1])[::-1]
        self._probes, self._steady = np.zeros(len(paths), np.intp), np.zeros(len(paths), bool)
        self._paid = np.zeros((len(paths), 1), np.int32)
        if strategy.steady:
            self._probe()
        self.slots = np.arange(len(paths))
        self.unhindered = self.votes(self.slots, _ENDLESS)
        # With less room than this, the limit changes what the chain does.
        ran = np.where(self._steady, self._lengths[self._probes], np.minimum(self._own_end, strategy.cap))
        self.needs = ran + self._paid[self.slots, self._probes - self._steady] + strategy.forcing_tokens

    def each_given(self, room: int) -> Votes:
        return self.unhindered if room >= self.needs.max() else self.votes(self.slots, room)

    def votes(self, slots: Ints, room: Ints | int) -> Votes:
        strategy, cuts = self._strategy, self.chains.cuts
        probes, steady = self._probes[slots], self._steady[slots]
        if strategy.steady and np.min(room) < _ENDLESS:
            reaches = rules.reach(strategy, np.reshape(room, (-1, 1)) - self._paid[slots, :-1])
            afforded = (self._lengths[1:] <= reaches).sum(axis=1)
            probes, steady = np.minimum(probes, afforded), steady & (afforded >= probes)
        paid, probed_at = self._paid[slots, probes], self._lengths[probes]
        reach = np.where(steady, probed_at, np.maximum(probed_at, rules.reach(strategy, room - paid)))
        own_end = self._own_end[slots]
        ended = own_end <= reach
        column = np.where(steady, probes, np.maximum(probes, self._rooms.searchsorted(room - paid, "right")))
        cut = np.where(ended, self._last[slots], self._paths[slots, column])
        forcing = np.where(ended, cuts.forcing[cut], self._forcing(cut) * (column > probes))
        ran = np.minimum(own_end, reach)
        length = np.where(ended, ran, np.minimum(ran, self._lengths[column]))
        tokens, forcings = (ran + paid + forcing).astype(np.int32), probes + (forcing > 0)
        return Votes(cuts.answer[cut], cuts.correct[cut], ended, ended | steady, length, tokens, forcings)

    def _probe(self) -> None:
        """How many probes each chain gets with no limit, what they cost, and whether they settle it."""
        answers = self.chains.answers_but(self._strategy.guesses)[self._paths[:, 1:]]
        self._paid = np.insert(self._forcing(self._paths[:, 1:]).cumsum(axis=1), 0, 0, axis=1)
        for column, cut in enumerate(self._strategy.cuts[:-1], 1):
            probed = (self._own_end > cut) & ~self._steady
            self._probes += probed
            self._steady |= probed & rules.is_steady(self._strategy, answers[:, :column])

    def _forcing(self, cut: Ints) -> Ints:
        """Where no forced answer is stored, it is taken to be as long as any."""
        counted = self.chains.cuts.forcing[cut]
        return np.where(counted > 0, counted, self._strategy.forcing_tokens)
