"""Every study's assets as Dagster definitions."""

import logging
import warnings
from collections.abc import Iterator
from pathlib import Path

import dagster as dg

from dvw_assets.assets.events import (
    arm_key,
    asset_key,
    column_schema,
    event_metadata,
    identifier,
    partition_key,
)
from dvw_assets.assets.resources import Studies, as_failure
from dvw_assets.assets.sensor import follow_files, refresh
from dvw_assets.errors import UserError
from dvw_assets.pipeline.catalog import open_project, study_names
from dvw_assets.pipeline.checks import schema_checks
from dvw_assets.pipeline.graph import STAGES
from dvw_assets.pipeline.pipeline import Pipeline
from dvw_assets.pipeline.stage import Stage
from dvw_assets.study import Partition, Study


def build_defs(data: Path, engine: str = "auto") -> dg.Definitions:
    assets = []
    for name in study_names(data):
        try:
            study = open_project(name, data).study
        except UserError as error:
            # One broken study must not hide the others.
            logging.getLogger("dagster").error("Study %s is left out. %s", name, error)
            continue
        with warnings.catch_warnings(action="ignore", category=dg.PreviewWarning):  # checks by partition
            assets += [_define(study, asset) for asset in STAGES.values()]
    return dg.Definitions(
        assets,
        jobs=[refresh],
        sensors=[follow_files],
        resources={"studies": Studies(data=str(data), engine=engine)},
        executor=dg.in_process_executor,  # a process per step costs more than most steps
    )


def _define(study: Study, asset: Stage) -> dg.AssetsDefinition:
    key = asset_key(study, asset.name)
    partitions = {partition_key(each): each for each in study.partitions}
    partitions_def = _partitions_def(study) if asset.partitioned else None

    @dg.asset(
        key=key,
        deps=[asset_key(study, name) for name in asset.reads],
        group_name=identifier(study.name),
        description=asset.build.__doc__,
        metadata=column_schema(asset.name),
        partitions_def=partitions_def,
        check_specs=[
            dg.AssetCheckSpec(identifier(name), asset=key, description=name, partitions_def=partitions_def)
            for name in [*schema_checks(asset), *asset.warnings]
        ],
    )
    def materialize(context: dg.AssetExecutionContext, studies: Studies):  # type: ignore[no-untyped-def]  # noqa: ANN202
        partition = partitions[context.partition_key] if asset.partitioned else None
        with as_failure():
            if partition and asset.name in ("raw_traces", "forced_answers"):
                studies.generate(study.name, partition, context, forcing_only=asset.name == "forced_answers")
            yield from _results(studies.pipeline(study.name, context.log), asset.name, partition)

    return materialize


def _results(pipeline: Pipeline, asset: str, partition: Partition | None) -> Iterator[object]:
    if partition and asset != "raw_traces" and (faults := pipeline.ensure("raw_traces", partition).faults):
        raise UserError(f"{faults} Materialize raw_traces to generate the rest.")
    receipt = pipeline.attempt(asset, partition)
    checks = [
        dg.AssetCheckResult(passed=check.passed, check_name=identifier(name), description=check.detail)
        for name, check in receipt.checks.items()
    ]
    if receipt.faults:
        yield from checks
        raise UserError(receipt.faults)
    yield dg.MaterializeResult(
        metadata=event_metadata(pipeline, asset, receipt),
        check_results=checks,
        data_version=dg.DataVersion(receipt.version),
    )


def _partitions_def(study: Study) -> dg.MultiPartitionsDefinition:
    """Dagster allows two dimensions, so model and mode share one."""
    return dg.MultiPartitionsDefinition(
        {
            "arm": dg.StaticPartitionsDefinition([arm_key(arm) for arm in study.arms]),
            "level": dg.StaticPartitionsDefinition([str(level) for level in study.levels]),
        }
    )
