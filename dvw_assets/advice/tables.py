"""Graded answers in, advice out."""

from collections.abc import Iterable, Mapping
from typing import Any

import pandera.polars as pa
import polars as pl

from dvw_assets.advice.adviser import Adviser
from dvw_assets.advice.catalogue import Budget, doublings
from dvw_assets.advice.chains import arm_chains
from dvw_assets.advice.front import front
from dvw_assets.advice.meters import TimeMeter
from dvw_assets.advice.verdicts import ArmAdvice, advise_arms
from dvw_assets.schemas.advice import ADVICE_SCHEMAS
from dvw_assets.schemas.columns import dtypes
from dvw_assets.study import Study

DEFAULT_TOLERANCE = 0.005
# The ladder of budgets runs between these shares of the study's, as far as the stored chains do.
_LOWEST_RUNG, _HIGHEST_RUNG = 1 / 16, 8
_ROUND_TOKENS = 1000


def main_budget(study: Study, graded: pl.DataFrame) -> int:
    """A cap that the chains have not reached yet sets no budget."""
    return study.budget or int(graded["cap"].to_numpy().max(initial=1))


def advisers_of(
    study: Study, graded: pl.DataFrame, profile: pl.DataFrame | None = None, prompt_tokens: int = 0
) -> list[Adviser]:
    """For the arms with token counts. Given a profile, for those that are in it, counting seconds."""
    found = []
    for chains in arm_chains(study, graded):
        if profile is None:
            found.append(Adviser(chains, _unit(study, graded), study.seed))
        elif (rows := profile.filter(model=chains.arm.model)).height:
            meter = TimeMeter(rows, prompt_tokens, chains.caps[-1] + len(chains.caps) * chains.forcing_tokens)
            found.append(Adviser(chains, _unit(study, graded), study.seed, meter))
    return found


def advise_on(
    advisers: list[Adviser], budget: Budget, tolerance: float | None = None, widening: float = 1.0
) -> list[ArmAdvice]:
    """For the arms that the budget is enough for."""
    able = [adviser for adviser in advisers if adviser.affords(budget)]
    return advise_arms(able, budget, tolerance, widening) if able else []


def advice_tables(study: Study, graded: pl.DataFrame, widening: float = 1.0) -> dict[str, pl.DataFrame]:
    """The advice at the study's budget and at others, and the front. The arms have the same problems."""
    advisers, main = advisers_of(study, graded), Budget("hard", main_budget(study, graded))
    ladder = _ladder(advisers, _unit(study, graded), int(main.amount))
    for adviser in advisers:
        adviser.prepare(ladder)
    advice = {
        each: advise_on(advisers, each, DEFAULT_TOLERANCE if each == main else None, widening)
        for each in ladder
    }
    rows = {
        "advice": [
            vars(goal) for arm in advice.get(main, []) for goal in (arm, arm.cheapest, arm.matching) if goal
        ],
        "advice_by_budget": [
            {**vars(arm), "recommended": arm.rank == 1} for arms in advice.values() for arm in arms
        ],
        "strategy_front": [
            row for adviser in advisers if adviser.affords(main) for row in front(adviser, main)
        ],
    }
    return {name: _table(rows[name], schema) for name, schema in ADVICE_SCHEMAS.items()}


def _unit(study: Study, graded: pl.DataFrame) -> int:
    return _ROUND_TOKENS if study.whole_chains and not study.budget else main_budget(study, graded)


def _ladder(advisers: list[Adviser], unit: int, main: int) -> list[Budget]:
    if not advisers:
        return []
    arms = [adviser.chains for adviser in advisers]
    all_stored = max(arm.stored(cap) * arm.lengths(cap).mean() for arm in arms for cap in arm.caps)
    centre = min(main, all_stored)
    rungs = {main, *doublings(unit, _LOWEST_RUNG * centre, min(_HIGHEST_RUNG * main, 2 * all_stored))}
    return [Budget(limit, rung) for limit in ("hard", "average") for rung in sorted(rungs)]


def _table(rows: Iterable[Mapping[str, Any]], schema: pa.DataFrameSchema) -> pl.DataFrame:
    return pl.DataFrame(
        [[row[name] for name in schema.columns] for row in rows], dtypes(schema), orient="row"
    )
