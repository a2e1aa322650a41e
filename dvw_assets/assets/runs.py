"""What every Dagster run ends with, whoever starts it: rebuild what is stale, and tell the log."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import dagster as dg
from filelock import FileLock

from dvw_assets.assets.dead_runs import sign_of_life
from dvw_assets.assets.event_log import EventLog, Events
from dvw_assets.assets.instance import mark_recorded, recorded_mark
from dvw_assets.assets.internals import LEAVE_THE_TERMINAL_ALONE
from dvw_assets.errors import UserError
from dvw_assets.pipeline.graph import STAGES
from dvw_assets.pipeline.pipeline import Pipeline
from dvw_assets.store.receipts import CheckResult

BUILDS_CHECK = "the study can be built"


class Studies(dg.ConfigurableResource):  # type: ignore[type-arg]
    """The launchpad can change these for one run."""

    data: str
    engine: str = "auto"
    server: str | None = None
    dask: str | None = None


@contextmanager
def working_on(study: str, instance: dg.DagsterInstance, run_id: str) -> Iterator[None]:
    """Shows a user's mistake as its message. Whatever ends the run early, the sensor will look again."""
    recorded_mark(study, Path(instance.root_directory)).unlink(missing_ok=True)
    try:
        with sign_of_life(instance, run_id, study):
            yield
    except UserError as error:
        raise dg.Failure(str(error), allow_retries=False) from None


def rebuild_and_tell(log: EventLog, opening: Callable[[], Pipeline], home: Path) -> Events:
    """A study that cannot be opened or built fails a check on its first asset, with the message."""
    first, pipeline = ("problem_subset", None), None
    try:
        pipeline = opening()
        if pipeline.read_only:  # it has not begun: the first Materialize should find its problems
            pipeline.ensure(*first)
        else:
            pipeline.ensure_all()
    except UserError as error:
        if pipeline:
            yield from log.update(pipeline, STAGES)
        yield log.check(first, BUILDS_CHECK, CheckResult(passed=False, detail=str(error)))
        raise
    yield from log.update(pipeline, STAGES)
    yield log.check(first, BUILDS_CHECK, CheckResult(passed=True, detail="Its files agree."))
    mark_recorded(pipeline, home)


def record(pipeline: Pipeline, home: Path) -> None:
    """The CLI's work, as a run in the instance."""

    @dg.op(out={})
    def record_assets(context: dg.OpExecutionContext):  # type: ignore[no-untyped-def]  # noqa: ANN202
        with working_on(pipeline.study.name, context.instance, context.run_id):
            yield from rebuild_and_tell(
                EventLog(context.instance, pipeline.study.name), lambda: pipeline, home
            )

    @dg.job
    def dvw_run() -> None:
        record_assets()

    with FileLock(home / "open.lock"):  # the first to open an instance creates its databases
        instance = dg.DagsterInstance.local_temp(str(home), LEAVE_THE_TERMINAL_ALONE)
        instance.get_runs(limit=1)
        instance.get_asset_keys(limit=1)
    with instance:
        quiet = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}
        dvw_run.execute_in_process(quiet, instance, tags={"study": pipeline.study.name})
