"""The whole advice, cross-validated: it sees some problems, and what it says is played on the others."""

from typing import NamedTuple

import numpy as np
import polars as pl

from dvw_assets.advice import advise_on, advisers_of, fit_confidence
from dvw_assets.advice.calibration import supports

BINS = 10


class HeldOut(NamedTuple):
    accuracy: float
    tokens: float
    calibration_error: float


def cross_validate(study, graded, budgets, folds=10, seed=0):
    """For one arm's rows, by budget."""
    (whole,) = advisers_of(study, graded)
    ids, scores = np.array(whole.chains.problem_ids), whole.scores
    fold_of = np.random.default_rng(seed).permutation(len(ids)) % folds
    sums = {budget: np.zeros(2) for budget in budgets}
    gaps = {budget: np.zeros(BINS) for budget in budgets}
    for unseen in fold_of == np.arange(folds)[:, None]:
        (adviser,) = advisers_of(study, graded.filter(pl.col("problem_id").is_in(ids[~unseen].tolist())))
        adviser.prepare(budgets)
        for budget in budgets:
            (advice,) = advise_on([adviser], budget)
            confidence = fit_confidence(adviser.scores, advice.blend)
            scores.add(advice.blend)
            for strategy, share in advice.blend.items():
                credit, _ = scores.precise(strategy)
                sums[budget] += share * np.array([credit, scores[strategy].tokens])[:, unseen].sum(axis=1)
                support, right = supports(scores, strategy)
                stated, right = (
                    each.reshape(len(ids), -1)[unseen] for each in (confidence.of(support), right)
                )
                bins = np.minimum(stated * BINS, BINS - 1).astype(int).ravel()
                gaps[budget] += share * np.bincount(bins, (stated - right).ravel(), BINS) / stated.shape[1]
    return {each: HeldOut(*sums[each] / len(ids), np.abs(gaps[each]).sum() / len(ids)) for each in budgets}
