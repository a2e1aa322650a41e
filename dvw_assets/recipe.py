"""A recipe: a strategy with all that is needed to run it. The file is described in docs/recipe.md."""

import datetime
import json
import os
from pathlib import Path
from typing import Annotated, Any, Final, Literal, Self

from pydantic import Field, ValidationError

from dvw_assets.errors import UserError
from dvw_assets.identity import PROMPT_DATE, Identity
from dvw_assets.strategies import Confidence, Strategy
from dvw_assets.study import Answers, Arm, Mode, Model, Settings

RECIPE_FORMAT: Final = 1
MAX_RECIPE_BYTES = 1_000_000

Share = Annotated[float, Field(ge=0, le=1)]


class RecipeModel(Settings):
    """What a study says of a model, less where it is served and whether its code is trusted."""

    id: str
    name: str
    revision: str | None = None
    dtype: str = "auto"
    thinking_start: str | None = None
    thinking_end: str | None = None

    @classmethod
    def of(cls, model: Model) -> Self:
        return cls(**model.model_dump(include=set(cls.model_fields)))

    def for_engine(self) -> Model:
        return Model(**self.model_dump(exclude_none=True))


class Mix(Settings):
    """Keeps to an average budget that lies between the costs of two strategies."""

    share: Share  # of the questions, picked at random, that get this cheaper strategy
    strategy: Strategy


class Expected(Settings):
    """On new questions like the study's. The interval is 95%."""

    accuracy: Share
    accuracy_low: Share
    accuracy_high: Share
    tokens: float  # the mean for a question
    problems: int  # that the figures rest on
    notes: str = ""


class Recipe(Settings):
    format: Literal[1]
    study: str
    summary: str  # the strategy in words; nothing reads it
    expected: Expected
    strategy: Strategy
    mix: Mix | None = None
    confidence: Confidence
    model: RecipeModel
    mode_name: str
    mode: Mode
    answers: Answers
    prompt_date: datetime.date = PROMPT_DATE
    identity: Identity | None = None

    @property
    def imported(self) -> bool:
        """Whether the chains were made elsewhere, so that nothing confirms `model` and `mode`."""
        return self.identity is None

    @property
    def arm(self) -> Arm:
        return Arm(self.model.name, self.mode_name)

    def strategy_for(self, draw: float) -> Strategy:
        """The strategy of one question, given a random number between 0 and 1."""
        return self.mix.strategy if self.mix and draw < self.mix.share else self.strategy

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """A model's folder is looked for from the recipe's own."""
        file = Path(path).expanduser()
        fields = _fields_of(file)
        if fields["format"] > RECIPE_FORMAT:
            raise UserError(
                f"{file} is a recipe of format {fields['format']}, from a later dvw. Upgrade dvw."
            )
        try:
            recipe = cls.model_validate(fields)
        except ValidationError as error:
            fault = error.errors()[0]
            place, cause = ".".join(map(str, fault["loc"])), fault.get("ctx", {}).get("error", fault["msg"])
            raise UserError(f"{file}: {place}: {cause}.") from error
        # Not `resolve`: a model that is a link keeps the link's name.
        folder = os.path.abspath(file.parent / Path(recipe.model.id).expanduser())  # noqa: PTH100
        return recipe.with_model_id(folder) if Path(folder).exists() else recipe

    def save(self, path: str | os.PathLike[str]) -> None:
        """Only another recipe is overwritten."""
        file, recipe = Path(path).expanduser(), self
        if file.exists() and (file.is_dir() or file.stat().st_size):
            try:
                _fields_of(file)
            except UserError:
                raise UserError(f"{file} exists and is not a recipe. Save under another name.") from None
        if (model := Path(self.model.id)).is_absolute():
            recipe = self.with_model_id(_nameless(model, file.absolute().parent))
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(recipe.model_dump_json(indent=2, exclude_none=True) + "\n", encoding="utf-8")

    def with_model_id(self, model_id: str) -> Self:
        return self.model_copy(update={"model": self.model.model_copy(update={"id": model_id})})


def _fields_of(file: Path) -> dict[str, Any]:
    fields = None
    if file.is_file() and file.stat().st_size <= MAX_RECIPE_BYTES:
        try:
            fields = json.loads(file.read_bytes())
        except (ValueError, RecursionError) as error:
            raise UserError(f"{file} is not a recipe, as it is not valid JSON: {error}.") from error
    if not (isinstance(fields, dict) and "strategy" in fields and isinstance(fields.get("format"), int)):
        fault = "is not a recipe" if file.exists() else "does not exist"
        raise UserError(f"{file} {fault}. `dvw advise STUDY --save FILE` writes a recipe.")
    return fields


def _nameless(model: Path, start: Path) -> str:
    """A way to a model's files that does not spell out whose machine they are on."""
    if model.is_relative_to(Path.home()) and not start.is_relative_to(Path.home()):
        return f"~/{model.relative_to(Path.home()).as_posix()}"
    return Path(os.path.relpath(model, start)).as_posix()
