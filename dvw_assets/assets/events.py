"""Receipts in Dagster's terms: keys, metadata and check names."""

import base64
import json
from typing import Any

import dagster as dg

from dvw_assets.pipeline.graph import STAGES
from dvw_assets.pipeline.pipeline import Pipeline
from dvw_assets.store.layout import safe_name
from dvw_assets.store.receipts import Receipt
from dvw_assets.study import Arm, Partition, Study


def asset_key(study: Study, asset: str) -> dg.AssetKey:
    return dg.AssetKey([study.name, asset])


def arm_key(arm: Arm) -> str:
    return f"{safe_name(arm.model)}/{safe_name(arm.mode)}"


def partition_key(partition: Partition) -> dg.MultiPartitionKey:
    return dg.MultiPartitionKey({"arm": arm_key(partition.arm), "level": str(partition.level)})


def identifier(name: str) -> str:
    return name.replace(" ", "_").replace("-", "_")


def column_schema(asset: str) -> dict[str, dg.TableSchema]:
    schemas = STAGES[asset].tables
    if not (schema := schemas.get(asset, schemas.get("surface"))):
        return {}
    columns = [
        dg.TableColumn(
            name, str(column.dtype), column.description, dg.TableColumnConstraints(column.nullable)
        )
        for name, column in schema.columns.items()
    ]
    return {"dagster/column_schema": dg.TableSchema(columns)}


def event_metadata(pipeline: Pipeline, asset: str, receipt: Receipt) -> dict[str, Any]:
    metadata = dict(receipt.metadata)
    if asset == "raw_traces":
        metadata["provenance"] = dg.MetadataValue.json([json.loads(each) for each in metadata["provenance"]])
    if asset == "figures":
        for name, image in pipeline.files(asset).items():
            if name.endswith(".png"):
                source = f"data:image/png;base64,{base64.b64encode(image).decode()}"
                metadata[name] = dg.MetadataValue.md(f"![{name}]({source})")
    if asset == "report":
        metadata["page"] = dg.MetadataValue.path(pipeline.project.folder.report / "index.html")
    return metadata
