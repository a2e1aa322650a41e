"""Trying Parquet files in a process of their own, since a corrupt one can make polars abort."""

import json
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from dvw_assets.errors import UserError

_READER = """
import json, sys
import polars as pl
paths = json.load(sys.stdin)
print("ready", flush=True)
for path in paths:
    try:
        pl.read_parquet_metadata(path)
        scan = pl.scan_parquet(path, glob=False, hive_partitioning=False)
        scan.sink_batches(lambda batch: None)
        print("read", flush=True)
    except (Exception, pl.exceptions.PanicException):
        print("failed", flush=True)
"""


def unreadable_parquet(paths: Sequence[Path]) -> list[Path]:
    """Those that polars cannot read to the end."""
    unreadable = []
    while paths:
        reader = subprocess.run(
            [sys.executable, "-P", "-c", _READER],
            input=json.dumps([str(path) for path in paths]).encode(),
            capture_output=True,
            check=False,
        )
        ready, *verdicts = reader.stdout.split() or [b""]
        if not ready:
            raise OSError(f"Could not start polars: {reader.stderr.decode(errors='replace')[-300:]}")
        # The file after the last verdict is the one that killed the reader.
        unreadable += [path for path, said in zip(paths, [*verdicts, b""], strict=False) if said != b"read"]
        paths = paths[len(verdicts) + 1 :]
    return unreadable


def require_readable_parquet(*paths: Path) -> None:
    if unreadable := unreadable_parquet(paths):
        raise UserError(f"{unreadable[0]} is damaged, or is not Parquet. Copy or export it again.")
