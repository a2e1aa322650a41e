"""How wide a design's intervals will be, and how soon it will be decided."""

import numpy as np

from dvw_assets.planning.pilot import Trial
from dvw_assets.stats.bootstrap import SMALLEST_STRATUM
from dvw_assets.stats.sequential import decide, looks_for
from dvw_assets.stats.votes import Floats
from dvw_assets.study import Study

_NORMAL_WIDTH = 2 * 1.96
_SIMULATED_STUDIES = 30
# The best vote minus one chain in the original study's published thinking arms: mean and spread by problem.
PUBLISHED_GAIN = (-0.10, 0.26)


def interval_widths(trial: Trial, problems: int) -> tuple[float, float | None]:
    """Mean widths of 95% intervals on so many problems: of an accuracy, and of a split minus the first."""

    def width(values: Floats) -> float:
        return float(_NORMAL_WIDTH * np.sqrt(_variance(values, trial.levels) / problems).mean())

    return width(trial.maj), width(trial.maj[1:] - trial.maj[0]) if len(trial.maj) > 1 else None


def problems_until_decided(study: Study, trial: Trial | None, problems: int) -> int:
    """The mean over studies drawn from the trial, whose first split is one chain, or from PUBLISHED_GAIN."""
    rng = np.random.default_rng(0)
    if trial:
        gains = (trial.maj[1:] - trial.maj[0]).reshape(len(trial.maj) - 1, -1).T
    else:
        gains = rng.normal(*PUBLISHED_GAIN, (10_000, 1)).clip(-1, 1)
    looks = looks_for(problems)
    drawn = (gains[rng.integers(len(gains), size=min(problems, 5000))] for _ in range(_SIMULATED_STUDIES))
    decisions = (decide(each, looks, len(study.arms), study.margin / 100) for each in drawn)
    return round(np.mean([each.problems if each and each.settled else problems for each in decisions]))


def _variance(values: Floats, levels: np.ndarray) -> Floats:
    """(splits, subsets, problems) in; each split's variance among the problems of a level out."""
    names, counts = np.unique(levels, return_counts=True)
    if counts.min() < SMALLEST_STRATUM:
        return np.asarray(values.var(axis=2, ddof=1).mean(axis=1))
    within = [values[:, :, levels == name].var(axis=2, ddof=1).mean(axis=1) for name in names]
    return np.asarray(np.average(within, axis=0, weights=counts))
