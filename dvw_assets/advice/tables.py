"""Graded answers in, advice tables out."""

import polars as pl

from dvw_assets.advice.advise import DEFAULT_TOLERANCE, advise
from dvw_assets.advice.allocations import Budget, SideBySide
from dvw_assets.advice.candidates import Candidates
from dvw_assets.advice.chains import Chains, arm_chains
from dvw_assets.advice.front import front
from dvw_assets.advice.meters import TimeMeter
from dvw_assets.errors import UserError
from dvw_assets.schemas.advice import ADVICE, ADVICE_BY_TIME, ADVICE_SCHEMAS, STRATEGY_FRONT
from dvw_assets.schemas.columns import conform, dtypes
from dvw_assets.study import Study


def advice_tables(study: Study, graded: pl.DataFrame) -> dict[str, pl.DataFrame]:
    """The advice at the study's main budget, and the front. Arms without token counts have no rows."""
    budget = Budget(study.main_budget)
    arms = [
        Candidates(chains, budget, study.seed)
        for chains in arm_chains(study, graded)
        if _buys(chains, budget)
    ]
    if not arms:
        return {name: pl.DataFrame(schema=dtypes(schema)) for name, schema in ADVICE_SCHEMAS.items()}
    return {
        "advice": conform(advise(arms, DEFAULT_TOLERANCE), ADVICE),
        "strategy_front": conform(pl.concat(map(front, arms)), STRATEGY_FRONT),
    }


def advice_by_tokens(
    study: Study, graded: pl.DataFrame, tokens: int, tolerance: float = DEFAULT_TOLERANCE
) -> pl.DataFrame:
    budget, stored = Budget(tokens), _stored_chains(study, graded)
    arms = [Candidates(chains, budget, study.seed) for chains in stored if _buys(chains, budget)]
    if not arms:
        smallest = min(chains.caps[0] for chains in stored)
        raise UserError(
            f"--budget {tokens}: the shortest chains of {study.name} have {smallest:,} tokens. "
            f"Give a budget of {smallest} or more."
        )
    return conform(advise(arms, tolerance), ADVICE)


def advice_by_time(
    study: Study,
    graded: pl.DataFrame,
    profile: pl.DataFrame,
    seconds: float,
    prompt_tokens: int,
    tolerance: float = DEFAULT_TOLERANCE,
) -> pl.DataFrame:
    """For the arms whose model is in the profile."""
    timed = [
        (chains, Budget(seconds, TimeMeter(rows, prompt_tokens, chains.caps[-1] + study.forcing_tokens)))
        for chains in _stored_chains(study, graded)
        if (rows := profile.filter(model=chains.arm.model)).height
    ]
    if not timed:
        raise UserError(
            f"No model of {study.name} that has chains is profiled. Run `dvw profile {study.name}`."
        )
    arms = [Candidates(chains, budget, study.seed) for chains, budget in timed if _buys(chains, budget)]
    if not arms:
        least = min(
            budget.meter.opening + float(budget.meter.cost(1, chains.caps[0])) for chains, budget in timed
        )
        raise UserError(
            f"--seconds {seconds:g}: the shortest chains of {study.name} take longer on the profiled engine. "
            f"Give {least + 0.05:.1f} seconds or more."
        )
    return conform(advise(arms, tolerance), ADVICE_BY_TIME)


def _buys(chains: Chains, budget: Budget) -> bool:
    return SideBySide(chains.caps[0], 1).fits(budget)


def _stored_chains(study: Study, graded: pl.DataFrame) -> list[Chains]:
    if graded.is_empty():
        raise UserError(f"{study.name} has no chains to advise from. Run `dvw run {study.name}` first.")
    if stored := arm_chains(study, graded):
        return stored
    raise UserError(
        f"The chains of {study.name} have no token counts, so they cannot be held to a budget. "
        "Import a source that counts tokens, or generate chains with `dvw run`."
    )
