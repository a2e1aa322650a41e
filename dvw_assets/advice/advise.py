"""From an arm's candidates to its advice, and from all arms to the one to use."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from dvw_assets.advice import choice, wording
from dvw_assets.advice.allocations import Budget, OneByOne
from dvw_assets.advice.candidates import Candidates, Measured
from dvw_assets.advice.chains import Floats, Ints
from dvw_assets.advice.meters import TimeMeter
from dvw_assets.advice.strategy import Strategy
from dvw_assets.stats import ACCURACY, DIFFERENCE, bootstrap_means

DEFAULT_TOLERANCE = 0.005
# With fewer problems, held-out ones cannot show that anything beats a fixed split.
FEWEST_PROBLEMS = 10

Row = dict[str, Any]


class Verdict(NamedTuple):
    """A rule's choice from all problems, its own scores, and the rule's scores on held-out problems."""

    strategy: Strategy
    seen: Measured
    held_out: Measured

    @property
    def accuracy(self) -> float:
        return float(self.held_out.credit.mean())


def judge(candidates: Candidates, rule: choice.Rule, deals: list[choice.Evidence]) -> Verdict:
    chosen, picks = choice.cross_validate(rule, deals)
    seen = candidates.measure(np.full_like(picks[:1], chosen))
    held_out = seen if (picks == chosen).all() else candidates.measure(picks)
    # Other folds may have picked something better, and that is no credit to this strategy.
    return Verdict(
        candidates.strategies[chosen], seen, min(held_out, seen, key=lambda each: each.credit.mean())
    )


def advise(arms: Sequence[Candidates], tolerance: float) -> pl.DataFrame:
    """One row per arm and goal, with the columns of schemas.advice."""
    rows, credits = [], []
    for candidates in arms:
        for row, credit in _advise_arm(candidates, tolerance):
            rows.append(row)
            credits.append(dict(zip(candidates.chains.problem_ids, credit.tolist(), strict=True)))
    levels = {
        problem: level
        for arm in arms
        for problem, level in zip(arm.chains.problem_ids, arm.chains.levels.tolist(), strict=True)
    }
    best = [index for index, row in enumerate(rows) if row["goal"] == "best"]
    _rank([rows[index] for index in best], [credits[index] for index in best], levels, arms[0].seed)
    return pl.DataFrame(rows, infer_schema_length=None)


def verdicts(candidates: Candidates, tolerance: float) -> dict[str, Verdict]:
    """For the best fixed split (`baseline`), and for each goal."""
    deals = choice.deal(candidates.credit, candidates.cost, candidates.chains.levels, candidates.seed)
    split = choice.best_split(candidates.splits)
    simple = judge(candidates, split, deals)
    if deals[0].size < FEWEST_PROBLEMS:
        return {"baseline": simple, "best": simple}
    rule = choice.unless_unclear(choice.most_accurate, split)
    best = judge(candidates, rule, deals)
    matching = judge(candidates, choice.cheapest(split, tolerance), deals)
    matching = simple if matching.strategy == simple.strategy else matching
    # A rule that falls short of the split on held-out problems is not followed, whatever it picks from all.
    if best.strategy == simple.strategy or best.accuracy < simple.seen.credit.mean() - choice.TIE:
        return {"baseline": simple, "best": simple, "cheapest": matching, "matching": matching}
    cheapest = judge(candidates, choice.cheapest(rule, tolerance), deals)
    cheapest = best if cheapest.strategy == best.strategy else cheapest
    return {"baseline": simple, "best": best, "cheapest": cheapest, "matching": matching}


def _advise_arm(candidates: Candidates, tolerance: float) -> list[tuple[Row, Floats]]:
    """Each goal's row, and its held-out credit on each problem."""
    chains, budget, seed = candidates.chains, candidates.budget, candidates.seed
    goals = verdicts(candidates, tolerance)
    split, baseline, _ = goals.pop("baseline")
    found = []
    for goal, (strategy, seen, held_out) in goals.items():
        notes = wording.limits(strategy, chains, budget)
        if len(chains.levels) < FEWEST_PROBLEMS:
            notes.append(f"With under {FEWEST_PROBLEMS} problems, only fixed splits are compared.")
        # The interval allows for problems on which two strategies would differ. One strategy cannot.
        spread = None if strategy == split else DIFFERENCE
        row = {
            **chains.arm._asdict(),
            "goal": goal,
            "budget": budget.limit,
            "problems": len(chains.levels),
            "strategy": wording.name(strategy, budget),
            "instructions": wording.instructions(strategy, chains, budget),
            **_estimate("accuracy", held_out.credit, chains.levels, ACCURACY, seed),
            "seen_accuracy": seen.credit.mean(),
            "tokens": seen.tokens.mean(),
            "held_out_tokens": held_out.tokens.mean(),
            "baseline": wording.name(split, budget),
            "baseline_accuracy": baseline.credit.mean(),
            "baseline_tokens": baseline.tokens.mean(),
            **_estimate("gain", held_out.credit - baseline.credit, chains.levels, spread, seed),
            **dict.fromkeys(["rank", "delta", "delta_low", "delta_high"]),
            "replay_error": held_out.error,
            "notes": " ".join(notes),
        }
        if isinstance(budget.meter, TimeMeter):
            row["seconds"], row["baseline_seconds"] = seen.cost.mean(), baseline.cost.mean()
            row["peak_cache_bytes"] = peak_cache_bytes(strategy, budget, budget.meter)
        found.append((row, held_out.credit))
    return found


def peak_cache_bytes(strategy: Strategy, budget: Budget, meter: TimeMeter) -> int:
    """The most that the strategy can hold at once. Each chain is taken to keep its own copy of the prompt."""
    allocation = strategy.allocation
    widths = range(1, 2 if isinstance(allocation, OneByOne) else allocation.width + 1)
    held = max(
        width * (meter.prompt_tokens + min(allocation.cap, budget.deadline(width))) for width in widths
    )
    return round(held) * meter.cache_bytes_per_token


def _rank(rows: list[Row], credits: list[dict[str, float]], levels: dict[str, int], seed: int) -> None:
    """Order the arms on the problems that all have. Each is set against the best of the others."""
    shared = [problem for problem in levels if all(problem in credit for credit in credits)]
    if not shared:
        return
    table = np.array([[credit[problem] for problem in shared] for credit in credits])
    costs = np.array([row.get("seconds", row["tokens"]) for row in rows])
    order = np.lexsort((costs, -table.mean(axis=1).round(9)))
    strata = np.array([levels[problem] for problem in shared])
    for place, index in enumerate(order):
        rows[index]["rank"] = place + 1
        if len(rows) > 1:
            rival = order[0 if place else 1]
            rows[index] |= _estimate("delta", table[index] - table[rival], strata, DIFFERENCE, seed)


def _estimate(name: str, values: Floats, levels: Ints, bounds: tuple[float, float] | None, seed: int) -> Row:
    resampled = bootstrap_means(values[:, None], levels, bounds, seed=seed)
    low, high = resampled.interval()
    return {name: float(resampled.estimate[0]), f"{name}_low": float(low[0]), f"{name}_high": float(high[0])}
