"""Where a study's problems, or its imported chains, come from."""

from typing import Annotated

from pydantic import Field

from dvw_assets.study.fields import Ascending, Settings


class Problems(Settings):
    """Where the problems come from. A column left unnamed is found by its usual names."""

    source: Annotated[str, Field(min_length=1)]
    config: str | None = None
    split: str = "test"
    id_column: str | None = None
    question_column: str | None = None
    answer_column: str | None = None
    level_column: str | None = None
    choices_column: str | None = None
    levels: Ascending | None = None
    per_level: Annotated[int, Field(ge=1)] | None = None


class Imported(Settings):
    """Marks a study whose chains were generated elsewhere."""

    format: str
    notes: list[str] = []
