"""Files are the truth. These are the events that bring Dagster's log into line with them.

An op must yield them, which stores each before the next is made. Outside a run, Dagster can store only one
result per check and partition, ever.
"""

from collections.abc import Collection, Iterator
from pathlib import Path

import dagster as dg
from filelock import FileLock

from dvw_assets.assets.display import as_metadata
from dvw_assets.assets.internals import check_target
from dvw_assets.assets.keys import asset_key, file_key, identifier, partition_key, partitions_def
from dvw_assets.pipeline.graph import STAGES
from dvw_assets.pipeline.pipeline import Pipeline, Target
from dvw_assets.pipeline.preview import preview
from dvw_assets.pipeline.standing import Standing, standings
from dvw_assets.store.receipts import CheckResult

Events = Iterator[dg.AssetMaterialization | dg.AssetObservation | dg.AssetCheckEvaluation]
_VERSION_TAG = "dagster/data_version"


class EventLog:
    def __init__(self, instance: dg.DagsterInstance, study: str, owed: Collection[Target] = ()) -> None:
        """`owed` is what the run was asked for. It gets an event even if nothing has changed."""
        self._instance = instance
        self._study = study
        self._owed = set(owed)
        self._changed: set[Target] = set()  # Dagster holds their dependants stale until those are told anew

    def update(self, pipeline: Pipeline, stages: Collection[str], *, complete_only: bool = False) -> Events:
        home = Path(self._instance.root_directory)
        with FileLock(home / "record.lock"):
            torn = home / f"recording-{self._study}"
            if torn.exists():  # the last to record died, perhaps between an asset and its checks
                self._owed.update(pipeline.targets())
            torn.touch()
            for stage in stages:
                found = standings(pipeline, stage)
                self._wipe_if_untrue(pipeline, stage, found)
                self._owed.update(self._failed(pipeline, stage))
                complete = [each for each in found if each.complete]
                faulty = [each for each in found if not each.complete and not complete_only]
                # The UI heads an asset with its latest row count, and a check with its latest result.
                self._owed.update(each.target for each in complete[-1:] if faulty)
                for each in complete + faulty:
                    yield from self._tell(pipeline, each)
            torn.unlink()

    def check(self, target: Target, name: str, result: CheckResult) -> dg.AssetCheckEvaluation:
        latest = self._instance.fetch_materializations(self._filter(target), limit=1).records
        return self._evaluation(target, name, result, latest[0] if latest else None)

    def _wipe_if_untrue(self, pipeline: Pipeline, stage: str, found: list[Standing]) -> None:
        """One partition cannot be made missing again, so the asset's history goes and is told afresh."""
        complete = {each.target: each.complete for each in found}
        for target in ((stage, each) for each in pipeline.partitions_of(stage, None)):
            where = self._filter(target)
            if (
                not complete.get(target) and self._instance.fetch_materializations(where, limit=1).records
            ) or (target not in complete and self._instance.fetch_observations(where, limit=1).records):
                self._instance.wipe_assets([where.asset_key])
                return

    def _failed(self, pipeline: Pipeline, stage: str) -> list[Target]:
        """A run that died leaves all that it was asked for as failed, even what was complete before."""
        if not STAGES[stage].partitioned:
            return []
        study = pipeline.study
        by_key: dict[str, Target] = {partition_key(each): (stage, each) for each in study.partitions}
        states = self._instance.get_status_by_partition(
            asset_key(study.name, stage), list(by_key), partitions_def(study)
        )
        return [by_key[key] for key, state in (states or {}).items() if state and state.name == "FAILED"]

    def _tell(self, pipeline: Pipeline, standing: Standing) -> Events:
        target, where = standing.target, self._filter(standing.target)
        fetch = self._instance.fetch_materializations
        if standing.complete:
            latest = fetch(where, limit=1).records
            event = latest[0].asset_event if latest else None
            if not event or (event.tags or {}).get(_VERSION_TAG) != standing.receipt.version:
                self._changed.add(target)
            elif target not in self._owed and self._changed.isdisjoint(pipeline.upstream(*target)):
                return
        self._owed.discard(target)
        kind = dg.AssetMaterialization if standing.complete else dg.AssetObservation
        metadata, tags = as_metadata(preview(pipeline, standing)), self._provenance(pipeline, standing)
        yield kind(where.asset_key, standing.faults or None, metadata, _key(target), tags)
        record = fetch(where, limit=1).records[0] if standing.complete else None
        for name, result in standing.checks.items():
            yield self._evaluation(target, name, result, record)

    def _provenance(self, pipeline: Pipeline, standing: Standing) -> dict[str, str]:
        """The tags from which Dagster tells when a materialization goes stale."""
        stage = STAGES[standing.target[0]]
        inputs = {
            asset_key(self._study, each[0]): pipeline.version(*each)
            for each in pipeline.upstream(*standing.target)
        }
        inputs |= {file_key(self._study, file): "INITIAL" for file in stage.files}
        tags = {
            "dagster/code_version": stage.code_version,
            _VERSION_TAG: standing.receipt.version,
            "dagster/data_version_is_user_provided": "true",
        }
        newest = str(self._instance.event_log_storage.get_maximum_record_id() or 0)
        for key, version in inputs.items():
            tags[f"dagster/input_data_version/{key.to_user_string()}"] = version
            tags[f"dagster/input_event_pointer/{key.to_user_string()}"] = newest
        return tags

    def _evaluation(
        self, target: Target, name: str, result: CheckResult, record: dg.EventLogRecord | None
    ) -> dg.AssetCheckEvaluation:
        """An error even if it stops nothing: over a mere warning, the graph stays green."""
        return dg.AssetCheckEvaluation(
            asset_key(self._study, target[0]),
            identifier(name),
            result.passed,
            target_materialization_data=record and check_target(record),
            description=result.detail,
            partition=_key(target),
        )

    def _filter(self, target: Target) -> dg.AssetRecordsFilter:
        key = _key(target)
        return dg.AssetRecordsFilter(asset_key(self._study, target[0]), [key] if key else None)


def _key(target: Target) -> str | None:
    return target[1] and partition_key(target[1])
