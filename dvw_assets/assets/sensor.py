"""Notices traces that Dagster did not see being made, and has what depends on them rebuilt."""

import json
from pathlib import Path

import dagster as dg

from dvw_assets.assets.dead_runs import fail_dead_runs, sign_of_life
from dvw_assets.assets.event_log import missing_events
from dvw_assets.assets.instance import is_recorded
from dvw_assets.assets.resources import Studies, as_failure
from dvw_assets.errors import UserError
from dvw_assets.pipeline.catalog import open_project, study_names
from dvw_assets.pipeline.pipeline import Pipeline
from dvw_assets.store.layout import StudyFolder, digest


class Which(dg.Config):
    study: str


@dg.op(out={})
def rebuild_and_record(context: dg.OpExecutionContext, config: Which, studies: Studies):  # type: ignore[no-untyped-def]  # noqa: ANN201
    with sign_of_life(context.instance, context.run_id), as_failure():
        pipeline = studies.pipeline(config.study, context.log)
        try:
            pipeline.ensure_all()
        finally:
            yield from missing_events(pipeline, context.instance)


@dg.job
def refresh() -> None:
    """Rebuild what is stale from the stored traces, as `dvw run --no-generate` does."""
    rebuild_and_record()


@dg.sensor(job=refresh, minimum_interval_seconds=10, default_status=dg.DefaultSensorStatus.RUNNING)
def follow_files(context: dg.SensorEvaluationContext, studies: Studies) -> dg.SensorResult:
    """Refreshes a study once its files have changed and then rested. It never generates."""
    fail_dead_runs(context.instance)
    data, home = Path(studies.data), Path(context.instance.root_directory)
    before, now, requests = json.loads(context.cursor or "{}"), {}, []
    for name in study_names(data):
        if not (folder := StudyFolder(data / name)).traces.exists():
            continue
        state = _state(folder)
        seen, handled = before.get(name, (state, None))
        if state == seen != handled:
            handled = state
            if not _is_current(name, data, home):
                config = dg.RunConfig({"rebuild_and_record": Which(study=name)})
                requests.append(dg.RunRequest(run_config=config, tags={"study": name}))
        now[name] = state, handled
    return dg.SensorResult(requests, cursor=json.dumps(now))


def _state(folder: StudyFolder) -> str:
    """Cheap enough for every tick: a folder's time changes when a file comes or goes."""
    paths = [folder.study_file, folder.problems_file, *sorted(folder.traces.glob("*/*/*"))]
    return digest([path.stat().st_mtime_ns for path in paths if path.exists()])


def _is_current(name: str, data: Path, home: Path) -> bool:
    try:
        return is_recorded(Pipeline(open_project(name, data), read_only=True), home)
    except UserError:
        return False  # the run will fail with the message, where the user can see it
