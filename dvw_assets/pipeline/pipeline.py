"""Builds what is missing or stale from the stored traces. It never generates."""

import io
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property
from itertools import chain
from pathlib import Path

import polars as pl
from filelock import FileLock

from dvw_assets.errors import UserError
from dvw_assets.pipeline.graph import STAGES
from dvw_assets.pipeline.problem_subset import current_problems, ensure_problems
from dvw_assets.pipeline.project import Project
from dvw_assets.pipeline.stage import Inputs
from dvw_assets.pipeline.stored_partition import StoredPartition
from dvw_assets.pipeline.stored_study import StoredStudy
from dvw_assets.store.layout import content_digest, digest, partition_path
from dvw_assets.store.receipts import Receipt, read_receipt, write_with_receipt
from dvw_assets.study import Partition

Target = tuple[str, Partition | None]


class Pipeline:
    """Sees the traces as they were when it first looked. Make another after generating."""

    def __init__(
        self, project: Project, say: Callable[[str], None] = print, *, read_only: bool = False
    ) -> None:
        self.project = project
        self.study = project.study
        self.built: list[Target] = []
        self.say = say
        self.read_only = read_only  # then what it builds stays in memory
        self._receipts: dict[Target, Receipt] = {}
        self._tables: dict[Target, dict[str, pl.DataFrame]] = {}
        self._versions: dict[Target, str] = {}
        self._level_versions: dict[int, str] = {}

    @cached_property
    def _lock(self) -> AbstractContextManager[object]:
        return nullcontext() if self.read_only else FileLock(self.project.folder.derived / "build.lock")

    def problems(self) -> pl.DataFrame:
        return self.table("problem_subset")

    def graded(self) -> pl.DataFrame:
        return self.whole("answer_clusters")

    def whole(self, stage: str) -> pl.DataFrame:
        return pl.concat(self.table(stage, partition) for partition in self.study.partitions)

    def table(self, stage: str, partition: Partition | None = None) -> pl.DataFrame:
        return self.tables(stage, partition)[stage]

    def targets(self) -> Iterator[Target]:
        """Every stage and partition, upstream first."""
        for stage in STAGES.values():
            yield from ((stage.name, each) for each in self.partitions_of(stage.name, None))

    def partitions_of(self, stage: str, within: Partition | None) -> list[Partition | None]:
        if not STAGES[stage].partitioned:
            return [None]
        return [within] if within else list(self.study.partitions)

    @cached_property
    def subset(self) -> pl.DataFrame:
        return (current_problems if self.read_only else ensure_problems)(self.project)

    @cached_property
    def store(self) -> StoredStudy:
        return StoredStudy(self.project, self.subset, self.say, read_only=self.read_only)

    def stored(self, partition: Partition) -> StoredPartition:
        return self.store.partitions[partition]

    def version(self, stage: str, partition: Partition | None = None) -> str:
        """A hash of all that the stage declares, known without building anything."""
        if (stage, partition) not in self._versions:
            record = STAGES[stage]
            inputs = Inputs(record, partition, self)
            self._versions[stage, partition] = digest(
                stage,
                partition,
                record.code_version,
                [self._version_for(partition, *each) for each in self.upstream(stage, partition)],
                inputs.study.model_dump(mode="json", include=set(record.settings)),
                [
                    path.exists() and content_digest(path.read_bytes())
                    for path in map(inputs.path, record.files)
                ],
                record.fingerprint(inputs),
            )
        return self._versions[stage, partition]

    def _version_for(self, reader: Partition | None, stage: str, partition: Partition | None) -> str:
        """A partition sees only its level's problems, so an edit to another level leaves it current."""
        if reader and stage == "problem_subset":
            if reader.level not in self._level_versions:
                record = STAGES[stage]
                problems = record.fingerprint(Inputs(record, reader, self))
                self._level_versions[reader.level] = digest(record.code_version, problems)
            return self._level_versions[reader.level]
        return self.version(stage, partition)

    def upstream(self, stage: str, partition: Partition | None) -> list[Target]:
        return [(name, each) for name in STAGES[stage].reads for each in self.partitions_of(name, partition)]

    def receipt(self, stage: str, partition: Partition | None = None) -> Receipt | None:
        """The last build's receipt, if the stage is not stale."""
        if (stage, partition) in self._receipts:
            return self._receipts[stage, partition]
        receipt = read_receipt(self._place(stage, partition) / "receipt.json")
        if receipt and receipt.version == self.version(stage, partition):
            return receipt if receipt.files_are_intact(self.project.folder.root) else None
        return None

    def attempt(self, stage: str, partition: Partition | None = None) -> Receipt:
        """Build the stage if it is stale. The receipt says whether its checks let it be written."""
        if (stage, partition) not in self._receipts:
            with self._lock:
                receipt = self.receipt(stage, partition) or self._build(stage, partition)
            self._receipts[stage, partition] = receipt
        return self._receipts[stage, partition]

    def ensure(self, stage: str, partition: Partition | None = None) -> Receipt:
        receipt = self.attempt(stage, partition)
        if receipt.refused:
            raise UserError(f"{stage} of {partition or self.study.name} fails its checks. {receipt.faults}")
        return receipt

    def ensure_traces(self) -> dict[Partition, Receipt]:
        """Refuses settings that differ from those of any stored chain."""
        return {partition: self.ensure("raw_traces", partition) for partition in self.study.partitions}

    def ensure_all(self) -> None:
        with self._lock:
            for target in self.targets():
                self.ensure(*target)

    def files(self, stage: str, partition: Partition | None = None) -> dict[str, bytes]:
        """What the stage wrote, by file name."""
        with self._lock:
            self._receipts.pop((stage, partition), None)  # another process may have built since
            paths = [self.project.folder.root / name for name in self.ensure(stage, partition).files]
            return {path.name: path.read_bytes() for path in paths}

    def tables(self, stage: str, partition: Partition | None = None) -> dict[str, pl.DataFrame]:
        self.ensure(stage, partition)
        if (stage, partition) in self._tables:
            return self._tables[stage, partition]
        tables = {
            Path(name).stem: pl.read_parquet(content)
            for name, content in self.files(stage, partition).items()
            if name.endswith(".parquet")
        }
        if not partition:  # partitions are the bulk, and quick to read again
            self._tables[stage, partition] = tables
        return tables

    def _place(self, stage: str, partition: Partition | None) -> Path:
        return self.project.folder.derived / stage / (partition_path(partition) if partition else "")

    def _build(self, stage: str, partition: Partition | None) -> Receipt:
        from dvw_assets.pipeline.checks import check_tables

        record, folder, place = STAGES[stage], self.project.folder, self._place(stage, partition)
        for earlier in self.upstream(stage, partition):
            self.ensure(*earlier)
        product = record.build(Inputs(record, partition, self))
        tables, checks = check_tables(record, product.tables)
        receipt = Receipt(
            version=self.version(stage, partition),
            metadata=dict(product.metadata),
            checks=checks | {name: product.checks[name] for name in record.warnings},
            rows={name: table.height for name, table in tables.items()},
            refused=not all(check.passed for check in checks.values()),
        )
        files = chain(
            ((place / f"{name}.parquet", _parquet(table)) for name, table in tables.items()),
            ((folder.report / name, content) for name, content in product.files),
        )
        if self.read_only or not partition:
            self._tables[stage, partition] = tables
        self.built.append((stage, partition))
        if self.read_only:
            return receipt
        return write_with_receipt(
            folder.root, () if receipt.refused else files, place / "receipt.json", receipt
        )


def _parquet(table: pl.DataFrame) -> bytes:
    buffer = io.BytesIO()
    table.write_parquet(buffer, compression_level=1)
    return buffer.getvalue()
