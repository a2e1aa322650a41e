"""All that is used of Dagster beyond its public interface. It is why pyproject.toml bounds the version."""

import dagster as dg
from dagster._core.definitions.asset_checks.asset_check_evaluation import (
    AssetCheckEvaluationTargetMaterializationData as CheckTarget,
)

# Otherwise a run in this process captures the terminal's output for Dagster's own log.
_NO_CAPTURE = {"module": "dagster._core.storage.noop_compute_log_manager", "class": "NoOpComputeLogManager"}
LEAVE_THE_TERMINAL_ALONE = {"compute_logs": _NO_CAPTURE}


def check_target(record: dg.EventLogRecord) -> CheckTarget:
    """Without it, the UI takes a partition's check for one of an older materialization, and hides it."""
    return CheckTarget(storage_id=record.storage_id, run_id=record.run_id, timestamp=record.timestamp)
