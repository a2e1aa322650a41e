"""What every Dagster run does, whoever starts it: rebuild what is stale, and tell the log."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from types import SimpleNamespace

import dagster as dg
from filelock import FileLock, Timeout

from dvw_assets.assets.event_log import EventLog, Events
from dvw_assets.assets.instance import recorded_mark
from dvw_assets.assets.internals import recording_instance
from dvw_assets.errors import UserError
from dvw_assets.pipeline.graph import STAGES
from dvw_assets.pipeline.pipeline import Pipeline
from dvw_assets.pipeline.standing import BUILDS_CHECK, UNBUILDABLE, state_of
from dvw_assets.store.atomic import write_atomically
from dvw_assets.store.receipts import CheckResult

_FIRST = ("problem_subset", None)


@contextmanager
def working_on(study: str, instance: dg.DagsterInstance, run_id: str) -> Iterator[EventLog]:
    """Shows that the run lives: the system frees the lock of a killed process, and its mark stays."""
    log = EventLog(instance, study)
    recorded_mark(study, log.home).unlink(missing_ok=True)  # if the run ends early, the sensor looks again
    mark = log.home / "running" / f"{run_id}.{study}.run"
    with FileLock(mark.with_suffix(".lock")):
        mark.touch()
        try:
            yield log
        except UserError as error:
            raise dg.Failure(str(error), allow_retries=False) from None
        finally:
            mark.unlink()


def fail_dead_runs(instance: dg.DagsterInstance) -> set[str]:
    """A killed run would otherwise hold its place in the pool for ever. Returns the studies of live runs."""
    busy = set()
    for mark in Path(instance.root_directory).glob("running/*.run"):
        run_id, _, study = mark.stem.partition(".")
        try:
            with FileLock(mark.with_suffix(".lock"), blocking=False):
                if mark.exists() and (run := instance.get_run_by_id(run_id)) and not run.is_finished:
                    instance.report_run_failed(run, "Its process was killed. What it had stored is safe.")
                mark.unlink(missing_ok=True)
        except Timeout:
            busy.add(study)
    return busy


def rebuild_and_tell(log: EventLog, opening: Callable[[], Pipeline]) -> Events:
    """A study that cannot be opened or built fails a check on its first asset, with the message."""
    pipeline, failure = None, None
    try:
        pipeline = opening()
        if pipeline.read_only:  # it has not begun: the first Materialize should find its problems
            pipeline.ensure(*_FIRST)
        else:
            pipeline.ensure_all()
    except UserError as error:
        failure = error
    if pipeline:
        yield from log.update(pipeline, STAGES)
    result = CheckResult(passed=not failure, detail=str(failure or "Its files agree."))
    yield log.check(_FIRST, BUILDS_CHECK, result, next(iter(log.latest(_FIRST)), None))
    state = state_of(pipeline) if pipeline and not failure else UNBUILDABLE
    write_atomically(recorded_mark(log.study, log.home), state)
    if failure:
        raise failure


@dg.op(out={}, config_schema={"study": str}, required_resource_keys={"studies"})
def rebuild_and_record(context: dg.OpExecutionContext):  # type: ignore[no-untyped-def]  # noqa: ANN201
    with working_on(context.op_config["study"], context.instance, context.run_id) as log:
        yield from rebuild_and_tell(
            log, lambda: context.resources.studies.open(log.study, context.log.warning)
        )


@dg.job
def refresh() -> None:
    """Rebuild what is stale from the stored traces, as `dvw run --no-generate` does."""
    rebuild_and_record()


def refresh_config(study: str) -> dict[str, object]:
    return {"ops": {"rebuild_and_record": {"config": {"study": study}}}}


def record(pipeline: Pipeline, home: Path) -> None:
    """The CLI's work, as a run of `refresh` in this process."""
    name, studies = pipeline.study.name, SimpleNamespace(open=lambda *_: pipeline)
    config = refresh_config(name) | {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}
    with ExitStack() as stack:
        with FileLock(home / "open.lock"):  # the first to open an instance creates its databases
            instance = stack.enter_context(recording_instance(home))
            instance.get_runs(limit=1)
        refresh.execute_in_process(config, instance, tags={"study": name}, resources={"studies": studies})
