"""Stored chains that stand in for those of a study yet to be run."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from dvw_assets.stats import exact_majority
from dvw_assets.stats.bootstrap import SMALLEST_STRATUM
from dvw_assets.stats.votes import Floats
from dvw_assets.study import Arm, Split

# Subsets of chains are drawn until about this many pools have been scored.
_POOLS = 1000
# A pilot's cap stands in for a planned one that is within this factor of it.
_CAP_SLACK = 1.25


class Trial(NamedTuple):
    """A pilot's problems, scored as if they had only a design's chains."""

    maj: Floats  # (splits, subsets of chains, problems)
    levels: np.ndarray


class Pilot:
    def __init__(self, arm: Arm, graded: pl.DataFrame) -> None:
        self.arm = arm
        self._graded = graded.select("level", "problem_id", "sample", "cap", "cluster", "correct")
        self._pools = graded.group_by("cap", "problem_id").len()
        self._caps = sorted(graded["cap"].unique())
        longest = graded.filter(cap=self._caps[-1])
        # A chain that the pilot cut is taken to run on to every longer cap.
        length = pl.when(pl.col("finished").fill_null(True)).then(pl.col("tokens") - pl.col("forced_tokens"))
        self.lengths = longest.select(length.otherwise(np.inf)).to_series().to_numpy()
        forced = graded.filter(pl.col("forced_tokens") > 0)["forced_tokens"].to_numpy()
        self.forcing_tokens = float(forced.mean()) if len(forced) else 0.0

    def can_judge(self, split: Split) -> bool:
        """Whether it has the cap and the chains."""
        cap = self._nearest(split.cap)
        chains = np.median(self._pools.filter(cap=cap)["len"].to_numpy())
        return max(split.cap, cap) <= _CAP_SLACK * min(split.cap, cap) and bool(split.n <= chains)

    def trial(self, splits: Sequence[Split], samples_at: Callable[[int], int]) -> Trial | None:
        """No cap gets more chains than the pilot has."""
        problems = self._graded.select("level", "problem_id").unique().sort("level", "problem_id")
        for n, cap in splits:
            enough = self._pools.filter(pl.col("len") >= n, cap=self._nearest(cap))
            problems = problems.join(enough, on="problem_id", how="semi", maintain_order="left")
        if not splits or problems.height < SMALLEST_STRATUM:
            return None
        placed = self._graded.join(problems.with_row_index("row"), on="problem_id")
        shape = problems.height, int(placed["sample"].to_numpy().max()) + 1
        rows = np.tile(np.arange(problems.height), max(1, _POOLS // problems.height))[:, None]
        # One shuffle serves all caps, as in a study, where the chains that go on are the first ones.
        keys = np.random.default_rng(0).random((len(rows), shape[1]))
        scores = []
        for n, cap in splits:
            cuts = placed.filter(cap=self._nearest(cap))
            absent, clusters, correct = np.ones(shape, bool), np.zeros(shape, int), np.zeros(shape, bool)
            place = cuts["row"].to_numpy(), cuts["sample"].to_numpy()
            absent[place], clusters[place], correct[place] = False, cuts["cluster"], cuts["correct"]
            chains = min(samples_at(cap), (~absent).sum(axis=1).min())
            first = (keys + absent[rows[:, 0]]).argsort(axis=1)[:, :chains]
            scores.append(exact_majority(clusters[rows, first], correct[rows, first], [n]))
        return Trial(np.reshape(scores, (len(splits), -1, problems.height)), problems["level"].to_numpy())

    def _nearest(self, cap: int) -> int:
        return int(min(self._caps, key=lambda stored: abs(np.log(stored / cap))))


def pilots_of(graded: pl.DataFrame) -> list[Pilot]:
    """One for each arm whose tokens are counted."""
    if graded.is_empty():
        return []
    counted = graded.filter(pl.col("tokens").is_not_null(), pl.col("cap") > 0)
    arms = counted.partition_by("model", "mode", as_dict=True)
    return [Pilot(Arm(*map(str, arm)), rows) for arm, rows in arms.items()]
