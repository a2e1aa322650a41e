"""Every result table: what builds it, and what the data must have for it."""

from collections.abc import Callable
from typing import NamedTuple

import polars as pl

from dvw_assets.analysis import arms, by_score, chains, depth_width, published, subjects, surface
from dvw_assets.analysis.evidence import Evidence
from dvw_assets.analysis.scope import Scope
from dvw_assets.schemas.columns import dtypes
from dvw_assets.schemas.results import RESULT_SCHEMAS
from dvw_assets.study import Study


class _Analysis(NamedTuple):
    build: Callable[..., pl.DataFrame]  # named after its table
    needs: str | None  # None if the table belongs to one kind of study, and its absence is no news
    after: tuple[str, ...] = ()  # tables that `build` takes after the evidence


_SPLITS = "one chain and several shorter ones within a budget, so answers at two caps or more"
_TWO_ARMS = "two arms that have problems in common"
_ENDINGS = "to know whether each chain finished"
_ANALYSES = [
    _Analysis(surface.surface, "graded chains"),
    _Analysis(depth_width.splits, _SPLITS),
    _Analysis(depth_width.same_budget, _SPLITS),
    _Analysis(depth_width.best_vote, _SPLITS, ("same_budget",)),
    _Analysis(depth_width.verdicts, "a split of the budget into three chains or more", ("best_vote",)),
    _Analysis(depth_width.by_level, f"problems with levels, and {_SPLITS}"),
    _Analysis(depth_width.decisions, None),
    _Analysis(surface.own_problems, None),
    _Analysis(subjects.subjects, None),
    _Analysis(subjects.by_subject, None),
    _Analysis(by_score.by_score, None),
    _Analysis(arms.effects, f"two difficulties or two arms, and {_SPLITS}"),
    _Analysis(surface.vote_gains, "two chains or more per problem"),
    _Analysis(surface.front, "token counts"),
    _Analysis(arms.arm_gaps, _TWO_ARMS),
    _Analysis(arms.gap_drivers, f"{_TWO_ARMS}, and differ on one"),
    _Analysis(arms.told, "a mode that states the cap, and its twin that does not, with problems in common"),
    _Analysis(chains.outcomes, _ENDINGS),
    _Analysis(chains.answer_accuracy, _ENDINGS),
    _Analysis(chains.transitions, "the same chains cut at two caps or more"),
    _Analysis(chains.vote_share, "two chains or more per problem"),
    _Analysis(chains.lengths, "each chain's length in tokens"),
    _Analysis(published.published, None, ("surface",)),
]
_SORTED_BY = [
    *("hypothesis", "model", "mode", "other_model", "other_mode", "difficulty", "subject", "selection"),
    *("budget", "n", "cap"),
    *("contribution", "level", "problem_id", "outcome", "ending", "change", "band", "length_tokens"),
]


def analyse(scope: Scope) -> dict[str, pl.DataFrame]:
    """The tables of RESULT_SCHEMAS that the data support, and those that say what they rest on."""
    study, evidence = scope.study, Evidence(scope)
    basis = {
        "partial": scope.partial,
        "compared_problems": scope.problems.height,
        "known_problems": scope.subset.height,
        "widening": scope.widening,
        "sentence": scope.sentence,
    }
    tables = {"scope": _typed("scope", pl.DataFrame([basis])), "coverage": _typed("coverage", scope.coverage)}
    tables["compared"] = _typed("compared", scope.problems)
    left_out = []
    for build, needs, after in _ANALYSES:
        name = build.__name__
        ready = evidence.arms and all(earlier in tables for earlier in after)
        rows = build(evidence, *(tables[earlier] for earlier in after)) if ready else pl.DataFrame()
        if rows.height:
            tables[name] = _typed(name, _in_order(study, name, rows.fill_nan(None)))
        elif needs:
            left_out.append((name, f"It needs {needs if evidence.arms else 'graded chains'}."))
    reasons = pl.DataFrame(left_out, schema={"table": pl.String, "reason": pl.String}, orient="row")
    return {**tables, "left_out": reasons}


def _typed(name: str, rows: pl.DataFrame) -> pl.DataFrame:
    schema = dtypes(RESULT_SCHEMAS[name])
    return rows.select(*schema).cast(schema)


def _in_order(study: Study, name: str, rows: pl.DataFrame) -> pl.DataFrame:
    """Models, modes and difficulties as the study lists them, and numbers ascending."""
    if "comparison" in RESULT_SCHEMAS[name].columns:
        return rows
    listed = {
        "model": [model.name for model in study.models],
        "mode": list(study.modes),
        "difficulty": list(study.difficulties),
    }
    return rows.sort(
        pl.col(column).cast(pl.Enum(order))
        if (order := listed.get(column.removeprefix("other_")))
        else column
        for column in _SORTED_BY
        if column in RESULT_SCHEMAS[name].columns
    )
