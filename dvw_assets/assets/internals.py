"""All that is used of Dagster beyond its public interface. It is why pyproject.toml bounds the version."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path

import dagster as dg
from dagster._core.definitions.asset_checks.asset_check_evaluation import (
    AssetCheckEvaluationTargetMaterializationData as CheckTarget,
)
from dagster._core.storage.event_log import SqliteEventLogStorage
from sqlalchemy import Connection

_NO_CAPTURE = {"module": "dagster._core.storage.noop_compute_log_manager", "class": "NoOpComputeLogManager"}


def check_target(record: dg.EventLogRecord) -> CheckTarget:
    """Without it, the UI takes a partition's check for one of an older materialization, and hides it."""
    return CheckTarget(storage_id=record.storage_id, run_id=record.run_id, timestamp=record.timestamp)


@contextmanager
def recording_instance(home: Path) -> Iterator[dg.DagsterInstance]:
    """For a run in the CLI's own thread. It leaves the terminal's output alone, and keeps SQLite open.

    Dagster would connect, compile and flush anew for each statement: a fifth of a whole analysis.
    """
    with (
        dg.DagsterInstance.local_temp(str(home), {"compute_logs": _NO_CAPTURE}) as instance,
        ExitStack() as held,
    ):
        if isinstance(storage := instance.event_log_storage, SqliteEventLogStorage):
            connect_anew = storage._connect

            @cache
            def kept(shard: str) -> Connection:
                with connect_anew(shard) as first:  # creates the tables
                    connection = held.enter_context(first.engine.connect())
                connection.exec_driver_sql("PRAGMA synchronous = NORMAL")  # safe in its write-ahead mode
                connection.commit()
                return connection

            @contextmanager
            def connect(shard: str) -> Iterator[Connection]:
                with kept(shard).begin():
                    yield kept(shard)

            vars(storage).update(_connect=connect, has_table=cache(storage.has_table))
        yield instance
