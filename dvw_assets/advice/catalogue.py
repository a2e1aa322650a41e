"""The strategies that are tried on an arm. None of the rules here looks at which answers are right."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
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
# A vote stops at a lead of these times the square root of the number of chains that its limit pays for.
_LEADS = (0.5, 1.0)
_STEADY = (2, 3, 4)
_CERTAINTY = 0.95
_LONGEST_VOTE = 64
# Weights that tell ended chains from cut ones need this share of either.
_NOTICEABLE = 0.02
_UNLIMITED = 2**40


class Budget(NamedTuple):
    """Tokens that no problem may pass, tokens that their mean may not pass, or seconds for a problem."""

    limit: Literal["hard", "average", "seconds"]
    amount: float


def doublings(start: int, least: float, most: float) -> list[int]:
    """`start` halved and doubled, as far as that stays between the bounds."""
    return [rung for shift in range(-20, 40) if least <= (rung := int(start * 2.0**shift)) <= most and rung]


class Catalogue:
    """Limits are doublings of `unit`, so that the candidates of many budgets are mostly the same ones."""

    def __init__(self, chains: ArmChains, unit: int, meter: TimeMeter | None = None) -> None:
        self._chains, self._unit, self._meter = chains, unit, meter
        self._forcing = chains.forcing_tokens
        self.caps = chains.caps
        if not self._forcing:
            lengths = chains.lengths(chains.caps[-1])
            longest = max(1, int(lengths.max()))
            self.caps = [*doublings(unit, np.quantile(lengths, 0.1), longest - 1), longest]

    def splits(self, budget: Budget) -> list[Strategy]:
        """N chains of one cap with a plain vote, for the largest N that fits and a ladder of smaller ones."""
        found = []
        for ladder in self._splits:
            fitting = [split for split in ladder if self._fits(split, budget)]
            if fitting and len(fitting) < len(ladder):
                between = range(fitting[-1].chains + 1, ladder[len(fitting)].chains)
                wider = (self.split(count, ladder[0].cap) for count in between)
                fitting += [split for split in wider if self._fits(split, budget)][-1:]
            found += fitting
        if budget.limit == "hard" and not (found and self._forcing):
            # No stored cut fits, so a chain that has not ended when its share is spent abstains.
            counts = [n for n in _COUNTS if n <= self._chains.stored(self.caps[0])]
            shares = ((count, int(budget.amount) // count - self._forcing) for count in counts)
            uncut = [self.split(count, cap) for count, cap in shares if 0 < cap < self.caps[-1]]
            found += uncut if not self._forcing else uncut[: int(budget.amount >= self.caps[0])]
        return list(dict.fromkeys(found))

    def others(self, budget: Budget) -> list[Strategy]:
        """Those on the ladder of limits that fit the budget, and those that use all of it."""
        found = [each for each in self._on_the_ladder if self._fits(each, budget)]
        for vote in self._votes if budget.limit != "average" else []:
            found += self._stopping(vote, min(self._highest_limit(vote, budget), _most_useful(vote)))
        if self._meter:
            found += self._side_by_side(budget)
        return list(dict.fromkeys(found))

    def _fits(self, strategy: Strategy, budget: Budget) -> bool:
        return strategy.limit <= self._highest_limit(strategy, budget)

    def _highest_limit(self, strategy: Strategy, budget: Budget) -> int:
        if self._meter:
            return self._meter.highest_limit(strategy, budget.amount)
        return int(budget.amount) if budget.limit == "hard" else _UNLIMITED

    def split(self, count: int, cap: int) -> Strategy:
        cuts = self._chains.cuts_to(cap)[-1:] if cap in self.caps else ()
        room = room_for(cap, self._forcing) if cuts else cap + self._forcing
        return Strategy(count * room, cap, count, cuts, self._forcing, side_by_side=True)

    @cached_property
    def _splits(self) -> list[list[Strategy]]:
        stored = {cap: self._chains.stored(cap) for cap in self.caps}
        return [
            [self.split(count, cap) for count in [*(n for n in _COUNTS if n < most), most]]
            for cap, most in stored.items()
        ]

    @cached_property
    def _votes(self) -> list[Strategy]:
        """Chains one after another, as yet with no limit and no reason to stop."""
        caps, votes = np.array(self.caps), []
        nearest = np.abs(np.log(caps[:, None] / caps[-1] / _CAP_SHARES)).argmin(axis=0)
        for cap in sorted(set(caps[nearest].tolist()), reverse=True):
            lengths, chains = self._chains.lengths(cap), min(self._chains.stored(cap), _LONGEST_VOTE)
            mean_length, ended = max(1, round(lengths.mean())), np.mean(lengths < cap)
            vote = Strategy(_UNLIMITED, cap, chains, self._chains.cuts_to(cap), self._forcing)
            kinds: list[Weights] = ["equal"]
            if chains > 1 and ended >= _NOTICEABLE:
                kinds += ["ended", "short"] if self._forcing and ended <= 1 - _NOTICEABLE else ["short"]
            votes += [replace(vote, weights=kind, mean_length=mean_length) for kind in kinds]
        return votes

    @cached_property
    def _on_the_ladder(self) -> list[Strategy]:
        found = [*self._probed()]
        for vote in self._votes:
            for limit in [*doublings(self._unit, 1, _most_useful(vote) - 1), _most_useful(vote)]:
                found += self._stopping(vote, limit)
        return found

    def _stopping(self, vote: Strategy, limit: int) -> Iterator[Strategy]:
        longest = vote.cap == self.caps[-1]
        # Only a vote of the longest chains is tried where the limit may end the first of them.
        if limit < (self.caps[0] if longest else vote.cap * 3 // 2) + self._forcing:
            return
        paid_for = min(limit / vote.mean_length, vote.chains)
        if vote.chains == 1 or paid_for < 1:
            yield from [replace(vote, limit=limit, chains=1)] * (vote.weights == "equal")
            return
        for lead in _LEADS:
            yield replace(vote, limit=limit, lead=round(lead * paid_for**0.5, 2))
        if vote.weights == "equal" and paid_for > 4 and longest:
            yield replace(vote, limit=limit, certainty=_CERTAINTY)

    def _probed(self) -> Iterator[Strategy]:
        for cap in self.caps:
            cuts = self._chains.cuts_to(cap)
            limit = cap + len(cuts) * self._forcing
            for steady in (steady for steady in _STEADY if steady < len(cuts)):
                yield Strategy(limit, cap, 1, cuts, self._forcing, steady=steady)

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
