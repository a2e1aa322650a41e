"""Finding a study by name or path, and giving it a home in the data folder."""

import os
import re
import tomllib
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import tomlkit

from dvw_assets.errors import UserError
from dvw_assets.pipeline.answer_settings import resolve_answers
from dvw_assets.pipeline.problem_subset import current_problems, stored_problems
from dvw_assets.pipeline.project import Project
from dvw_assets.pipeline.stored_study import stored_wording
from dvw_assets.sources import local_source
from dvw_assets.store.atomic import write_atomically
from dvw_assets.store.layout import StudyFolder, digest
from dvw_assets.study_file import parse_study, read_study_text

_SHIPPED = Path(__file__).parents[1] / "studies"
TEMPLATE = _SHIPPED / "template.toml"
BUILT_IN = {file.stem: file for file in sorted(_SHIPPED.glob("*.toml")) if file != TEMPLATE}
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}")
_NOT_FOR_GIT = "/.gitignore\n/.dagster/\n/*/derived/\n/*/report/\n/*/set_aside/\n*.partial\n"
_COPY_NOTICE = "# A copy, rewritten by each `dvw run` of the original: "


def study_names(data: Path) -> list[str]:
    stored = (file.parent.name for file in data.glob("*/study.toml"))
    return sorted({*BUILT_IN, *filter(_NAME.fullmatch, stored)})


def find_study_file(reference: str, data: Path) -> tuple[str, Path]:
    """The name and the file of a built-in study, one in the data folder, or a TOML file."""
    if reference in study_names(data):
        stored = StudyFolder(data / reference).study_file
        return reference, stored if stored.exists() else BUILT_IN[reference]
    path = Path(reference).expanduser().absolute()
    file = StudyFolder(path).study_file if path.is_dir() else path
    if not file.is_file():
        raise UserError(
            f"There is no study {reference!r}. Give the path of a TOML file or one of "
            f"{', '.join(study_names(data))}; `dvw init NAME` starts a new one in {data}."
        )
    return file.parent.name if file.name == "study.toml" else file.stem, file


def open_project(
    reference: str, data: Path, problems: Path | None = None, *, download: bool = True
) -> Project:
    """With what its file leaves out settled: levels, the kind of answer and each mode's wording.

    Writes nothing. `problems` is a local file to use in place of the study's source. Without `download`, a
    study whose problems are not at hand is good only for a look at its partitions.
    """
    project = read_project(reference, data, problems)
    subset = cache(partial(current_problems, project))
    study = project.study
    if not study.problems.levels:
        document: Any = tomlkit.parse(project.text)
        document["problems"]["levels"] = sorted(subset()["level"].unique())
        study = parse_study(tomlkit.dumps(document), study.name, project.file)
    if download or problems_at_hand(project):
        study = resolve_answers(study, subset, stored_wording(project.folder, study))
    return replace(project, study=study)


def problems_at_hand(project: Project) -> bool:
    is_local = bool(local_source(project.selection, project.base))
    return is_local or project.folder.traces.exists() or stored_problems(project) is not None


def read_project(reference: str, data: Path, problems: Path | None = None) -> Project:
    """As its file has it."""
    name, file = find_study_file(reference, data)
    folder = StudyFolder(data.absolute() / name)
    text = read_study_text(file)
    study = parse_study(text, name, file)
    if problems:
        if study.imported or not problems.is_file():
            raise UserError(f"--problems {problems}: give a file, and a study that was not imported.")
        document: Any = tomlkit.parse(text)
        document["problems"]["source"] = _relative(problems, file.parent)
        text = tomlkit.dumps(document)
        study = parse_study(text, name, file)
    project = Project(study, folder, file, text, study.problems)
    if not _is_at_home(project):
        _refuse_taken_name(project, data)
    return project


def register(project: Project) -> None:
    """Keep the study beside its traces, where `dagster dev`, sync and a fresh clone find it."""
    text = project.text
    if not _is_at_home(project):
        text = rebased(text, project.base, project.folder.root)
        if project.file not in BUILT_IN.values():
            text = f"{_COPY_NOTICE}{project.file.name!r}\n{text}"
            _refuse_to_undo_edits(project, text)
    home = project.folder.study_file
    if not home.exists() or read_study_text(home) != text:
        write_atomically(home, text.encode())
    ignore = project.folder.root.parent / ".gitignore"
    if not ignore.exists():
        write_atomically(ignore, _NOT_FOR_GIT.encode())


def require_new_name(name: str, data: Path) -> None:
    if not _NAME.fullmatch(name):
        raise UserError(f"{name!r} cannot name a study. Use up to 64 letters, digits, `_` and `-`.")
    if taken := next((other for other in study_names(data) if _same_name(name, other)), None):
        raise UserError(f"There is already a study named {taken} (data folder: {data}). Choose another name.")


def rebased(text: str, old: Path, new: Path) -> str:
    """A study's text, with the relative paths that started at `old` starting at `new`."""
    document: Any = tomlkit.parse(text.partition("\n")[2] if text.startswith(_COPY_NOTICE) else text)
    for section, key in [(document["problems"], "source"), *((model, "id") for model in document["models"])]:
        if not Path(section[key]).is_absolute() and (old / section[key]).exists():
            section[key] = _relative(old / section[key], new)
    return tomlkit.dumps(document)


def _refuse_to_undo_edits(project: Project, text: str) -> None:
    """Sync brings edits into the copy, of which the original knows nothing."""
    home, note = project.folder.study_file, project.folder.derived / "copied"
    new = digest(tomllib.loads(text))
    if home.exists() and note.exists():
        with suppress(tomllib.TOMLDecodeError):
            if digest(tomllib.loads(read_study_text(home))) not in (new, note.read_text(encoding="utf-8")):
                raise UserError(
                    f"{home} has been edited since it was copied from {project.file}. To keep those edits, "
                    f"name the study as `{project.study.name}`. To replace them, delete {note}."
                )
    write_atomically(note, new.encode())


def _relative(path: Path, start: Path) -> str:
    # Not resolved in full: a file in the hub's cache is a link to one with no name to speak of.
    return Path(os.path.relpath(path.parent.resolve() / path.name, start.resolve())).as_posix()


def _same_name(one: str, other: str) -> bool:
    # Some disks ignore letter case, and Dagster's group names have no hyphen.
    return one.lower().replace("-", "_") == other.lower().replace("-", "_")


def _is_at_home(project: Project) -> bool:
    return project.file.resolve() == project.folder.study_file.resolve()


def _refuse_taken_name(project: Project, data: Path) -> None:
    home = project.folder.study_file
    is_our_copy = home.exists() and read_study_text(home).startswith(_COPY_NOTICE)
    if not is_our_copy and project.file not in BUILT_IN.values():
        try:
            require_new_name(project.study.name, data)
        except UserError as error:
            raise UserError(f"{project.file}: a study takes its file's name. {error}") from error
