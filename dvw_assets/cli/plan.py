"""`dvw plan`"""

from math import ceil
from typing import TYPE_CHECKING, Annotated

import typer

from dvw_assets.cli.options import DEFAULT_DATA, DEFAULT_STUDY, DataOption, JsonOption, StudyArgument, console
from dvw_assets.errors import UserError

if TYPE_CHECKING:
    from dvw_assets.pipeline.project import Project
    from dvw_assets.planning.plan import ArmPlan, Design, Stopping

_SPEEDS = {
    "option": "as given",
    "profile": "from `dvw profile`, decoding only",
    "published": "not measured here: the middle of the original study's published 110-246 on two T4s. "
    "Run `dvw profile`, or give --tokens-per-second",
}


def plan(
    study: StudyArgument = DEFAULT_STUDY,
    pilot: Annotated[
        str | None,
        typer.Option(metavar="STUDY", help="A study whose chains stand in.", show_default="the study's own"),
    ] = None,
    problems: Annotated[
        int | None, typer.Option(min=1, max=10**9, metavar="N", help="Plan for this many problems.")
    ] = None,
    tokens_per_second: Annotated[
        float | None,
        typer.Option(
            metavar="RATE",
            help="The engine's speed over all chains.",
            show_default="the profile's, or else the original study's published rate on two T4s",
        ),
    ] = None,
    session_hours: Annotated[float, typer.Option(metavar="HOURS", help="The length of a session.")] = 11.5,
    as_json: JsonOption = False,
    data: DataOption = DEFAULT_DATA,
) -> None:
    """Show a study's tokens, hours and interval widths, in full and with fewer chains at long caps."""
    for option, value in {"--tokens-per-second": tokens_per_second, "--session-hours": session_hours}.items():
        if value is not None and not 1e-6 < value < 1e12:
            raise UserError(f"{option} {value:g}: give a number above zero.")
    from dvw_assets.pipeline.catalog import open_project
    from dvw_assets.pipeline.pipeline import Pipeline
    from dvw_assets.pipeline.stored_profile import stored_profile
    from dvw_assets.planning.pilot import pilots_of
    from dvw_assets.planning.plan import Planner
    from dvw_assets.study import UNKNOWN_CAP

    project = open_project(study, data)
    if UNKNOWN_CAP in project.study.caps:
        raise UserError(f"{study} was imported without token counts, so there is nothing to plan from.")
    source = open_project(pilot, data) if pilot else project
    chains = pilots_of(Pipeline(source).graded()) if source.folder.traces.exists() else []
    if pilot and not {each.arm.mode for each in chains} & set(project.study.modes):
        raise UserError(
            f"--pilot {pilot}: it has no chains with token counts in a mode named "
            f"{' or '.join(project.study.modes)}. Run or import it first, with the same names for modes."
        )
    problems = problems or _count_problems(project)
    planner = Planner(project.study, problems, chains, stored_profile(project), tokens_per_second)
    designs = planner.designs()
    stoppings = [planner.stopping(design) for design in designs]
    if as_json:
        import json

        objects = [
            {
                **design._asdict(),
                "problems": problems,
                "tokens": design.tokens,
                "hours": design.hours,
                "sessions": ceil(design.hours / session_hours),
                "arms": [arm._asdict() for arm in design.arms],
                "until_decided": [each._asdict() for each in stopping],
            }
            for design, stopping in zip(designs, stoppings, strict=True)
        ]
        print(json.dumps(objects, indent=2))
        return
    console.print(
        f"{project.study.name}: {problems:,} problems, {project.study.samples} chains of each in each arm."
    )
    for design, stopping in zip(designs, stoppings, strict=True):
        _print_design(design, session_hours)
        if any(each.problems < problems for each in stopping):
            _print_stopping(stopping, designs[0].tokens, session_hours)
    sentences = [*_comparison(designs, problems), *_sources(designs[0].arms, source.study.name)]
    if any(each.problems < problems and not each.from_pilot for each in stoppings[0]):
        sentences.append(
            "The gap is between one chain and the best vote. The original study published 10 points with "
            "thinking, and about 2 without, which takes nearly all problems. A pilot shows yours."
        )
    for sentence in sentences:
        console.print(sentence, soft_wrap=False, width=min(console.width, 100))


def _count_problems(project: "Project") -> int:
    from dvw_assets.pipeline.problem_subset import current_problems, stored_problems

    chosen = project.study.problems
    if chosen.per_level and chosen.levels and stored_problems(project) is None:
        return chosen.per_level * len(chosen.levels)  # known without a download
    return current_problems(project).height


def _print_design(design: "Design", session_hours: float) -> None:
    from rich import box
    from rich.table import Table
    from rich.text import Text

    def row(name: str, arms: "list[ArmPlan]") -> list[Text | str]:
        bound = "" if all(arm.pilot for arm in arms) else "≤ "
        tokens, hours = sum(arm.tokens for arm in arms), sum(arm.hours for arm in arms)
        return [Text(name), f"{bound}{tokens:,}", bound + format(hours, ".2g" if hours < 1 else ",.1f")]

    taper = ", ".join(f"{cap} = {count}" for cap, count in sorted(design.taper.items()))
    console.print(
        f"\n{design.name.capitalize()} design" + f": taper = {{ {taper} }}" * bool(taper), style="bold"
    )
    table = Table("arm", box=box.SIMPLE_HEAD, show_edge=False)
    widths = any(arm.accuracy_width is not None for arm in design.arms)
    for heading in ["tokens", "hours", *["accuracy ±", "contrast ±"] * widths]:
        table.add_column(heading, justify="right")
    for arm in design.arms:
        halves = [
            "" if width is None else f"{50 * width:.1f}" for width in (arm.accuracy_width, arm.contrast_width)
        ]
        table.add_row(*row(f"{arm.model} {arm.mode}", [arm]), *halves * widths)
    table.add_row(*row("all", design.arms))
    console.print(table, soft_wrap=False)
    console.print(f" Sessions of {session_hours:g} hours: {ceil(design.hours / session_hours):,}")


def _print_stopping(arms: "list[Stopping]", full_tokens: int, session_hours: float) -> None:
    counts = sorted(arm.problems for arm in arms)
    problems = " to ".join(f"{count:,}" for count in sorted({counts[0], counts[-1]}))
    tokens, sessions = sum(arm.tokens for arm in arms), ceil(sum(arm.hours for arm in arms) / session_hours)
    bound, condition = (
        ("", "") if all(arm.from_pilot for arm in arms) else ("≤ ", ", if every gap is 10 points")
    )
    console.print(
        f" With --until-decided{condition}: about {problems} problems an arm,\n"
        f" {bound}{tokens:,} tokens, {full_tokens / tokens:.1f}x fewer than in full. Sessions: {sessions:,}"
    )


def _comparison(designs: "list[Design]", problems: int) -> list[str]:
    from dvw_assets.planning.plan import widening

    if len(designs) == 1:
        return ["\nNo taper saves tokens here without widening intervals by over a tenth."]
    full, tapered = designs
    saving = full.tokens / tapered.tokens
    sentence = f"\nThe taper takes {saving:.1f}x fewer tokens."
    if wider := widening(full, tapered):
        sentence += f" Accuracy intervals widen by {wider - 1:z.0%}"
        if contrasts := widening(full, tapered, "contrast_width"):
            sentence += f" and contrasts by {contrasts - 1:z.0%}"
        sentence += (
            f". With {ceil(problems * wider**2):,} problems, accuracy intervals would be as narrow as "
            f"the full design's, for {saving / wider**2:.1f}x fewer tokens."
        )
    return [f"{sentence} `dvw advise` can try only as many long chains as are stored."]


def _sources(arms: "list[ArmPlan]", pilot: str) -> list[str]:
    sentences = [""]
    for splits in dict.fromkeys(", ".join(arm.splits) for arm in arms if arm.splits):
        sentences.append(
            f"± is half of a 95% interval in points, averaged over {splits}; "
            f"a contrast is against the first. No design is credited with more chains than {pilot} has."
        )
    sentences += [
        f"{arm.pilot} of {pilot} stands in for {arm.model} {arm.mode}."
        for arm in arms
        if arm.pilot not in (None, f"{arm.model} {arm.mode}")
    ]
    if not all(arm.pilot for arm in arms):
        sentences.append(
            "≤ is the most that can be generated: every chain reaches its cap. For expected tokens and "
            "interval widths, run a few problems first, or give --pilot."
        )
    rates = {
        source: {round(arm.tokens_per_second) for arm in arms if arm.speed_from == source}
        for source in _SPEEDS
    }
    return sentences + [
        f"Speed is {' or '.join(f'{rate:,}' for rate in sorted(found))} tokens/s, {_SPEEDS[source]}."
        for source, found in rates.items()
        if found
    ]
