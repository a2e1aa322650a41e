"""Whether an engine's cache has room for one more chain, by a forecast of how the running ones will grow.

An overfull cache evicts chains, which are read again later, and a half empty one wastes steps.
The constants were tuned with `dvw_tests.benchmarks.scheduler`.
"""

from collections.abc import Hashable, Iterator
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from dvw_assets.generation.lengths import Lengths, Runner

# The share of the cache to aim for. It drifts until evictions cost the share of tokens that we accept.
_FIRST_FILL, _LEAST_FILL, _MOST_FILL = 0.83, 0.6, 1.0
_ACCEPTED_OVERFLOW = 0.015
_DRIFT_PER_CACHE_OVERFLOWED = 0.04
_STALE_AFTER = 0.002  # of the cache, written since a refusal
_HORIZON = np.linspace(0, 1, 25) ** 2


class Room:
    """A `mode` is anything that tells apart chains whose lengths differ in kind."""

    def __init__(self) -> None:
        self._lengths: dict[Hashable, Lengths] = {}
        self._running: dict[Hashable, list[Runner]] = {}
        self._steps = _HORIZON
        self._fill = _FIRST_FILL
        self.tight = False  # whether the running chains could outgrow the cache
        self._refusing = False
        self._written = 0.0

    def expect(self, mode: Hashable, longest: int) -> None:
        """Comes before a mode's first chain."""
        if mode not in self._lengths:
            self._lengths[mode], self._running[mode] = Lengths(longest), []
        self._steps = np.maximum(self._steps, longest * _HORIZON)

    def start(self, mode: Hashable, runner: Runner) -> None:
        self._lengths[mode].start(runner)
        self._running[mode].append(runner)

    def end(self, mode: Hashable, runner: Runner) -> None:
        self._running[mode].remove(runner)
        self._lengths[mode].end(runner)
        self._written = _STALE_AFTER

    def fits(self, mode: Hashable, newcomer: Runner, cache_tokens: int) -> bool:
        """`cache_tokens` is what the prompts leave."""
        if self._refusing and self._written < _STALE_AFTER:  # a forecast is too dear for every step
            return False
        self._written = 0
        groups = {**self._running, mode: [*self._running[mode], newcomer]}
        runners = list(chain(*groups.values()))
        self.tight = sum(runner.limit for runner in runners) > cache_tokens
        self._refusing = self.tight and (
            sum(runner.length for runner in runners) > cache_tokens
            or self._forecast_tokens(groups, mode) > self._fill * cache_tokens
        )
        return not self._refusing

    def grew(self, tokens: int, cache_tokens: int) -> None:
        """Each token that is written to a full cache evicts another."""
        full = sum(runner.length for runner in chain(*self._running.values())) > cache_tokens
        self._written += (share := tokens / max(cache_tokens, 1))
        change = share * (_ACCEPTED_OVERFLOW * self._refusing - full)
        self._fill = min(max(self._fill + _DRIFT_PER_CACHE_OVERFLOWED * change, _LEAST_FILL), _MOST_FILL)

    def usual_length(self) -> float:
        """The mean, in the mode whose chains are longest."""
        return max(float(np.trapezoid(each, self._steps)) for each in self._usual_survival())

    def outlook(self) -> tuple[float, float]:
        """How many chains' worth the running ones have done, and the steps that the last of them needs."""
        done, all_over = 0.0, np.ones_like(self._steps)
        for _, lengths, survival in self._survival(self._running):
            done += (lengths / np.maximum(lengths + np.trapezoid(survival, self._steps), 1)).sum()
            all_over *= (1 - survival).prod(axis=0)
        return float(done), float(np.trapezoid(1 - all_over, self._steps))

    def _forecast_tokens(self, groups: dict[Hashable, list[Runner]], newcomers_mode: Hashable) -> float:
        """What the cache will hold while the newcomer runs, if later chains come at a steady pace."""
        steps, widths, held = self._steps, np.gradient(self._steps), np.zeros_like(self._steps)
        for mode, lengths, survival in self._survival(groups):
            held += (survival * (lengths[:, None] + steps)).sum(axis=0)
            if mode == newcomers_mode:
                own, own_length = survival[-1], lengths[-1]
        # The steps that count are those in which the newcomer holds much, and are near enough to foresee.
        weights = own * (own_length + steps + 1) * widths * np.exp(-2 * steps / np.trapezoid(own, steps))
        # At a steady pace, this share of the cache is then held by chains that are running now.
        older = (np.sum(self._usual_survival(), axis=0) * (steps + 1) * widths)[::-1].cumsum()[::-1]
        return float(held @ weights / (older @ weights / older[0]))

    def _survival(
        self, groups: dict[Hashable, list[Runner]]
    ) -> Iterator[tuple[Hashable, NDArray[np.int64], NDArray[np.float64]]]:
        for mode, group in groups.items():
            if group:
                lengths = np.array([runner.length for runner in group])
                yield mode, lengths, self._lengths[mode].survival(group, self._steps)

    def _usual_survival(self) -> list[NDArray[np.float64]]:
        return [
            self._lengths[mode].usual_survival(group, self._steps) for mode, group in self._running.items()
        ]
