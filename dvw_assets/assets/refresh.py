"""Rebuilding what is stale and telling Dagster, from the CLI."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from dvw_assets.assets.instance import instance_home, is_recorded
from dvw_assets.errors import UserError
from dvw_assets.pipeline.catalog import open_project, study_names
from dvw_assets.pipeline.pipeline import Pipeline
from dvw_assets.store.layout import StudyFolder


def refresh(pipeline: Pipeline) -> None:
    with suppress(UserError):  # raised below, once a failed check has reached the lineage view
        pipeline.ensure_all()
    if not is_recorded(pipeline, home := instance_home(pipeline.project.folder.root.parent)):
        from dvw_assets.assets.lineage import record

        record(pipeline, home)
    pipeline.ensure_all()


def refresh_all(data: Path, say: Callable[[str], None]) -> list[Path]:
    """Refresh every study that has traces in the data folder, and return their pages."""
    pages = []
    for name in study_names(data):
        if (folder := StudyFolder(data / name)).traces.exists():
            try:
                refresh(Pipeline(open_project(name, data), say))
                pages.append(folder.report / "index.html")
            except UserError as error:
                say(f"Study {name} is left out. {error}")
    return pages
