"""Notices changes that Dagster did not see being made, and has what depends on them rebuilt."""

import json
import time
from pathlib import Path

import dagster as dg

from dvw_assets.assets.dead_runs import fail_dead_runs
from dvw_assets.assets.event_log import EventLog
from dvw_assets.assets.instance import is_recorded, recorded_mark
from dvw_assets.assets.runs import Studies, rebuild_and_tell, working_on
from dvw_assets.errors import UserError
from dvw_assets.pipeline.catalog import open_project, problems_at_hand, study_names
from dvw_assets.pipeline.pipeline import Pipeline
from dvw_assets.pipeline.status import study_stamp

_SECONDS_BETWEEN_FULL_LOOKS = 60


class Which(dg.Config):
    study: str


@dg.op(out={})
def rebuild_and_record(context: dg.OpExecutionContext, config: Which, studies: Studies):  # type: ignore[no-untyped-def]  # noqa: ANN201
    def opening() -> Pipeline:
        project = open_project(config.study, Path(studies.data))
        begun = project.folder.derived.exists() or project.folder.traces.exists()
        return Pipeline(project, context.log.warning, read_only=not begun)

    with working_on(config.study, context.instance, context.run_id):
        log = EventLog(context.instance, config.study)
        yield from rebuild_and_tell(log, opening, Path(context.instance.root_directory))


@dg.job
def refresh() -> None:
    """Rebuild what is stale from the stored traces, as `dvw run --no-generate` does."""
    rebuild_and_record()


@dg.sensor(job=refresh, minimum_interval_seconds=5, default_status=dg.DefaultSensorStatus.RUNNING)
def follow_files(context: dg.SensorEvaluationContext, studies: Studies) -> dg.SensorResult:
    """Refreshes a study once its files have changed and then rested. It never generates."""
    data, home = Path(studies.data), Path(context.instance.root_directory)
    before, now, requests = json.loads(context.cursor or "{}").get("studies", {}), {}, []
    for name in sorted(set(study_names(data)) - fail_dead_runs(context.instance)):
        stamp = study_stamp(name, data)
        seen, handled, looked = before.get(name, (stamp, None, 0))
        # Some changes, such as a file that rots, show only on a full look. A failure waits for an edit.
        overdue = time.time() > looked + _SECONDS_BETWEEN_FULL_LOOKS and recorded_mark(name, home).exists()
        if stamp == seen and (stamp != handled or overdue):
            handled, looked = stamp, time.time()
            if _needs_refresh(name, data, home):
                config = dg.RunConfig({"rebuild_and_record": Which(study=name)})
                requests.append(dg.RunRequest(run_config=config, tags={"study": name}))
        now[name] = stamp, handled, looked
    return dg.SensorResult(requests, cursor=json.dumps({"studies": now}))


def _needs_refresh(name: str, data: Path, home: Path) -> bool:
    try:
        project = open_project(name, data, download=False)
        return problems_at_hand(project) and not is_recorded(Pipeline(project, read_only=True), home)
    except UserError:
        return True  # the run will fail with the message, where the user can see it
