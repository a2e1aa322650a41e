"""Looking at a growing sample at fixed points, and stopping once the answer is plain.

These are Jennison and Turnbull's repeated confidence intervals, with Pocock's boundary. They hold at
all looks together, so they hold wherever a study stops. Each is Owen's empirical likelihood interval,
since a gain is lopsided: most problems show none, and a few show a large one.
"""

from collections.abc import Callable
from functools import cache
from math import ceil, log
from statistics import NormalDist
from typing import Literal, NamedTuple

import numpy as np

from dvw_assets.stats.comparisons import ALPHA
from dvw_assets.stats.votes import Floats

FIRST_LOOK = 30
_GROWTH = 1.15
# Bartlett's correction for few problems. Without it, lopsided ties were called wrongly 7% of the time.
_BARTLETT = 5
_STAKES = np.geomspace(5e-3, 1 - 1e-9, 40)

Ruling = Literal["vote", "one chain", "within margin", "undecided"]


class Decision(NamedTuple):
    outcome: Ruling
    problems: int  # at the look that it was made at
    column: int  # of the best vote
    gain: float
    low: float
    high: float

    @property
    def settled(self) -> bool:
        return self.outcome != "undecided"


def looks_for(problems: int) -> tuple[int, ...]:
    """After how many problems a study of this size is looked at. The last look sees them all."""
    looks, look = [], FIRST_LOOK
    while look * _GROWTH**0.5 < problems:
        looks.append(look)
        look = 5 * round(look * _GROWTH / 5)
    return (*looks, problems)


def widening_for(looks: tuple[int, ...]) -> float:
    """How much wider a 95% interval must be to hold at all of these looks."""
    return pocock_boundary(looks, ALPHA / 2) / NormalDist().inv_cdf(1 - ALPHA / 2)


def decide(gains: Floats, looks: tuple[int, ...], arms: int, margin: float) -> Decision | None:
    """At the first look that settles it, or else at the last one reached; None before the first.

    `gains` is (problems, votes): each vote minus one chain, on the first problems of the fixed order.
    The chance that any of `arms` such decisions is wrong is at most `ALPHA`.
    """
    tail = ALPHA / 2 / arms
    # Any vote may be the one that looks good by luck, but only the truly best can make all look bad.
    tails = tail / gains.shape[1], tail
    seen = None
    for look in (look for look in looks if look <= len(gains)):
        seen = gains[:look].T
        below, above = (_winnings_needed(looks, look, each) for each in tails)
        if (outcome := _outcome(seen, below, above, margin)) != "undecided":
            break
    if seen is None:
        return None
    means, low, high = seen.mean(axis=1), _lowest_mean(seen, below, any), -_lowest_mean(-seen, above, all)
    return Decision(outcome, seen.shape[1], int(means.argmax()), float(means.max()), low, high)


def _winnings_needed(looks: tuple[int, ...], look: int, tail: float) -> float:
    """In logarithms. Pocock's boundary suits a normal mean, and Ville's suits losses too rare to show."""
    return max(pocock_boundary(looks, tail) ** 2 * (1 + _BARTLETT / look) / 2, -log(tail))


def _outcome(gains: Floats, below: float, above: float, margin: float) -> Ruling:
    if any(_exceed(gains, 0, below)):
        return "vote"
    if all(_exceed(-gains, 0, above)):
        return "one chain"
    if any(_exceed(gains, -margin, below)) and all(_exceed(-gains, -margin, above)):
        return "within margin"
    return "undecided"


def _exceed(values: Floats, mean: float, needed: float) -> list[bool]:
    """For each row of values within [-1, 1], whether it shows its mean to be above this one.

    The likelihood ratio is the most that a fixed bet against that mean would have won. The bet must
    survive a value of -1, which allows for problems worse than any seen.
    """
    winnings = np.log1p(_STAKES[:, None, None] * (values - mean) / (1 + mean)).sum(axis=2).max(axis=0)
    return list(winnings > needed)


def _lowest_mean(values: Floats, needed: float, rows: Callable[[list[bool]], bool]) -> float:
    """The highest mean that `any`, or `all`, of the rows are shown to exceed."""
    exceeded, possible = -1.0, 1.0
    while possible - exceeded > 1e-4:
        mean = (exceeded + possible) / 2
        exceeded, possible = (mean, possible) if rows(_exceed(values, mean, needed)) else (exceeded, mean)
    return exceeded


@cache
def pocock_boundary(looks: tuple[int, ...], tail: float) -> float:
    """The z that a mean with no drift passes upward, at any of the looks, with chance `tail`."""
    low, high = (NormalDist().inv_cdf(1 - share) for share in (tail, tail / len(looks)))
    for _ in range(ceil(np.log2(1 + (high - low) / 1e-3))):
        middle = (low + high) / 2
        low, high = (middle, high) if _chance_to_pass(looks, middle) > tail else (low, middle)
    return high


def _chance_to_pass(looks: tuple[int, ...], boundary: float) -> float:
    """Armitage's recursion: carry the density of z from look to look, less what has passed."""
    z, step = np.linspace(-6, boundary + 4, 201, retstep=True)
    beyond = np.clip((z - boundary) / step + 0.5, 0, 1)
    mass, sources, passed, before = np.ones(1), np.zeros(1), 0.0, 0
    for look in looks:
        kept, spread = (before / look) ** 0.5, (1 - before / look) ** 0.5
        moves = np.exp(-0.5 * ((z[:, None] - kept * sources) / spread) ** 2)
        mass = (moves * mass).sum(axis=1) * step / (spread * (2 * np.pi) ** 0.5)
        passed += float((mass * beyond).sum())
        mass, sources, before = mass * (1 - beyond), z, look
    return passed
