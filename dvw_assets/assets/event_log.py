"""Files are the truth. These are the events that bring Dagster's log into line with them.

An op must yield them: outside a run, Dagster can store only one result per check and partition, ever.
"""

from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

import dagster as dg
from filelock import FileLock

from dvw_assets.assets.internals import check_target
from dvw_assets.assets.specs import asset_key, identifier, metadata_value, partition_key, partitions_def
from dvw_assets.pipeline.graph import STAGES
from dvw_assets.pipeline.pipeline import Pipeline, Target
from dvw_assets.pipeline.preview import preview
from dvw_assets.pipeline.standing import Standing, standings
from dvw_assets.store.receipts import CheckResult

Events = Iterator[dg.AssetMaterialization | dg.AssetObservation | dg.AssetCheckEvaluation]


class EventLog:
    def __init__(self, instance: dg.DagsterInstance, study: str) -> None:
        self.instance, self.study, self.home = instance, study, Path(instance.root_directory)
        self.owed: set[Target] = set()  # these get an event even if nothing has changed
        self._changed: set[Target] = set()  # Dagster holds their dependants stale until those are told anew

    def update(self, pipeline: Pipeline, stages: Collection[str], *, complete_only: bool = False) -> Events:
        with FileLock(self.home / "record.lock"):
            torn = self.home / f"recording-{self.study}"
            if torn.exists():  # the last to record died, perhaps between an asset and its checks
                self.owed.update(pipeline.targets())
            torn.touch()
            for stage in stages:
                found = standings(pipeline, stage)
                self._take_back(pipeline, stage, found)
                complete = [each for each in found if each.complete]
                faulty = [each for each in found if not each.complete and not complete_only]
                # The UI heads an asset with its latest row count, and a check with its latest result.
                self.owed.update(each.target for each in complete[-1:] if faulty)
                yield from self._tell(pipeline, [each for each in complete if self._is_news(pipeline, each)])
                yield from self._tell(pipeline, faulty)
            torn.unlink()

    def check(
        self, target: Target, name: str, result: CheckResult, of: dg.EventLogRecord | None
    ) -> dg.AssetCheckEvaluation:
        """An error even if it stops nothing: over a mere warning, the graph stays green."""
        key, about = asset_key(self.study, target[0]), of and check_target(of)
        return dg.AssetCheckEvaluation(
            key, identifier(name), result.passed, {}, about, description=result.detail, partition=_key(target)
        )

    def latest(self, *targets: Target) -> list[dg.EventLogRecord]:
        """Materializations of one stage, newest first, and at most as many as the targets."""
        return list(self.instance.fetch_materializations(self._filter(targets), len(targets)).records)

    def _take_back(self, pipeline: Pipeline, stage: str, found: list[Standing]) -> None:
        """One partition cannot be made missing again, so the asset's history goes and is told afresh."""
        key, targets = asset_key(self.study, stage), {each for each in pipeline.targets() if each[0] == stage}
        unfinished = targets - {each.target for each in found if each.complete}
        absent = targets - {each.target for each in found}
        if (unfinished and self.latest(*unfinished)) or (
            absent and self.instance.fetch_observations(self._filter(absent), 1).records
        ):
            self.instance.wipe_assets([key])
        elif STAGES[stage].partitioned:  # a dead run leaves even what was complete before it as failed
            by_key = {str(_key(each)): each for each in targets}
            states = self.instance.get_status_by_partition(key, [*by_key], partitions_def(pipeline.study))
            self.owed.update(
                by_key[k] for k, state in (states or {}).items() if state and state.name == "FAILED"
            )

    def _is_news(self, pipeline: Pipeline, standing: Standing) -> bool:
        told = [each.asset_event and each.asset_event.tags for each in self.latest(standing.target)]
        if not any(tags and tags.get("dagster/data_version") == standing.receipt.version for tags in told):
            self._changed.add(standing.target)
            return True
        return standing.target in self.owed or not self._changed.isdisjoint(
            pipeline.upstream(*standing.target)
        )

    def _tell(self, pipeline: Pipeline, news: list[Standing]) -> Events:
        """Of one stage, and all complete or all not."""
        if not news:
            return
        kind = dg.AssetMaterialization if news[0].complete else dg.AssetObservation
        newest = str(self.instance.event_log_storage.get_maximum_record_id() or 0)
        for each in news:
            self.owed.discard(each.target)
            metadata = {label: metadata_value(fact) for label, fact in preview(pipeline, each).items()}
            key, tags = asset_key(self.study, each.target[0]), self._versions(pipeline, each.target, newest)
            yield kind(key, each.faults or None, metadata, _key(each.target), tags)
        records = {each.partition_key: each for each in self.latest(*(each.target for each in news))}
        for each in news:
            for name, result in each.checks.items():
                yield self.check(each.target, name, result, records.get(_key(each.target)))

    def _versions(self, pipeline: Pipeline, target: Target, newest_event: str) -> dict[str, str]:
        """The tags from which Dagster tells when a materialization goes stale."""
        stage = STAGES[target[0]]
        tags = {"code_version": stage.code_version, "data_version": pipeline.version(*target)}
        inputs = {each[0]: pipeline.version(*each) for each in pipeline.upstream(*target)}
        for name, version in inputs.items():
            key = asset_key(self.study, name).to_user_string()
            tags |= {f"input_data_version/{key}": version, f"input_event_pointer/{key}": newest_event}
        tags["data_version_is_user_provided"] = "true"
        return {f"dagster/{name}": value for name, value in tags.items()}

    def _filter(self, targets: Iterable[Target]) -> dg.AssetRecordsFilter:
        [stage], keys = {each[0] for each in targets}, [key for each in targets if (key := _key(each))]
        return dg.AssetRecordsFilter(asset_key(self.study, stage), keys or None)


def _key(target: Target) -> str | None:
    return target[1] and partition_key(target[1])
