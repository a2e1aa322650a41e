"""Learns how long a mode's chains run, to forecast those that are running."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

_BINS = 32
# A length that few chains have reached gets the rate of all lengths, with the weight of so many chains.
_PRIOR_CHAINS = 2
# The shape of the gamma distribution of the problems' rates. The lower, the more alike one problem's chains.
_VARIETY = 1.5


@dataclass(eq=False)
class Siblings:
    """The lengths of those chains of a problem that are over, and how many of them ended by themselves."""

    lengths: list[int] = field(default_factory=list)
    stops: int = 0


@dataclass(eq=False)
class Runner:
    """A chain, as far as its length goes."""

    siblings: Siblings
    length: int
    limit: int


class Lengths:
    """A survival model: a rate of ending by length, times a rate of each problem's own (gamma frailty)."""

    def __init__(self, longest: int) -> None:
        self._edges = longest * np.linspace(0, 1, _BINS + 1) ** 2
        self._exposure = np.zeros(_BINS)
        self._stops = np.zeros(_BINS)

    def start(self, runner: Runner) -> None:
        self._exposure -= self._crossed([runner.length])  # a stored chain says nothing of earlier ends

    def end(self, runner: Runner) -> None:
        self._exposure += self._crossed([runner.length])
        runner.siblings.lengths.append(runner.length)
        if runner.length < runner.limit:
            runner.siblings.stops += 1
            self._stops[min(int(self._edges.searchsorted(runner.length)), _BINS) - 1] += 1

    def survival(self, runners: Sequence[Runner], steps: NDArray[np.float64]) -> NDArray[np.float64]:
        """[runner, step]: the chance that it is still running then. `runners` are all that are running."""
        lengths = np.array([runner.length for runner in runners])
        # The easy problems end first, so the rate within one problem rises faster than the rate over all.
        baseline = _VARIETY * np.expm1(self._hazard(runners) / _VARIETY)
        so_far = np.interp(lengths, self._edges, baseline)
        expected: dict[Siblings, float] = {}
        for runner, own in zip(runners, so_far, strict=True):
            if runner.siblings not in expected:
                expected[runner.siblings] = np.interp(runner.siblings.lengths, self._edges, baseline).sum()
            expected[runner.siblings] += own
        facts = np.array([(expected[each.siblings], each.siblings.stops, each.limit) for each in runners])
        expected_stops, stops, limits = facts.T[:, :, None]
        later = lengths[:, None] + steps
        ahead = np.interp(later, self._edges, baseline) - so_far[:, None]
        return np.where(later < limits, (1 + ahead / (_VARIETY + expected_stops)) ** -(_VARIETY + stops), 0)

    def usual_survival(self, runners: Sequence[Runner], steps: NDArray[np.float64]) -> NDArray[np.float64]:
        """The share of all chains that is longer than each number of steps."""
        return np.exp(-np.interp(steps, self._edges, self._hazard(runners), right=np.inf))

    def _hazard(self, runners: Sequence[Runner]) -> NDArray[np.float64]:
        """Cumulative, at each edge. Running chains count too, or only the short ones would at first."""
        exposure = self._exposure + self._crossed([runner.length for runner in runners])
        widths = np.diff(self._edges)
        overall = (self._stops.sum() + 1) / (exposure @ widths + self._edges[-1])
        rates = (self._stops + _PRIOR_CHAINS * overall * widths) / (exposure + _PRIOR_CHAINS)
        return np.append(0, rates.cumsum())

    def _crossed(self, lengths: Sequence[int] | NDArray[np.int64]) -> NDArray[np.float64]:
        """By bin, how many times these chains have crossed it."""
        shares = (np.asarray(lengths)[:, None] - self._edges[:-1]) / np.diff(self._edges)
        crossed: NDArray[np.float64] = shares.clip(0, 1).sum(axis=0)
        return crossed
