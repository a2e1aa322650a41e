"""The rows of a user's table, one at a time, whatever its file format."""

from collections.abc import Iterable, Iterator
from itertools import count, islice
from pathlib import Path

import polars as pl

from dvw_assets.errors import UserError
from dvw_assets.schemas.parquet import require_readable_parquet
from dvw_assets.sources.json_rows import json_rows
from dvw_assets.sources.records import (
    JSON_SUFFIXES,
    MAX_ROWS,
    TABLE_SUFFIXES,
    WORKBOOK_SUFFIXES,
    Record,
    UserFile,
    table_suffix,
)
from dvw_assets.sources.spreadsheets import csv_rows, workbook_rows

MAX_PARQUET_BYTES = 16_000_000_000  # token ids take eight bytes each
_PARQUET_BATCH_ROWS = 512


def read_records(file: UserFile) -> Iterator[Record]:
    suffix = table_suffix(file.path)
    if suffix in JSON_SUFFIXES:
        records = json_rows(file)
    elif suffix in WORKBOOK_SUFFIXES:
        records = workbook_rows(file)
    elif suffix == ".parquet":
        records = _parquet_rows(file)
    elif suffix in (*TABLE_SUFFIXES, ".txt"):  # Excel saves "Unicode Text" as .txt
        records = csv_rows(file)
    else:
        raise UserError(f"{file.path} is not a table that dvw reads. Save it as {', '.join(TABLE_SUFFIXES)}.")
    yield from islice(records, MAX_ROWS)
    if next(records, None):
        raise file.over_limit(MAX_ROWS, "rows")


def require_intact(paths: Iterable[Path]) -> None:
    """Call it with all of a source's files before reading any: a corrupt Parquet file can end a process."""
    require_readable_parquet(*(path for path in paths if table_suffix(path) == ".parquet"))


def _parquet_rows(file: UserFile) -> Iterator[Record]:
    with file.readable(pl.exceptions.PolarsError, pl.exceptions.PanicException):
        scan = pl.scan_parquet(file.path, glob=False, hive_partitioning=False)
        if scan.select(pl.len()).collect().item() > MAX_ROWS:
            raise file.over_limit(MAX_ROWS, "rows")
        numbers, size = count(1), 0
        for batch in scan.collect_batches(chunk_size=_PARQUET_BATCH_ROWS):
            if (size := size + int(batch.estimated_size())) > MAX_PARQUET_BYTES:
                raise file.over_limit(MAX_PARQUET_BYTES, "bytes")
            # Python objects are several times larger, so few rows are converted at a time.
            for fields in batch.iter_rows(named=True, buffer_size=8):
                yield Record(file.path, f"row {next(numbers)}", fields)
