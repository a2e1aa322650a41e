"""The arms that a source's chains fall into, and their names."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from pathlib import PureWindowsPath
from typing import Any

from dvw_assets.errors import UserError
from dvw_assets.sources.cells import read_number, spelling_of
from dvw_assets.sources.imports.collection import BundleKey
from dvw_assets.sources.imports.harness import mode_named_by
from dvw_assets.sources.notes import Notes, quoted
from dvw_assets.study import Arm
from dvw_assets.study.problems import UNNAMED_MODE, UNNAMED_MODEL
from dvw_assets.wording import printable

MAX_ARMS = 64
_NAME_CHARACTERS = 100


def name_arms(keys: Collection[BundleKey], notes: Notes) -> dict[BundleKey, Arm]:
    """A setting in which chains differ becomes part of their mode, so that they are never pooled."""
    deciding = _deciding_settings(keys)
    if deciding:
        notes.remark(f"The chains differ in {quoted(deciding)}, so each setting is an arm of its own.")
    numbers: dict[str, dict[str, int]] = defaultdict(dict)

    def part(name: str, value: str) -> str | None:
        if name == "temperature" and (number := read_number(value)) is not None:
            return mode_named_by(number)
        if re.fullmatch(r"[\w.-]{1,24}", value):
            return f"{name}-{value}"
        return f"{name}-{numbers[name].setdefault(value, len(numbers[name]) + 1)}"

    named = {}
    for key in keys:
        parts = [key.mode, *(part(name, value) for name, value in key.settings if name in deciding)]
        named[key] = Arm(key.model or UNNAMED_MODEL, "_".join(filter(None, parts)) or UNNAMED_MODE)
    if len(arms := dict.fromkeys(named.values())) > MAX_ARMS:
        cure = f"Import a part, or pool them with --column {deciding[0]}=" if deciding else "Import a part."
        raise UserError(f"An import holds at most {MAX_ARMS} pairs of model and mode. {cure}")
    models = _short_names((arm.model for arm in arms), "models", notes)
    modes = _short_names((arm.mode for arm in arms), "modes", notes)
    return {key: Arm(models[arm.model], modes[arm.mode]) for key, arm in named.items()}


def describe_arms(arms: Iterable[Arm]) -> dict[str, Any]:
    """The `models` and `modes` of a study file."""
    grid: dict[str, list[str]] = {}
    for model, mode in dict.fromkeys(arms):
        grid.setdefault(model, []).append(mode)
    modes: dict[str, Any] = {mode: {} for own in grid.values() for mode in own}
    models = [
        {"id": model, **({"modes": own} if len(own) < len(modes) else {})} for model, own in grid.items()
    ]
    return {"models": models, "modes": modes}


def _deciding_settings(keys: Iterable[BundleKey]) -> list[str]:
    """Those that differ within a problem. A harness's tasks have their own limits, and stay one arm."""
    deciding: dict[str, None] = {}
    firsts: dict[object, dict[str, str]] = {}
    for key in keys:
        own = dict(key.settings)
        first = firsts.setdefault((key.model, key.mode, key.problem_id), own)
        deciding |= {name: None for name in first | own if first.get(name) != own.get(name)}
        if firsts.setdefault((key.model, key.mode), own).get("temperature") != own.get("temperature"):
            deciding["temperature"] = None
    return list(deciding)


def _short_names(names: Iterable[str], what: str, notes: Notes) -> dict[str, str]:
    """A model loses its owner or folder, as in a study file."""
    short: dict[str, str] = {}
    for name in dict.fromkeys(names):
        if twin := next((other for other in short if spelling_of(other) == spelling_of(name)), None):
            raise UserError(
                f"The {what} {twin!r} and {name!r} differ only in letter case or a mark. Spell them alike, "
                "or rename one."
            )
        last = (PureWindowsPath(name).name if what == "models" else name) or "unnamed"
        # `mockllm/model` has a name, and must not pass for a model without one.
        last = name.replace("/", "-") if last == UNNAMED_MODEL and name.count("/") == 1 else last
        base = candidate = printable(re.sub(r"\s+", " ", last))[:_NAME_CHARACTERS]
        taken = {other.casefold() for other in short.values()}
        for number in range(2, len(taken) + 2):
            if candidate.casefold() in taken:
                candidate = f"{base}-{number}"
        if candidate != base:
            notes.remark(f"Several {what} are named {base}; the next to appear became {candidate}.")
        short[name] = candidate
    return short
