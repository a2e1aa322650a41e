"""How wide a design's intervals will be, judged by giving a pilot's problems fewer chains."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from dvw_assets.advice.chains import NO_CUT, Chains, Floats, Ints
from dvw_assets.stats import exact_majority
from dvw_assets.stats.bootstrap import SMALLEST_STRATUM

_NORMAL_WIDTH = 2 * 1.96
# Subsets of chains are drawn until about this many pools have been scored.
_POOLS = 1000
# A pilot's cap stands in for a planned one that is within this factor of it.
_CAP_SLACK = 1.25


class Split(NamedTuple):
    chains: int
    cap: int


class Widths(NamedTuple):
    """Mean widths of 95% intervals, as fractions."""

    accuracy: float
    contrast: float | None  # of a split minus the longest one


def judged_splits(pilot: Chains, splits: Sequence[Split]) -> list[Split]:
    """Those that the pilot has the cap and the chains for."""
    return [
        split
        for split in splits
        if max(split.cap, cap := _nearest(pilot, split.cap)) <= _CAP_SLACK * min(split.cap, cap)
        and split.chains <= np.median(pilot.pools[cap].counts)
    ]


def interval_widths(
    pilot: Chains, splits: Sequence[Split], samples_at: Callable[[int], int], problems: int
) -> Widths | None:
    """For `splits`, longest cap first, and so many problems. No cap gets more chains than the pilot has."""
    counts = np.array([pilot.pools[_nearest(pilot, split.cap)].counts for split in splits])
    usable = np.flatnonzero((counts >= np.array([[split.chains] for split in splits])).all(axis=0))
    if not splits or len(usable) < SMALLEST_STRATUM:
        return None
    listed = np.tile(usable, max(1, _POOLS // len(usable)))
    # One shuffle serves all caps, as in a study, where the chains that go on are the first ones.
    keys = np.random.default_rng(0).random((len(listed), pilot.table.shape[1]))
    scores = []
    for split, fewest in zip(splits, counts[:, usable].min(axis=1).tolist(), strict=True):
        cuts = pilot.table[listed, :, pilot.caps.index(_nearest(pilot, split.cap))]
        first = np.where(cuts == NO_CUT, np.inf, keys).argsort(axis=1)[
            :, : min(samples_at(split.cap), fewest)
        ]
        cut = np.take_along_axis(cuts, first, axis=1)
        scores.append(exact_majority(pilot.cuts.answer[cut] - 1, pilot.correct[cut], [split.chains])[:, 0])
    table = np.array(scores).reshape(len(splits), -1, len(usable))

    def width(values: Floats) -> float:
        return float(_NORMAL_WIDTH * np.sqrt(_variance(values, pilot.levels[usable]) / problems).mean())

    return Widths(width(table), width(table[1:] - table[0]) if len(splits) > 1 else None)


def _nearest(pilot: Chains, cap: int) -> int:
    return min(pilot.caps, key=lambda stored: abs(np.log(stored / cap)))


def _variance(values: Floats, levels: Ints) -> Floats:
    """(splits, subsets, problems) in; each split's variance among the problems of a level out."""
    names, counts = np.unique(levels, return_counts=True)
    if counts.min() < SMALLEST_STRATUM:
        return np.asarray(values.var(axis=2, ddof=1).mean(axis=1))
    within = [values[:, :, levels == name].var(axis=2, ddof=1).mean(axis=1) for name in names]
    return np.asarray(np.average(within, axis=0, weights=counts))
