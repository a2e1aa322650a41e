"""The CLI's work, recorded as a run in the Dagster instance."""

from pathlib import Path

import dagster as dg
from filelock import FileLock

from dvw_assets.assets.dead_runs import sign_of_life
from dvw_assets.assets.event_log import missing_events
from dvw_assets.pipeline.pipeline import Pipeline

_LEAVE_THE_TERMINAL_ALONE = {
    "compute_logs": {
        "module": "dagster._core.storage.noop_compute_log_manager",
        "class": "NoOpComputeLogManager",
    }
}


def record(pipeline: Pipeline, home: Path) -> None:
    @dg.op(out={})
    def record_assets(context: dg.OpExecutionContext):  # type: ignore[no-untyped-def]  # noqa: ANN202
        with sign_of_life(context.instance, context.run_id):
            yield from missing_events(pipeline, context.instance)

    @dg.job
    def dvw_run() -> None:
        record_assets()

    with FileLock(home / "open.lock"):  # the first to open an instance creates its databases
        instance = dg.DagsterInstance.local_temp(str(home), _LEAVE_THE_TERMINAL_ALONE)
        instance.get_runs(limit=1)
        instance.get_asset_keys(limit=1)
    with instance:
        quiet = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}
        dvw_run.execute_in_process(quiet, instance, tags={"study": pipeline.study.name})
