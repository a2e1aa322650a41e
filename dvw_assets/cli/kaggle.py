"""`dvw kaggle`"""

import re
import shlex
from pathlib import Path
from typing import Annotated, Literal

import typer

from dvw_assets.cli.options import (
    DEFAULT_DATA,
    DEFAULT_STUDY,
    DataOption,
    StudyArgument,
    UntilDecidedOption,
    console,
)
from dvw_assets.errors import UserError

# Kaggle ends a session after 12 hours, and the last push needs some of them.
_MOST_HOURS = 11.5


def kaggle(
    study: StudyArgument = DEFAULT_STUDY,
    user: Annotated[str, typer.Option(envvar="KAGGLE_USERNAME", help="Your Kaggle user name.")] = "",
    model: Annotated[list[str] | None, typer.Option(help="Generate only this model. Repeatable.")] = None,
    mode: Annotated[list[str] | None, typer.Option(help="Generate only this mode. Repeatable.")] = None,
    level: Annotated[list[int] | None, typer.Option(help="Generate only this level. Repeatable.")] = None,
    until_decided: UntilDecidedOption = None,
    hours: Annotated[float, typer.Option(help="Stop generating this long after the start.")] = _MOST_HOURS,
    engine: Annotated[Literal["vllm", "transformers"], typer.Option(help="What generates.")] = "vllm",
    install: Annotated[
        str | None,
        typer.Option(metavar="URL", help="dvw's git URL, if your repository is not a clone of it."),
    ] = None,
    out: Annotated[Path | None, typer.Option(help="The folder to write. By default, in the study's.")] = None,
    data: DataOption = DEFAULT_DATA,
) -> None:
    """Write a Kaggle notebook that generates what a study lacks and pushes it to your git remote."""
    from dvw_assets.cli.notebook.build import Notebook
    from dvw_assets.cli.notebook.origins import clone_url, dvw_url
    from dvw_assets.cli.selection import select_partitions
    from dvw_assets.pipeline.catalog import open_project, register
    from dvw_assets.pipeline.problem_subset import ensure_problems
    from dvw_assets.sources import local_source
    from dvw_assets.store.atomic import write_atomically
    from dvw_assets.sync.checkout import Checkout

    if not re.fullmatch(r"[\w.-]+", user):
        raise UserError("Give your Kaggle user name, as in your profile's address, with --user NAME.")
    if not 0 < hours <= _MOST_HOURS:
        raise UserError(f"--hours {hours:g}: give more than 0 and at most {_MOST_HOURS}; a session lasts 12.")
    project = open_project(study, data, download=False)
    if project.study.imported:
        raise UserError(f"{project.study.name} was imported, so there is nothing to generate.")
    partitions = select_partitions(project.study, model, mode, level)
    stops_early = project.study.until_decided if until_decided is None else until_decided
    if stops_early and set(project.study.levels) - {each.level for each in partitions}:
        raise UserError("A run until decided takes all levels. Drop --level, or add --no-until-decided.")
    checkout = Checkout(data)
    chosen = [field for field, values in (("model", model), ("mode", mode), ("level", level)) if values]
    notebook = Notebook(
        study=project.study.name,
        selection=list(
            dict.fromkeys((key, str(getattr(each, key))) for key in chosen for each in partitions)
        ),
        until_decided=until_decided,
        hours=hours,
        engine=engine,
        repository=clone_url(checkout.url),
        branch=checkout.branch,
        data=checkout.path_of(checkout.data),
        dvw_url=dvw_url(checkout, install),
    )
    register(project)
    if local_source(project.selection, project.base):
        ensure_problems(project)  # the file stays here, so its problems must travel with the study
    if out is None:
        out = data / notebook.study / "kaggle" / notebook.slug
        write_atomically(out.parent / ".gitignore", b"*\n")
    notebook.write(out, user)

    elsewhere = [] if data == DEFAULT_DATA else ["--data", str(data)]
    console.print(
        f"Wrote {out}, for {len(partitions)} of the {len(project.study.partitions)} partitions. Next:\n"
        f"  1. {shlex.join(['dvw', 'sync', notebook.study, *elsewhere])}\n"
        f"  2. kaggle kernels push --no-run -p {shlex.quote(str(out))}\n"
        f"  3. Open https://www.kaggle.com/code/{user}/{notebook.slug}/edit\n"
        "     and under Add-ons > Secrets attach DVW_GIT_TOKEN, a token that may push to the repository.\n"
        "  4. Choose Save Version > Save & Run All, now and whenever a session has ended with work left."
    )
    if not notebook.repository.startswith("https://"):
        console.print(f"Warning: Kaggle needs an HTTPS remote, and {notebook.repository} is none.")
