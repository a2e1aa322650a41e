"""What the results were made from: settings and software, with nothing that belongs to one machine."""

import json
import re
from collections.abc import Iterator, Mapping
from importlib.metadata import version
from typing import Any

from dvw_assets.report.words import TableRow, arm_name
from dvw_assets.study import Study

_ANALYSIS_PACKAGES = ["dvw", "numpy", "polars", "math-verify", "matplotlib"]
# A server's address and an engine's options can hold secrets, and reports get passed around.
_PRIVATE = {"server", "vllm"}
_PATH_OR_ADDRESS = re.compile(
    r"(?:\w+://|[A-Za-z]:[\\/]|~?[\\/])[^?#]*[\\/]([^\\/?#@]*)[\\/]?(?:[?#].*)?|\w+://.*"
)
# What an identity adds to the settings.
_WEIGHTS = ["repository", "revision", "sha256", "dtype", "served", "transport", "date"]
# An import knows its models and modes by name alone: the rest of their settings are mere defaults.
_KNOWN_OF_IMPORTS = {"name", "answers", "caps", "samples", "taper", "budget", "difficulty", "seed"}


def settings_of(study: Study) -> list[tuple[str, str]]:
    if study.imported:
        settings = {**study.model_dump(include=_KNOWN_OF_IMPORTS), "imported from": study.imported.format}
    else:
        models = {model.name: model.model_dump(exclude={"name", *_PRIVATE}) for model in study.models}
        settings = {**study.model_dump(exclude={"models"}), "models": models}
    return list(_flattened(settings))


def software_of(partitions: list[TableRow]) -> list[tuple[str, str]]:
    """Each distinct set-up that made chains, after the arms that it made them for."""
    arms: dict[str, dict[str, None]] = {}
    for partition in partitions:
        identity = partition.get("identity") or {}
        weights = {key: identity.get(key) for key in _WEIGHTS}
        for record in partition["provenance"]:
            if facts := "; ".join(map(" ".join, _flattened(weights | json.loads(record)))):
                arms.setdefault(facts, {})[arm_name(partition)] = None
    analysis = "; ".join(f"{package} {version(package)}" for package in _ANALYSIS_PACKAGES)
    return [*((", ".join(names), facts) for facts, names in arms.items()), ("this report", analysis)]


def _flattened(settings: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in settings.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{key}.")
        elif value not in (None, ""):
            place = _PATH_OR_ADDRESS.fullmatch(str(value))
            yield f"{prefix}{key}", f"…/{place[1] or ''}" if place else str(value)
