"""The names of trace files, which say how they fit together.

A problem's first file is `KEY.DIGEST.parquet`, where DIGEST is the hash of its bytes. More samples or
caps go in `KEY.PARENT.DIGEST.parquet`, which builds on the file whose digest is PARENT. Two sessions
that do the same work write rivals: files for one slot. They never collide, and every reader picks the
same one, by a hash that knows nothing of what the chains say.
"""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from dvw_assets.store.atomic import write_atomically
from dvw_assets.store.layout import StudyFolder, content_digest, digest, slug
from dvw_assets.study import Arm

_FILE_NAME = re.compile(r"([A-Za-z0-9-]+)\.(?:([0-9a-f]{16})\.)?([0-9a-f]{16})\.parquet")


class TraceFile(NamedTuple):
    path: Path
    key: str
    parent: str | None
    digest: str

    @property
    def slot(self) -> tuple[Path, str, str | None]:
        return self.path.parent, self.key, self.parent

    @property
    def arm(self) -> Arm:
        """By its folders' names."""
        return Arm(*self.path.parts[-4:-2])

    def is_intact(self) -> bool:
        return content_digest(self.path.read_bytes()) == self.digest


def problem_key(problem_id: str, question: str | None) -> str:
    """The question is part of the key, so that an edited problem never takes the old one's chains."""
    return f"{slug(problem_id)}-{digest(problem_id, question)}"


def parse_trace_file(path: Path) -> TraceFile | None:
    match = _FILE_NAME.fullmatch(path.name)
    return TraceFile(path, match[1], match[2], match[3]) if match else None


def files_in_force(files: Iterable[TraceFile]) -> list[list[TraceFile]]:
    """Each problem's files, oldest first. Of rivals, the one that comes first in `files` wins."""
    winners: dict[tuple[Path, str, str | None], TraceFile] = {}
    for file in files:
        winners.setdefault(file.slot, file)
    problems = [[file] for file in winners.values() if file.parent is None]
    for own in problems:
        while addition := winners.pop((*own[-1].slot[:2], own[-1].digest), None):
            own.append(addition)
    return problems


def list_trace_files(directory: Path, prefix: str = "") -> dict[str, list[TraceFile]]:
    """For each problem key in a partition's folder, the files in force, oldest first."""
    names = sorted(os.listdir(directory)) if directory.is_dir() else []  # noqa: PTH208
    files = (parse_trace_file(directory / name) for name in names if name.startswith(prefix))
    return {own[0].key: own for own in files_in_force(filter(None, files))}


def all_trace_files(traces: Path) -> list[TraceFile]:
    """Rivals and files of arms that the study no longer has included."""
    return [file for path in sorted(traces.glob("*/*/*/*")) if (file := parse_trace_file(path))]


def write_trace_file(
    directory: Path, key: str, parent: str | None, content: bytes, *, durable: bool = True
) -> TraceFile:
    own = content_digest(content)
    path = directory / ".".join(filter(None, [key, parent, own, "parquet"]))
    write_atomically(path, content, durable=durable)
    return TraceFile(path, key, parent, own)


def set_aside(folder: StudyFolder, file: TraceFile) -> Path:
    """Take a file out of the study without deleting it."""
    target = folder.set_aside / file.path.relative_to(folder.traces)
    target.parent.mkdir(parents=True, exist_ok=True)
    return file.path.replace(target)


def keep_copy(folder: StudyFolder, name: str, content: bytes) -> Path:
    """Set aside a version of one of the study's other files, before it is replaced."""
    copy = folder.set_aside / f"{Path(name).stem}.{content_digest(content)}{Path(name).suffix}"
    write_atomically(copy, content, durable=True)
    return copy
