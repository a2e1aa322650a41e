"""Builds what is missing or stale from the stored traces. It never generates."""

import io
from collections.abc import Callable, Iterator
from functools import cached_property
from pathlib import Path

import polars as pl
from filelock import BaseFileLock, FileLock

from dvw_assets.errors import UserError
from dvw_assets.pipeline.catalog import Project
from dvw_assets.pipeline.graph import ASSETS, code_digest
from dvw_assets.pipeline.problem_subset import current_problems, ensure_problems
from dvw_assets.pipeline.stored_partition import StoredPartition, sampling_settings
from dvw_assets.store.layout import digest, partition_path
from dvw_assets.store.receipts import Receipt, read_receipt, write_with_receipt
from dvw_assets.store.trace_files import TraceFile, set_aside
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
        self.damaged: list[TraceFile] = []
        self._say = say
        self._read_only = read_only  # for versions and receipts alone
        self._receipts: dict[Target, Receipt] = {}
        self._tables: dict[Target, dict[str, pl.DataFrame]] = {}
        self._versions: dict[Target, str] = {}
        self._stored: dict[Partition, StoredPartition] = {}

    @cached_property
    def _lock(self) -> BaseFileLock:
        return FileLock(self.project.folder.derived / "build.lock")

    def problems(self) -> pl.DataFrame:
        return self.table("problem_subset")

    def graded(self) -> pl.DataFrame:
        return self.whole("answer_clusters")

    def whole(self, asset: str) -> pl.DataFrame:
        return pl.concat(self.table(asset, partition) for partition in self.study.partitions)

    def table(self, asset: str, partition: Partition | None = None) -> pl.DataFrame:
        return self.tables(asset, partition)[asset]

    def targets(self) -> Iterator[Target]:
        """Every asset and partition, upstream first."""
        for asset in ASSETS.values():
            yield from ((asset.name, each) for each in self.partitions_of(asset.name, None))

    def partitions_of(self, asset: str, within: Partition | None) -> list[Partition | None]:
        if not ASSETS[asset].partitioned:
            return [None]
        return [within] if within else list(self.study.partitions)

    @cached_property
    def subset(self) -> pl.DataFrame:
        return (current_problems if self._read_only else ensure_problems)(self.project)

    def stored(self, partition: Partition) -> StoredPartition:
        while partition not in self._stored:
            stored = StoredPartition(self.project, partition, self.subset)
            damaged = stored.drop_damaged()
            self.damaged += damaged
            if self._read_only or not damaged:  # else look again: a rival may take the file's place
                self._stored[partition] = stored
            for file in [] if self._read_only else damaged:
                cure = "Import again to restore it" if self.study.imported else "It will be generated again"
                target = set_aside(self.project.folder, file)
                self._say(f"{file.path} is damaged, and was moved to {target.parent}. {cure}.")
        return self._stored[partition]

    def version(self, asset: str, partition: Partition | None = None) -> str:
        """A hash of all that the asset is made from, known without building anything."""
        if (asset, partition) not in self._versions:
            upstream = [
                self.version(name, each)
                for name in ASSETS[asset].upstream
                for each in self.partitions_of(name, partition)
                if name != "problem_subset"  # each partition hashes its own problems
            ]
            code = [code_digest(package) for package in ASSETS[asset].code]
            self._versions[asset, partition] = digest(asset, upstream, code, self._inputs(asset, partition))
        return self._versions[asset, partition]

    def _inputs(self, asset: str, partition: Partition | None) -> object:
        study = self.study
        if asset == "problem_subset":
            return self.subset.rows()
        if asset == "raw_traces" and partition:
            stored = self.stored(partition)
            files = [file.digest for files in stored.files.values() for file in files]
            design = study.caps, study.samples, study.taper
            return partition, files, stored.expected_problems, design, sampling_settings(study, partition.arm)
        if asset == "answer_clusters" and partition:
            return self.stored(partition).problems["gold"].to_list()
        if asset == "vote_scores":
            return study.budget
        if asset == "bootstrap_intervals":
            return study.model_dump_json(exclude={"problems": {"source"}, "models": {"__all__": {"id"}}})
        return None

    def receipt(self, asset: str, partition: Partition | None = None) -> Receipt | None:
        """The last build's receipt, if the asset is not stale."""
        if (asset, partition) in self._receipts:
            return self._receipts[asset, partition]
        receipt = read_receipt(self._place(asset, partition) / "receipt.json")
        if receipt and receipt.version == self.version(asset, partition):
            return receipt if receipt.files_are_intact(self.project.folder.root) else None
        return None

    def attempt(self, asset: str, partition: Partition | None = None) -> Receipt:
        """Build the asset if it is stale. The receipt says whether its checks let it be written."""
        if (asset, partition) not in self._receipts:
            with self._lock:
                receipt = self.receipt(asset, partition) or self._build(asset, partition)
            self._receipts[asset, partition] = receipt
        return self._receipts[asset, partition]

    def ensure(self, asset: str, partition: Partition | None = None) -> Receipt:
        receipt = self.attempt(asset, partition)
        if receipt.refused:
            raise UserError(f"{asset} of {partition or self.study.name} fails its checks. {receipt.faults}")
        return receipt

    def ensure_traces(self) -> dict[Partition, Receipt]:
        """Refuses settings that differ from those of any stored chain."""
        return {partition: self.ensure("raw_traces", partition) for partition in self.study.partitions}

    def ensure_all(self) -> None:
        with self._lock:
            for target in self.targets():
                self.ensure(*target)

    def files(self, asset: str, partition: Partition | None = None) -> dict[str, bytes]:
        """What the asset wrote, by file name."""
        with self._lock:
            self._receipts.pop((asset, partition), None)  # another process may have built since
            paths = [self.project.folder.root / name for name in self.ensure(asset, partition).files]
            return {path.name: path.read_bytes() for path in paths}

    def tables(self, asset: str, partition: Partition | None = None) -> dict[str, pl.DataFrame]:
        self.ensure(asset, partition)
        if (asset, partition) not in self._tables:
            from dvw_assets.pipeline.checks import schemas_of

            tables = {
                Path(name).stem: pl.read_parquet(data) for name, data in self.files(asset, partition).items()
            }
            for name, table in tables.items():
                schemas_of(asset)[name].validate(table)
            self._tables[asset, partition] = tables
        return self._tables[asset, partition]

    def _place(self, asset: str, partition: Partition | None) -> Path:
        return self.project.folder.derived / asset / (partition_path(partition) if partition else "")

    def _build(self, asset: str, partition: Partition | None) -> Receipt:
        from dvw_assets.pipeline import builders
        from dvw_assets.pipeline.checks import check_tables, completeness

        product: builders.Product = getattr(builders, asset)(self, *filter(None, [partition]))
        tables, checks = check_tables(asset, product.tables)
        refused = not all(check.passed for check in checks.values())
        root, place = self.project.folder.root, self._place(asset, partition)
        files = {path.relative_to(root).as_posix(): content for path, content in product.files.items()}
        for name, table in {} if refused else tables.items():
            buffer = io.BytesIO()
            table.write_parquet(buffer, compression_level=1)
            files[(place / f"{name}.parquet").relative_to(root).as_posix()] = buffer.getvalue()
        metadata = dict(product.metadata)
        if asset in tables:
            metadata["dagster/row_count"] = tables[asset].height
        if asset == "raw_traces":
            checks |= completeness(metadata["problems"], metadata["expected_problems"])
        receipt = Receipt(
            version=self.version(asset, partition), metadata=metadata, checks=checks, refused=refused
        )
        self._tables[asset, partition] = tables
        self.built.append((asset, partition))
        return write_with_receipt(root, files, place / "receipt.json", receipt)
