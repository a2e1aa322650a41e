"""Where a data folder's Dagster instance lives, and how much of a study it has been told."""

import os
from pathlib import Path

from dvw_assets.pipeline.pipeline import Pipeline
from dvw_assets.store.atomic import write_atomically
from dvw_assets.store.layout import digest

_SETTINGS = b"nux:\n  enabled: false\ntelemetry:\n  enabled: false\n"


def instance_home(data: Path) -> Path:
    if home := os.environ.get("DAGSTER_HOME"):
        return Path(home).expanduser()
    own = data.absolute() / ".dagster"
    if not (own / "dagster.yaml").exists():
        write_atomically(own / "dagster.yaml", _SETTINGS)
    return own


def state_of(pipeline: Pipeline) -> str:
    """Changes whenever any asset of the study does."""
    return digest(pipeline.version("problem_subset"), pipeline.version("report"))


def is_recorded(pipeline: Pipeline, home: Path) -> bool:
    """A shortcut that spares a run with nothing to do from importing Dagster."""
    mark = _mark(pipeline, home)
    return mark.exists() and mark.read_text() == state_of(pipeline)


def mark_recorded(pipeline: Pipeline, home: Path) -> None:
    write_atomically(_mark(pipeline, home), state_of(pipeline).encode())


def _mark(pipeline: Pipeline, home: Path) -> Path:
    # Inside the event log's own folder, so that it goes when the log is deleted.
    return home / "history" / "recorded" / pipeline.study.name
