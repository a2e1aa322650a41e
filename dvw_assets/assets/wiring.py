"""Every study's stages as Dagster assets."""

import warnings
from contextlib import closing
from pathlib import Path

import dagster as dg

from dvw_assets.assets.display import column_metadata, description, mistake
from dvw_assets.assets.event_log import EventLog, Events
from dvw_assets.assets.internals import backfill_keys
from dvw_assets.assets.keys import asset_key, file_key, identifier, partition_key, partitions_def
from dvw_assets.assets.runs import BUILDS_CHECK, Studies, rebuild_and_tell, working_on
from dvw_assets.assets.sensor import follow_files, refresh
from dvw_assets.errors import UserError
from dvw_assets.pipeline.backfill import backfill
from dvw_assets.pipeline.catalog import open_project, register, study_names
from dvw_assets.pipeline.checks import SCHEMA_CHECK, schema_checks
from dvw_assets.pipeline.generate import Options
from dvw_assets.pipeline.graph import STAGES
from dvw_assets.pipeline.pipeline import Pipeline
from dvw_assets.pipeline.stage import Stage
from dvw_assets.pipeline.standing import WHOLE_STUDY_CHECK, sums_up
from dvw_assets.study import Study


def build_defs(data: Path, engine: str = "auto") -> dg.Definitions:
    with warnings.catch_warnings(action="ignore", category=dg.PreviewWarning):  # checks by partition
        assets = [asset for name in study_names(data) for asset in _define(name, data)]
    return dg.Definitions(
        assets,
        jobs=[refresh],
        sensors=[follow_files],
        resources={"studies": Studies(data=str(data), engine=engine)},
        executor=dg.in_process_executor,
    )


def _define(name: str, data: Path) -> list[dg.AssetsDefinition | dg.AssetSpec]:
    """One op makes all of a study's assets, since each of them may be ready before the last is."""
    first, files = asset_key(name, "problem_subset"), []
    checks = [dg.AssetCheckSpec(identifier(BUILDS_CHECK), asset=first, description="Fails with the cause.")]
    try:
        study = open_project(name, data, download=False).study
    except UserError as error:
        study = None
        specs = [dg.AssetSpec(first, description=mistake(str(error)), skippable=True)]
    else:
        specs = [_spec(study, stage) for stage in STAGES.values()]
        checks += [check for stage in STAGES.values() for check in _check_specs(study, stage)]
        files = [file for stage in STAGES.values() for file in stage.files]

    @dg.multi_asset(
        name=f"build_{identifier(name)}",
        specs=specs,
        check_specs=checks,
        group_name=identifier(name),
        can_subset=True,
        backfill_policy=dg.BackfillPolicy.single_run(),
        pool="generation" if study and not study.imported else None,
    )
    def build(context: dg.AssetExecutionContext, studies: Studies):  # type: ignore[no-untyped-def]  # noqa: ANN202
        with working_on(name, context.instance, context.run.run_id):
            yield from _materialize(name, context, studies)

    about = "A file that you may keep in the study's folder."
    return [
        build,
        *(
            dg.AssetSpec(file_key(name, file), description=f"`{file}`. {about}", group_name=identifier(name))
            for file in files
        ),
    ]


def _spec(study: Study, stage: Stage) -> dg.AssetSpec:
    return dg.AssetSpec(
        asset_key(study.name, stage.name),
        deps=[asset_key(study.name, name) for name in stage.reads]
        + [file_key(study.name, file) for file in stage.files],
        description=description(study, stage),
        metadata=column_metadata(study, stage),
        code_version=stage.code_version,
        partitions_def=partitions_def(study) if stage.partitioned else None,
        skippable=True,  # no output is yielded: it would give all partitions of a run one version
    )


def _check_specs(study: Study, stage: Stage) -> list[dg.AssetCheckSpec]:
    names = [*schema_checks(stage), *stage.warnings, *[WHOLE_STUDY_CHECK] * sums_up(stage)]
    words = {SCHEMA_CHECK: "columns, types, ranges and keys fit the pandera schema"}
    return [
        dg.AssetCheckSpec(
            identifier(name),
            asset=asset_key(study.name, stage.name),
            description=f"{words.get(name, name).capitalize()}.",
            partitions_def=partitions_def(study) if stage.partitioned else None,
        )
        for name in names
    ]


def _materialize(name: str, context: dg.AssetExecutionContext, studies: Studies) -> Events:
    def opening() -> Pipeline:
        project = open_project(name, Path(studies.data))  # anew, so that an edit needs no reload
        pipeline = Pipeline(project, context.log.warning)
        pipeline.ensure_traces()  # refuses changed settings before the stored study is rewritten
        register(project)
        return pipeline

    pipeline = opening()
    by_key = {partition_key(each): each for each in pipeline.study.partitions}
    keys = context.partition_keys if context.has_partition_key or context.has_partition_key_range else []
    if gone := set(keys) - by_key.keys():
        raise UserError(f"{name} no longer has the partition {min(gone)}. Reload the definitions.")
    partitions = [by_key[key] for key in keys]
    selected = {key.path[-1] for key in context.selected_asset_keys}
    asked = selected | {key.asset_key.path[-1] for key in context.selected_asset_check_keys}
    owed = [
        (stage, each) for stage in asked for each in (partitions if STAGES[stage].partitioned else [None])
    ]
    log = EventLog(context.instance, name, owed)

    if stage := next((each for each in ("raw_traces", "forced_answers") if each in selected), None):
        # Dagster cuts a backfill into a run per arm or level. The first does it all, loading each model once.
        wanted = {*keys, *backfill_keys(context, asset_key(name, stage))}
        options = Options(studies.engine, studies.server, studies.dask, forcing_only=stage != "raw_traces")
        chosen = [partition for key, partition in by_key.items() if key in wanted]
        with closing(backfill(pipeline, chosen, options, context.log.info)) as completed:
            for just_now in completed:
                context.log.info("Complete: %s.", ", ".join(map(str, just_now)))
                yield from log.update(opening(), ["problem_subset", "raw_traces"], complete_only=True)
    pipeline = opening()
    yield from rebuild_and_tell(log, lambda: pipeline, Path(context.instance.root_directory))
    for partition in partitions if selected else []:
        if faults := pipeline.ensure("raw_traces", partition).faults:
            raise UserError(f"{partition}: {faults} Materialize raw_traces to generate the rest.")
