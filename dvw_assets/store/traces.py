"""Trace files of either format, to and from tables."""

import io
from collections.abc import Iterable, Sequence

import polars as pl

from dvw_assets.schemas.stored import CHAIN_KEY, FORMAT_VERSION, TRACE_FILE
from dvw_assets.store.trace_files import TraceFile

ID_COLUMNS = ("token_ids", "surprisal", "prompt_ids")
BULKY_COLUMNS = (*ID_COLUMNS, "text", "prompt")


def complete_rows(rows: pl.DataFrame) -> pl.DataFrame:
    """In the columns and types of a trace file. What `rows` lacks is null."""
    given = rows.with_columns(format_version=FORMAT_VERSION)
    return given.select(
        (pl.col(name) if name in given.columns else pl.lit(None)).cast(dtype).alias(name)
        for name, dtype in TRACE_FILE.items()
    )


def encode_traces(rows: pl.DataFrame, *, compression_level: int = 12) -> bytes:
    buffer = io.BytesIO()
    complete_rows(rows).write_parquet(buffer, compression_level=compression_level, statistics=False)
    return buffer.getvalue()


def scan_traces(files: Iterable[TraceFile], path_column: str | None = None) -> pl.LazyFrame:
    """Only for files that the ledger has passed. What format 1 lacks is null."""
    paths = [file.path for file in files]
    if not paths:
        return TRACE_FILE.to_frame().lazy()
    return pl.scan_parquet(
        paths,
        glob=False,
        hive_partitioning=False,
        schema=TRACE_FILE,
        missing_columns="insert",
        extra_columns="ignore",
        cast_options=pl.ScanCastOptions(missing_struct_fields="insert"),
        include_file_paths=path_column,
    )


def read_traces(files: Iterable[TraceFile], *, without: Sequence[str] = BULKY_COLUMNS) -> pl.DataFrame:
    """The rows of these files, in order."""
    return scan_traces(files).drop(without).collect()


def read_chains(files: Iterable[TraceFile], *, without: Sequence[str] = ID_COLUMNS) -> pl.DataFrame:
    """One row per chain, whole, from one partition's files in force: its latest text, and all its cuts."""
    rows = read_traces(files, without=without)
    if rows.select(CHAIN_KEY).is_unique().all():
        return rows
    latest = pl.exclude("cuts").drop_nulls().last()
    cuts = pl.col("cuts").explode(empty_as_null=False)
    chains = rows.group_by(CHAIN_KEY, maintain_order=True).agg(latest, cuts.sort_by(cuts.struct.field("cap")))
    return chains.select(rows.columns)
