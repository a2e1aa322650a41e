"""Telling a run that was killed from one that is still at work."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import dagster as dg
from filelock import FileLock, Timeout


@contextmanager
def sign_of_life(instance: dg.DagsterInstance, run_id: str, study: str) -> Iterator[None]:
    """The system frees the lock of a killed process, and its mark stays."""
    mark = _marks(instance) / f"{run_id}.{study}.run"
    with FileLock(mark.with_suffix(".lock")):
        mark.touch()
        try:
            yield
        finally:
            mark.unlink()


def fail_dead_runs(instance: dg.DagsterInstance) -> set[str]:
    """A killed run would otherwise hold its place in the pool for ever. Returns the studies of live runs."""
    busy = set()
    for mark in _marks(instance).glob("*.run"):
        run_id, _, study = mark.stem.partition(".")
        try:
            with FileLock(mark.with_suffix(".lock"), blocking=False):
                run = instance.get_run_by_id(run_id)
                if mark.exists() and run and not run.is_finished:
                    instance.report_run_failed(run, "Its process was killed. What it had stored is safe.")
                mark.unlink(missing_ok=True)
        except Timeout:
            busy.add(study)
    return busy


def _marks(instance: dg.DagsterInstance) -> Path:
    return Path(instance.root_directory) / "running"
