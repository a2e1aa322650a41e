"""Where a study's problems, or its imported chains, come from."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from dvw_assets.study.arms import Partition
from dvw_assets.study.fields import Ascending, Settings

# The names of imported chains whose source gives none.
UNNAMED_MODEL, UNNAMED_MODE = "model", "default"


class Problems(Settings):
    """Where the problems come from. A column left unnamed is found by its usual names."""

    source: Annotated[str, Field(min_length=1)]
    config: str | None = None
    split: str = "test"
    sheet: str | None = None
    encoding: str | None = None
    question: str | None = None  # a template over columns, such as "{context}\n{query}"
    id_column: str | None = None
    context_column: str | None = None
    question_column: str | None = None
    answer_column: str | None = None
    aliases_column: str | None = None
    level_column: str | None = None
    subject_column: str | None = None
    choices_column: str | None = None
    levels: Ascending | None = None
    per_level: Annotated[int, Field(ge=1)] | None = None

    @model_validator(mode="after")
    def _ask_one_way(self) -> Self:
        if self.question and (self.question_column or self.context_column):
            raise ValueError("`question` is the whole question; remove question_column and context_column")
        return self


class Imported(Settings):
    """Marks a study whose chains were generated elsewhere."""

    format: str
    warnings: list[str] = []  # what may change the results
    notes: list[str] = []
    # Model, mode, level and how many problems the source had there. Empty in a format 1 study.
    problems: list[tuple[str, str, int, int]] = []

    def problems_in(self, partition: Partition) -> int | None:
        """How many problems were imported, so that a lost one stays missing. None if that is unknown."""
        if not self.problems:
            return None
        return sum(row[3] for row in self.problems if row[:3] == partition)


def arm_label(model: str, mode: str) -> str:
    """An arm as people read it: without the names that only fill a gap."""
    names = [name for name, filler in ((model, UNNAMED_MODEL), (mode, UNNAMED_MODE)) if name != filler]
    return " ".join(names) or "unnamed model"
