"""Accuracy against cost: the strategies of each family that no cheaper one of that family matches."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np
import polars as pl

from dvw_assets.advice import wording
from dvw_assets.advice.candidates import Candidates
from dvw_assets.advice.chains import Floats

_SMALLEST_STEP = 0.002
# Each replayed point takes tens of thousands of replays, so a family shows only a few: those this far
# below its top, as shares of its range.
_BELOW_TOP = np.array([0, 0.1, 0.3, 0.6])


def front(candidates: Candidates) -> pl.DataFrame:
    chains, budget = candidates.chains, candidates.budget
    accuracy, cost = candidates.credit.mean(axis=1), candidates.cost.mean(axis=1)
    families = defaultdict(list)
    for index, strategy in enumerate(candidates.strategies):
        families[wording.family(strategy, budget)].append(index)
    rows = []
    for family, members in families.items():
        points = _rising(members, accuracy, cost, _SMALLEST_STEP)
        if family != "fixed split":
            marks = accuracy[points[-1]] - _BELOW_TOP * np.ptp(accuracy[points])
            points = sorted({points[np.abs(accuracy[points] - mark).argmin()] for mark in marks})
        for index in points:
            measured = candidates.measure(np.full((1, len(chains.levels)), index))
            rows.append(
                {
                    **chains.arm._asdict(),
                    "family": family,
                    "strategy": wording.name(candidates.strategies[index], budget),
                    "accuracy": measured.credit.mean(),
                    "tokens": measured.tokens.mean(),
                    "replay_error": measured.error,
                }
            )
    table = pl.DataFrame(rows).sort("tokens", maintain_order=True)
    best = _rising(range(table.height), table["accuracy"].to_numpy(), table["tokens"].to_numpy(), 1e-9)
    return table.with_columns(on_front=pl.int_range(pl.len()).is_in(best))


def _rising(among: Iterable[int], accuracy: Floats, cost: Floats, step: float) -> list[int]:
    """Cheapest first, each at least a step more accurate than the one before."""
    points: list[int] = []
    for index in sorted(among, key=lambda index: (cost[index], -accuracy[index])):
        if not points or accuracy[index] >= accuracy[points[-1]] + step:
            points.append(index)
    return points
