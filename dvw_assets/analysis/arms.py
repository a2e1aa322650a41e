"""One arm against another."""

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
import polars as pl

from dvw_assets.analysis.depth_width import ladders
from dvw_assets.analysis.evidence import (
    Evidence,
    Family,
    Labels,
    Scores,
    labels,
    mean_of,
    stack,
    unpaired_difference,
)
from dvw_assets.analysis.scope import ARM
from dvw_assets.analysis.splits import main_splits
from dvw_assets.stats import DIFFERENCE
from dvw_assets.stats.votes import Floats
from dvw_assets.study import Arm, Split, Study

DRIVERS_PER_GAP = 10
# In a larger group each arm is compared with the first alone, or the pairs would grow as its square.
_LARGEST_ROUND_ROBIN = 4


class Pair(NamedTuple):
    arm: Arm
    other: Arm

    def labels(self, splits: Sequence[Split], **more: object) -> list[Labels]:
        return labels(self.arm, splits, other_model=self.other.model, other_mode=self.other.mode, **more)


def arm_gaps(evidence: Evidence) -> pl.DataFrame:
    families = {difficulty: Family(evidence) for difficulty in evidence.study.difficulties}
    for pair in _pairs(evidence.arms):
        first, second = _aligned(evidence, pair, main_splits(evidence.study))
        for difficulty, levels in evidence.study.difficulties.items():
            rows = pair.labels(first.splits, difficulty=difficulty)
            families[difficulty].add_paired(rows, evidence.within(levels, first.maj), second.maj)
    return stack([family.table() for family in families.values()])


def gap_drivers(evidence: Evidence) -> pl.DataFrame:
    rows = []
    for pair in _pairs(evidence.arms):
        first, second = _aligned(evidence, pair, main_splits(evidence.study))
        for label, maj, other in zip(pair.labels(first.splits), first.maj.T, second.maj.T, strict=True):
            gaps = np.nan_to_num(maj - other)
            shared = np.count_nonzero(~np.isnan(maj - other))
            rows += [
                {
                    **label,
                    "row": row,
                    "maj": maj[row],
                    "other_maj": other[row],
                    "contribution": gaps[row] / shared,
                }
                for row in _largest_both_ways(gaps)
            ]
    if not rows:
        return pl.DataFrame()
    cut, pool = ~pl.col("finished"), [*ARM, "row", "cap"]
    known = pl.when(pl.col("in_thinking").is_not_null().any())
    places = evidence.chains.group_by(pool).agg(
        cut_in_thinking=known.then((cut & pl.col("in_thinking")).mean()),
        cut_after_thinking=known.then((cut & ~pl.col("in_thinking")).mean()),
    )
    others = places.rename(lambda name: name if name in ("row", "cap") else f"other_{name}")
    return (
        pl.DataFrame(rows, schema_overrides={"row": pl.UInt32, "cap": pl.Int32})
        .join(evidence.problems, on="row")
        .join(places, on=pool)
        .join(others, on=["other_model", "other_mode", "row", "cap"])
    )


def effects(evidence: Evidence) -> pl.DataFrame:
    family = Family(evidence)
    arms = ladders(evidence, evidence.study.main_budget)
    groups = list(evidence.study.difficulties.items())[:-1]
    if len(groups) > 1 and not set(groups[0][1]) & set(groups[-1][1]):
        for arm, scores in arms.items():
            easy, hard = (
                evidence.resample(evidence.within(levels, _width_minus_depth(scores)), DIFFERENCE)
                for _, levels in (groups[0], groups[-1])
            )
            words = f"{groups[-1][0]} − {groups[0][0]} ({arm.model} {arm.mode})"
            rows = labels(arm, scores.splits[1:], factor="difficulty", comparison=words)
            family.add(rows, unpaired_difference(hard, easy))
    for pair in _pairs(list(arms)):
        first, second = _aligned(evidence, pair, arms[pair.arm].splits)
        factor, words = _describe(pair)
        rows = labels(pair.arm, first.splits[1:], factor=factor, comparison=words)
        family.add_paired(rows, _width_minus_depth(first), _width_minus_depth(second))
    return family.table()


def told(evidence: Evidence) -> pl.DataFrame:
    family = Family(evidence)
    for arm in evidence.arms:
        if (twin := _cut_twin(evidence.study, arm)) in evidence.arms and twin:
            pair = Pair(arm, twin)
            first, second = _aligned(evidence, pair, evidence.of(arm).splits)
            both = 0 * (first.maj - second.maj)
            costs = zip(
                pair.labels(first.splits),
                mean_of(first.tokens + both),
                mean_of(second.tokens + both),
                strict=True,
            )
            rows = [{**row, "tokens": tokens, "other_tokens": other} for row, tokens, other in costs]
            family.add_paired(rows, first.maj, second.maj)
    return family.table()


def _cut_twin(study: Study, arm: Arm) -> Arm | None:
    """The arm whose chains are cut at the caps that this arm's are told."""
    mode = study.modes[arm.mode]
    if not mode.told:
        return None
    if mode.compare_with:
        return Arm(arm.model, mode.compare_with)
    settings = {"template", "temperature", "top_p", "top_k"}
    twins = (
        other
        for other in study.arms
        if other.model == arm.model
        and not study.modes[other.mode].told
        and study.modes[other.mode].model_dump(include=settings) == mode.model_dump(include=settings)
    )
    return next(twins, None)


def _pairs(arms: Sequence[Arm]) -> Iterator[Pair]:
    """Arms that differ in one thing: the earlier mode minus the later, the later model minus the earlier."""
    groups = [
        [arm for arm in arms if arm.model == model] for model in dict.fromkeys(arm.model for arm in arms)
    ]
    groups += [[arm for arm in arms if arm.mode == mode] for mode in dict.fromkeys(arm.mode for arm in arms)]
    if all(len(group) == 1 for group in groups):
        groups = [list(arms)]
    for group in groups:
        for early, late in combinations(group, 2):
            if len(group) <= _LARGEST_ROUND_ROBIN or early == group[0]:
                yield Pair(early, late) if early.model == late.model else Pair(late, early)


def _describe(pair: Pair) -> tuple[str, str]:
    arm, other = pair
    if arm.model == other.model:
        return "mode", f"{arm.mode} − {other.mode} ({arm.model})"
    if arm.mode == other.mode:
        return "model", f"{arm.model} − {other.model} ({arm.mode})"
    return "model and mode", f"{arm.model} {arm.mode} − {other.model} {other.mode}"


def _aligned(evidence: Evidence, pair: Pair, splits: Sequence[Split]) -> tuple[Scores, Scores]:
    shared = evidence.of(pair.other, evidence.of(pair.arm, splits).splits).splits
    return evidence.of(pair.arm, shared), evidence.of(pair.other, shared)


def _width_minus_depth(scores: Scores) -> Floats:
    return scores.maj[:, 1:] - scores.maj[:, :1]


def _largest_both_ways(gaps: Floats) -> list[int]:
    # A gap near zero can hide large differences that cancel, so each arm gets its share of the list.
    order = np.argsort(gaps, kind="stable").tolist()
    half = DRIVERS_PER_GAP // 2
    return [row for row in order[:half] if gaps[row] < -1e-9] + [
        row for row in order[-half:] if gaps[row] > 1e-9
    ]
