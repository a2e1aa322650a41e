"""Descriptions, columns and previews, in the forms that Dagster's UI shows."""

import inspect
from collections.abc import Mapping
from typing import Any

import dagster as dg
import polars as pl

from dvw_assets.assets.keys import asset_key
from dvw_assets.pipeline.graph import column_origins
from dvw_assets.pipeline.preview import Markdown
from dvw_assets.pipeline.stage import Stage
from dvw_assets.study import Study

_MATERIALIZING = {
    "raw_traces": "Materializing it samples the chains that are missing, then rebuilds the results.",
    "forced_answers": "Materializing it alone forces answers at new caps from the stored chains.",
}
_IMPORTED = "These chains were imported. Nothing is sampled here; the import's notes are in the metadata."


def description(study: Study, stage: Stage) -> str:
    effect = _MATERIALIZING.get(stage.name, "")
    return f"{inspect.getdoc(stage.build)}\n\n{_IMPORTED if effect and study.imported else effect}".strip()


def column_metadata(study: Study, stage: Stage) -> dict[str, Any]:
    """The main table's columns with where each comes from, and a page on the columns of any other."""
    metadata: dict[str, Any] = {}
    if stage.name in stage.tables:
        origins, columns = column_origins(stage), []
        outside = " From the trace files." if stage.name in _MATERIALIZING else ""
        for name, column in stage.tables[stage.name].columns.items():
            source = f" From `{'`, `'.join(origins[name])}`." if origins[name] else outside
            constraints = dg.TableColumnConstraints(column.nullable)
            columns.append(
                dg.TableColumn(name, str(column.dtype), f"{column.description}.{source}", constraints)
            )
        metadata["dagster/column_schema"] = dg.TableSchema(columns)
        metadata["dagster/column_lineage"] = dg.TableColumnLineage(
            {name: [_column_dep(study, each) for each in sources] for name, sources in origins.items()}
        )
    lines = []
    for name, schema in stage.tables.items():
        if name != stage.name:
            lines += [f"\n### {name}\n\n{schema.description}\n"]
            lines += [f"- `{key}`: {column.description}" for key, column in schema.columns.items()]
    return metadata | ({"columns of each table": dg.MetadataValue.md("\n".join(lines))} if lines else {})


def as_metadata(facts: Mapping[str, object]) -> dict[str, Any]:
    return {label: _value(fact) for label, fact in facts.items()}


def _value(fact: object) -> object:
    if isinstance(fact, Markdown):
        return dg.MetadataValue.md(str(fact))
    if isinstance(fact, pl.DataFrame):
        schema = dg.TableSchema([dg.TableColumn(name, str(dtype)) for name, dtype in fact.schema.items()])
        return dg.MetadataValue.table([dg.TableRecord(row) for row in fact.to_dicts()], schema)
    return fact


def _column_dep(study: Study, source: str) -> dg.TableColumnDep:
    stage, _, column = source.partition(".")
    return dg.TableColumnDep(asset_key(study.name, stage), column)
