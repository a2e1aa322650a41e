"""Rebuilding what is stale and telling Dagster, from the CLI."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from dvw_assets.assets.instance import instance_home, recorded_state
from dvw_assets.errors import UserError
from dvw_assets.pipeline.catalog import open_project, study_names
from dvw_assets.pipeline.pipeline import Pipeline
from dvw_assets.pipeline.standing import state_of
from dvw_assets.store.layout import StudyFolder


def refresh(pipeline: Pipeline) -> None:
    try:
        pipeline.ensure_all()
    except UserError:
        with suppress(Exception):  # the failed check goes in the log if it can; the message matters more
            _record(pipeline)
        raise
    try:
        _record(pipeline)
    except Exception as error:  # noqa: BLE001  # the log is only a view, and must not cost the results
        cause = str(error.__cause__ or error).strip().partition("\n")[0]
        pipeline.say(
            f"The results are safe, but Dagster's log could not be updated: {cause}. If the disk has room, "
            "delete the folder `history` in DAGSTER_HOME or in the data folder's `.dagster`; it is rebuilt."
        )


def refresh_all(data: Path, say: Callable[[str], None]) -> list[Path]:
    """Refresh every study that has traces in the data folder, and return their pages."""
    pages = []
    for name in study_names(data):
        if (folder := StudyFolder(data / name)).traces.exists():
            try:
                refresh(Pipeline(open_project(name, data), say))
                pages.append(folder.report / "index.html")
            except UserError as error:
                say(f"Study {name} has no new report. {error}")
    return pages


def _record(pipeline: Pipeline) -> None:
    home = instance_home(pipeline.project.folder.root.parent)
    if recorded_state(pipeline.study.name, home) != state_of(pipeline):
        from dvw_assets.assets.runs import record

        record(pipeline, home)
