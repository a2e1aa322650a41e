"""Which files of a study travel. Nothing else is ever pushed, or written from a remote."""

import re
from pathlib import Path

from dvw_assets.errors import UserError
from dvw_assets.store.layout import StudyFolder
from dvw_assets.store.trace_files import TraceFile, parse_trace_file

_PARTITION = re.compile(r"([A-Za-z0-9][A-Za-z0-9._-]*/){2}level-?[0-9]+")


def is_study_name(name: str) -> bool:
    return name.isprintable() and not name.startswith((".", '"')) and "\\" not in name


def changing_files(folder: StudyFolder) -> tuple[Path, ...]:
    return folder.study_file, folder.problems_file, folder.overrides_file


def as_trace_file(folder: StudyFolder, path: Path) -> TraceFile | None:
    partition = path.parent.as_posix().removeprefix(f"{folder.traces.as_posix()}/")
    return parse_trace_file(path) if _PARTITION.fullmatch(partition) else None


def travels(folder: StudyFolder, path: Path) -> bool:
    return path in changing_files(folder) or as_trace_file(folder, path) is not None


def refuse_links(folder: StudyFolder) -> None:
    """A clone can hold links, through which a sync would read or write outside the data folder."""
    trees = (folder.traces, folder.set_aside)
    inner = (path for tree in trees for path in tree.rglob("*"))
    for paths in ((folder.root, folder.derived, *changing_files(folder), *trees), inner):
        if link := next((path for path in paths if path.is_symlink()), None):
            raise UserError(f"{link} is a link, and sync follows none. Put a real file or folder there.")
