"""Where a data folder's Dagster instance lives, and how much of a study it has been told."""

import os
from pathlib import Path

from dvw_assets.pipeline.pipeline import Pipeline
from dvw_assets.store.atomic import write_atomically
from dvw_assets.store.layout import digest

INSTANCE_SETTINGS = """\
concurrency:
  pools:  # one run generates at a time
    granularity: run
    default_limit: 1
run_queue:
  dequeue_interval_seconds: 1
nux:
  enabled: false
telemetry:
  enabled: false
"""


def instance_home(data: Path) -> Path:
    if home := os.environ.get("DAGSTER_HOME"):
        return Path(home).expanduser()
    own = data.absolute() / ".dagster"
    if not (own / "dagster.yaml").exists():
        write_atomically(own / "dagster.yaml", INSTANCE_SETTINGS.encode())
    return own


def is_recorded(pipeline: Pipeline, home: Path) -> bool:
    """A shortcut that spares a run with nothing to do from importing Dagster."""
    mark = recorded_mark(pipeline.study.name, home)
    return mark.exists() and mark.read_text() == _state(pipeline)


def mark_recorded(pipeline: Pipeline, home: Path) -> None:
    write_atomically(recorded_mark(pipeline.study.name, home), _state(pipeline).encode())


def _state(pipeline: Pipeline) -> str:
    """The report depends on every other stage."""
    return digest(pipeline.version("report"), bool(pipeline.receipt("report")))


def recorded_mark(study: str, home: Path) -> Path:
    # Inside the event log's own folder, so that it goes when the log is deleted.
    return home / "history" / "recorded" / study
