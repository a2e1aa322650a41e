"""Rules that choose a strategy from some problems, and their cross-validation on the others."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Self

import numpy as np

from dvw_assets.advice.chains import Floats, Ints

FOLDS = 10
REPEATS = 10
# Accuracies this close count as equal, and the cheaper strategy is taken.
TIE = 0.002
# A gain is clear at this many standard errors (5%, one-sided); a saving, at this share of the cost.
CLEAR_GAIN = 1.645
CLEAR_SAVING = 0.25
_ROUNDING = 1e-9


@dataclass(frozen=True, eq=False)
class Evidence:
    """The scores on the problems of some folds. A rule can reach no other problem through it."""

    _credit: Floats  # (strategies, problems)
    _cost: Floats
    _fold: Ints  # (problems,)
    _sums: Floats  # (folds, 2, strategies)
    _folds: tuple[int, ...]
    _total: Floats  # (2, strategies), over `_folds`
    size: int

    @classmethod
    def of(cls, credit: Floats, cost: Floats, levels: Ints, random: np.random.Generator) -> Self:
        """All problems, dealt level by level into folds."""
        folds = min(FOLDS, len(levels))
        fold = np.lexsort((random.random(len(levels)), levels)).argsort() % folds
        sums = np.array(
            [[each.T[fold == held].sum(axis=0) for each in (credit, cost)] for held in range(folds)]
        )
        return cls(credit, cost, fold, sums, tuple(range(folds)), sums.sum(axis=0), len(levels))

    @cached_property
    def accuracy(self) -> Floats:
        return np.asarray(self._total[0] / self.size)

    @cached_property
    def cost(self) -> Floats:
        return np.asarray(self._total[1] / self.size)

    def picks(self, rule: "Rule") -> Ints:
        """For each problem, what the rule chooses without that problem's fold."""
        by_fold = np.zeros(len(self._sums), np.intp)
        by_fold[list(self._folds)] = [rule(rest) for rest in self._without_each_fold]
        return by_fold[self._fold[self._problems]]

    def held_out(self, rule: "Rule") -> tuple[Floats, Floats]:
        """The credit and the cost of those picks, problem by problem."""
        place = self.picks(rule), self._problems
        return self._credit[place], self._cost[place]

    @cached_property
    def _problems(self) -> Ints:
        return np.flatnonzero(np.isin(self._fold, self._folds))

    @cached_property
    def _without_each_fold(self) -> list[Self]:
        sizes = np.bincount(self._fold).tolist()
        return [
            type(self)(
                self._credit,
                self._cost,
                self._fold,
                self._sums,
                tuple(other for other in self._folds if other != fold),
                self._total - self._sums[fold],
                self.size - sizes[fold],
            )
            for fold in self._folds
        ]


Rule = Callable[[Evidence], int]


def best_split(splits: int) -> Rule:
    """The most accurate of the first `splits` strategies."""
    return lambda seen: _cheapest(seen.accuracy[:splits], seen.cost[:splits], np.inf)


def most_accurate(seen: Evidence) -> int:
    return _cheapest(seen.accuracy, seen.cost, seen.accuracy.max() - TIE)


def unless_unclear(bold: Rule, simple: Rule) -> Rule:
    """`bold`, if on held-out problems it is clearly more accurate, or as accurate and clearly cheaper."""

    @cache
    def rule(seen: Evidence) -> int:
        (credit, cost), (simple_credit, simple_cost) = seen.held_out(bold), seen.held_out(simple)
        gain = credit - simple_credit
        better = gain.mean() > max(TIE, CLEAR_GAIN * gain.std(ddof=1) / np.sqrt(len(gain)))
        cheaper = gain.mean() >= -TIE and cost.mean() <= (1 - CLEAR_SAVING) * simple_cost.mean()
        return bold(seen) if better or cheaper else simple(seen)

    return rule


def cheapest(reference: Rule, tolerance: float) -> Rule:
    """The cheapest strategy within the tolerance of the reference's choice, if it is clearly cheaper."""

    def rule(seen: Evidence) -> int:
        dear = reference(seen)
        cheap = _cheapest(seen.accuracy, seen.cost, seen.accuracy[dear] - tolerance)
        return cheap if seen.cost[cheap] <= (1 - CLEAR_SAVING) * seen.cost[dear] else dear

    return rule


def deal(credit: Floats, cost: Floats, levels: Ints, seed: int) -> list[Evidence]:
    """(strategies, problems) scores, dealt into folds several times over."""
    random = np.random.default_rng(seed % 2**63)
    credit, cost = np.asfortranarray(credit), np.asfortranarray(cost)  # a problem's scores lie together
    return [Evidence.of(credit, cost, levels, random) for _ in range(REPEATS)]


def cross_validate(rule: Rule, deals: list[Evidence]) -> tuple[int, Ints]:
    """The rule's choice from all problems, and (repeats, problems) of its choices without each problem."""
    choices = [rule(evidence) for evidence in deals]
    chosen = max(choices, key=choices.count)
    if deals[0].size == 1:
        return chosen, np.array([[chosen]])
    return chosen, np.array([evidence.picks(rule) for evidence in deals])


def _cheapest(accuracy: Floats, cost: Floats, bar: float) -> int:
    """The cheapest that reaches the bar, or else the most accurate. Ties go to the earlier, simpler one."""
    reaching = np.flatnonzero(accuracy >= min(bar, accuracy.max()) - _ROUNDING)
    return int(reaching[np.argmax(cost[reaching] <= cost[reaching].min() * (1 + _ROUNDING))])
