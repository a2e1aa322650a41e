"""Files are the truth. These are the events that bring Dagster's log into line with them."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import dagster as dg
from dagster._core.definitions.asset_checks.asset_check_evaluation import (
    AssetCheckEvaluationTargetMaterializationData as CheckTarget,
)
from dagster._core.definitions.data_version import (
    CODE_VERSION_TAG,
    DATA_VERSION_IS_USER_PROVIDED_TAG,
    DATA_VERSION_TAG,
    get_input_data_version_tag,
    get_input_event_pointer_tag,
)
from filelock import FileLock

from dvw_assets.assets.events import asset_key, event_metadata, identifier, partition_key
from dvw_assets.assets.instance import mark_recorded
from dvw_assets.pipeline.graph import STAGES
from dvw_assets.pipeline.pipeline import Pipeline, Target
from dvw_assets.store.receipts import Receipt
from dvw_assets.study import Partition

Events = Iterator[dg.AssetMaterialization | dg.AssetObservation | dg.AssetCheckEvaluation]


def missing_events(pipeline: Pipeline, instance: dg.DagsterInstance) -> Events:
    """For each built asset that the log does not know in its present version.

    An op must yield them, which stores each before the next is made. Outside a run, Dagster can store
    only one result per check and partition, ever.
    """
    log, home = _Log(pipeline, instance), Path(instance.root_directory)
    with FileLock(home / "record.lock"):
        receipts = {target: pipeline.receipt(*target) for target in pipeline.targets()}
        built = {target: receipt for target, receipt in receipts.items() if receipt}
        # Faults go last, since Dagster heads a check with its latest result in any partition.
        for target in sorted(built, key=lambda each: bool(built[each].faults)):
            yield from log.update(*target, built[target])
        if all(receipt and not receipt.refused for receipt in receipts.values()):
            mark_recorded(pipeline, home)


class _Log:
    def __init__(self, pipeline: Pipeline, instance: dg.DagsterInstance) -> None:
        self._pipeline = pipeline
        self._instance = instance
        self._reported: set[Target] = set()
        self._newest_event = 0

    def update(self, asset: str, partition: Partition | None, receipt: Receipt) -> Events:
        traces = partition and self._pipeline.receipt("raw_traces", partition)
        if not receipt.faults and not (traces and traces.faults):
            yield from self._materialize(asset, partition, receipt)
        elif receipt.faults and (receipt.refused or receipt.metadata["chains"]):
            # An unfinished partition stays missing, so that a backfill of what is missing takes it.
            yield from self._observe(asset, partition, receipt)

    def _materialize(self, asset: str, partition: Partition | None, receipt: Receipt) -> Events:
        pipeline, where = self._pipeline, self._filter(asset, partition)
        upstream = [
            (name, each) for name in STAGES[asset].reads for each in pipeline.partitions_of(name, partition)
        ]
        latest = self._instance.fetch_materializations(where, limit=1).records
        if _version_in(latest) != receipt.version or self._reported.intersection(upstream):
            metadata, tags = event_metadata(pipeline, asset, receipt), self._provenance(receipt, upstream)
            yield dg.AssetMaterialization(
                where.asset_key, None, metadata, partition and partition_key(partition), tags
            )
            self._reported.add((asset, partition))
            [stored] = latest = self._instance.fetch_materializations(where, limit=1).records
            target = CheckTarget(
                storage_id=stored.storage_id, run_id=stored.run_id, timestamp=stored.timestamp
            )
            yield from self._checks(asset, partition, receipt, target)
        self._newest_event = max(self._newest_event, latest[0].storage_id)

    def _provenance(self, receipt: Receipt, upstream: list[Target]) -> dict[str, str]:
        """The tags from which Dagster tells when a materialization goes stale."""
        tags = {
            CODE_VERSION_TAG: "files",
            DATA_VERSION_TAG: receipt.version,
            DATA_VERSION_IS_USER_PROVIDED_TAG: "true",
        }
        for name, partition in upstream:
            key = asset_key(self._pipeline.study, name)
            tags[get_input_data_version_tag(key)] = self._pipeline.version(name, partition)
            tags[get_input_event_pointer_tag(key)] = str(self._newest_event)
        return tags

    def _observe(self, asset: str, partition: Partition | None, receipt: Receipt) -> Events:
        where = self._filter(asset, partition)
        latest = self._instance.fetch_observations(where, limit=1).records
        if _version_in(latest) != receipt.version or self._reported:
            yield dg.AssetObservation(
                where.asset_key,
                receipt.faults,
                event_metadata(self._pipeline, asset, receipt),
                partition and partition_key(partition),
                {DATA_VERSION_TAG: receipt.version},
            )
            yield from self._checks(asset, partition, receipt, None)

    def _checks(
        self, asset: str, partition: Partition | None, receipt: Receipt, target: CheckTarget | None
    ) -> Events:
        for name, check in receipt.checks.items():
            yield dg.AssetCheckEvaluation(
                asset_key(self._pipeline.study, asset),
                identifier(name),
                check.passed,
                target_materialization_data=target,
                description=check.detail,
                partition=partition and partition_key(partition),
            )

    def _filter(self, asset: str, partition: Partition | None) -> dg.AssetRecordsFilter:
        keys = [partition_key(partition)] if partition else None
        return dg.AssetRecordsFilter(asset_key(self._pipeline.study, asset), keys)


def _version_in(records: Sequence[dg.EventLogRecord]) -> str | None:
    event = records and records[0].asset_event
    return (event.tags or {}).get(DATA_VERSION_TAG) if event else None
