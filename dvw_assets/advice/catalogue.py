"""The strategies that are tried on an arm. None of the rules here looks at which answers are right."""

from bisect import bisect
from collections.abc import Iterator
from dataclasses import replace
from functools import cache, cached_property
from itertools import product
from typing import Literal, NamedTuple

import numpy as np

from dvw_assets.advice.chains import ArmChains
from dvw_assets.advice.meters import TimeMeter
from dvw_assets.strategies import Strategy, Weights
from dvw_assets.strategies.strategy import room_for

# 1 to 8, then 12, 16, 24, 32, ...
_COUNTS = sorted({*range(1, 8), *(base << shift for base in (8, 12) for shift in range(8))})
# Votes are tried at the stored caps nearest to these shares of the longest.
_CAP_SHARES = np.array([1, 3 / 4, 1 / 2, 1 / 4, 1 / 8, 1 / 16])
# Where the limit pays for no more chains than this, half the usual lead is tried too: one short chain may do.
_FEW_CHAINS = 6
# Where the limit is all that may be spent, little is gained by stopping, so this lead is tried too.
_PATIENT_LEAD = 6.0
_STEADY = (2, 3, 4)
_CERTAINTY = 0.95
_LONGEST_VOTE = 64
# Weights that tell ended chains from cut ones need this share of either; below the longest cap, more to end.
_NOTICEABLE, _OFTEN = 0.02, 1 / 3
_UNLIMITED = 2**40


class Budget(NamedTuple):
    """Tokens that no problem may pass, tokens that their mean may not pass, or seconds for a problem."""

    limit: Literal["hard", "average", "seconds"]
    amount: float

    @property
    def mean_cost(self) -> float:
        return self.amount if self.limit == "average" else np.inf


def doublings(start: int, least: float, most: float) -> list[int]:
    """`start` halved and doubled, as far as that stays between the bounds."""
    return [rung for shift in range(-20, 40) if least <= (rung := int(start * 2.0**shift)) <= most and rung]


def is_standard(strategy: Strategy, longest_cap: int) -> bool:
    """The vote that is advised unless the problems show that another is better."""
    return (strategy.cap, strategy.weights) == (longest_cap, "short")


class Catalogue:
    """Limits are doublings of `unit`, so that the candidates of many budgets are mostly the same ones."""

    def __init__(self, chains: ArmChains, unit: int, meter: TimeMeter | None = None) -> None:
        self._chains, self._unit, self._meter = chains, unit, meter
        self._forcing, self.split = chains.forcing_tokens, cache(self._split)
        self._mean_length = cache(lambda cap: max(1, round(chains.lengths(cap).mean())))
        lengths = chains.lengths(chains.caps[-1])
        self.caps, longest, short = chains.caps, max(1, int(lengths.max())), int(np.quantile(lengths, 0.1))
        if not self._forcing:
            self.caps = [*doublings(unit, short, longest - 1), longest]
        # With less room, no answer was forced and few chains end. A told chain needs its whole cap.
        first = room_for(self.caps[0], self._forcing)
        self._useful = first if chains.told else min(first, max(1, short) + self._forcing)
        self.least = self._useful if self._forcing else 1

    def splits(self, budget: Budget) -> list[Strategy]:
        """N chains of one cap with a plain vote: a ladder of N, and those nearest to the budget."""
        found = []
        for cap in self.caps:
            counts, tight = range(1, self._chains.stored(cap) + 1), room_for(cap, self._forcing)
            most = bisect(counts, False, key=lambda n: not self._fits(self.split(n, cap, tight), budget))
            wanted = {*_COUNTS, most}
            if budget.limit == "average":
                wanted |= {int(budget.amount // self._mean_length(cap)) + step for step in (-1, 0, 1)}
            for count in sorted(wanted.intersection(counts[:most])):
                whole = self.split(count, cap)
                found.append(whole if self._fits(whole, budget) else self.split(count, cap, tight))
        if self._meter or budget.amount < self.least or (self._forcing and found):
            return found
        # No stored cut fits, so a chain that has not ended when its share is spent abstains.
        for count in (n for n in _COUNTS if n <= self._chains.stored(self.caps[0])):
            share = int(budget.amount) // count
            if (count == 1 or share >= self._useful) and share - self._forcing < self.caps[-1]:
                found.append(self.split(count, share - self._forcing))
        return list(dict.fromkeys(found))

    def others(self, budget: Budget) -> list[Strategy]:
        """Those on the ladder of limits that fit the budget, and those that use all of it."""
        found = [each for each in self._on_the_ladder if self._fits(each, budget)]
        for vote in self._votes:
            limit = min(self._highest_limit(vote, budget), _most_useful(vote))
            found += (votes := list(self._stopping(vote, limit)))
            found += [replace(each, lead=_PATIENT_LEAD) for each in votes if 0 < each.lead < _PATIENT_LEAD]
        if self._meter:
            found += self._side_by_side(budget)
        return list(dict.fromkeys(found))

    def _fits(self, strategy: Strategy, budget: Budget) -> bool:
        return strategy.limit <= self._highest_limit(strategy, budget)

    def _highest_limit(self, strategy: Strategy, budget: Budget) -> int:
        if self._meter:
            return self._meter.highest_limit(strategy, budget.amount)
        return int(budget.amount) if budget.limit == "hard" else _UNLIMITED

    def _split(self, count: int, cap: int, room: int | None = None) -> Strategy:
        """By default, each chain has room for its cap and then its forced answer."""
        cuts, limit = self._chains.cuts_to(cap)[-1:], count * (room or cap + self._forcing)
        return Strategy(limit, cap, count, cuts if cap in cuts else (), self._forcing, side_by_side=True)

    @cached_property
    def _vote_caps(self) -> list[int]:
        caps = np.array(self.caps)
        nearest = np.abs(np.log(caps[:, None] / caps[-1] / _CAP_SHARES)).argmin(axis=0)
        return sorted(set(caps[nearest].tolist()), reverse=True)

    @cached_property
    def _votes(self) -> list[Strategy]:
        """Chains one after another, as yet with no limit and no reason to stop."""
        votes = []
        for cap in self._vote_caps:
            chains = min(self._chains.stored(cap), _LONGEST_VOTE)
            ended = np.mean(self._chains.lengths(cap) < cap)
            vote = Strategy(_UNLIMITED, cap, chains, self._chains.cuts_to(cap), self._forcing)
            kinds: list[Weights] = ["equal"]
            if chains > 1 and ended >= (_NOTICEABLE if cap == self.caps[-1] else _OFTEN):
                kinds += ["ended", "short"] if self._forcing and ended <= 1 - _NOTICEABLE else ["short"]
            votes += [replace(vote, weights=kind, mean_length=self._mean_length(cap)) for kind in kinds]
        return votes

    @cached_property
    def _on_the_ladder(self) -> list[Strategy]:
        found = [*self._probed()]
        for vote in self._votes:
            most, starts = _most_useful(vote), [self._unit]
            starts += [3 * self._unit // 2] * is_standard(vote, self.caps[-1])
            for limit in sorted({most, *(rung for start in starts for rung in doublings(start, 1, most))}):
                found += self._stopping(vote, limit)
        return found

    def _stopping(self, vote: Strategy, limit: int) -> Iterator[Strategy]:
        longest = vote.cap == self.caps[-1]
        # Only a vote of the longest chains is tried where the limit may end the first of them.
        if limit < (self._useful + 1 if longest else vote.cap * 3 // 2 + self._forcing):
            return
        paid_for = min(limit / vote.mean_length, vote.chains)
        if vote.chains == 1 or paid_for < 1:
            yield from [replace(vote, limit=limit, chains=1)] * (vote.weights == "equal")
            return
        lead = (paid_for / 2) ** 0.5
        for each in [lead, lead / 2] if paid_for <= _FEW_CHAINS else [lead]:
            yield replace(vote, limit=limit, lead=round(each, 2))
        if vote.weights == "equal" and paid_for > 4 and longest:
            yield replace(vote, limit=limit, certainty=_CERTAINTY)

    def _probed(self) -> Iterator[Strategy]:
        for cap in self._vote_caps:
            cuts = self._chains.cuts_to(cap)
            alone = Strategy(cap + max(1, len(cuts)) * self._forcing, cap, 1, cuts, self._forcing)
            for steady, guesses in product(_STEADY, [(), self._chains.guesses]):
                yield from [replace(alone, steady=steady, guesses=guesses)] * (steady < len(cuts))

    def _side_by_side(self, budget: Budget) -> Iterator[Strategy]:
        """Chains that share the time of a step, and run for as long as it lasts."""
        for vote in self._votes:
            for count in (count for count in _COUNTS if 1 < count <= vote.chains):
                wide = replace(vote, chains=count, side_by_side=True)
                limit = min(self._highest_limit(wide, budget), _most_useful(wide))
                least = self.caps[0] if vote.cap == self.caps[-1] else vote.cap
                if limit >= count * (least + self._forcing):
                    yield replace(wide, limit=limit)


def _most_useful(vote: Strategy) -> int:
    return vote.chains * (vote.cap + vote.forcing_tokens)
