"""`dvw advise`"""

import json
import shlex
import textwrap
from math import ceil
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from dvw_assets.cli.options import (
    DEFAULT_DATA,
    DEFAULT_STUDY,
    DataOption,
    JsonOption,
    StudyArgument,
    console,
    error_console,
)
from dvw_assets.errors import UserError
from dvw_assets.wording import counted

if TYPE_CHECKING:
    from dvw_assets.advice import ArmAdvice
    from dvw_assets.pipeline.advising import Advice

BudgetOption = Annotated[
    int | None,
    typer.Option(
        "--budget", metavar="TOKENS", help="The most tokens for a problem.", show_default="the study's"
    ),
]
AverageOption = Annotated[
    int | None,
    typer.Option(
        "--average", metavar="TOKENS", help="The mean tokens for a problem: hard ones may take more."
    ),
]
SecondsOption = Annotated[
    float | None,
    typer.Option("--seconds", metavar="S", help="The most time for a problem. Needs `dvw profile`."),
]
ModelOption = Annotated[
    str | None, typer.Option("--model", metavar="NAME", help="Only this model of the study.")
]
ModeOption = Annotated[
    str | None, typer.Option("--mode", metavar="NAME", help="Only this mode of the study.")
]

_OF_THE_ARM = ("model", "mode", "limit", "budget", "problems", "rank", "delta", "clear", "baseline")
_BY_TIME = ("seconds", "baseline_seconds", "peak_cache_bytes")
_CHEAPER_GOALS = {"cheapest": "the advice", "matching": "the best fixed split"}
# A cheaper strategy is worth a mention if it costs at most this share.
_WORTHWHILE = 0.85


def advise(
    study: StudyArgument = DEFAULT_STUDY,
    budget: BudgetOption = None,
    average: AverageOption = None,
    seconds: SecondsOption = None,
    model: ModelOption = None,
    mode: ModeOption = None,
    save: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the recipe, for `dvw solve` and `dvw serve`.")
    ] = None,
    goal: Annotated[
        Literal["best", "cheapest", "matching"],
        typer.Option(help="With --save: which of the arm's strategies."),
    ] = "best",
    tolerance: Annotated[
        float, typer.Option(metavar="POINTS", help="The accuracy that a cheaper strategy may give up.")
    ] = 0.5,
    prompt_tokens: Annotated[
        int, typer.Option(min=1, max=10**6, metavar="TOKENS", help="With --seconds: the length of a prompt.")
    ] = 128,
    as_json: JsonOption = False,
    data: DataOption = DEFAULT_DATA,
) -> None:
    """Say how to spend a budget: the best strategy of each arm, and which arm to use."""
    if not 0 <= tolerance <= 100:
        raise UserError(f"--tolerance {tolerance:g}: give points of accuracy, from 0 to 100.")
    if goal != "best" and not save:
        raise UserError(f"--goal {goal} says which strategy to save. Add --save FILE.")
    from dvw_assets.pipeline.advising import advise_study
    from dvw_assets.pipeline.catalog import open_project
    from dvw_assets.study import arm_label

    advice = advise_study(
        open_project(study, data),
        budget=budget,
        average=average,
        seconds=seconds,
        model=model,
        mode=mode,
        tolerance=tolerance / 100,
        prompt_tokens=prompt_tokens,
        say=error_console.print,
    )
    aside = error_console if as_json else console
    for warning in filter(None, [advice.scope, *advice.alarms]):
        aside.print(warning, style="bold")
    if as_json:
        print(json.dumps([{"scope": advice.scope} | _object(arm) for arm in advice.arms], indent=2))
    else:
        _print(advice)
    for arm in advice.left_out:
        needs = "enough problems, token counts" + (", a profile" if seconds else "")
        error_console.print(f"No advice for {arm_label(*arm)}: it needs {needs} and a cap within the budget.")
    if save:
        recipe = advice.recipe(getattr(advice.best, goal, None))
        recipe.save(save)
        aside.print(
            f"\nSaved the recipe of {arm_label(*recipe.arm)}. To use it: dvw serve {shlex.quote(str(save))}"
        )
        if recipe.imported:
            aside.print(
                "The chains were imported, so first check `model` and `mode` in it against what made them."
            )


def _object(advice: "ArmAdvice") -> dict[str, Any]:
    """The cheaper goals are inside the arm's object."""
    hidden = ["goal", "blend", *_CHEAPER_GOALS, *(_BY_TIME if advice.seconds is None else [])]
    fields = {name: value for name, value in vars(advice).items() if name not in hidden}
    if advice.goal != "best":
        return {name: value for name, value in fields.items() if not name.startswith(_OF_THE_ARM)}
    return fields | {goal: (each := getattr(advice, goal)) and _object(each) for goal in _CHEAPER_GOALS}


def _print(advice: "Advice") -> None:
    from dvw_assets.study import arm_label

    best = advice.best
    amount = f"{best.budget:g} seconds" if best.limit == "seconds" else f"{best.budget:,} tokens"
    spending = f"At an average of {amount}" if best.limit == "average" else f"Within {amount}"
    opening = (
        f"{spending} a problem, from replays of the stored chains of {counted(best.problems, 'problem')}."
    )
    ranked = sorted(advice.arms, key=lambda arm: arm.rank or 0)
    console.print(_wrapped(" ".join([opening, *_arm_to_use(ranked)])))
    for arm in ranked:
        console.print(f"\n{arm_label(arm.model, arm.mode)}: {arm.strategy}", style="bold")
        console.print("\n\n".join(_wrapped(paragraph, "  ") for paragraph in _paragraphs(arm)))


def _wrapped(text: str, indent: str = "") -> str:
    width = min(console.width, 100)
    return textwrap.fill(text, width, initial_indent=indent, subsequent_indent=indent, break_on_hyphens=False)


def _arm_to_use(ranked: "list[ArmAdvice]") -> list[str]:
    from dvw_assets.report.words import difference
    from dvw_assets.study import arm_label

    if len(ranked) < 2:
        return []
    first, second, *_ = ranked
    winner, rival, lead = (
        arm_label(first.model, first.mode),
        arm_label(second.model, second.mode),
        difference(vars(first)),
    )
    sentences = [f"Use {winner}: it leads {rival} by {lead}."]
    if not first.clear:
        sentences = [f"No arm is clearly the best. {winner} is ahead of {rival} by {lead}."]
    if first.seconds is None and first.model != second.model:
        sentences.append("Tokens of different models differ in cost; --seconds compares them by time.")
    return sentences


def _paragraphs(best: "ArmAdvice") -> list[str]:
    from dvw_assets.advice import FEWEST_PROBLEMS
    from dvw_assets.report.words import difference, percent, span

    spending, interval = f"{_spending(best)} on average", span(vars(best), "accuracy")
    expected = f"Expect {percent(best.accuracy)} right (95% range {interval}) for {spending}."
    # No sample shows that a strategy is never wrong.
    if best.problems < FEWEST_PROBLEMS or percent(best.accuracy) == percent(1):
        expected = f"Its accuracy could be anywhere from {interval}. It takes {spending}."
    if best.strategy != best.baseline:
        expected += (
            f" The best fixed split, {best.baseline}, gets {percent(best.baseline_accuracy)} for "
            f"{_spending(best, 'baseline_')}, so the gain is {difference(vars(best), 'gain')}."
        )
    elif best.problems >= FEWEST_PROBLEMS:
        expected += " No other strategy is clearly better than this plain one."
    if best.peak_cache_bytes:
        expected += f" The cache holds at most {ceil(best.peak_cache_bytes / 2**20):,} MiB."
    paragraphs, dearest = [best.instructions, expected], best
    for goal, aim in _CHEAPER_GOALS.items():
        cheap = getattr(best, goal)
        if not cheap or cheap.strategy == best.baseline:
            continue
        if (cheap.seconds or cheap.tokens) <= _WORTHWHILE * (dearest.seconds or dearest.tokens):
            dearest = cheap
            paragraphs.append(
                f"To come close to {aim} for less (--goal {goal}): {cheap.instructions} "
                f"Expect {percent(cheap.accuracy)} right ({span(vars(cheap), 'accuracy')}) "
                f"for {_spending(cheap)}."
            )
    return paragraphs + [best.notes] * bool(best.notes)


def _spending(advice: "ArmAdvice", whose: str = "") -> str:
    tokens, seconds = (getattr(advice, whose + unit) for unit in ("tokens", "seconds"))
    return f"{tokens:,.0f} tokens" if seconds is None else f"{seconds:,.1f} s and {tokens:,.0f} tokens"
