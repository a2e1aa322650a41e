"""Every study's stages as Dagster assets, and the sensor that keeps them true."""

import json
import warnings
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path

import dagster as dg

from dvw_assets.assets.event_log import EventLog, Events
from dvw_assets.assets.instance import recorded_state
from dvw_assets.assets.runs import fail_dead_runs, rebuild_and_tell, refresh, refresh_config, working_on
from dvw_assets.assets.specs import asset_key, identifier, partition_key, partitions_def, stage_specs
from dvw_assets.errors import UserError
from dvw_assets.pipeline.backfill import backfill, open_pipeline
from dvw_assets.pipeline.catalog import open_project, study_names
from dvw_assets.pipeline.graph import STAGES
from dvw_assets.pipeline.pipeline import Pipeline
from dvw_assets.pipeline.preview import description_of_broken
from dvw_assets.pipeline.run_options import Options
from dvw_assets.pipeline.standing import BUILDS_CHECK
from dvw_assets.pipeline.watch import Watch, glance
from dvw_assets.study import Partition, Study


class Studies(dg.ConfigurableResource):  # type: ignore[type-arg]
    """The launchpad can change these for one run."""

    data: str
    engine: str = "auto"
    server: str | None = None
    dask: str | None = None

    def open(self, name: str, say: Callable[[str], None], *, begin: bool = False) -> Pipeline:
        return open_pipeline(name, Path(self.data), say, begin=begin)


@dg.sensor(job=refresh, minimum_interval_seconds=5, default_status=dg.DefaultSensorStatus.RUNNING)
def follow_files(context: dg.SensorEvaluationContext, studies: Studies) -> dg.SensorResult:
    """Refreshes a study once its files have changed and then rested. It never generates."""
    data, home = Path(studies.data), Path(context.instance.root_directory)
    watches, requests = json.loads(context.cursor or "{}").get("watches", {}), []
    for name in sorted(set(study_names(data)) - fail_dead_runs(context.instance)):
        watches[name], due = glance(Watch(*watches.get(name, ())), name, data, recorded_state(name, home))
        if due:
            requests.append(dg.RunRequest(run_config=refresh_config(name), tags={"study": name}))
    return dg.SensorResult(requests, cursor=json.dumps({"watches": watches}))


def build_defs(data: Path, engine: str = "auto") -> dg.Definitions:
    with warnings.catch_warnings(action="ignore", category=dg.PreviewWarning):  # checks by partition
        assets = [_define(name, data) for name in study_names(data)]
    resources, executor = {"studies": Studies(data=str(data), engine=engine)}, dg.in_process_executor
    return dg.Definitions(
        assets, sensors=[follow_files], jobs=[refresh], resources=resources, executor=executor
    )


def _define(name: str, data: Path) -> dg.AssetsDefinition:
    """One op makes all of a study's assets, since each of them may be ready before the last is."""
    first, group = asset_key(name, "problem_subset"), identifier(name)
    builds = dg.AssetCheckSpec(identifier(BUILDS_CHECK), asset=first, description="Fails with the cause.")
    try:
        study = open_project(name, data, download=False).study
        specs = [stage_specs(study, stage) for stage in STAGES.values()]
    except UserError as error:
        study, specs = (
            None,
            [(dg.AssetSpec(first, description=description_of_broken(error), skippable=True), [])],
        )

    @dg.multi_asset(
        name=f"build_{group}",
        specs=[asset for asset, _ in specs],
        check_specs=[builds, *(check for _, checks in specs for check in checks)],
        group_name=group,
        can_subset=True,
        backfill_policy=dg.BackfillPolicy.single_run(),
        pool="generation" if study and not study.imported else None,
    )
    def build(context: dg.AssetExecutionContext, studies: Studies):  # type: ignore[no-untyped-def]  # noqa: ANN202
        with working_on(name, context.instance, context.run.run_id) as log:
            yield from _materialize(log, context, studies)

    return build


def _materialize(log: EventLog, context: dg.AssetExecutionContext, studies: Studies) -> Events:
    opening = partial(studies.open, log.study, context.log.warning, begin=True)  # an edit needs no reload
    pipeline = opening()
    # Dagster queues a backfill as a run per arm or level. The first does it all, and loads each model once.
    merged = _beside(context)
    partitions = [each for run in (context.run, *merged) for each in _partitions_of(run, pipeline.study)]
    selected = {key.path[-1] for key in context.selected_asset_keys}
    for stage in selected | {key.asset_key.path[-1] for key in context.selected_asset_check_keys}:
        log.owed.update((stage, each) for each in (partitions if STAGES[stage].partitioned else [None]))
    if selected & {"raw_traces", "forced_answers"}:
        options = Options(
            studies.engine, studies.server, studies.dask, forcing_only="raw_traces" not in selected
        )
        with closing(backfill(pipeline, partitions, options, context.log.info)) as views:
            for view in views:
                yield from log.update(view, ["problem_subset", "raw_traces"], complete_only=True)
    pipeline = opening()
    yield from rebuild_and_tell(log, lambda: pipeline)
    for partition in partitions if selected and not pipeline.study.until_decided else []:
        if faults := pipeline.ensure("raw_traces", partition).faults:
            raise UserError(f"{partition}: {faults} Materialize raw_traces to generate the rest.")
    queued = {run.run_id for run in _beside(context) if run.status == dg.DagsterRunStatus.QUEUED}
    for run_id in queued & {run.run_id for run in merged}:
        context.instance.delete_run(run_id)  # not before: had this run died, they would have gone on


def _beside(context: dg.AssetExecutionContext) -> list[dg.DagsterRun]:
    tags = {"dagster/backfill": context.run.tags.get("dagster/backfill", "none")}
    runs = context.instance.get_runs(dg.RunsFilter(tags=tags))
    others = [run for run in runs if run.run_id != context.run.run_id and not run.is_finished]
    return [run for run in others if run.asset_selection == context.run.asset_selection]


def _partitions_of(run: dg.DagsterRun, study: Study) -> list[Partition]:
    by_key: dict[str, Partition] = {partition_key(each): each for each in study.partitions}
    one = run.tags.get("dagster/partition", "")
    ends = [run.tags.get(f"dagster/asset_partition_range_{end}", one) for end in ("start", "end")]
    if gone := [key for key in ends if key and key not in by_key]:
        raise UserError(f"{study.name} no longer has the partition {gone[0]}. Reload the definitions.")
    keys = partitions_def(study).get_partition_keys_in_range(dg.PartitionKeyRange(*ends)) if all(ends) else []
    return [by_key[key] for key in keys]
