"""Dagster's names for a study's stages, partitions and checks."""

import re

import dagster as dg

from dvw_assets.store.layout import safe_name
from dvw_assets.study import Arm, Partition, Study


def asset_key(study: str, stage: str) -> dg.AssetKey:
    return dg.AssetKey([study, stage])


def file_key(study: str, file: str) -> dg.AssetKey:
    return dg.AssetKey([study, identifier(file)])


def identifier(name: str) -> str:
    return re.sub(r"\W+", "_", name, flags=re.ASCII)


def partition_key(partition: Partition) -> dg.MultiPartitionKey:
    return dg.MultiPartitionKey({"arm": _arm_key(partition.arm), "level": str(partition.level)})


def partitions_def(study: Study) -> dg.MultiPartitionsDefinition:
    """Dagster allows two dimensions, so model and mode share one."""
    return dg.MultiPartitionsDefinition(
        {
            "arm": dg.StaticPartitionsDefinition([_arm_key(arm) for arm in study.arms]),
            "level": dg.StaticPartitionsDefinition([str(level) for level in study.levels]),
        }
    )


def _arm_key(arm: Arm) -> str:
    return f"{safe_name(arm.model)}/{safe_name(arm.mode)}"
