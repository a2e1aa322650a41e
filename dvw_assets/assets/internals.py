"""All that is used of Dagster beyond its public interface. It is why pyproject.toml bounds the version."""

import dagster as dg
from dagster._core.definitions.asset_checks.asset_check_evaluation import (
    AssetCheckEvaluationTargetMaterializationData as CheckTarget,
)

# Otherwise a run in this process captures the terminal's output for Dagster's own log.
LEAVE_THE_TERMINAL_ALONE = {
    "compute_logs": {
        "module": "dagster._core.storage.noop_compute_log_manager",
        "class": "NoOpComputeLogManager",
    }
}


def check_target(record: dg.EventLogRecord) -> CheckTarget:
    """Without it, the UI takes a partition's check for one of an older materialization, and hides it."""
    return CheckTarget(storage_id=record.storage_id, run_id=record.run_id, timestamp=record.timestamp)


def backfill_keys(context: dg.AssetExecutionContext, key: dg.AssetKey) -> list[str]:
    """The asset's partitions in the whole backfill that this run is a part of, if it is."""
    backfill = context.instance.get_backfill(context.run.tags.get("dagster/backfill", ""))
    if not backfill or not backfill.is_asset_backfill:
        return []
    targets = backfill.get_asset_backfill_data(context.repository_def.asset_graph).target_subset
    subset = targets.partitions_subsets_by_asset_key.get(key)
    return list(subset.get_partition_keys()) if subset else []
