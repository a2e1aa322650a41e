"""What the trace files of one partition hold, set against what the study asks for."""

import json
from functools import cached_property
from pathlib import PurePath
from typing import Any

import polars as pl

from dvw_assets.errors import UserError
from dvw_assets.pipeline.catalog import Project
from dvw_assets.store.trace_files import TraceFile, list_trace_files, problem_key
from dvw_assets.store.traces import read_traces
from dvw_assets.study import Arm, Partition, Study

_CHAIN = ["problem_id", "sample", "told_cap"]


def sampling_settings(study: Study, arm: Arm) -> dict[str, Any]:
    """All that shapes an arm's chains and answers. Chains made under other settings never mix with them."""
    model = study.model_named(arm.model)
    return {
        "model": PurePath(model.id).name,  # a folder may move, and the hub's commit is checked apart
        **model.model_dump(include={"thinking_start", "thinking_end"}),
        **{key: model.vllm[key] for key in ("quantization", "kv_cache_dtype") if key in model.vllm},
        **study.modes[arm.mode].model_dump(exclude={"compare_with"}),
        **study.model_dump(include={"seed", "forcing_tokens"}),
    }


def chains_of(rows: pl.DataFrame, partition: Partition) -> pl.DataFrame:
    """One row per chain, as its latest file has it."""
    latest = rows.select(*_CHAIN, "length_tokens", "stopped").unique(_CHAIN, keep="last", maintain_order=True)
    return latest.with_columns(pl.lit(value).alias(name) for name, value in partition._asdict().items())


def cuts_of(rows: pl.DataFrame, partition: Partition) -> pl.DataFrame:
    cuts = rows.select(*_CHAIN, "cuts").explode("cuts", empty_as_null=False).unnest("cuts")
    return cuts.join(chains_of(rows, partition), on=_CHAIN).sort("problem_id", "sample", "cap")


class StoredPartition:
    def __init__(self, project: Project, partition: Partition, problems: pl.DataFrame) -> None:
        self.partition = partition
        self.directory = project.folder.traces_of(partition)
        self.problems = problems.filter(pl.col("level") == partition.level)
        self._study = project.study
        listed = list_trace_files(self.directory)
        keys = {row[0]: problem_key(*row) for row in self.problems.select("problem_id", "question").rows()}
        self.files = {problem_id: listed[key] for problem_id, key in keys.items() if key in listed}

    def drop_damaged(self) -> list[TraceFile]:
        """Forget each problem that has a damaged file, and return those files."""
        damaged = [file for files in self.files.values() for file in files if not file.is_intact()]
        keys = {file.key for file in damaged}
        self.files = {problem: files for problem, files in self.files.items() if files[0].key not in keys}
        return damaged

    @property
    def expected_problems(self) -> int:
        return len(self.files) if self._study.imported else self.problems.height

    @cached_property
    def rows(self) -> pl.DataFrame:
        rows = read_traces(file for files in self.files.values() for file in files)
        if not self._study.imported:
            for settings in rows["settings"].unique():
                self._refuse_other_settings(json.loads(settings))
        return rows

    @cached_property
    def cuts(self) -> pl.DataFrame:
        """Those that the study asks for. A smaller study than is stored just leaves the rest unread."""
        samples = {cap: self._study.samples_at(cap) for cap in self._study.caps}
        wanted = pl.col("cap").replace_strict(samples, default=0, return_dtype=pl.Int32)
        cuts = cuts_of(self.rows, self.partition)
        if self._study.imported:
            return cuts.filter(wanted > 0)
        return cuts.filter(pl.col("sample") < wanted)

    @cached_property
    def chains(self) -> pl.DataFrame:
        return chains_of(self.rows, self.partition).join(self.cuts, on=_CHAIN, how="semi").sort(_CHAIN)

    @cached_property
    def complete_problems(self) -> set[str]:
        if self._study.imported or not self.files:
            return set(self.files)
        cuts = sum(map(self._study.samples_at, self._study.caps))
        return set(self.cuts.group_by("problem_id").len().filter(pl.col("len") == cuts)["problem_id"])

    def _refuse_other_settings(self, stored: dict[str, Any]) -> None:
        asked = sampling_settings(self._study, self.partition.arm)
        differences = [
            f"\n  {key}: {stored.get(key)!r} is stored, and the study now says {asked.get(key)!r}"
            for key in sorted(stored.keys() | asked.keys())
            if stored.get(key) != asked.get(key)
        ]
        if differences:
            raise UserError(
                f"The chains in {self.directory} were sampled with other settings:{''.join(differences)}\n"
                "Nothing was changed. Put the old values back, or give the new settings a mode or "
                f"study of their own (`dvw init NAME --from {self._study.name}`)."
            )
