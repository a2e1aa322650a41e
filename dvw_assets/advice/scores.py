"""Every strategy's score on every problem of one arm: roughly to choose among them, precisely to quote."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from dvw_assets.advice.chains import ArmChains, Ints, Reals
from dvw_assets.advice.meters import TimeMeter
from dvw_assets.advice.replay import ENUMERATED_CHAINS, Orders, chains_played, replay, shared_part
from dvw_assets.advice.votes import Walk
from dvw_assets.stats import exact_majority
from dvw_assets.strategies import Strategy

# The standard error that replaying may add to a quoted accuracy: under 0.1 point, with room for its estimate.
ERROR_GOAL = 0.0009
_FIRST_PLAYS = 4000
_STARTS = 16


class Score(NamedTuple):
    """Means for each problem."""

    credit: Reals
    tokens: Reals
    cost: Reals  # in the budget's unit


def is_split(strategy: Strategy) -> bool:
    """Whether it is N chains of one cap with a plain vote."""
    plain = strategy.side_by_side and strategy.weights == "equal"
    return plain and strategy.limit >= strategy.chains * strategy.cap


class Scorebook:
    """A strategy's score depends on nothing else that is asked for, and is worked out once."""

    def __init__(self, chains: ArmChains, seed: int, meter: TimeMeter | None = None) -> None:
        self.chains, self.meter, self.seed = chains, meter, seed % 2**63
        self._problems = len(chains.levels)
        self._scores: dict[Strategy, Score] = {}
        self._precise: dict[Strategy, tuple[Reals, float]] = {}
        self._walks: dict[tuple[object, ...], Walk] = {}
        self._orders: dict[bytes, Orders] = {}

    def __getitem__(self, strategy: Strategy) -> Score:
        return self._scores[strategy]

    def add(self, strategies: Iterable[Strategy]) -> None:
        new = [each for each in dict.fromkeys(strategies) if each not in self._scores]
        for group in _grouped(
            (each for each in new if self.meter or not self._is_counted(each)), shared_part
        ):
            self._replay(group)
        # Those that give each chain the same room differ only in how many chains vote.
        counted = filter(self._is_counted, new)
        for group in _grouped(counted, lambda each: replace(each, chains=1, limit=each.limit // each.chains)):
            self._count(group)
        if new:
            self._walks.clear()  # they are most of the memory, and few are needed again

    def precise(self, strategy: Strategy) -> tuple[Reals, float]:
        """Credit from plays that no choice has seen, and the standard error that they add to its mean."""
        if self._is_counted(strategy) or self.chains.stored(strategy.cap) <= ENUMERATED_CHAINS:
            return self[strategy].credit, 0.0
        if strategy not in self._precise:
            self._precise[strategy] = self._replay_afresh(strategy)
        return self._precise[strategy]

    def walk(self, strategy: Strategy) -> Walk:
        key = (strategy.cap, strategy.cuts, strategy.steady, strategy.guesses)
        if key not in self._walks:
            self._walks[key] = Walk(self.chains, strategy)
        return self._walks[key]

    def orders(self, walk: Walk) -> Orders:
        """Strategies get the same shuffles, which steadies the differences between them."""
        key = walk.counts.tobytes()
        if key not in self._orders:
            blocks = np.full(self._problems, -(-_FIRST_PLAYS // self._problems // min(_STARTS, walk.stored)))
            self._orders[key] = Orders.of(walk.counts, blocks, _STARTS, np.random.default_rng([self.seed, 0]))
        return self._orders[key]

    def vote_ceiling(self, split: Strategy) -> float:
        """No plain vote of its chains is more accurate: a class wins no more often than any as large."""
        walk = self.walk(split)
        answer, correct = (values.reshape(self._problems, -1) for values in walk.unhindered[:2])
        votes = np.where(np.arange(walk.stored) < walk.counts[:, None], answer, -1)
        classes = int(answer.max()) + 2
        slot = votes + 1 + classes * np.arange(self._problems)[:, None]
        sizes = np.bincount(slot[votes >= 0], minlength=self._problems * classes).reshape(-1, classes)
        problem, right = np.divmod(np.unique(slot[correct & (votes >= 0)]), classes)
        return float((1 / (sizes[problem] >= sizes[problem, right, None]).sum(axis=1)).sum() / self._problems)

    @staticmethod
    def _is_counted(strategy: Strategy) -> bool:
        return strategy.chains == 1 or (strategy.side_by_side and strategy.weights == "equal")

    def _count(self, group: list[Strategy]) -> None:
        """Exactly, over all subsets of the chains. A problem that is short of chains uses all that it has."""
        walk = self.walk(group[0])
        votes = walk.each_given(group[0].limit // group[0].chains)
        credit, tokens = np.zeros((2, len(group), self._problems))
        for count in np.unique(walk.counts[walk.counts > 0]).tolist():
            problems = np.flatnonzero(walk.counts == count)
            pool = votes.take(problems[:, None] * walk.stored + np.arange(count))
            widths = [min(each.chains, count) for each in group]
            single = max(widths) == 1
            right = (
                pool.correct.mean(axis=1) if single else exact_majority(pool.answer, pool.correct, widths).T
            )
            credit[:, problems], tokens[:, problems] = right, np.outer(widths, pool.tokens.mean(axis=1))
        for strategy, right, spent in zip(group, credit, tokens, strict=True):
            self._scores[strategy] = Score(right, spent, self[strategy].cost if self.meter else spent)

    def _replay(self, group: list[Strategy]) -> None:
        walk = self.walk(group[0])
        orders = self.orders(walk)
        for strategy, played in zip(group, replay(walk, group, orders), strict=True):
            cost: Ints | Reals = played.tokens
            if self.meter:
                votes, cast = chains_played(walk, strategy, orders, played)
                cost = self.meter.seconds(votes.tokens * cast, votes.forcings * cast, strategy.side_by_side)
            means = (
                values.reshape(self._problems, -1).mean(axis=1)
                for values in (played.correct, played.tokens, cost)
            )
            self._scores[strategy] = Score(*means)

    def _replay_afresh(self, strategy: Strategy) -> tuple[Reals, float]:
        """Problems on which the strategy is sometimes right and sometimes wrong get most of the plays."""
        walk, rough = self.walk(strategy), np.clip(self[strategy].credit, 0.002, 0.998)
        spread = np.sqrt(rough * (1 - rough)) / self._problems
        # A third of what independent plays would need: a block's plays even each other out.
        wanted = spread * spread.sum() / ERROR_GOAL**2 / 3 / min(_STARTS, walk.stored)
        random, (blocks, sums, squares) = np.random.default_rng([self.seed, 1]), np.zeros((3, self._problems))
        while True:
            more: Ints = np.maximum(np.ceil(wanted), 2 - blocks).astype(np.intp)
            orders = Orders.of(walk.counts, more, _STARTS, random)
            (played,) = replay(walk, [strategy], orders)
            means = played.correct.reshape(more.sum(), -1).mean(axis=1)
            first = more.cumsum() - more
            blocks += more
            sums += np.add.reduceat(means, first)
            squares += np.add.reduceat(means**2, first)
            variance = (np.maximum(0, squares - sums**2 / blocks) / (blocks - 1) / blocks).sum()
            error = float(variance**0.5 / self._problems)
            if error <= ERROR_GOAL:
                return sums / blocks, error
            wanted = blocks * (1.1 * (error / ERROR_GOAL) ** 2 - 1)


def _grouped(strategies: Iterable[Strategy], key: Callable[[Strategy], Strategy]) -> Iterable[list[Strategy]]:
    groups = defaultdict(list)
    for strategy in strategies:
        groups[key(strategy)].append(strategy)
    return groups.values()
