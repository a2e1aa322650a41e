"""Stores finished problems on a thread of its own, so that no engine waits for the disk."""

import json
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from importlib.metadata import version

import polars as pl

from dvw_assets.generation.tasks import ProblemTask, Row
from dvw_assets.pipeline.catalog import Project
from dvw_assets.pipeline.stored_partition import cuts_of, sampling_settings
from dvw_assets.schemas.answers import FORCED_ANSWERS
from dvw_assets.schemas.columns import conform
from dvw_assets.schemas.stored import TRACE_FILE
from dvw_assets.store.trace_files import list_trace_files, write_trace_file
from dvw_assets.store.traces import encode_traces


class TraceWriter:
    def __init__(self, project: Project, on_stored: Callable[[], None]) -> None:
        self._project = project
        self._on_stored = on_stored
        self._versions = {"dvw": version("dvw"), "transformers": version("transformers")}
        self._thread = ThreadPoolExecutor(1)
        self._writes: deque[Future[None]] = deque()

    def store(self, task: ProblemTask, rows: list[Row], provenance: dict[str, str]) -> None:
        self._writes.append(self._thread.submit(self._write, task, rows, provenance))

    def raise_failure(self) -> None:
        """A full disk should stop the engine, not waste its hours."""
        while self._writes and self._writes[0].done():
            self._writes.popleft().result()

    def close(self) -> None:
        self._thread.shutdown()
        self.raise_failure()

    def _write(self, task: ProblemTask, rows: list[Row], provenance: dict[str, str]) -> None:
        shared = {
            "problem_id": task.problem_id,
            "settings": json.dumps(sampling_settings(self._project.study, task.partition.arm)),
            "provenance": json.dumps(self._versions | provenance, sort_keys=True),
        }
        table = pl.from_dicts([row | shared for row in rows], TRACE_FILE)
        conform(cuts_of(table, task.partition), FORCED_ANSWERS)
        directory = self._project.folder.traces_of(task.partition)
        files = list_trace_files(directory, task.key).get(task.key, [])
        if (files[-1].digest if files else None) == task.parent:  # else another session was first
            write_trace_file(directory, task.key, task.parent, encode_traces(table))
        self._on_stored()
