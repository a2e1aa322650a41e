"""Accuracy against cost: the strategies of each family that no cheaper one of that family matches."""

from collections import defaultdict
from typing import Any

import numpy as np

from dvw_assets.advice import wording
from dvw_assets.advice.adviser import Adviser
from dvw_assets.advice.catalogue import Budget
from dvw_assets.stats import pareto_front

_SMALLEST_STEP = 0.002
# Each replayed point takes tens of thousands of plays, so a family shows only a few.
_MOST_REPLAYED = 3


def front(adviser: Adviser, budget: Budget) -> list[dict[str, Any]]:
    """Rows of `strategy_front`, cheapest first."""
    scores, families, rows = adviser.scores, defaultdict(list), []
    for group in adviser.candidates(budget):
        for strategy in group:
            families[wording.family(strategy)].append(strategy)
    for family, members in families.items():
        accuracy, tokens, _ = np.mean([scores[each] for each in members], axis=2).T
        points = np.flatnonzero(pareto_front(tokens, accuracy, _SMALLEST_STEP))
        points = points[tokens[points].argsort()]
        for index in points if family in ("fixed split", "probed") else points[-_MOST_REPLAYED:]:
            credit, error = scores.precise(members[index])
            figures = {"accuracy": credit.mean(), "tokens": tokens[index], "replay_error": error}
            name = wording.name({members[index]: 1})
            rows.append({**adviser.chains.arm._asdict(), "family": family, "strategy": name, **figures})
    rows.sort(key=lambda row: row["tokens"])
    marks = pareto_front([row["tokens"] for row in rows], [row["accuracy"] for row in rows])
    return [{**row, "on_front": mark} for row, mark in zip(rows, marks.tolist(), strict=True)]
