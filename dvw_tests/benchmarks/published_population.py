"""Simulated problems whose scores match the original study's published tables. No model wrote them."""

from math import factorial

import numpy as np
import polars as pl
from scipy.optimize import least_squares
from scipy.special import expit, ndtri

from dvw_assets.stats import exact_majority

CAPS = [8000, 4000, 2000, 1000, 500]
SIZES = [1, 2, 4, 8, 16]
PROBLEMS = 215
_ODDS = np.linspace(-14, 14, 141)


def _vote_curve(n, lure):
    """maj@n by a chain's log-odds. A wrong chain gives one common answer with chance `lure`, else its own."""
    right, curve = expit(_ODDS), 0
    for good in range(1, n + 1):
        for lured in range(min(good, n - good) + 1):
            lone = n - good - lured
            ways = factorial(n) / factorial(good) / factorial(lured) / factorial(lone)
            tied = 1 + (lured == good) + lone * (good == 1)
            curve += ways * right**good * (1 - right) ** (n - good) * lure**lured * (1 - lure) ** lone / tied
    return curve


def _log_odds(fitted, traits):
    """(problems, caps). Each halving of the cap costs some problems far more than others."""
    skill, spread, losses = fitted[:5], fitted[5], np.abs(fitted[6:10])
    steps = np.exp(traits[:, 1:]) * losses
    return skill - spread * traits[:, :1] - np.pad(steps.cumsum(axis=1), ((0, 0), (1, 0)))


class PublishedArm:
    def __init__(self, folder, model, mode):
        self.name = f"{model} {mode}"
        cells = pl.read_csv(folder / "surface.csv").filter(model=model, mode=mode)
        self._cells = cells.sort("N", "L", descending=[False, True])
        gaps = pl.read_csv(folder / "same_budget.csv").filter(model=model, mode=mode, budget=8000).sort("N")
        self.gains = gaps["delta"].to_numpy() / 100
        self.spreads = (gaps["delta_hi"] - gaps["delta_lo"]).to_numpy() / 100 / 3.92 * PROBLEMS**0.5
        quantiles = ndtri((np.arange(2000) + 0.5) / 2000)
        traits = np.random.default_rng(0).permuted(np.tile(quantiles, (5, 1)), axis=1).T
        start = [4, 4, 4, 3, 2, 3, 0.3, 0.3, 0.5, 0.5, 0]
        self._fitted = least_squares(self._misfit, start, args=[traits], max_nfev=40).x

    def _misfit(self, fitted, traits):
        odds = _log_odds(fitted, traits)
        maj = np.array([np.interp(odds, _ODDS, _vote_curve(n, expit(fitted[10]))) for n in SIZES])
        missed = np.array([expit(-odds) ** n for n in SIZES])
        gains = np.array([maj[step, :, step] - maj[0, :, 0] for step in range(1, 5)])
        return np.concatenate(
            [
                maj.mean(axis=1).ravel() - self._cells["maj"].to_numpy() / 100,
                (1 - missed.mean(axis=1).ravel() - self._cells["pass"].to_numpy() / 100) / 2,
                10 * (gains.mean(axis=1) - self.gains),
                3 * (gains.std(axis=1) - 0.95 * self.spreads)[1:],  # sampling 16 chains adds the rest
            ]
        )

    def tokens(self, samples_at):
        """Generated for one problem."""
        reached = self._cells.filter(N=1)["tokens"].to_numpy()[::-1]
        return float(np.diff(reached, prepend=0) @ [samples_at(cap) for cap in CAPS[::-1]])

    def scores(self, problems, samples_at, rng):
        """(problems, splits): the exact vote of simulated chains, for 1x8000 to 16x500."""
        right = expit(_log_odds(self._fitted, rng.normal(size=(problems, 5))))
        luck, lured = rng.random((2, problems, 16))
        cut = self._cells.filter(N=1)["trunc_pct"].to_numpy() / 100
        columns = []
        for step, (n, cap) in enumerate(zip(SIZES, CAPS, strict=True)):
            # Half of the chains that a shorter cap cuts are taken to answer afresh.
            luck = np.where(rng.random(luck.shape) < cut[step] / 2, rng.random(luck.shape), luck)
            wrong = np.where(lured < expit(self._fitted[10]), 1, 2 + np.arange(16))
            classes = np.where(luck < right[:, [step]], 0, wrong)[:, : samples_at(cap)]
            columns.append(exact_majority(classes, classes == 0, [n])[:, 0])
        return np.array(columns).T
