"""One chain against the best vote, in a study that stops when that is known."""

import numpy as np
import polars as pl

from dvw_assets.analysis.splits import SMALLEST_VOTE, main_splits
from dvw_assets.stats.order import balanced_order
from dvw_assets.stats.sequential import Decision, decide, looks_for
from dvw_assets.study import Arm, Split, Study


def contested_votes(study: Study) -> list[Split]:
    """The splits that are set against one chain. With none, there is nothing to decide."""
    splits = main_splits(study)[1:]
    return [split for split in splits if split.n >= SMALLEST_VOTE] or splits


def decide_arm(study: Study, order: list[tuple[int, str]], scores: pl.DataFrame) -> Decision | None:
    """From one arm's vote scores. Only an unbroken start of the order counts: gaps hide slow problems."""
    splits = [main_splits(study)[0], *contested_votes(study)]
    if len(splits) == 1:
        return None
    columns = [
        dict(
            scores.filter(pl.col("samples") >= study.samples_at(cap), n=n, cap=cap)
            .select("problem_id", "maj")
            .rows()
        )
        for n, cap in splits
    ]
    maj = np.array([[column.get(problem_id, np.nan) for column in columns] for _, problem_id in order])
    maj = maj[np.isnan(maj).any(axis=1).cumsum() == 0]
    return decide(maj[:, 1:] - maj[:, :1], looks_for(len(order)), len(study.arms), study.margin / 100)


def decide_arms(study: Study, problems: pl.DataFrame, scores: pl.DataFrame) -> dict[Arm, Decision]:
    """For each arm that has reached a look."""
    order = balanced_order(problems.select("level", "problem_id").rows())
    found = {arm: decide_arm(study, order, scores.filter(**arm._asdict())) for arm in study.arms}
    return {arm: decision for arm, decision in found.items() if decision}


def is_final(decision: Decision | None, problems: int) -> bool:
    return decision is not None and (decision.settled or decision.problems == problems)


def decision_table(study: Study, decided: dict[Arm, Decision]) -> pl.DataFrame:
    return pl.DataFrame(
        {
            **arm._asdict(),
            "budget": study.main_budget,
            **contested_votes(study)[decision.column]._asdict(),
            "problems": decision.problems,
            "delta": decision.gain,
            "delta_low": decision.low,
            "delta_high": decision.high,
            "margin": study.margin / 100,
            "decision": decision.outcome,
        }
        for arm, decision in decided.items()
    )
