"""The checks that a stage's schemas become."""

from collections.abc import Mapping

import polars as pl
from pandera.errors import SchemaErrors

from dvw_assets.pipeline.stage import Stage
from dvw_assets.schemas.columns import typed
from dvw_assets.store.receipts import CheckResult

SCHEMA_CHECK = "schema"


def schema_checks(stage: Stage) -> list[str]:
    """The schema check, then each rule of the table named after the stage. Its first rule is its key."""
    rules = stage.tables[stage.name].checks[1:] if stage.name in stage.tables else []
    return [SCHEMA_CHECK, *(rule.name for rule in rules)] if stage.schemas else []


def check_tables(
    stage: Stage, tables: Mapping[str, pl.DataFrame]
) -> tuple[dict[str, pl.DataFrame], dict[str, CheckResult]]:
    """The tables in their schemas' columns and types, and the result of each check."""
    faults: dict[str, list[str]] = {name: [] for name in schema_checks(stage)}
    tables = {name: typed(table, stage.tables[name]) for name, table in tables.items()}
    for name, table in tables.items():
        try:
            stage.tables[name].validate(table, lazy=True)
        except SchemaErrors as errors:
            for error in errors.schema_errors:
                check = getattr(error.check, "name", None)
                faults[check if check in faults else SCHEMA_CHECK].append(f"{name}: {str(error)[:500]}")
    rows = f"Holds for {sum(table.height for table in tables.values()):,} rows."
    return tables, {
        name: CheckResult(passed=not found, detail=" ".join(found) or rows) for name, found in faults.items()
    }
