"""Loads a study's models one after another and stores what they write. One that fails is tried once more."""

import math
import time
from collections import Counter, deque
from collections.abc import Iterator
from contextlib import ExitStack, closing
from dataclasses import replace
from traceback import format_exception
from uuid import uuid4

from dvw_assets.engines.choice import choose_engine
from dvw_assets.errors import UserError
from dvw_assets.generation import hosts
from dvw_assets.generation.coordinator import Coordinator, EngineCrashError
from dvw_assets.generation.engine_log import EngineLog
from dvw_assets.generation.loading import TOKENS_THAT_REPAY_COMPILING, engine_spec, place_replicas
from dvw_assets.generation.replica import Setup
from dvw_assets.generation.tasks import ProblemTask
from dvw_assets.grading import answer_kind
from dvw_assets.pipeline.meter import Meter
from dvw_assets.pipeline.model_job import ModelJob
from dvw_assets.pipeline.project import Project
from dvw_assets.pipeline.run_options import Options
from dvw_assets.pipeline.schedule import Schedule, Work
from dvw_assets.pipeline.trace_writer import TraceWriter
from dvw_assets.study import Partition

# Finished problems that may wait for the disk. The schedule sees, and a kill spares, only those on it.
_MOST_UNWRITTEN = 4


class ModelRuns:
    def __init__(self, project: Project, schedule: Schedule, options: Options, meter: Meter) -> None:
        self._project, self._schedule, self._options, self._meter = project, schedule, options, meter
        self._kind = answer_kind(project.study.answers.kind)
        self._run_id = uuid4().hex
        self._log = EngineLog(project.folder.derived / "engine.log")
        self._hosts: hosts.Hosts | None = None
        self._hosting = ExitStack()
        self._retried: set[str] = set()
        self._lacking = Counter(partition for work in schedule.missing.values() for partition, _ in work)
        self._writing: deque[Partition] = deque()

    def run(self, job: ModelJob, work: list[Work]) -> None:
        """With no work, the model is only loaded and tried. Raises UserError if it cannot go on."""
        name, left = job.model.name, dict.fromkeys(work)
        while True:
            try:
                self._attempt(job, left)
                return
            except EngineCrashError as error:
                self.close()
                causes = "The workers' logs say more." if self._options.dask else self._log.causes()
                failure = f"The engine for {name} {error}.\n{causes}"
                # By this mark the Kaggle notebook knows to save the log.
                self._log.mark(f"failed: {name}", "".join(format_exception(error)))
                if name in self._retried:
                    raise UserError(failure) from error
            self._retried.add(name)
            self._meter.say(f"{failure}\nStarting it once more.")

    def close(self) -> None:
        self._hosts = None
        self._hosting.close()

    def _attempt(self, job: ModelJob, left: dict[Work, None]) -> None:
        """What finishes is taken out of `left`."""
        options, meter, name = self._options, self._meter, job.model.name
        chains = job.chains * len(left) // len(job.missing)
        setup, roll_call = self._start(job, chains)
        meter.begin(name, len(left), chains)
        coordinator = Coordinator(
            setup,
            self._tasks(job, list(left)),
            meter.say,
            deadline=options.deadline,
            patience=math.inf if setup.spec.server else options.patience,  # a server's engine has its own
            carry_on=bool(options.dask) or name in self._retried,
        )
        try:
            with closing(TraceWriter(self._project, self._stored)) as writer:
                for progress in coordinator.turns(roll_call):
                    writer.raise_failure()
                    if progress is None:
                        meter.waiting(self._log.latest())
                        continue
                    origin = job.provenance({**progress.provenance, **self._schedule.provenance})
                    for task, rows in progress.finished:
                        self._writing.append(task.partition)
                        writer.store(task, rows, origin)
                        del left[task.partition, task.problem_id]
                    meter.advanced(progress.tokens, progress.chains_done, progress.seconds_left)
                    while len(self._writing) > _MOST_UNWRITTEN:
                        writer.raise_failure()
                        time.sleep(0.005)
        finally:
            self._writing.clear()
            meter.end()

    def _stored(self) -> None:
        partition = self._writing.popleft()
        self._lacking[partition] -= 1
        if not self._lacking[partition]:
            self._meter.completed(partition)
        self._meter.stored()

    def _tasks(self, job: ModelJob, work: list[Work]) -> Iterator[ProblemTask]:
        return job.tasks(self._options.forcing_only, (each for each in work if self._schedule.wants(*each)))

    def _start(self, job: ModelJob, chains: int) -> tuple[Setup, hosts.Hosts]:
        options, study, trial_only = self._options, self._project.study, not chains
        spec = engine_spec(job.model, job.checkpoint, job.context_tokens, options.server, options.patience)
        spec = replace(spec, long_run=chains * study.caps[-1] >= TOKENS_THAT_REPAY_COMPILING)
        if options.dask:
            engine, where = options.engine, f"on the cluster at {options.dask}"
            self._hosts = self._hosts or self._hosting.enter_context(
                hosts.dask_hosts(options.dask, self._run_id)
            )
        else:
            engine = choose_engine(options.engine, spec.server)
            spec, environments = place_replicas(engine, spec, job.model, job.checkpoint)
            environments = environments[:1] if trial_only else environments
            where = f"with {engine}" + (f", {len(environments)} replicas" if len(environments) > 1 else "")
            # On a CPU our own decoder gives back all its memory, so one process can serve every model.
            if not self._hosts or engine != "transformers" or environments != [{}]:
                self.close()
                children = hosts.local_hosts(environments, self._log.path, spec.tensor_parallel > 1)
                self._hosts = self._hosting.enter_context(children)
        self._log.begin(job.model.name)
        self._meter.say(f"{'Trying' if trial_only else 'Loading'} {job.model.name} {where}.")
        vocabulary = job.checkpoint.vocabulary
        setup = Setup(
            self._run_id, engine, spec, vocabulary, self._kind, study.forcing_tokens, study.confidence, None
        )
        if not spec.server:  # which has made a trial of its own, and may not give log-probabilities
            setup = replace(setup, trial=next(job.tasks(False), None))
        return setup, self._hosts
