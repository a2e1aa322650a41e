"""Accuracy and cost at every vote size and cap."""

import numpy as np
import polars as pl

from dvw_assets.analysis.evidence import (
    CELL,
    Evidence,
    Family,
    Scores,
    labels,
    mean_of,
    stack,
)
from dvw_assets.analysis.scope import ARM
from dvw_assets.analysis.splits import SMALLEST_VOTE, main_splits
from dvw_assets.stats import pareto_front


def own_problems(evidence: Evidence) -> pl.DataFrame:
    if not evidence.scope.uneven:
        return pl.DataFrame()
    own = Evidence(evidence.scope, shared=False)
    ladders = {arm: own.of(arm, main_splits(own.study)) for arm in own.arms}
    # An imported arm may have none of the caps that the others have.
    return stack([own.accuracies(arm, each if each.splits else own.of(arm)) for arm, each in ladders.items()])


def surface(evidence: Evidence) -> pl.DataFrame:
    key = [*CELL, "difficulty"]
    scores = evidence.scores.with_columns(selection_gap=(pl.col("pass") - pl.col("maj")).clip(0))
    return stack(
        [
            evidence.estimate(rows, key, ["maj", "pass", "selection_gap"]).join(
                rows.group_by(key).agg(pl.col("tokens", "cut_share").mean()), on=key
            )
            for arm_scores in scores.partition_by(ARM)
            for rows in evidence.by_difficulty(arm_scores)
        ]
    )


def vote_gains(evidence: Evidence) -> pl.DataFrame:
    family = Family(evidence)
    for arm in evidence.arms:
        cells = evidence.of(arm).splits
        longest = max((cell.cap for cell in cells), default=0)
        sizes = [cell for cell in cells if cell.cap == longest]
        real = [cell for cell in sizes if cell.n >= SMALLEST_VOTE]
        votes = evidence.of(arm, sizes[:1] + real if real else sizes)
        family.add_paired(
            labels(arm, votes.splits[1:]), votes.maj[:, 1:], votes.maj[:, :1], ("maj", "one_chain")
        )
    return family.table()


def front(evidence: Evidence) -> pl.DataFrame:
    arms = {arm: evidence.of(arm) for arm in evidence.arms}
    costed = {arm: scores for arm, scores in arms.items() if not np.isnan(scores.tokens).all()}
    if not costed:
        return pl.DataFrame()
    everyone = np.all([~np.isnan(scores.maj[:, 0]) for scores in costed.values()], axis=0)
    tables, shared_maj, shared_tokens = [], [], []
    for arm, (splits, maj, tokens) in costed.items():
        kept = np.flatnonzero(pareto_front(mean_of(tokens), mean_of(maj)))
        best = Scores([splits[column] for column in kept], maj[:, kept], tokens[:, kept])
        tables.append(evidence.accuracies(arm, best))
        shared_maj.append(mean_of(maj[everyone][:, kept]))
        shared_tokens.append(mean_of(tokens[everyone][:, kept]))
    return stack(tables).with_columns(overall=pareto_front(np.concat(shared_tokens), np.concat(shared_maj)))
