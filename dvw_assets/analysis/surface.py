"""Accuracy and cost at every vote size and cap."""

import numpy as np
import polars as pl

from dvw_assets.analysis.evidence import (
    ARM,
    CELL,
    Evidence,
    Family,
    interval_columns,
    labels,
    mean_of,
    stack,
)
from dvw_assets.analysis.splits import SMALLEST_VOTE
from dvw_assets.stats import pareto_front


def coverage(evidence: Evidence) -> pl.DataFrame:
    study, partition = evidence.study, [*ARM, "level"]
    pools = evidence.scores.group_by(*partition, "row").agg(pl.col("samples").max())
    stored = pools.group_by(partition).agg(
        problems=pl.len(), fewest_chains=pl.col("samples").min(), most_chains=pl.col("samples").max()
    )
    seen = evidence.problems.group_by("level").agg(known_problems=pl.len())
    return (
        pl.DataFrame(study.partitions, schema=pools.select(partition).schema, orient="row")
        .join(stored, on=partition, how="left", maintain_order="left")
        .join(seen, on="level", how="left", maintain_order="left")
        .fill_null(0)
        .with_columns(pl.col("known_problems").clip(lower_bound=study.problems.per_level or 0))
    )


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
        means = evidence.resample(maj[:, kept])
        tables.append(
            pl.DataFrame(labels(arm, [splits[column] for column in kept])).with_columns(
                *interval_columns("maj", means), problems=means.problems, tokens=mean_of(tokens[:, kept])
            )
        )
        shared_maj.append(mean_of(maj[everyone][:, kept]))
        shared_tokens.append(mean_of(tokens[everyone][:, kept]))
    return stack(tables).with_columns(overall=pareto_front(np.concat(shared_tokens), np.concat(shared_maj)))
