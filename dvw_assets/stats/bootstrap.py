"""The paired bootstrap over problems, stratified by level."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dvw_assets.stats.votes import Floats

RESAMPLES = 2000
ACCURACY = (0.0, 1.0)
DIFFERENCE = (-1.0, 1.0)
# A level with fewer problems says too little about its own spread.
SMALLEST_STRATUM = 5
# Part of a problem at each bound stands for the kinds that the sample missed, as in Jeffreys' interval.
# This much gives the rule of three: what none of n problems shows may still have a share of 3/n.
_UNSEEN_PROBLEMS = 0.7


@dataclass(frozen=True)
class Resampled:
    estimate: Floats  # (columns,)
    draws: Floats  # (columns, resamples)
    problems: NDArray[np.int64]  # (columns,)

    def interval(self) -> tuple[Floats, Floats]:
        """The 95% percentile interval of each column, which always holds its estimate."""
        ordered = np.sort(self.draws, axis=1)
        tail = ordered.shape[1] // 40
        return np.minimum(ordered[:, tail - 1], self.estimate), np.maximum(ordered[:, -tail], self.estimate)

    def take(self, columns: ArrayLike) -> Self:
        chosen = np.asarray(columns)
        return type(self)(self.estimate[chosen], self.draws[chosen], self.problems[chosen])

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        return cls(
            np.concatenate([part.estimate for part in parts]),
            np.concatenate([part.draws for part in parts]),
            np.concatenate([part.problems for part in parts]),
        )


def bootstrap_means(
    values: ArrayLike,
    levels: ArrayLike,
    bounds: tuple[float, float] | None = ACCURACY,
    *,
    weights: ArrayLike | None = None,
    seed: int = 0,
    resamples: int = RESAMPLES,
    widening: float = 1.0,
) -> Resampled:
    """The mean of each column of (problems, columns) `values`, and its value in each resample.

    NaN marks a problem that a column lacks. Columns with the same problems get the same resamples, in
    every call. For a paired contrast, pass per-problem differences and `DIFFERENCE`. `bounds` is the
    range of one problem's value, or None if it has none. `weights`, shaped as `values`, makes each
    mean a ratio of sums. `widening` spreads the resamples, for a study that may have stopped on its data.
    """
    table = np.asarray(values, dtype=np.float64)
    strata = np.asarray(levels)
    sizes = None if weights is None else np.asarray(weights, dtype=np.float64)
    present = ~np.isnan(table)
    estimate = np.full(table.shape[1], np.nan)
    draws = np.full((table.shape[1], resamples), np.nan)
    alike: dict[bytes, list[int]] = {}
    for column in np.flatnonzero(present.any(axis=0)).tolist():
        alike.setdefault(present[:, column].tobytes(), []).append(column)
    for columns in alike.values():
        rows = present[:, columns[0]]
        block = np.ix_(rows, np.array(columns))
        estimate[columns], draws[columns] = _resample(
            table[block].T, None if sizes is None else sizes[block].T, strata[rows], bounds, seed, resamples
        )
    if widening != 1:
        centre = estimate[:, None]
        draws = np.clip(centre + widening * (draws - centre), *(bounds or (-np.inf, np.inf)))
    return Resampled(estimate, draws, present.sum(axis=0))


def _resample(
    values: Floats,
    weights: Floats | None,
    levels: NDArray[np.int64],
    bounds: tuple[float, float] | None,
    seed: int,
    resamples: int,
) -> tuple[Floats, Floats]:
    names, counts = np.unique(levels, return_counts=True)
    strata = [(int(name), levels == name) for name in names]
    if counts.min() < SMALLEST_STRATUM:
        strata = [(int(names[0]), np.ones(len(levels), dtype=bool))]

    def totals(terms: Floats) -> Floats:
        # Not `@`: for products this small, BLAS's threads cost more than they save, most on a busy machine.
        parts = (
            np.einsum("cp,pr->cr", terms[:, rows], _repeats(seed, name, int(rows.sum()), resamples))
            for name, rows in strata
        )
        return sum(parts, np.zeros((len(terms), resamples)))

    if weights is None:
        estimate, above, below = values.mean(axis=1), totals(values), np.full((1, 1), float(len(levels)))
        typical = np.ones((1, 1))
    else:
        estimate, above, below = np.average(values, 1, weights), totals(values * weights), totals(weights)
        typical = np.average(weights, 1, weights)[:, None]
    if bounds is not None:
        at_low, at_high = _generator(seed, 0, *names.tolist()).gamma(_UNSEEN_PROBLEMS, size=(2, resamples))
        above = above + typical * (at_low * bounds[0] + at_high * bounds[1])
        below = below + typical * (at_low + at_high)
    return estimate, above / below


@lru_cache(maxsize=32)
def _repeats(seed: int, level: int, problems: int, resamples: int) -> Floats:
    """(problems, resamples): each problem's weight in each resample of its level."""
    # Drawing one fewer than there are makes the variance unbiased, which matters in small levels.
    drawn = max(problems - 1, 1)
    picks = _generator(seed, 1, level).integers(problems, size=(drawn, resamples))
    counts = np.bincount((picks * resamples + np.arange(resamples)).ravel(), minlength=problems * resamples)
    return counts.reshape(problems, resamples).astype(np.float64) * (problems / drawn)


def _generator(*key: int) -> np.random.Generator:
    return np.random.default_rng([len(key), *(part % 2**32 for part in key)])
