"""Choosing among a pool's chains by their scores, such as a reward model's."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import combinations
from math import comb

import numpy as np
from numpy.typing import NDArray

from dvw_assets.stats.votes import Floats

# All subsets of 14 chains fit. Beyond that, drawing so many moves a problem's figure by under a point.
MOST_SUBSETS = 4096


def exact_best_of(scores: Floats, correct: NDArray[np.bool_], ns: Sequence[int]) -> Floats:
    """The chance that the highest score among `n` chains is a right chain's. Equal scores share the credit.

    (pools, chains) in, (pools, len(ns)) out.
    """
    pools, chains = scores.shape
    order = np.argsort(scores, axis=1)
    ranked, right = np.take_along_axis(scores, order, axis=1), np.take_along_axis(correct, order, axis=1)
    starts_tie = np.hstack([np.ones((pools, 1), dtype=bool), ranked[:, 1:] != ranked[:, :-1]])
    tie = starts_tie.cumsum() - 1
    credit = (np.bincount(tie, right.ravel()) / np.bincount(tie))[tie].reshape(pools, chains)
    tops = np.array([[comb(lower, n - 1) / comb(chains, n) for n in ns] for lower in range(chains)])
    return np.asarray(credit @ tops)


def weighted_vote(
    clusters: NDArray[np.int64], correct: NDArray[np.bool_], weights: Floats, ns: Sequence[int]
) -> Floats:
    """The chance that the class with the most weight among `n` chains is right. Ties share the credit.

    (pools, chains) in, (pools, len(ns)) out. A class of -1 abstains, and weights are at least 0.
    """
    pools, chains = clusters.shape
    accuracy = np.zeros((pools, len(ns)))
    shuffles = np.random.default_rng(0)
    for pool in np.flatnonzero(correct.any(axis=1)).tolist():
        order = shuffles.permutation(chains)  # so that the errors of drawn subsets cancel over pools
        labels = clusters[pool, order]
        members = labels[:, None] == np.unique(labels[labels >= 0])
        right = members[correct[pool, order]].any(axis=0)
        votes = members * np.maximum(weights[pool, order], 1e-100)[:, None]  # no weight beats no answer
        for column, n in enumerate(ns):
            totals = _subsets(chains, n) @ votes
            leaders = totals > totals.max(axis=1, keepdims=True) * (1 - 1e-12)
            accuracy[pool, column] = (leaders[:, right].sum(axis=1) / leaders.sum(axis=1).clip(1)).mean()
    return accuracy


@lru_cache(maxsize=16)
def _subsets(chains: int, n: int) -> Floats:
    """(subsets, chains) of ones and zeros: every subset or, of too many, a draw that takes chains evenly."""
    if comb(chains, n) <= MOST_SUBSETS:
        taken = np.array(list(combinations(range(chains), n)))
    else:
        rounds = np.tile(np.arange(chains), (MOST_SUBSETS // (chains // n), 1))
        taken = np.random.default_rng(n).permuted(rounds, axis=1)[:, : chains // n * n].reshape(-1, n)
    subsets = np.zeros((len(taken), chains))
    np.put_along_axis(subsets, taken, 1, axis=1)
    return subsets
