"""Choosing among scored strategies, and measuring the luck that the chosen one has had.

Every choice is made many times at once: in view 0 from all problems, and in each other view from half.
"""

from typing import NamedTuple

import numpy as np

from dvw_assets.advice.chains import Ints, Reals

# Accuracies this close count as equal, and the cheaper strategy is taken.
TIE = 0.001
CLEARLY_CHEAPER = 0.75  # of the cost
_HALVINGS = 50
_ROUNDING = 1e-9


def views(levels: Ints, seed: int) -> Reals:
    """(problems, views): each problem's weight. Halves are dealt level by level, and both are used."""
    if len(levels) < 2:
        return np.ones((1, 3))
    draws = np.random.default_rng([seed, 2]).random((_HALVINGS, len(levels)))
    first = (draws + levels).argsort(axis=1).argsort(axis=1) % 2 == 0
    members = np.concatenate([np.ones((1, len(levels))), first, ~first]).T
    return np.asarray(members / members.sum(axis=0))


def standard_errors(differences: Reals, weights: Reals, added_squares: Reals) -> Reals:
    """Of the means of (strategies, problems) differences, in each view."""
    share = weights.max(axis=0)
    variance = np.maximum(0, differences**2 @ weights - (differences @ weights) ** 2)
    return np.asarray(np.sqrt(variance * share + added_squares * share**2))


class Pick(NamedTuple):
    """In each view, a strategy, and a cheaper one for a share of the questions. Arrays are (views,)."""

    dear: Ints
    cheap: Ints
    share: Reals

    def of(self, values: Reals) -> Reals:
        """From (strategies, views) or (strategies,), the value of each view's pick."""
        view = (np.arange(len(self.dear)),) * (values.ndim - 1)
        dear, cheap = values[self.dear, *view], values[self.cheap, *view]
        return np.asarray(dear + self.share * (cheap - dear))


class Field(NamedTuple):
    """The candidates, simplest first."""

    accuracy: Reals  # (strategies, views)
    cost: Reals  # (strategies,): it takes no gold to know, so it is taken from all problems

    def best(self, mean_cost: float, tolerance: float = 0, worth_mixing: float = 0) -> Pick:
        """The cheapest within the tolerance of the most accurate, or a mix of two if that gains enough."""
        mix, most_cost = self._best_mix(mean_cost), np.full(self.accuracy.shape[1], mean_cost)
        alone = self.accuracy[self.cost <= mean_cost].max(axis=0)
        least = np.maximum(alone - tolerance, mix.of(self.accuracy) - worth_mixing)
        return self._cheapest(least, most_cost, mix)

    def cheapest_near(self, reference: Pick, tolerance: float, handicaps: Reals | float = 0) -> Pick:
        """View 0's reference, unless one within the tolerance of it is clearly cheaper."""
        fixed = Pick._make(np.full_like(each, each[0]) for each in reference)
        bar, most_cost = fixed.of(self.accuracy), CLEARLY_CHEAPER * fixed.of(self.cost)
        cautious = self._replace(accuracy=self.accuracy - handicaps)
        # The cheapest to pass a bar has usually been lucky, which uses up some of the tolerance.
        left = max(0, tolerance - self.luck(cautious._cheapest(bar - tolerance, most_cost, fixed)))
        return cautious._cheapest(bar - left, most_cost, fixed)

    def luck(self, pick: Pick) -> float:
        """What choosing adds to the score of view 0's pick.

        A pick from half of the problems does worse on the other half than on all. Among equals, that gap
        is the luck of a choice from all problems over the square root of 2; with a clear winner it is 0.
        """
        gaps = pick.of(self.accuracy) - pick.of(self.accuracy[:, 0])
        return max(0.0, float(gaps[1:].mean()) * 2**0.5)

    def _cheapest(self, least_accuracy: Reals, most_cost: Reals, otherwise: Pick) -> Pick:
        order = self.cost.round(6).argsort(kind="stable")
        passing = (self.accuracy[order] >= least_accuracy - _ROUNDING) & (self.cost[order, None] <= most_cost)
        first, found = order[passing.argmax(axis=0)], passing.any(axis=0)
        return Pick(
            *(np.where(found, new, old) for new, old in zip((first, first, 0), otherwise, strict=True))
        )

    def _best_mix(self, mean_cost: float) -> Pick:
        """The edge of the upper hull that spans the mean cost. Each end is improved in turn."""
        within, beyond = np.flatnonzero(self.cost <= mean_cost), np.flatnonzero(self.cost > mean_cost)
        alone = cheap = within[self.accuracy[within].argmax(axis=0)]
        view = np.arange(len(cheap))
        if not len(beyond):
            return Pick(alone, alone, np.zeros(len(view)))

        def slopes(among: Ints, end: Ints) -> Reals:
            return (self.accuracy[among] - self.accuracy[end, view]) / (
                self.cost[among, None] - self.cost[end]
            )

        for _ in self.cost:
            dear = beyond[slopes(beyond, cheap).argmax(axis=0)]
            cheap, before = within[slopes(within, dear).argmin(axis=0)], cheap
            if (cheap == before).all():
                break
        mix = Pick(dear, cheap, (self.cost[dear] - mean_cost) / (self.cost[dear] - self.cost[cheap]))
        better = mix.of(self.accuracy) > self.accuracy[alone, view]
        return Pick(np.where(better, dear, alone), np.where(better, cheap, alone), mix.share * better)
