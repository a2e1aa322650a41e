"""Letting each chain's score, such as a reward model's, choose the answer."""

import numpy as np
import polars as pl

from dvw_assets.analysis.evidence import Evidence, Family, interval_columns, labels, mean_of, stack
from dvw_assets.stats import DIFFERENCE
from dvw_assets.stats.scored import exact_best_of, weighted_vote
from dvw_assets.stats.votes import Floats

_SELECTIONS = ["best of n", "weighted vote"]


def by_score(evidence: Evidence) -> pl.DataFrame:
    # A score is of the whole chain, and says nothing fair about a shorter cut of it.
    cap = evidence.study.caps[-1]
    family, accuracies = Family(evidence), []
    for arm in evidence.arms:
        chains = evidence.chains.filter(cap=cap, **arm._asdict())
        votes = [split for split in evidence.of(arm).splits if split.cap == cap and split.n > 1]
        if not votes or chains["score"].is_null().all():
            continue
        splits, maj, _ = evidence.of(arm, votes)
        chosen = _chosen(chains, ~np.isnan(maj[:, 0]), [split.n for split in splits])
        for selection, accuracy in zip(_SELECTIONS, chosen, strict=True):
            gains = evidence.resample(accuracy - maj, DIFFERENCE)
            family.add(labels(arm, splits, selection=selection), gains)
            means = interval_columns("accuracy", evidence.resample(accuracy))
            accuracies.append(pl.DataFrame(means).with_columns(maj=mean_of(maj)))
    return family.table().hstack(stack(accuracies))


def _chosen(chains: pl.DataFrame, wanted: np.ndarray, ns: list[int]) -> Floats:
    """(selections, problems, ns), NaN for the problems that are not wanted."""
    score = pl.col("score")
    # Scores are taken as weights, unless some are negative: those are log-odds.
    weight = pl.when(score.min() < 0).then(1 / (1 + (-score).exp())).otherwise(score)
    pools = (
        chains.with_columns(
            weight=weight.fill_null(0),
            rank=pl.when(pl.col("cluster") >= 0).then(score.rank("dense").fill_null(0)).otherwise(-1),
        )
        .filter(pl.col("row").is_in(np.flatnonzero(wanted).tolist()))
        .sort("sample")
        .group_by("row")
        .agg("cluster", "correct", "weight", "rank", samples=pl.len())
        .sort("row")
    )
    chosen = np.full((len(_SELECTIONS), len(wanted), len(ns)), np.nan)
    for (samples,), alike in pools.partition_by("samples", as_dict=True).items():
        clusters, correct, weights, ranks = (
            alike[name].list.to_array(samples).to_numpy() for name in ("cluster", "correct", "weight", "rank")
        )
        chosen[:, alike["row"].to_numpy()] = (
            exact_best_of(ranks, correct, ns),
            weighted_vote(clusters, correct, weights, ns),
        )
    return chosen
