"""Generates the missing problems of some partitions: the costly part of raw_traces and forced_answers."""

import math
import os
import platform
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING
from uuid import uuid4

from filelock import FileLock, Timeout

from dvw_assets.errors import UserError
from dvw_assets.pipeline.catalog import Project
from dvw_assets.pipeline.meter import Meter
from dvw_assets.pipeline.pipeline import Pipeline
from dvw_assets.store.layout import digest
from dvw_assets.study import Partition

if TYPE_CHECKING:
    from dvw_assets.generation.hosts import Hosts
    from dvw_assets.pipeline.model_job import ModelJob


@dataclass(frozen=True)
class Options:
    engine: str = "auto"
    server: str | None = None
    dask: str | None = None
    deadline: float = math.inf  # on the monotonic clock
    forcing_only: bool = False
    # Sessions that share a partition take its problems in different orders, and so seldom the same one.
    order_salt: str = ""


def generate(pipeline: Pipeline, partitions: Sequence[Partition], options: Options, meter: Meter) -> bool:
    """Says whether anything was missing. If so, `pipeline` is out of date afterwards."""
    if pipeline.study.imported or not _missing(pipeline, partitions, options):
        return False
    from dvw_assets.engines.choice import require_extra

    require_extra("transformers", "transformers")
    with _device_lock(pipeline.project, options, meter) as held:
        from dvw_assets.pipeline.model_job import ModelJob  # loads torch, which a waiting run should not hold

        pipeline = Pipeline(pipeline.project, meter.say)
        missing = _missing(pipeline, partitions, options) if held else {}
        if options.server and len(missing) > 1:
            raise UserError("A server runs one model. Say which with --model, or give each its own `server`.")
        # Every model is checked before the first one spends any GPU time.
        jobs = [ModelJob(pipeline, pipeline.study.model_named(name), each) for name, each in missing.items()]
        for job in jobs:
            if time.monotonic() < options.deadline:
                _run(pipeline.project, job, options, meter)
    return True


def _missing(
    pipeline: Pipeline, partitions: Sequence[Partition], options: Options
) -> dict[str, list[tuple[Partition, str]]]:
    """By model. Problems go in order of a hash, so that a half-done partition is a fair sample."""
    receipts = pipeline.ensure_traces()
    missing: dict[str, list[tuple[Partition, str]]] = {}
    for partition in partitions:
        if not receipts[partition].faults:
            continue
        stored = pipeline.stored(partition)
        candidates = set(stored.files if options.forcing_only else stored.problems["problem_id"])
        for problem_id in sorted(
            candidates - stored.complete_problems, key=lambda each: digest(options.order_salt, each)
        ):
            missing.setdefault(partition.model, []).append((partition, problem_id))
    return missing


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


def _run(project: Project, job: "ModelJob", options: Options, meter: Meter) -> None:
    from dvw_assets.engines.choice import choose_engine
    from dvw_assets.generation.coordinator import Coordinator, EngineCrashError
    from dvw_assets.generation.hosts import dask_hosts, local_hosts
    from dvw_assets.generation.loading import engine_spec, place_replicas
    from dvw_assets.generation.replica import Setup
    from dvw_assets.grading import answer_kind
    from dvw_assets.pipeline.trace_writer import TraceWriter

    study, run_id, log = project.study, uuid4().hex, project.folder.derived / "engine.log"
    spec = engine_spec(job.model, job.checkpoint, job.context_tokens, options.server)
    hosts: AbstractContextManager[Hosts]
    if options.dask:
        engine, hosts = options.engine, dask_hosts(options.dask, run_id)
        where = f"on the cluster at {options.dask}"
    else:
        engine = choose_engine(options.engine, spec.server)
        spec, environments = place_replicas(engine, spec, job.model, job.checkpoint)
        hosts = local_hosts(environments, log, run_id)
        where = f"with {engine}" + (f", {len(environments)} replicas" if len(environments) > 1 else "")
    meter.say(f"Loading {job.model.name} {where}.")
    meter.begin(job.model.name, len(job.missing), job.chains)
    setup = Setup(
        run_id,
        engine,
        spec,
        job.checkpoint.vocabulary,
        answer_kind(study.answers.kind),
        study.forcing_tokens,
        study.confidence,
    )
    with closing(TraceWriter(project, meter.stored)) as writer, hosts as roll_call:
        coordinator = Coordinator(setup, job.tasks(options.forcing_only), options.deadline, meter.say)
        try:
            for turn, provenance in coordinator.turns(roll_call):
                checked = job.provenance(provenance)
                for task, rows in turn.finished:
                    writer.store(task, rows, checked)
                writer.raise_failure()
                meter.advanced(turn.tokens, turn.chains_done)
        except EngineCrashError as error:
            logs = "the workers' logs" if options.dask else log
            raise UserError(
                f"The engine for {job.model.name} died ({error}); see {logs}. If the system killed it, it "
                "had too little memory. Finished problems are stored, and the same command resumes."
            ) from error
