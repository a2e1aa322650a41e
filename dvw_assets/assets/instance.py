"""Where a data folder's Dagster instance lives, and whether it has been told all of a study."""

import os
from pathlib import Path

from dvw_assets.store.atomic import write_atomically

INSTANCE_SETTINGS = """\
concurrency:
  pools: {granularity: run, default_limit: 1}  # one run generates at a time
  runs:  # the queue ignores a pool's limit the first time that it meets the pool
    tag_concurrency_limits: [{key: dagster/backfill, limit: 1}]
run_queue: {dequeue_interval_seconds: 1}
nux: {enabled: false}
telemetry: {enabled: false}
"""


def instance_home(data: Path) -> Path:
    if home := os.environ.get("DAGSTER_HOME"):
        return Path(home).expanduser()
    settings = data.absolute() / ".dagster" / "dagster.yaml"
    # Dagster runs any class that this file names, and the data folder may be someone else's.
    if not settings.exists() or settings.read_bytes() != INSTANCE_SETTINGS.encode():
        write_atomically(settings, INSTANCE_SETTINGS.encode())
    return settings.parent


def recorded_mark(study: str, home: Path) -> Path:
    """It lies in the event log's own folder, so that it goes when the log is deleted."""
    return home / "history" / "recorded" / study


def recorded_state(study: str, home: Path) -> bytes | None:
    """Spares a run with nothing to do from importing Dagster. None if the last run ended early."""
    mark = recorded_mark(study, home)
    return mark.read_bytes() if mark.exists() else None
