"""Stores finished problems on a thread of its own, so that no engine waits for the disk."""

import json
import math
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from importlib.metadata import version

import polars as pl

from dvw_assets.errors import UserError
from dvw_assets.generation.tasks import ProblemTask, Row
from dvw_assets.pipeline.project import Project
from dvw_assets.pipeline.run_identity import Origin
from dvw_assets.pipeline.stored_partition import cuts_of
from dvw_assets.schemas.answers import FORCED_ANSWERS
from dvw_assets.schemas.columns import conform
from dvw_assets.schemas.stored import TRACE_FILE
from dvw_assets.store.layout import arm_folders
from dvw_assets.store.ledger import NewTraces, examine, store_traces
from dvw_assets.store.trace_files import all_trace_files, list_trace_files

_LOOK_SECONDS = 30


class TraceWriter:
    def __init__(self, project: Project, on_stored: Callable[[], None]) -> None:
        self._folder = project.folder
        self._on_stored = on_stored
        self._versions = {"dvw": version("dvw"), "transformers": version("transformers")}
        self._thread = ThreadPoolExecutor(1)
        self._writes: deque[Future[None]] = deque()
        self._seen = set(all_trace_files(self._folder.traces))
        self._looked = -math.inf

    def store(self, task: ProblemTask, rows: list[Row], origin: Origin) -> None:
        self._writes.append(self._thread.submit(self._write, task, rows, origin))

    def raise_failure(self) -> None:
        """A full disk should stop the engine, not waste its hours."""
        while self._writes and self._writes[0].done():
            self._writes.popleft().result()

    def close(self) -> None:
        self._thread.shutdown()
        self.raise_failure()

    def _write(self, task: ProblemTask, rows: list[Row], origin: Origin) -> None:
        self._refuse_newcomers(origin)
        shared = {
            "problem_id": task.problem_id,
            "settings": origin.identities[task.partition.arm].model_dump_json(exclude_none=True),
            "provenance": json.dumps({**self._versions, **origin.provenance}, sort_keys=True),
        }
        prompts = {
            chain.id.told_cap: {"prompt": task.prompts[chain.id.told_cap], "prompt_ids": chain.prompt}
            for chain in task.chains
        }
        table = pl.from_dicts([row | shared | prompts[row["told_cap"]] for row in rows], TRACE_FILE)
        conform(cuts_of(table, task.partition), FORCED_ANSWERS)
        files = list_trace_files(self._folder.traces_of(task.partition), task.key).get(task.key, [])
        if (files[-1].digest if files else None) == task.parent:  # else another session was first
            self._seen.update(
                store_traces(self._folder, [NewTraces(task.partition, task.key, task.parent, table)])
            )
        self._on_stored()

    def _refuse_newcomers(self, origin: Origin) -> None:
        """Another run may have begun the same arm meanwhile, on other weights or at another precision."""
        if time.monotonic() < self._looked + _LOOK_SECONDS:
            return
        ours = {arm_folders(arm): identity for arm, identity in origin.identities.items()}
        new = [file for file in all_trace_files(self._folder.traces) if file not in self._seen]
        for file, theirs in examine(self._folder, new).identities.items():
            if differences := file.arm in ours and theirs.differences(ours[file.arm]):
                lines = "".join(f"\n  {each.describe('is stored', 'this run has')}" for each in differences)
                raise UserError(
                    f"Another run has begun {file.arm.model} {file.arm.mode} with chains of another kind:"
                    f"{lines}\nRun the same command again, to go on as that one does."
                )
        self._seen.update(new)
        self._looked = time.monotonic()
