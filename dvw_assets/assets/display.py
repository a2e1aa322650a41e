"""Descriptions, columns and previews, in the forms that Dagster's UI shows."""

import inspect
import textwrap
from collections.abc import Mapping
from typing import Any

import dagster as dg
from pandera.polars import DataFrameSchema

from dvw_assets.assets.keys import asset_key
from dvw_assets.pipeline.graph import column_origins
from dvw_assets.pipeline.preview import Excerpt, Markdown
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
    """The columns of the stage's main table, with where each comes from."""
    if stage.name not in stage.tables:
        return {}
    origins = column_origins(stage)
    outside = " From the trace files." if stage.name in _MATERIALIZING else ""
    notes = {name: f" From `{'`, `'.join(each)}`." if each else outside for name, each in origins.items()}
    deps = {name: [_column_dep(study, source) for source in each] for name, each in origins.items()}
    return {
        "dagster/column_schema": _table_schema(stage.tables[stage.name], notes),
        "dagster/column_lineage": dg.TableColumnLineage(deps),
    }


def mistake(message: str) -> str:
    """As Markdown that shows the message as it is."""
    shown = textwrap.indent(textwrap.fill(message, 90), "    ")
    return f"This study cannot be opened. Mend it, then reload the definitions.\n\n{shown}"


def as_metadata(facts: Mapping[str, object]) -> dict[str, Any]:
    return {label: _value(fact) for label, fact in facts.items()}


def _value(fact: object) -> object:
    if isinstance(fact, Markdown):
        return dg.MetadataValue.md(str(fact))
    if isinstance(fact, Excerpt):
        records = [dg.TableRecord(row) for row in fact.rows.to_dicts()]
        return dg.MetadataValue.table(records, _table_schema(fact.schema, {}))
    return fact


def _table_schema(schema: DataFrameSchema, notes: Mapping[str, str]) -> dg.TableSchema:
    return dg.TableSchema(
        [
            dg.TableColumn(
                name,
                str(column.dtype),
                f"{column.description}.{notes.get(name, '')}",
                dg.TableColumnConstraints(column.nullable),
            )
            for name, column in schema.columns.items()
        ]
    )


def _column_dep(study: Study, source: str) -> dg.TableColumnDep:
    stage, _, column = source.partition(".")
    return dg.TableColumnDep(asset_key(study.name, stage), column)
