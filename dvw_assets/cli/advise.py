"""`dvw advise`"""

from typing import TYPE_CHECKING, Annotated, Any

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

if TYPE_CHECKING:
    import polars as pl

    from dvw_assets.pipeline.catalog import Project

_MOST = 10**12
_PER_ARM = ("model", "mode", "goal", "budget", "problems", "rank", "delta", "baseline")


def advise(
    study: StudyArgument = DEFAULT_STUDY,
    budget: Annotated[
        int | None,
        typer.Option(
            min=1,
            metavar="TOKENS",
            help="The most tokens for a problem.",
            show_default="the study's",
        ),
    ] = None,
    seconds: Annotated[
        float | None, typer.Option(metavar="S", help="The most time for a problem. Needs `dvw profile`.")
    ] = None,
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
    if budget is not None and seconds is not None:
        raise UserError("Give --budget or --seconds, not both.")
    if budget is not None and budget > _MOST:
        raise UserError(f"--budget {budget}: give the tokens for one problem, such as 8000.")
    if seconds is not None and not 0 < seconds < _MOST:
        raise UserError(f"--seconds {seconds:g}: give the time for one problem, such as 30.")
    if not 0 <= tolerance <= 100:
        raise UserError(f"--tolerance {tolerance:g}: give points of accuracy, from 0 to 100.")
    from dvw_assets.advice import advice_by_time, advice_by_tokens
    from dvw_assets.pipeline.catalog import open_study

    project = open_study(study, data)
    graded = stored_answers(project)
    if seconds is None:
        budget = budget or project.study.main_budget
        advice = advice_by_tokens(project.study, graded, budget, tolerance / 100)
    else:
        profile = stored_profile(project)
        advice = advice_by_time(project.study, graded, profile, seconds, prompt_tokens, tolerance / 100)
    advised = set(advice.select("model", "mode").rows())
    for arm in (arm for arm in project.study.arms if arm not in advised):
        needs = "chains with token counts" + (", a profile" if seconds else "")
        error_console.print(
            f"No advice for {arm.model} {arm.mode}: it needs {needs} and a cap within the budget."
        )
    if as_json:
        import json

        print(json.dumps(_objects(advice), indent=2))
    else:
        _print(advice, f"{budget:,} tokens" if seconds is None else f"{seconds:g} seconds")


def stored_answers(project: "Project") -> "pl.DataFrame":
    """The graded chains. A study that has none is left untouched."""
    import polars as pl

    from dvw_assets.pipeline.pipeline import Pipeline

    return (
        Pipeline(project, error_console.print).graded() if project.folder.traces.is_dir() else pl.DataFrame()
    )


def stored_profile(project: "Project") -> "pl.DataFrame":
    """No rows, if nothing has been profiled."""
    import polars as pl
    from pandera.errors import SchemaError

    from dvw_assets.schemas.columns import conform, dtypes
    from dvw_assets.schemas.profile import PROFILE, PROFILE_FILE_NAME

    file = project.folder.root / PROFILE_FILE_NAME
    try:
        return conform(pl.read_parquet(file.read_bytes()), PROFILE)
    except FileNotFoundError:
        return pl.DataFrame(schema=dtypes(PROFILE))
    except (pl.exceptions.PolarsError, SchemaError) as error:
        raise UserError(f"{file} is damaged. Run `dvw profile {project.study.name}` again.") from error


def _objects(advice: "pl.DataFrame") -> list[dict[str, Any]]:
    """One object per arm, with the cheaper goals inside it."""
    objects = []
    for rows in advice.partition_by("model", "mode"):
        goals = {row.pop("goal"): row for row in rows.iter_rows(named=True)}
        best = goals.pop("best")
        for goal in ("cheapest", "matching"):
            row = goals.get(goal)
            best[goal] = row and {name: value for name, value in row.items() if not name.startswith(_PER_ARM)}
        objects.append(best)
    return objects


def _print(advice: "pl.DataFrame", budget: str) -> None:
    from rich.padding import Padding

    from dvw_assets.report.advice_words import arm_sentences, arm_to_use
    from dvw_assets.report.words import by_arm

    width = min(console.width, 100)
    console.print(f"Within {budget} a problem. Accuracies are cross-validated replays of stored chains.")
    for arm, rows in by_arm(advice):
        console.print(f"\n{arm}: {rows.filter(goal='best')['strategy'][0]}", style="bold")
        for index, sentence in enumerate(arm_sentences(rows)):
            console.print(
                Padding(sentence, (int(index > 1), 0, 0, 2), expand=False), soft_wrap=False, width=width
            )
    for sentence in arm_to_use(advice):
        console.print(f"\n{sentence}", soft_wrap=False, width=width)
