"""Noticing that a study's files have changed, cheaply enough to ask every few seconds."""

import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from dvw_assets.errors import UserError
from dvw_assets.pipeline.catalog import open_project, problems_at_hand, read_project
from dvw_assets.pipeline.graph import STAGES
from dvw_assets.pipeline.pipeline import Pipeline
from dvw_assets.pipeline.standing import UNBUILDABLE, state_of
from dvw_assets.sources import local_source
from dvw_assets.store.layout import StudyFolder, digest

_SECONDS_BETWEEN_FULL_LOOKS = 60


class Watch(NamedTuple):
    """What is remembered of one study between glances."""

    seen: str = ""  # its stamp at the last glance
    handled: str = ""  # and at the last full look
    looked_at: float = 0


def glance(watch: Watch, name: str, data: Path, shown: bytes | None) -> tuple[Watch, bool]:
    """Also says whether the study needs refreshing: its files have rested, and their state is not `shown`."""
    stamp = _stamp(name, data)
    # Some changes, such as a file that rots, show only on a full look. A failure waits for an edit.
    overdue = shown != UNBUILDABLE and time.time() > watch.looked_at + _SECONDS_BETWEEN_FULL_LOOKS
    if watch.seen not in ("", stamp) or (stamp == watch.handled and not overdue):
        return watch._replace(seen=stamp), False
    try:
        project = open_project(name, data, download=False)
        due = problems_at_hand(project) and shown != state_of(Pipeline(project, read_only=True))
    except UserError:
        due = True  # the refresh will fail with the message, where the user can see it
    return Watch(stamp, stamp, time.time()), due


def _stamp(name: str, data: Path) -> str:
    """Changes with any file that a stage reads. Cheap: a folder's time changes when a file comes or goes."""
    folder = StudyFolder(data / name)
    paths = [*folder.root.glob("*.*"), *folder.traces.glob("*/*/*"), folder.report / "index.html"]
    with suppress(UserError):
        project = read_project(name, data)
        paths += filter(None, [local_source(project.selection, project.base)])
        paths += [file for model in project.study.models for file in (project.base / model.id).glob("*.*")]
    times = [(str(path), path.stat().st_mtime_ns) for path in sorted(paths) if path.exists()]
    return digest(times, [stage.code_version for stage in STAGES.values()])
