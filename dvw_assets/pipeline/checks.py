"""Each asset's schemas, and the checks that they become."""

import pandera.polars as pa
import polars as pl
from pandera.errors import SchemaErrors

from dvw_assets.schemas.advice import ADVICE_SCHEMAS
from dvw_assets.schemas.answers import ANSWER_CLUSTERS, FORCED_ANSWERS, RAW_TRACES
from dvw_assets.schemas.columns import dtypes
from dvw_assets.schemas.problems import PROBLEM_SUBSET
from dvw_assets.schemas.results import RESULT_SCHEMAS, VOTE_SCORES
from dvw_assets.store.receipts import CheckResult

_COMPLETE = "every problem has its samples once each"
_SCHEMA = "schema"


def schemas_of(asset: str) -> dict[str, pa.DataFrameSchema]:
    if asset == "bootstrap_intervals":
        return RESULT_SCHEMAS | ADVICE_SCHEMAS
    single = [PROBLEM_SUBSET, RAW_TRACES, FORCED_ANSWERS, ANSWER_CLUSTERS, VOTE_SCORES]
    return {str(schema.name): schema for schema in single if schema.name == asset}


def check_names(asset: str) -> list[str]:
    """The schema check, then the study's own invariants, which Dagster shows one by one."""
    invariants = {
        "raw_traces": [_COMPLETE],
        "forced_answers": [check.name for check in FORCED_ANSWERS.checks[1:]],  # the first is the key
    }
    return [_SCHEMA, *invariants.get(asset, [])] if schemas_of(asset) else []


def describe_check(name: str) -> str:
    return (
        "Columns, types, ranges and keys fit the pandera schema."
        if name == _SCHEMA
        else f"{name.capitalize()}."
    )


def check_tables(
    asset: str, tables: dict[str, pl.DataFrame]
) -> tuple[dict[str, pl.DataFrame], dict[str, CheckResult]]:
    """The tables in their schemas' columns and types, and the result of each check."""
    faults: dict[str, list[str]] = {name: [] for name in check_names(asset) if name != _COMPLETE}
    typed = {}
    for name, table in tables.items():
        schema = schemas_of(asset)[name]
        typed[name] = table.select(pl.col(column).cast(dtype) for column, dtype in dtypes(schema).items())
        try:
            schema.validate(typed[name], lazy=True)
        except SchemaErrors as errors:
            for error in errors.schema_errors:
                check = getattr(error.check, "name", None)
                faults[check if check in faults else _SCHEMA].append(f"{name}: {str(error)[:500]}")
    rows = f"Holds for {sum(table.height for table in tables.values()):,} rows."
    return typed, {
        name: CheckResult(passed=not found, detail=" ".join(found) or rows) for name, found in faults.items()
    }


def completeness(problems: int, expected: int) -> dict[str, CheckResult]:
    detail = f"{problems} of {expected} problems are complete."
    return {_COMPLETE: CheckResult(passed=problems == expected, detail=detail)}
