"""`dvw run`"""

import math
import re
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated
from uuid import uuid4

import typer

from dvw_assets.cli.options import (
    DEFAULT_DATA,
    DEFAULT_STUDY,
    DataOption,
    EngineOption,
    ServerOption,
    StudyArgument,
    console,
)
from dvw_assets.errors import UserError

_UNIT_SECONDS = {"h": 3600, "m": 60, "s": 1}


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
    sync: Annotated[bool, typer.Option("--sync", help="Push finished problems to git as they come.")] = False,
    no_generate: Annotated[bool, typer.Option("--no-generate", help="Only analyse what is stored.")] = False,
    data: DataOption = DEFAULT_DATA,
) -> None:
    """Generate what is missing, rebuild what is stale, and print the result."""
    deadline = time.monotonic() + _seconds(time_limit)
    from dvw_assets.assets.refresh import refresh
    from dvw_assets.cli.progress import ProgressBar
    from dvw_assets.cli.selection import select_partitions
    from dvw_assets.cli.summary import print_summary
    from dvw_assets.pipeline.catalog import find_study_file, open_study, register
    from dvw_assets.pipeline.generate import Options, generate
    from dvw_assets.pipeline.pipeline import Pipeline
    from dvw_assets.store.layout import StudyFolder

    syncing = None
    with ExitStack() as stack:
        if sync:  # first, since the remote may have a newer study
            from dvw_assets.sync.background import BackgroundSync

            folder = StudyFolder(data.absolute() / find_study_file(study, data)[0])
            syncing = stack.enter_context(BackgroundSync(folder, console.print))
        project = open_study(study, data, problems)
        partitions = select_partitions(project.study, model, mode, level)
        pipeline = Pipeline(project, console.print)
        pipeline.ensure_traces()  # refuses changed settings before the stored study is rewritten
        register(project)
        bar = ProgressBar(syncing.nudge if syncing else lambda: None)
        stack.callback(bar.close)
        options = Options(engine, server, dask, deadline, order_salt=uuid4().hex if sync else "")
        try:
            generated = not no_generate and generate(pipeline, partitions, options, bar)
        except KeyboardInterrupt:
            console.print("Stopped. Finished problems are stored, and the same command resumes.")
            raise
    if generated or sync:
        pipeline = Pipeline(project, console.print)
    refresh(pipeline)
    print_summary(pipeline)
    if syncing and syncing.unpushed:
        raise UserError(f"{syncing.unpushed} files are not on the remote. Run `dvw sync` once it answers.")


def _seconds(limit: str | None) -> float:
    if limit is None:
        return math.inf
    if not (match := re.fullmatch(r"(\d+(?:\.\d+)?) *([hms])", limit.strip().lower())):
        raise UserError(f"--time-limit {limit}: give a number and its unit, such as 11.5h, 90m or 30s.")
    return float(match[1]) * _UNIT_SECONDS[match[2]]
