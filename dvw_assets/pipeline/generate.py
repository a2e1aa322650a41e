"""Generates the missing problems of some partitions: the costly part of raw_traces and forced_answers."""

import os
import platform
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial
from itertools import chain

from filelock import FileLock, Timeout

from dvw_assets.errors import UserError
from dvw_assets.pipeline.meter import Meter
from dvw_assets.pipeline.pipeline import Pipeline
from dvw_assets.pipeline.project import Project
from dvw_assets.pipeline.run_options import Options
from dvw_assets.pipeline.schedule import Schedule, Work
from dvw_assets.store.layout import digest
from dvw_assets.study import Partition

__all__ = ["ModelsFailedError", "Options", "generate"]


class ModelsFailedError(UserError):
    """Some models could not go on. The others have had their turn."""


def generate(pipeline: Pipeline, partitions: Sequence[Partition], options: Options, meter: Meter) -> bool:
    """Says whether anything was missing. If so, `pipeline` is out of date afterwards."""
    schedule_for = partial(
        Schedule,
        partitions=partitions,
        until_decided=options.until_decided,
        forcing_only=options.forcing_only,
        order_salt=options.order_salt,
    )
    if pipeline.study.imported or not schedule_for(pipeline, say=lambda _: None).missing:
        return False
    from dvw_assets.engines.choice import require_extra

    require_extra("transformers", "transformers")
    with _device_lock(pipeline.project, options, meter) as held:
        if held:
            pipeline = Pipeline(pipeline.project, meter.say)
            _follow(schedule_for(pipeline, say=meter.say), pipeline, options, meter)
    return True


def _follow(schedule: Schedule, pipeline: Pipeline, options: Options, meter: Meter) -> None:
    from dvw_assets.pipeline.model_job import ModelJob  # loads torch, which a waiting run should not hold
    from dvw_assets.pipeline.model_runs import ModelRuns

    # Every model is checked before the first one spends any GPU time.
    jobs = {
        name: ModelJob(pipeline, pipeline.study.model_named(name), work, options.server)
        for name, work in schedule.missing.items()
    }
    trials = [(name, list[Work]()) for name in list(jobs)[1:] if options.try_first]
    failures: dict[str, UserError] = {}
    with closing(ModelRuns(pipeline.project, schedule, options, meter)) as runs:
        for name, work in chain(trials, schedule.visits()):
            if time.monotonic() >= options.deadline:
                break
            try:
                if name not in failures:
                    runs.run(jobs[name], work)
            except UserError as error:
                failures[name] = error
                if len(failures) < len(jobs):
                    meter.say(f"{error}\nGoing on without {name}.")
    if failures:
        causes = "\n".join(dict.fromkeys(map(str, failures.values())))
        raise ModelsFailedError(f"{causes}\nFinished problems are stored, and the same command resumes.")


@contextmanager
def _device_lock(project: Project, options: Options, meter: Meter) -> Iterator[bool]:
    """Runs on one data folder take turns at a device, be they from the CLI or from a backfill."""
    device = digest(platform.node(), os.environ.get("CUDA_VISIBLE_DEVICES"), options.server, options.dask)
    lock = FileLock(project.folder.root.parent / ".dagster" / "devices" / device)
    try:
        try:
            lock.acquire(blocking=False)
        except Timeout:
            meter.say("Another run is generating on this device. Waiting for it to finish.")
            lock.acquire(timeout=max(0.0, options.deadline - time.monotonic()), poll_interval=0.5)
    except Timeout:
        yield False
        return
    try:
        yield True
    finally:
        lock.release()
