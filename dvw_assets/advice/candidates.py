"""Every strategy's score on every problem of one arm: roughly to choose among them, precisely to quote."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from dvw_assets.advice.allocations import Allocation, Budget
from dvw_assets.advice.catalogue import adaptive_strategies, fixed_splits
from dvw_assets.advice.chains import Chains, Floats, Ints
from dvw_assets.advice.meters import TOKENS
from dvw_assets.advice.replay import is_enumerated, play_blocks
from dvw_assets.advice.splits import score_splits, worth_counting
from dvw_assets.advice.strategy import Strategy

# The standard error that replaying may add to a quoted accuracy: under 0.1 point, with room for its estimate.
ERROR_GOAL = 0.0009
_FIRST_LOOK_REPLAYS = 1000
# Longer looks go to strategies near the front and the best fixed split, or above: (replays, how near).
_LATER_LOOKS = ((5000, 0.025), (20_000, 0.0075))
_LONG_REPLAY_STEPS = 32
_STARTS = 32


class Measured(NamedTuple):
    """Means for each problem, and the standard error that replaying adds to the accuracy."""

    credit: Floats
    cost: Floats
    tokens: Floats
    error: float


class Candidates:
    """The first `splits` strategies are the fixed splits with a plain vote, whose accuracy is exact."""

    def __init__(self, chains: Chains, budget: Budget, seed: int) -> None:
        splits = worth_counting(chains, fixed_splits(chains, budget))
        self.chains, self.budget, self.seed, self.splits = chains, budget, seed, len(splits)
        self.strategies = [*map(Strategy, splits), *adaptive_strategies(chains, budget)]
        self._scores = np.zeros((3, len(self.strategies), len(chains.problem_ids)))
        self.credit, self.cost, _ = self._scores
        self._exact = np.array([is_enumerated(chains, strategy) for strategy in self.strategies])
        self._exact[: self.splits] = True
        timed = budget.meter is not TOKENS
        # The time of a split depends on when each of its chains ends, so that takes replays too.
        replayed = range(0 if timed else self.splits, len(self.strategies))
        self._look(replayed, _FIRST_LOOK_REPLAYS, np.ones(len(chains.levels)))
        self.credit[: self.splits], tokens = score_splits(chains, splits, np.inf if timed else budget.limit)
        self._scores[2 if timed else slice(1, 3), : self.splits] = tokens
        for replays, near in _LATER_LOOKS:
            if contenders := self._contenders(near):
                self._look(contenders, replays, _spread(self.credit[contenders]).mean(axis=0))

    def measure(self, picks: Ints) -> Measured:
        """The mean over (repeats, problems) of picked strategies, from replays that no choice has seen."""
        repeats, problems = picks.shape
        cells, times = np.unique(picks * problems + np.arange(problems), return_counts=True)
        (strategy, problem), share = np.divmod(cells, problems), times / repeats
        scores, variance = self._scores[:, strategy, problem], 0.0
        if (inexact := ~self._exact[strategy]).any():
            weight = share[inexact] / problems
            scores[:, inexact], variance = self._sample(strategy[inexact], problem[inexact], weight)
        credit, cost, tokens = (np.bincount(problem, share * values).astype(float) for values in scores)
        return Measured(credit, cost, tokens, variance**0.5)

    def _sample(self, strategy: Ints, problem: Ints, weight: Floats) -> tuple[Floats, float]:
        """Each pair's scores, and the variance of their weighted credit. Uncertain pairs get more replays."""
        spread = weight * _spread(self.credit[strategy, problem])
        # Half of what independent replays of all-or-nothing credit would need.
        replays = spread * spread.sum() / ERROR_GOAL**2 / 2
        starts = int(np.clip(replays.mean() / 4, 1, _STARTS))
        sums, squares, blocks = np.zeros((3, len(weight))), np.zeros(len(weight)), np.zeros(len(weight))
        while True:
            for index in np.unique(strategy).tolist():
                played, pairs = self.strategies[index], np.flatnonzero(strategy == index)
                size = min(starts, self.chains.stored(played.allocation.cap))
                pair = pairs.repeat(np.maximum(2, np.ceil(replays[pairs] / size)).astype(np.intp))
                seed = [self.seed, 1, index, int(blocks.sum())]
                means = play_blocks(self.chains, self.budget, [played], problem[pair], starts, seed)[:, 0]
                np.add.at(sums.T, pair, means.T)
                np.add.at(squares, pair, means[0] ** 2)
                np.add.at(blocks, pair, 1)
            of_mean = np.maximum(0, squares - sums[0] ** 2 / blocks) / (blocks - 1) / blocks
            variance = float(weight**2 @ of_mean)
            if variance <= ERROR_GOAL**2:
                return sums / blocks, variance
            replays = blocks * size * (1.1 * variance / ERROR_GOAL**2 - 1)

    def _look(self, indices: Iterable[int], replays: int, shares: Floats) -> None:
        """Score these afresh, from about so many replays, shared out among the problems."""
        groups: dict[Allocation, list[int]] = defaultdict(list)
        for index in indices:
            groups[self.strategies[index].allocation].append(index)
        for allocation, group in groups.items():
            strategies, stored = (
                [self.strategies[index] for index in group],
                self.chains.stored(allocation.cap),
            )
            steps = allocation.depths(self.chains, self.budget, stored).max()
            wanted = replays * min(1, _LONG_REPLAY_STEPS / steps) * shares / shares.sum()
            starts = int(np.clip(wanted.mean(), 2, min(stored, _STARTS)))
            blocks = np.ceil(wanted / starts).astype(np.intp)
            if is_enumerated(self.chains, strategies[0]):
                blocks[:] = 1
            # Allocations get the same shuffles, which steadies the differences between them.
            listed, seed = np.arange(len(blocks)).repeat(blocks), [self.seed, 0, replays]
            means = play_blocks(self.chains, self.budget, strategies, listed, starts, seed)
            self._scores[:, group] = np.add.reduceat(means, blocks.cumsum() - blocks, axis=2) / blocks

    def _contenders(self, near: float) -> list[int]:
        """With each comes every stopping rule of its vote, so that those are compared on the same replays."""
        accuracy, by_cost = self.credit.mean(axis=1), self.cost.mean(axis=1).argsort(kind="stable")
        front = np.maximum.accumulate(accuracy[by_cost])
        bar = np.maximum(front, accuracy[: self.splits].max() - 0.01) - near
        votes = {self.strategies[index][:2] for index in by_cost[accuracy[by_cost] >= bar]}
        return [
            index for index in np.flatnonzero(~self._exact).tolist() if self.strategies[index][:2] in votes
        ]


def _spread(credit: Floats) -> Floats:
    """About the most that one replay's credit varies, given a rough mean. It is never taken to be nothing."""
    mean = np.clip(credit, 0.002, 0.998)
    return np.asarray(np.sqrt(mean * (1 - mean)))
