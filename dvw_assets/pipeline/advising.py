"""A study's advice for any budget, and the recipe that follows it."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from math import ceil
from pathlib import Path

import polars as pl

from dvw_assets.advice import (
    DEFAULT_TOLERANCE,
    Adviser,
    ArmAdvice,
    Budget,
    advise_on,
    advisers_of,
    fit_confidence,
    main_budget,
)
from dvw_assets.analysis.grades import grade_tables
from dvw_assets.errors import UserError
from dvw_assets.identity import PROMPT_DATE
from dvw_assets.pipeline.overrides import read_overrides
from dvw_assets.pipeline.pipeline import Pipeline
from dvw_assets.pipeline.project import Project
from dvw_assets.pipeline.stage import Inputs
from dvw_assets.pipeline.stages.bootstrap_intervals import RESULTS_STAGE, read_scope
from dvw_assets.pipeline.stored_profile import stored_profile
from dvw_assets.recipe import RECIPE_FORMAT, Expected, Mix, Recipe, RecipeModel
from dvw_assets.study import Arm, Study, arm_label

DEFAULT_PROMPT_TOKENS = 128
_LARGEST_BUDGET = 10**12
_IMPORTED = (
    "The chains were imported, so their weights, prompt and sampling are not known. The figures hold only "
    "if `model` and `mode` in this recipe are those that made the chains: check them before use."
)


@dataclass(frozen=True)
class Advice:
    """Each arm's best strategy for one budget, in the study's order."""

    arms: list[ArmAdvice]
    scope: str  # what the figures rest on, if the study is partial; else empty
    alarms: list[str]  # signs that answers are misread: an arm mostly abstains, or is never right
    left_out: list[Arm]  # arms that have no advice at this budget
    _pipeline: Pipeline = field(repr=False)
    _advisers: dict[Arm, Adviser] = field(repr=False)

    @property
    def best(self) -> ArmAdvice:
        """The advice of the arm to use."""
        return next(arm for arm in self.arms if arm.rank == 1)

    def recipe(self, advice: ArmAdvice | None = None) -> Recipe:
        """Of `best`, or of any other of `arms`, or of their `cheapest` or `matching`."""
        advice, pipeline = advice or self.best, self._pipeline
        study, arm = pipeline.study, Arm(advice.model, advice.mode)
        (strategy, _), *cheaper = advice.blend.items()
        model, identity = study.model_named(arm.model), None
        if not study.imported:
            identity = pipeline.store.identity(arm)
            # What the study left open is pinned to what made its chains.
            pins = identity.model_dump(
                include={"revision", "thinking_start", "thinking_end"}, exclude_none=True
            )
            model = model.model_copy(update=pins)
        if (folder := pipeline.project.base / Path(model.id).expanduser()).exists():
            model = model.model_copy(update={"id": os.path.abspath(folder)})  # noqa: PTH100 (links keep their names)
        notes = " ".join(filter(None, [self.scope, _IMPORTED if study.imported else "", advice.notes]))
        promised = {name: getattr(advice, name) for name in Expected.model_fields} | {"notes": notes}
        return Recipe(
            format=RECIPE_FORMAT,
            study=study.name,
            summary=advice.instructions,
            expected=Expected.model_validate(promised),
            strategy=strategy,
            mix=next((Mix(share=share, strategy=other) for other, share in cheaper), None),
            confidence=fit_confidence(self._advisers[arm].scores, advice.blend),
            model=RecipeModel.of(model),
            mode_name=arm.mode,
            mode=study.modes[arm.mode].model_copy(update={"compare_with": None}),
            answers=study.answers,
            identity=identity,
            prompt_date=(identity and identity.date) or PROMPT_DATE,
        )

    def save(self, path: str | os.PathLike[str], advice: ArmAdvice | None = None) -> None:
        """Write that recipe."""
        self.recipe(advice).save(path)


def advise_study(
    project: Project,
    *,
    budget: int | None = None,
    average: int | None = None,
    seconds: float | None = None,
    model: str | None = None,
    mode: str | None = None,
    tolerance: float = DEFAULT_TOLERANCE,
    prompt_tokens: int = DEFAULT_PROMPT_TOKENS,
    say: Callable[[str], None] = print,
) -> Advice:
    """With no budget given, for the study's own. It grades what is not yet graded, and generates nothing."""
    study, asked = project.study, _budget(budget, average, seconds)
    arms = _arms(study, model, mode)
    no_chains = UserError(f"{study.name} has no chains to advise from. Run `dvw run {study.name}` first.")
    if not project.folder.traces.is_dir():
        raise no_chains
    pipeline = Pipeline(project, say)
    inputs = Inputs(RESULTS_STAGE, None, pipeline)
    scope = read_scope(inputs, arms)
    graded = scope.compared(scope.graded)
    if graded.is_empty():
        raise no_chains
    asked = asked or Budget("hard", main_budget(study, graded))
    advisers = advisers_of(study, graded, stored_profile(project) if seconds else None, prompt_tokens)
    found = advise_on(advisers, asked, tolerance, scope.widening)
    if not found:
        raise _no_advice(study, graded, advisers, asked)
    left_out = [arm for arm in arms if arm not in [(each.model, each.mode) for each in found]]
    answers = inputs.table("answer_clusters", "distinct_answers")
    grades = grade_tables(study.answers.kind, graded, answers, read_overrides(project.folder.overrides_file))
    alarms = grades["grading_notes"].filter("leads")["text"].to_list()
    by_arm = {each.chains.arm: each for each in advisers}
    return Advice(found, scope.sentence, alarms, left_out, pipeline, by_arm)


def _budget(budget: int | None, average: int | None, seconds: float | None) -> Budget | None:
    options = {
        "--budget": ("hard", budget),
        "--average": ("average", average),
        "--seconds": ("seconds", seconds),
    }
    given = {option: Budget._make(fields) for option, fields in options.items() if fields[1] is not None}
    if len(given) > 1:
        raise UserError(f"Give {' or '.join(list(given)[:2])}, not both.")
    for option, asked in given.items():
        if not 0 < asked.amount < _LARGEST_BUDGET:
            what = (
                "time for one problem, such as 30"
                if seconds is not None
                else "tokens for one problem, such as 8000"
            )
            raise UserError(f"{option} {asked.amount}: give the {what}.")
    return next(iter(given.values()), None)


def _arms(study: Study, model: str | None, mode: str | None) -> list[Arm]:
    if arms := [arm for arm in study.arms if model in (None, arm.model) and mode in (None, arm.mode)]:
        return arms
    choices = ", ".join(f"--model {arm.model} --mode {arm.mode}" for arm in study.arms)
    raise UserError(f"{study.name} has no such model and mode. It has {choices}.")


def _no_advice(study: Study, graded: pl.DataFrame, advisers: list[Adviser], budget: Budget) -> UserError:
    if not advisers_of(study, graded):
        return UserError(
            f"The chains of {study.name} have no token counts, so they cannot be held to a budget. "
            "Import a source that counts tokens, or generate chains with `dvw run`."
        )
    if not advisers:
        return UserError(
            f"No model of {study.name} that has chains is profiled. Run `dvw profile {study.name}`."
        )
    least, arm = min((each.least_budget(budget), each.chains.arm) for each in advisers)
    if budget.limit == "seconds":
        cure = f"{ceil(10 * least) / 10:g} seconds"
    else:
        cure = f"{'an average' if budget.limit == 'average' else 'a budget'} of {ceil(least)}"
    return UserError(
        f"{budget.amount:,g} is too little for the shortest chains that {study.name} has measured, those of "
        f"{arm_label(*arm)}. Give {cure} or more."
    )
