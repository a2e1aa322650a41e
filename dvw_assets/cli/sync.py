"""`dvw sync`"""

from pathlib import Path
from typing import Annotated, Literal

import typer

from dvw_assets.cli.options import DEFAULT_DATA, DataOption, console, error_console
from dvw_assets.errors import UserError


def sync(
    study: Annotated[
        str | None, typer.Argument(help="A study here or on the remote. By default, all of them.")
    ] = None,
    keep: Annotated[
        Literal["local", "remote"] | None,
        typer.Option(help="Whose study.toml wins where it clashes with edits or chains."),
    ] = None,
    data: DataOption = DEFAULT_DATA,
) -> None:
    """Exchange studies and traces with the data folder's git remote.

    Commits nothing else. Over HTTPS, put a token that may write in DVW_GIT_TOKEN.
    """
    from dvw_assets.pipeline.catalog import read_project, register
    from dvw_assets.pipeline.sharing import prepare_to_share
    from dvw_assets.store.layout import StudyFolder
    from dvw_assets.sync.background import explain_failure
    from dvw_assets.sync.checkout import Checkout
    from dvw_assets.sync.git import GitError
    from dvw_assets.sync.round import Syncer, list_studies

    checkout = Checkout(data)
    try:
        names = list_studies(checkout)
    except GitError as error:
        raise UserError(f"{explain_failure(checkout, error)} Nothing is lost; try again later.") from error
    if study in names:
        names = [study]
    elif study:
        register(project := read_project(study, data))
        names = [project.study.name]
    elif not names:
        console.print(f"There is no study in {data} or on {checkout.name} yet.")

    failed = False
    for name in names:
        syncer = Syncer(checkout, name, console.print, prepare_to_share)
        try:
            syncer.sync(keep=keep)
        except (GitError, UserError) as error:
            failed = True
            error_console.print(f"Error: {explain_failure(checkout, error)}")
        else:
            console.print(
                f"{name}: in step with {checkout.name} ({syncer.pushed} pushed, {syncer.pulled} pulled)"
            )
    if traced := [name for name in names if StudyFolder(data / name).traces.exists()]:
        _show_in_dagster(traced, data)
    raise typer.Exit(int(failed))


def _show_in_dagster(names: list[str], data: Path) -> None:
    from dvw_assets.cli.refresh import refresh_all
    from dvw_assets.pipeline.catalog import read_project, register

    try:
        for name in names:
            register(read_project(name, data))  # keeps what is built next out of git's sight
        refresh_all(data, console.print)
    except UserError as error:
        # The exit status is about the remote alone.
        error_console.print(f"The lineage and the report are not up to date: {error}")
