"""The advice for each arm, with its intervals, and which arm to use."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from dvw_assets.advice import wording
from dvw_assets.advice.adviser import FEWEST_PROBLEMS, Adviser, Blend, Chosen
from dvw_assets.advice.catalogue import Budget
from dvw_assets.stats import ACCURACY, DIFFERENCE, bootstrap_means


@dataclass(frozen=True)
class ArmAdvice:
    """A strategy for one arm and goal. The fields are described in docs/advice.md."""

    model: str
    mode: str
    goal: str
    limit: str
    budget: float
    problems: int
    strategy: str
    summary: str
    instructions: str
    accuracy: float
    accuracy_low: float
    accuracy_high: float
    seen_accuracy: float
    tokens: float
    held_out_tokens: float
    baseline: str
    baseline_accuracy: float
    baseline_tokens: float
    gain: float
    gain_low: float
    gain_high: float
    replay_error: float
    notes: str
    blend: Blend = field(repr=False)
    # For the goal `best`.
    rank: int | None = None
    delta: float | None = None
    delta_low: float | None = None
    delta_high: float | None = None
    clear: bool | None = None
    cheapest: "ArmAdvice | None" = field(default=None, repr=False)
    matching: "ArmAdvice | None" = field(default=None, repr=False)
    # For a budget in seconds.
    seconds: float | None = None
    baseline_seconds: float | None = None
    peak_cache_bytes: int | None = None


def advise_arms(
    advisers: Sequence[Adviser], budget: Budget, tolerance: float | None, widening: float
) -> list[ArmAdvice]:
    """The arms have the same problems, and afford the budget. With no tolerance, the only goal is `best`."""
    levels, seed = advisers[0].chains.levels, advisers[0].scores.seed

    def estimate(name: str, chosen: Chosen, rival: Chosen | None = None) -> dict[str, Any]:
        """Either side's score may hold the luck of its choice, so the interval grows by that much."""
        credit, value, bounds = chosen.credit, chosen.accuracy, ACCURACY
        if rival:
            credit, bounds = credit - rival.credit, DIFFERENCE
            value -= rival.credit.mean() if name == "gain" else rival.accuracy
        low, high = value, 0.0
        if rival is not chosen:
            resampled = bootstrap_means(credit[:, None], levels, bounds, seed=seed, widening=widening)
            lows, highs = resampled.interval()
            below, above = (chosen.luck, rival.luck) if rival else (chosen.most_luck, 0)
            low, high = lows[0] - below, highs[0] + above
        ends = np.clip([value, min(low, value), max(high, value)], *bounds).tolist()
        return dict(zip([name, f"{name}_low", f"{name}_high"], ends, strict=True))

    def describe(adviser: Adviser, goal: str, chosen: Chosen, baseline: Chosen) -> ArmAdvice:
        advice = ArmAdvice(
            **adviser.chains.arm._asdict(),
            goal=goal,
            limit=budget.limit,
            budget=budget.amount,
            problems=len(levels),
            strategy=wording.name(chosen.blend),
            summary=wording.summary(chosen.blend),
            instructions=wording.instructions(chosen.blend),
            **estimate("accuracy", chosen),
            seen_accuracy=float(chosen.credit.mean()),
            tokens=chosen.tokens,
            held_out_tokens=chosen.held_out_tokens,
            baseline=wording.name(baseline.blend),
            baseline_accuracy=float(baseline.credit.mean()),
            baseline_tokens=baseline.tokens,
            **estimate("gain", chosen, baseline),
            replay_error=chosen.error,
            notes=wording.notes(chosen, adviser, budget),
            blend=chosen.blend,
        )
        if not (meter := adviser.scores.meter):
            return advice
        peak = max(map(meter.peak_cache_bytes, chosen.blend))
        return replace(advice, seconds=chosen.cost, baseline_seconds=baseline.cost, peak_cache_bytes=peak)

    goals = [adviser.choose(budget, tolerance) for adviser in advisers]
    bests = [each["best"] for each in goals]
    order = sorted(range(len(bests)), key=lambda arm: (-round(bests[arm].accuracy, 9), bests[arm].cost))
    deltas = {arm: estimate("delta", bests[arm], bests[order[0]]) for arm in order[1:]}
    clear = None
    if deltas:
        clear = len(levels) >= FEWEST_PROBLEMS and all(each["delta_high"] < 0 for each in deltas.values())
        value, low, high = deltas[order[1]].values()
        deltas[order[0]] = {"delta": -value, "delta_low": -high, "delta_high": -low}
    found = []
    for arm, (adviser, chosen) in enumerate(zip(advisers, goals, strict=True)):
        baseline = chosen.pop("baseline")
        rows: dict[str, Any] = {
            goal: describe(adviser, goal, each, baseline) for goal, each in chosen.items()
        }
        best = rows.pop("best")
        found.append(replace(best, rank=order.index(arm) + 1, clear=clear, **deltas.get(arm, {}), **rows))
    return found
