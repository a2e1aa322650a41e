"""`dvw run`"""

import time
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated
from uuid import uuid4

import typer

from dvw_assets.cli.options import (
    DEFAULT_DATA,
    DEFAULT_PATIENCE,
    DEFAULT_STUDY,
    DataOption,
    EngineOption,
    PatienceOption,
    ServerOption,
    StudyArgument,
    UntilDecidedOption,
    console,
    seconds_of,
)
from dvw_assets.errors import UserError


def run(
    study: StudyArgument = DEFAULT_STUDY,
    model: Annotated[list[str] | None, typer.Option(help="Generate only this model. Repeatable.")] = None,
    mode: Annotated[list[str] | None, typer.Option(help="Generate only this mode. Repeatable.")] = None,
    level: Annotated[list[int] | None, typer.Option(help="Generate only this level. Repeatable.")] = None,
    engine: EngineOption = "auto",
    server: ServerOption = None,
    dask: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Generate on a Dask cluster.")] = None,
    problems: Annotated[
        Path | None, typer.Option(help="A local file to take the problems from, from now on.")
    ] = None,
    time_limit: Annotated[
        str | None, typer.Option(metavar="TIME", help="Stop generating after, say, 11.5h, 90m or 30s.")
    ] = None,
    until_decided: UntilDecidedOption = None,
    patience: PatienceOption = DEFAULT_PATIENCE,
    sync: Annotated[bool, typer.Option("--sync", help="Push finished problems to git as they come.")] = False,
    no_generate: Annotated[bool, typer.Option("--no-generate", help="Only analyse what is stored.")] = False,
    data: DataOption = DEFAULT_DATA,
) -> None:
    """Generate what is missing, rebuild what is stale, and print the result."""
    deadline = time.monotonic() + seconds_of("--time-limit", time_limit)
    patience_seconds = seconds_of("--patience", patience)
    from dvw_assets.cli.progress import ProgressBar
    from dvw_assets.cli.refresh import refresh
    from dvw_assets.cli.selection import select_partitions
    from dvw_assets.cli.summary import print_summary
    from dvw_assets.pipeline.catalog import find_study_file, open_project, register
    from dvw_assets.pipeline.generate import ModelsFailedError, Options, generate
    from dvw_assets.pipeline.pipeline import Pipeline
    from dvw_assets.pipeline.problem_subset import problem_account
    from dvw_assets.store.layout import StudyFolder

    syncing, failure = None, None
    with ExitStack() as stack:
        if sync:  # first, since the remote may have a newer study
            from dvw_assets.pipeline.sharing import prepare_to_share
            from dvw_assets.sync.background import BackgroundSync

            folder = StudyFolder(data.absolute() / find_study_file(study, data)[0])
            syncing = stack.enter_context(BackgroundSync(folder, console.print, prepare_to_share))
        project = open_project(study, data, problems)
        partitions = select_partitions(project.study, model, mode, level)
        pipeline = Pipeline(project, console.print)
        pipeline.ensure_traces()  # refuses changed settings before the stored study is rewritten
        register(project)
        if account := problem_account(project):
            console.print(account)
        bar = ProgressBar(syncing.nudge if syncing else lambda: None)
        stack.callback(bar.close)
        options = Options(
            engine,
            server,
            dask,
            deadline,
            order_salt=uuid4().hex if sync else "",
            until_decided=until_decided,
            patience=patience_seconds,
            try_first=True,
        )
        try:
            generated = not no_generate and generate(pipeline, partitions, options, bar)
        except ModelsFailedError as error:
            if not bar.stored_any:
                raise
            generated, failure = True, error
        except KeyboardInterrupt:
            console.print("Stopped. Finished problems are stored, and the same command resumes.")
            raise
    if generated or sync:
        pipeline = Pipeline(project, console.print)
    refresh(pipeline)
    print_summary(pipeline)
    if failure:
        raise failure
    if syncing and syncing.unpushed:
        raise UserError(f"{syncing.unpushed} files are not on the remote. Run `dvw sync` once it answers.")
