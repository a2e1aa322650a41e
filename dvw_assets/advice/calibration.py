"""Fits the confidence of a strategy's answers on replays of the study."""

import numpy as np

from dvw_assets.advice.adviser import Blend
from dvw_assets.advice.chains import Flags, Reals
from dvw_assets.advice.replay import chains_played, replay
from dvw_assets.advice.scores import Scorebook
from dvw_assets.strategies import Confidence, Strategy, Support

# Normal priors, which keep a fit on few problems modest. Terms are scaled to a spread of 1 first.
_BIAS_SPREAD, _TERM_SPREAD = 2.5, 2.0
_LEAST_SPREAD = 0.5
_NEWTON_STEPS = 25


def supports(scores: Scorebook, strategy: Strategy) -> tuple[Support, Flags]:
    """How each play's answer won, and whether it is right. Every problem has as many plays, in order."""
    walk = scores.walk(strategy)
    orders = scores.orders(walk)
    (played,) = replay(walk, [strategy], orders)
    votes, cast = chains_played(walk, strategy, orders, played)
    agreeing = cast & (votes.answer == played.answer) & (played.answer >= 0)
    count, ended = agreeing.sum(axis=0), (agreeing & votes.ended).sum(axis=0)
    return Support(count, ended, played.chains - count, played.tokens / played.chains), played.correct


def fit_confidence(scores: Scorebook, blend: Blend) -> Confidence:
    """A problem counts once, however often it is played."""
    terms, right, weights = [], [], []
    for strategy, share in blend.items():
        support, correct = supports(scores, strategy)
        terms.append(support.terms())
        right.append(correct)
        weights.append((support.agreeing > 0) * share * len(scores.chains.levels) / len(correct))
    fitted = _logistic(np.concatenate(terms), np.concatenate(right), np.concatenate(weights))
    return Confidence(*fitted.round(4).tolist())


def _logistic(terms: Reals, right: Flags, weights: Reals) -> Reals:
    """The first term is constant."""
    if not weights.any():
        return np.zeros(1)
    centre = np.average(terms, 0, weights)
    # A term that hardly varies here must not get a steep slope, since it may vary more in use.
    spread = np.maximum(np.sqrt(np.average((terms - centre) ** 2, 0, weights)), _LEAST_SPREAD)
    centre[0], spread[0] = 0, 1
    scaled = (terms - centre) / spread
    prior = np.diag([_BIAS_SPREAD**-2, *[_TERM_SPREAD**-2] * (len(centre) - 1)])
    fit = np.zeros(len(centre))
    for _ in range(_NEWTON_STEPS):
        chance = (1 + np.tanh(scaled @ fit / 2)) / 2
        curvature = (scaled.T * weights * chance * (1 - chance)) @ scaled + prior
        fit += np.linalg.solve(curvature, (weights * (right - chance)) @ scaled - prior @ fit)
    fit /= spread
    fit[0] -= fit @ centre
    return fit
