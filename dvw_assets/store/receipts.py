"""What is kept of each build: its version, its files and how its checks went."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import BaseModel, ValidationError

from dvw_assets.store.atomic import write_atomically
from dvw_assets.store.layout import content_digest


class CheckResult(BaseModel):
    passed: bool
    detail: str


class Written(NamedTuple):
    digest: str
    size: int
    modified_ns: int

    def is_at(self, path: Path) -> bool:
        """Reads the file only if it has been touched."""
        try:
            status = path.stat()
        except FileNotFoundError:
            return False
        untouched = (status.st_size, status.st_mtime_ns) == (self.size, self.modified_ns)
        return untouched or content_digest(path.read_bytes()) == self.digest


class Receipt(BaseModel):
    version: str
    metadata: dict[str, Any]
    checks: dict[str, CheckResult]
    rows: dict[str, int]  # by table
    files: dict[str, Written] = {}  # by path within the study's folder
    refused: bool = False  # a table broke its schema, so nothing was written

    @property
    def faults(self) -> str:
        return " ".join(check.detail for check in self.checks.values() if not check.passed)

    def files_are_intact(self, root: Path) -> bool:
        return all(written.is_at(root / name) for name, written in self.files.items())


def read_receipt(path: Path) -> Receipt | None:
    try:
        return Receipt.model_validate_json(path.read_bytes())
    except (FileNotFoundError, ValidationError):
        return None


def write_with_receipt(
    root: Path, files: Iterable[tuple[Path, bytes]], path: Path, receipt: Receipt
) -> Receipt:
    """Replace the last build's files. The receipt goes last, so an interrupted build stays stale."""
    previous, written = read_receipt(path), {}
    for file, content in files:
        write_atomically(file, content)
        name = file.relative_to(root).as_posix()
        written[name] = Written(content_digest(content), len(content), file.stat().st_mtime_ns)
    for name in previous.files.keys() - written.keys() if previous else ():
        if (root / name).resolve().is_relative_to(root.resolve()):
            (root / name).unlink(missing_ok=True)
    receipt = receipt.model_copy(update={"files": written})
    write_atomically(path, receipt.model_dump_json().encode())
    return receipt
