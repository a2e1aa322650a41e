"""Stage records in Dagster's terms: keys, partitions, assets, checks and metadata."""

import re
from collections.abc import Mapping
from typing import Any

import dagster as dg
from pandera.polars import DataFrameSchema

from dvw_assets.pipeline.graph import column_origins
from dvw_assets.pipeline.preview import Excerpt, Markdown, column_notes, description
from dvw_assets.pipeline.stage import Stage
from dvw_assets.pipeline.standing import checks_of
from dvw_assets.store.layout import arm_folders
from dvw_assets.study import Partition, Study


def identifier(name: str) -> str:
    return re.sub(r"\W+", "_", name, flags=re.ASCII)


def asset_key(study: str, stage: str) -> dg.AssetKey:
    return dg.AssetKey([study, stage])


def partition_key(partition: Partition) -> dg.MultiPartitionKey:
    """Dagster allows two dimensions, so model and mode share one."""
    return dg.MultiPartitionKey({"arm": "/".join(arm_folders(partition.arm)), "level": str(partition.level)})


def partitions_def(study: Study) -> dg.MultiPartitionsDefinition:
    keys = [partition_key(each).keys_by_dimension for each in study.partitions]
    values = {name: list(dict.fromkeys(key[name] for key in keys)) for name in keys[0]}
    return dg.MultiPartitionsDefinition(
        {name: dg.StaticPartitionsDefinition(values[name]) for name in values}
    )


def stage_specs(study: Study, stage: Stage) -> tuple[dg.AssetSpec, list[dg.AssetCheckSpec]]:
    key, partitions = asset_key(study.name, stage.name), partitions_def(study) if stage.partitioned else None
    asset = dg.AssetSpec(
        key,
        deps=[asset_key(study.name, name) for name in stage.reads],
        description=description(study, stage),
        metadata=_columns(study, stage) if stage.name in stage.tables else None,
        code_version=stage.code_version,
        partitions_def=partitions,
        skippable=True,  # no output is yielded: it would give all partitions of a run one version
    )
    return asset, [
        dg.AssetCheckSpec(identifier(name), asset=key, description=words, partitions_def=partitions)
        for name, words in checks_of(stage).items()
    ]


def metadata_value(fact: object) -> Any:
    if isinstance(fact, Excerpt):
        return dg.MetadataValue.table([*map(dg.TableRecord, fact.rows.to_dicts())], _schema(fact.schema, {}))
    return dg.MetadataValue.md(str(fact)) if isinstance(fact, Markdown) else fact


def _columns(study: Study, stage: Stage) -> dict[str, Any]:
    def dependency(earlier: str, column: str) -> dg.TableColumnDep:
        return dg.TableColumnDep(asset_key(study.name, earlier), column)

    deps = {name: [dependency(*each.split(".")) for each in of] for name, of in column_origins(stage).items()}
    schema = _schema(stage.tables[stage.name], column_notes(stage))
    return {"dagster/column_schema": schema, "dagster/column_lineage": dg.TableColumnLineage(deps)}


def _schema(schema: DataFrameSchema, notes: Mapping[str, str]) -> dg.TableSchema:
    columns = []
    for name, column in schema.columns.items():
        words = f"{column.description}. {notes.get(name, '')}".strip()
        columns += [
            dg.TableColumn(name, str(column.dtype), words, dg.TableColumnConstraints(column.nullable))
        ]
    return dg.TableSchema(columns)
