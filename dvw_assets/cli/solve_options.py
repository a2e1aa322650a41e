"""What `dvw solve` and `dvw serve` share: from their options to a recipe, and a way to load its solver."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from dvw_assets.cli.options import error_console
from dvw_assets.errors import UserError

if TYPE_CHECKING:
    from dvw_assets.recipe import Recipe
    from dvw_assets.solving import Solver

SourceArgument = Annotated[
    str,
    typer.Argument(metavar="STUDY|RECIPE", help="A file from `dvw advise --save`, or a study to follow."),
]
PromptTokensOption = Annotated[
    int | None,
    typer.Option(min=1, metavar="TOKENS", help="The longest prompt to make room for.", show_default="4096"),
]
TrustOption = Annotated[
    bool, typer.Option("--trust-remote-code", help="Let the model run code from its own repository.")
]


def find_recipe(
    source: str, data: Path, advising: dict[str, Any], **loading: Any
) -> tuple["Recipe", Callable[[], "Solver"]]:
    """And how to load its solver. `advising` has options of `dvw advise`, and `loading` of `Solver.load`."""
    from dvw_assets.recipe import Recipe
    from dvw_assets.solving import Solver

    file = Path(source).expanduser()
    if file.suffix.lower() == ".json" or (file.is_file() and file.suffix.lower() != ".toml"):
        if given := [name for name, value in advising.items() if value is not None]:
            raise UserError(f"--{given[0]} chooses a study's advice, and {source} is a finished recipe.")
        recipe, settings = Recipe.load(file), {}
    else:
        from dvw_assets.pipeline.advising import advise_study
        from dvw_assets.pipeline.catalog import open_project
        from dvw_assets.store.approval import require_approval

        project = open_project(source, data)
        recipe = advise_study(project, **advising, say=error_console.print).recipe()
        model = project.study.model_named(recipe.model.name)
        require_approval(project.folder, model)
        running = {"server", "vllm", "tensor_parallel", "trust_remote_code"}
        settings = model.model_dump(include=running, exclude_defaults=True)
    error_console.print(f"{recipe.model.name} {recipe.mode_name}: {recipe.summary}")
    if recipe.expected.notes:
        error_console.print(recipe.expected.notes)
    settings |= {name: value for name, value in loading.items() if value}
    return recipe, partial(Solver.load, recipe, **settings)


@contextmanager
def engine_output_aside() -> Iterator[None]:
    """Engines log to standard output, from native code and child processes too, and it is for results."""
    sys.stdout.flush()
    kept = os.dup(1)
    os.dup2(2, 1)
    try:
        yield
    finally:
        sys.stdout.flush()
        os.dup2(kept, 1)
        os.close(kept)
