"""A stage as one record, and all that its function is handed."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path, PurePath
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, Protocol

import polars as pl

from dvw_assets.pipeline.code import code_version
from dvw_assets.pipeline.project import Project
from dvw_assets.pipeline.stored_partition import StoredPartition
from dvw_assets.store.receipts import CheckResult, Receipt
from dvw_assets.study import Partition, Study

if TYPE_CHECKING:
    from pandera.polars import DataFrameSchema

EVERY_SETTING = tuple(Study.model_fields)


@dataclass(frozen=True)
class Product:
    """What a stage's function returns."""

    tables: Mapping[str, pl.DataFrame] = field(default_factory=dict)  # each under its schema's name
    files: Iterable[tuple[str, bytes]] = ()  # paths within the report's folder; written as they come
    metadata: Mapping[str, Any] = field(default_factory=dict)  # JSON, for the receipt and the lineage view
    checks: Mapping[str, CheckResult] = field(default_factory=dict)  # one for each of `Stage.warnings`


@dataclass(frozen=True)
class Stage:
    """Versions, staleness and Dagster's graph all come from this record.

    The function gives the stage its name and description. Its module's imports give the stage's code.
    """

    build: Callable[["Inputs"], Product]
    reads: tuple[str, ...] = ()  # earlier stages
    settings: tuple[str, ...] = ()  # keys of the study
    files: tuple[str, ...] = ()  # files that the user may keep in the study's folder
    partitioned: bool = False
    folder: str | None = None  # within the report's folder: for bulk that the function writes itself
    # "module:NAME" of a schema, or of a dict of them. Named in text, since pandera is slow to import.
    schemas: tuple[str, ...] = ()
    # For a column that is not copied from an earlier stage: the "stage.column"s that it is made from.
    origins: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    warnings: tuple[str, ...] = ()  # checks whose failure is shown, and stops nothing
    # Something in JSON that changes with whatever else the function takes from outside the graph.
    fingerprint: Callable[["Inputs"], object] = lambda _: None

    @property
    def name(self) -> str:
        return self.build.__name__

    @property
    def code_version(self) -> str:
        return code_version(self.build.__module__)

    @cached_property
    def tables(self) -> dict[str, "DataFrameSchema"]:
        found = [resolve_name(reference) for reference in self.schemas]
        schemas = [one for each in found for one in (each.values() if isinstance(each, dict) else [each])]
        return {schema.name: schema for schema in schemas}


class UndeclaredReadError(Exception):
    """A stage asked for something that its record does not list."""


class Shelf(Protocol):
    """Where inputs are fetched from: the pipeline."""

    project: Project

    @property
    def subset(self) -> pl.DataFrame: ...
    def stored(self, partition: Partition) -> StoredPartition: ...
    def partitions_of(self, stage: str, within: Partition | None) -> list[Partition | None]: ...
    def ensure(self, stage: str, partition: Partition | None = None) -> Receipt: ...
    def tables(self, stage: str, partition: Partition | None = None) -> dict[str, pl.DataFrame]: ...
    def files(self, stage: str, partition: Partition | None = None) -> dict[str, bytes]: ...


class Inputs:
    """What one stage declares, and nothing else. A partitioned stage sees only its own partition."""

    def __init__(self, stage: Stage, partition: Partition | None, shelf: Shelf) -> None:
        self._stage = stage
        self._partition = partition
        self._shelf = shelf

    @property
    def partition(self) -> Partition:
        assert self._partition, f"{self._stage.name} is not partitioned"
        return self._partition

    @cached_property
    def study(self) -> Study:
        """With the declared settings alone: to read another raises AttributeError."""
        study = _in_view(self._shelf.project, self._partition)
        for key in set(EVERY_SETTING) - set(self._stage.settings):
            del vars(study)[key]
        return study

    def problems(self) -> pl.DataFrame:
        """The study's problems, or those of the partition's level."""
        self._require("problem_subset", (self._stage.name, *self._stage.reads))
        problems = self._shelf.subset
        return problems.filter(level=self._partition.level) if self._partition else problems

    def traces(self, partition: Partition | None = None) -> StoredPartition:
        """The trace files behind `raw_traces`. A stage without partitions says whose."""
        self._require("raw_traces", (self._stage.name, *self._stage.reads))
        return self._shelf.stored(self._partition or partition or self.partition)

    def table(self, stage: str, name: str | None = None, **narrowed: pl.Expr) -> pl.DataFrame:
        """A table of an earlier stage, over all partitions in view: by default the one named after it.

        Columns are `narrowed` in each partition, so that their bulk is never in memory at once.
        """
        if stage == "problem_subset":
            return self.problems()
        parts = (self._shelf.tables(stage, each)[name or stage] for each in self._parts(stage))
        return pl.concat(part.with_columns(**narrowed) for part in parts)

    def tables(self, stage: str) -> dict[str, pl.DataFrame]:
        names = self._shelf.tables(stage, self._parts(stage)[0])
        return {name: self.table(stage, name) for name in names}

    def files(self, stage: str) -> dict[str, bytes]:
        """What an earlier stage wrote, by file name."""
        [partition] = self._parts(stage)
        return self._shelf.files(stage, partition)

    def metadata(self, stage: str) -> list[dict[str, Any]]:
        """An earlier stage's, one for each partition in view, with its model, mode and level."""
        return [
            (each._asdict() if each else {}) | self._shelf.ensure(stage, each).metadata
            for each in self._parts(stage)
        ]

    def path(self, name: str) -> Path:
        """A declared file in the study's folder. It need not exist."""
        self._require(name, self._stage.files)
        return self._shelf.project.folder.root / name

    def own_folder(self) -> Path:
        assert self._stage.folder, f"{self._stage.name} declares no folder"
        return self._shelf.project.folder.report / self._stage.folder

    def _parts(self, stage: str) -> list[Partition | None]:
        self._require(stage, self._stage.reads)
        return self._shelf.partitions_of(stage, self._partition)

    def _require(self, name: str, declared: Iterable[str]) -> None:
        if name not in declared:
            raise UndeclaredReadError(f"{self._stage.name} does not declare that it reads {name}")


def _in_view(project: Project, partition: Partition | None) -> Study:
    """A copy without other arms, and without what belongs to one machine: paths, servers, engine options."""

    def last_name(source: str) -> str:
        is_path = source.startswith((".", "~")) or PurePath(source).is_absolute()
        return PurePath(source).name if is_path or (project.base / source).exists() else source

    study = project.study
    models = [
        model.model_copy(update={"id": last_name(model.id), "server": None, "vllm": {}})
        for model in study.models
        if not partition or model.name == partition.model
    ]
    modes = {partition.mode: study.modes[partition.mode]} if partition else study.modes
    problems = study.problems.model_copy(update={"source": last_name(study.problems.source)})
    return study.model_copy(update={"models": models, "modes": modes, "problems": problems})
