"""What the trace files of one partition hold, set against what the study asks for."""

from collections.abc import Collection, Iterable, Sequence
from functools import cached_property

import polars as pl

from dvw_assets.identity import Identity
from dvw_assets.pipeline.project import Project
from dvw_assets.schemas.stored import CHAIN_KEY
from dvw_assets.store.trace_files import TraceFile, list_trace_files, problem_key
from dvw_assets.store.traces import ID_COLUMNS, read_chains, read_traces
from dvw_assets.study import Partition


def chains_of(rows: pl.DataFrame, partition: Partition) -> pl.DataFrame:
    """One row per chain, as its latest file has it."""
    facts = rows.select(*CHAIN_KEY, "length_tokens", "stopped", "score", "source_correct")
    latest = facts.unique(CHAIN_KEY, keep="last", maintain_order=True)
    return latest.with_columns(pl.lit(value).alias(name) for name, value in partition._asdict().items())


def cuts_of(rows: pl.DataFrame, partition: Partition) -> pl.DataFrame:
    cuts = rows.select(*CHAIN_KEY, "cuts").explode("cuts", empty_as_null=False).unnest("cuts")
    return cuts.join(chains_of(rows, partition), on=CHAIN_KEY).sort("problem_id", "sample", "cap")


class StoredPartition:
    """Get one from `StoredStudy`, which has checked its files and their identity."""

    def __init__(self, project: Project, partition: Partition, problems: pl.DataFrame) -> None:
        self.partition = partition
        self.directory = project.folder.traces_of(partition)
        self.problems = problems.filter(pl.col("level") == partition.level)
        self._study = project.study
        listed = list_trace_files(self.directory)
        self.keys = {
            row[0]: problem_key(*row) for row in self.problems.select("problem_id", "question").rows()
        }
        # By problem id, oldest first. Their names change whenever the problem's chains do.
        self.files = {problem_id: listed[key] for problem_id, key in self.keys.items() if key in listed}
        self.expected_problems = self.problems.height
        self.identity = Identity()  # what its own chains show

    @property
    def all_files(self) -> list[TraceFile]:
        return [file for files in self.files.values() for file in files]

    def forget(self, lost: Collection[TraceFile]) -> None:
        """Each problem that has one of these files."""
        self.files = {
            problem: files for problem, files in self.files.items() if not any(file in lost for file in files)
        }

    def release(self) -> None:
        """Frees the tables that were read. They are read again if need be."""
        for name in ("rows", "cuts", "chains"):
            vars(self).pop(name, None)

    def whole_chains(
        self, problem_ids: Iterable[str] | None = None, *, without: Sequence[str] = ID_COLUMNS
    ) -> pl.DataFrame:
        """One row per chain that the study asks for, in a trace file's columns, with the cuts it asks for."""
        chosen = self.files if problem_ids is None else problem_ids
        chains = read_chains((file for each in chosen for file in self.files.get(each, [])), without=without)
        asked = pl.col("cuts").list.filter(pl.element().struct.field("cap").is_in(self._study.caps))
        chains = chains.with_columns(asked)
        if not self._study.imported:
            for_sample = self.cuts.group_by(CHAIN_KEY).agg(caps=pl.len())  # a taper drops the largest
            chains = chains.join(for_sample, on=CHAIN_KEY, maintain_order="left")
            chains = chains.with_columns(pl.col("cuts").list.head("caps")).drop("caps")
        return chains.filter(pl.col("cuts").list.len() > 0)

    @cached_property
    def rows(self) -> pl.DataFrame:
        return read_traces(self.all_files)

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
        return chains_of(self.rows, self.partition).join(self.cuts, on=CHAIN_KEY, how="semi").sort(CHAIN_KEY)

    @cached_property
    def complete_problems(self) -> set[str]:
        if self._study.imported or not self.files:
            return set(self.files)
        cuts = sum(map(self._study.samples_at, self._study.caps))
        return set(self.cuts.group_by("problem_id").len().filter(pl.col("len") == cuts)["problem_id"])
