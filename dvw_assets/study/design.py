"""A whole study: its arms, problems, caps and samples."""

from collections.abc import Iterable
from typing import Annotated, NamedTuple, Self

from pydantic import Field, model_validator

from dvw_assets.study.answers import Answers
from dvw_assets.study.arms import Arm, Mode, Model, Partition
from dvw_assets.study.fields import Ascending, Name, Settings
from dvw_assets.study.problems import Imported, Problems

MAX_SAMPLES = 1024
MAX_CAP = 1_000_000
MAX_CAPS = 256
# The one cap of imported chains whose source states no limit and counts no tokens.
UNKNOWN_CAP = 0
_MATH_DIFFICULTIES = {"easy": [1, 2], "medium": [3], "hard": [4, 5]}

SampleCount = Annotated[int, Field(ge=1, le=MAX_SAMPLES)]


class Split(NamedTuple):
    """So many chains of one cap."""

    n: int
    cap: int


class Study(Settings):
    name: Name
    problems: Problems
    answers: Answers = Answers()
    models: Annotated[list[Model], Field(min_length=1)]
    modes: Annotated[dict[Name, Mode], Field(min_length=1)]
    caps: Annotated[Ascending, Field(max_length=MAX_CAPS)]
    samples: SampleCount = 16
    # From each cap named here upward, only this many of the chains go on.
    taper: dict[int, SampleCount] = {}
    budget: Annotated[int, Field(ge=1)] | None = None
    difficulty: dict[Name, Ascending] = {}
    until_decided: bool = False
    # In points. An arm also stops once its best vote and one chain are shown to be this close.
    margin: Annotated[float, Field(ge=0, le=50)] = 5.0
    seed: int = 0
    forcing_tokens: Annotated[int, Field(ge=1, le=1024)] = 24
    confidence: bool = True
    imported: Imported | None = None

    @property
    def levels(self) -> list[int]:
        return self.problems.levels or [1]

    @property
    def arms(self) -> list[Arm]:
        return [Arm(model.name, mode) for model in self.models for mode in model.modes or self.modes]

    @property
    def partitions(self) -> list[Partition]:
        return [Partition(*arm, level) for arm in self.arms for level in self.levels]

    @property
    def main_budget(self) -> int:
        """The budget that the report's headline is about."""
        return self.budget or self.caps[-1]

    @property
    def difficulties(self) -> dict[str, list[int]]:
        """Named groups of levels, easiest first, then `all`."""
        groups = self.difficulty
        if not groups and self.levels == [1, 2, 3, 4, 5]:
            groups = _MATH_DIFFICULTIES
        elif not groups and len(self.levels) > 1:
            groups = {f"level {level}": [level] for level in self.levels}
        return {**groups, "all": self.levels}

    @property
    def whole_chains(self) -> bool:
        """Whether the chains were imported uncut, so that their one cap is nobody's choice."""
        return self.imported is not None and len(self.caps) == 1

    def model_named(self, name: str) -> Model:
        return next(model for model in self.models if model.name == name)

    def samples_at(self, cap: int) -> int:
        """How many chains of a problem reach this cap: always the first ones, whatever they say."""
        return min([self.samples, *(count for start, count in self.taper.items() if start <= cap)])

    @model_validator(mode="after")
    def _check_consistency(self) -> Self:
        lowest = UNKNOWN_CAP if self.imported else 1
        if not lowest <= self.caps[0] <= self.caps[-1] <= MAX_CAP:
            raise ValueError(f"caps: each must be between 1 and {MAX_CAP:,}")
        if self.budget is not None and self.budget < self.caps[0]:
            raise ValueError(f"budget: {self.budget} buys no chain; raise it to {self.caps[0]} or more")
        if any(count > self.samples for count in self.taper.values()):
            raise ValueError(f"taper: no cap can have more than the {self.samples} samples")
        if "all" in self.difficulty:
            raise ValueError("difficulty: `all` is always reported; give this group another name")
        _require_distinct("models", (model.name for model in self.models))
        _require_distinct("modes", self.modes)
        _require_known("taper", self.taper, self.caps)
        for model in self.models:
            _require_distinct(f"modes of {model.name}", model.modes or [])
            _require_known(f"modes of {model.name}", model.modes or [], self.modes)
        twins = [mode.compare_with for mode in self.modes.values() if mode.compare_with]
        _require_known("compare_with", twins, self.modes)
        if self.problems.levels:
            for name, levels in self.difficulty.items():
                _require_known(f"difficulty.{name}", levels, self.levels)
        return self


def _require_distinct(place: str, names: Iterable[str]) -> None:
    # Names become folders, and some disks ignore letter case.
    seen: set[str] = set()
    for name in names:
        if name.casefold() in seen:
            raise ValueError(f"{place}: two are named {name!r}, letter case aside; give each its own name")
        seen.add(name.casefold())


def _require_known(place: str, used: Iterable[object], known: Iterable[object]) -> None:
    choices = list(known)
    for value in used:
        if value not in choices:
            raise ValueError(f"{place}: {value!r} is not one of {', '.join(map(repr, choices))}")
