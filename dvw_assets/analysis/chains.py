"""What happens to single chains: how they end, change and agree, and how long they get."""

from itertools import pairwise

import numpy as np
import polars as pl

from dvw_assets.analysis.evidence import Evidence, stack
from dvw_assets.analysis.scope import ARM
from dvw_assets.analysis.splits import main_splits
from dvw_assets.study import UNKNOWN_CAP

_POOL = [*ARM, "cap", "level", "row"]
_CHAIN = [*ARM, "row", "sample"]
_BANDS = 5
_LENGTH_STEPS = 40
_ENDING = (
    pl.when(~pl.col("finished"))
    .then(pl.lit("ran out"))
    .when(pl.col("forced") | (pl.col("cluster") < 0))
    .then(pl.lit("no box"))
    .otherwise(pl.lit("finished"))
)


def outcomes(evidence: Evidence) -> pl.DataFrame:
    counts = _endings(evidence)
    pools = counts.group_by(_POOL).agg(total=pl.col("chains").sum())
    every_ending = (
        pools.join(counts.select("ending").unique(), how="cross")
        .join(counts, on=[*_POOL, "ending"], how="left")
        .fill_null(0)
    )
    right = pl.col("right")
    shares = pl.concat(
        every_ending.with_columns(outcome=pl.col("ending") + f", {grade}", share=chains / pl.col("total"))
        for grade, chains in (("right", right), ("wrong", pl.col("chains") - right))
    )
    key = [*ARM, "difficulty", "cap", "outcome"]
    return stack([evidence.estimate(rows, key, ["share"]) for rows in evidence.by_difficulty(shares)])


def answer_accuracy(evidence: Evidence) -> pl.DataFrame:
    counts = _endings(evidence).with_columns(accuracy=pl.col("right") / pl.col("chains"))
    return _rates(evidence, counts, [*ARM, "cap", "ending"], "accuracy")


def transitions(evidence: Evidence) -> pl.DataFrame:
    caps = evidence.study.caps
    doubled = {cap: 2 * cap for cap in caps if cap != UNKNOWN_CAP and 2 * cap in caps}
    steps = doubled or dict(pairwise(caps))
    # A chain that was told its cap is no prefix of the chain told a longer one.
    nested = evidence.chains.filter(told_cap=0).select(*_CHAIN, "cap", "correct")
    later = nested.rename({"cap": "next_cap", "correct": "next_correct"})
    changes = (
        nested.with_columns(next_cap=pl.col("cap").replace_strict(steps, default=None, return_dtype=pl.Int32))
        .join(later, on=[*_CHAIN, "next_cap"])
        .group_by(*ARM, "row", "cap", "next_cap", "correct")
        .agg(chains=pl.len(), rate=(pl.col("correct") != pl.col("next_correct")).mean())
        .with_columns(
            change=pl.when("correct").then(pl.lit("right to wrong")).otherwise(pl.lit("wrong to right"))
        )
    )
    return _rates(evidence, changes, [*ARM, "cap", "next_cap", "change"], "rate")


def vote_share(evidence: Evidence) -> pl.DataFrame:
    caps = [split.cap for split in main_splits(evidence.study)]
    votes = pl.col("size") * (pl.col("cluster") >= 0)
    edges = {band: f"{100 * (band - 1) // _BANDS}–{100 * band // _BANDS}%" for band in range(1, _BANDS + 1)}
    winners = (
        evidence.chains.filter(pl.col("cap").is_in(caps))
        .group_by(*_POOL, "cluster", "correct")
        .agg(size=pl.len())
        .with_columns(votes=votes, most=votes.max().over(_POOL), total=pl.col("size").sum().over(_POOL))
        .filter(pl.col("votes") == pl.col("most"), pl.col("total") > 1)
        .group_by(*_POOL, "most", "total")
        .agg(accuracy=pl.col("correct").mean())
        .with_columns(
            share=pl.col("most") / pl.col("total"),
            band=((_BANDS * pl.col("most") + pl.col("total") - 1) // pl.col("total"))
            .clip(1)
            .replace_strict(edges),
            chains=1,
        )
    )
    key = [*ARM, "cap", "band"]
    return _rates(evidence, winners, key, "accuracy").join(
        winners.group_by(key).agg(pl.col("share").mean()), on=key
    )


def lengths(evidence: Evidence) -> pl.DataFrame:
    last_told = pl.col("told_cap") == pl.col("told_cap").max().over(ARM)
    chains = (
        evidence.chains.filter(last_told, pl.col("length_tokens").is_not_null())
        .group_by(_CHAIN)
        .agg(pl.col("length_tokens", "cap").max(), ended=pl.col("finished").fill_null(True).any())
    )
    if chains.is_empty():
        return chains
    length, caps = chains["length_tokens"].to_numpy(), chains["cap"].to_numpy()
    longest = max(int(caps.max()) or int(length.max()), 1)
    steps = np.geomspace(min(max(length.min(), 1), longest), longest, _LENGTH_STEPS).round().astype(int)
    marks = np.setdiff1d([*steps, *evidence.study.caps], [UNKNOWN_CAP])
    tables = []
    for (model, mode), arm in chains.partition_by(ARM, as_dict=True).items():
        # A taper stops some chains early whatever they say, so each length counts those that could reach it.
        limit = arm["cap"].replace(UNKNOWN_CAP, longest).to_numpy()
        allowed = limit[:, None] >= marks
        done = (
            allowed & arm["ended"].to_numpy()[:, None] & (arm["length_tokens"].to_numpy()[:, None] <= marks)
        )
        counts = {"length_tokens": marks, "chains": allowed.sum(axis=0), "done": done.sum(axis=0)}
        tables.append(pl.DataFrame(counts).with_columns(model=pl.lit(model), mode=pl.lit(mode)))
    return (
        stack(tables)
        .filter(pl.col("chains") > 0)
        .with_columns(finished_share=pl.col("done") / pl.col("chains"))
    )


def _endings(evidence: Evidence) -> pl.DataFrame:
    known = evidence.chains.filter(pl.col("finished").is_not_null())
    return known.group_by(*_POOL, ending=_ENDING).agg(chains=pl.len(), right=pl.col("correct").sum())


def _rates(evidence: Evidence, counts: pl.DataFrame, key: list[str], rate: str) -> pl.DataFrame:
    """A share among the chains of one kind, of which each problem has its own number."""
    totals = counts.group_by(key).agg(pl.col("chains").sum())
    return evidence.estimate(counts, key, [rate], weight="chains").join(totals, on=key)
