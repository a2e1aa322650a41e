"""What every schema is made from."""

from typing import Any

import pandera.polars as pa
import polars as pl

PARTITION_KEY = ["model", "mode", "level"]


def column(dtype: Any, description: str, *checks: pa.Check, nullable: bool = False) -> pa.Column:
    return pa.Column(dtype, list(checks), nullable=nullable, description=description)


def invariant(name: str, holds: pl.Expr) -> pa.Check:
    """A rule that every row must meet. A row for which it is unknown (null) passes."""
    return pa.Check(lambda table: table.lazyframe.select(holds.fill_null(True)), name=name, error=name)


def table(
    name: str, row: str, columns: dict[str, pa.Column], key: list[str], *invariants: pa.Check
) -> pa.DataFrameSchema:
    """A strict schema. `row` says what one row is, and `key` names the columns that identify it."""
    once_each = invariant(f"one row per {', '.join(key)}", pl.struct(key).is_unique())
    return pa.DataFrameSchema(columns, [once_each, *invariants], strict=True, name=name, description=row)


def dtypes(schema: pa.DataFrameSchema) -> pl.Schema:
    return pl.Schema({name: field.dtype.type for name, field in schema.columns.items()})


def typed(rows: pl.DataFrame, schema: pa.DataFrameSchema) -> pl.DataFrame:
    """The schema's columns, in its order and types."""
    return rows.select(pl.col(name).cast(dtype) for name, dtype in dtypes(schema).items())


def conform(rows: pl.DataFrame, schema: pa.DataFrameSchema) -> pl.DataFrame:
    """The same, validated."""
    schema.validate(rows := typed(rows, schema))
    return rows


ARM_COLUMNS = {
    "model": column(pl.String, "The model's name in the study"),
    "mode": column(pl.String, "The mode's name in the study"),
}
PROBLEM_COLUMNS = {
    "level": column(pl.Int32, "The problem's level; 1 in a set without levels"),
    "problem_id": column(pl.String, "The problem's id in its source"),
}
