"""The study and the problems that a collection of chains amounts to."""

import re
from collections import Counter
from collections.abc import Iterable
from pathlib import PureWindowsPath
from typing import Any

from dvw_assets.errors import UserError
from dvw_assets.schemas.problems import UNKNOWN_GOLD
from dvw_assets.sources.imports.collection import Collection
from dvw_assets.sources.problems import Problem
from dvw_assets.study import UNKNOWN_CAP, Arm

MAX_LEVELS = 20
_LEVEL_OF_UNLEVELLED = 0
_NAME_CHARACTERS = 100
_LACKS = {
    "text": ("text", "the report cannot show them or tell whether a cut fell inside thinking"),
    "length_tokens": ("token counts", "their cost is unknown"),
    "stopped": ("finish reason", "it is unknown whether they finished or ran out"),
}


def describe_problems(found: Collection) -> dict[str, Problem]:
    source = found.source
    levels = {known.level for known in found.problems.values()} - {None}
    levelled = 0 < len(levels) <= MAX_LEVELS
    if len(levels) > MAX_LEVELS:
        source.remark(f"The source has over {MAX_LEVELS} different levels, so they are ignored.")
    elif len(levels) < 2:
        source.remark("The source does not grade its problems by level, so nothing is split by difficulty.")
    problems = {}
    for problem_id, known in found.problems.items():
        level = known.level if levelled else 1
        if level is None:
            source.count(f"Problems with no level, put in level {_LEVEL_OF_UNLEVELLED}", known.place)
            level = _LEVEL_OF_UNLEVELLED
        if known.gold is None:
            source.count("Problems with no gold answer, graded by the source's own verdicts", known.place)
        gold = known.gold or known.marked_right or UNKNOWN_GOLD
        problems[problem_id] = Problem(level, problem_id, known.question, gold)
    if not any(problem.question for problem in problems.values()):
        source.remark("The source has no questions, so problems are shown by their ids.")
    return problems


def name_arms(found: Collection) -> dict[Arm, Arm]:
    """Each arm's names in the study. A model loses its owner or folder, as in a study file."""
    models = _short_names((arm.model for arm in found.arms), found, "models")
    modes = _short_names((arm.mode for arm in found.arms), found, "modes")
    return {arm: Arm(models[arm.model], modes[arm.mode]) for arm in found.arms}


def describe_caps(found: Collection) -> list[int]:
    if found.caps:
        if found.stating["text"]:
            found.source.remark(
                "The source has no token ids, so the text at a cut, and whether it fell inside thinking, "
                "are placed by the cut's share of the chain's length."
            )
        return sorted(found.caps)
    cap = max(found.limit_tokens, found.longest_tokens) or UNKNOWN_CAP
    origin = "its token limit" if cap == found.limit_tokens else "its longest chain"
    found.source.remark(
        "The source has no cuts, so votes of whole chains are analysed, and depth against width is not."
        + (f" Its one cap, {cap:,}, is {origin}." if cap != UNKNOWN_CAP else "")
    )
    return [cap]


def describe_samples(found: Collection) -> int:
    source = found.source
    for name, (what, loss) in _LACKS.items():
        lacking = found.chains - found.stating[name]
        if lacking and not (name == "stopped" and found.caps):
            whose = "The chains" if lacking == found.chains else f"{lacking:,} of {found.chains:,} chains"
            source.remark(f"{whose} have no {what}, so {loss}.")
    most: Counter[Arm] = Counter()
    for (arm, _), pool in found.pools.items():
        most[arm] = max(most[arm], len(pool.offsets))
    for (arm, _), pool in found.pools.items():
        if len(pool.offsets) < most[arm]:
            what = f"Problems with fewer than {most[arm]} chains, left out of the votes that need more"
            source.count(what, pool.place)
    if len(set(most.values())) > 1:
        source.remark(f"The arms have from {min(most.values())} to {max(most.values())} chains a problem.")
    if missing := len(found.arms) * len(found.problems) - len(found.pools):
        source.remark(f"Problems that an arm lacks, left out of its comparisons: {missing:,}.")
    if max(most.values()) == 1:
        source.remark("Each problem has one chain, so there is no vote to analyse.")
    return max(most.values())


def describe_arms(arms: Iterable[Arm]) -> dict[str, Any]:
    """The `models` and `modes` of a study file."""
    grid: dict[str, list[str]] = {}
    for model, mode in arms:
        grid.setdefault(model, []).append(mode)
    modes: dict[str, Any] = {mode: {} for own in grid.values() for mode in own}
    models = [
        {"id": model, **({"modes": own} if len(own) < len(modes) else {})} for model, own in grid.items()
    ]
    return {"models": models, "modes": modes}


def _short_names(names: Iterable[str], found: Collection, what: str) -> dict[str, str]:
    short: dict[str, str] = {}
    for name in dict.fromkeys(names):
        if twin := next((other for other in short if other.casefold() == name.casefold()), None):
            raise UserError(
                f"{found.source.files[0]}: the {what} {twin!r} and {name!r} differ only in letter case. "
                "Spell them alike, or rename one."
            )
        last = (PureWindowsPath(name).name if what == "models" else name) or "unnamed"
        base = candidate = re.sub(r"\s+", " ", last)[:_NAME_CHARACTERS]
        taken = {other.casefold() for other in short.values()}
        for number in range(2, len(taken) + 2):
            if candidate.casefold() in taken:
                candidate = f"{base}-{number}"
        if candidate != base:
            found.source.remark(f"Several {what} are named {base}; the next to appear became {candidate}.")
        short[name] = candidate
    return short
