"""Making a study from chains generated elsewhere: the sources' rows, in the store's files."""

import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple
from uuid import uuid4

import tomlkit

from dvw_assets.errors import UserError
from dvw_assets.pipeline.catalog import require_new_name
from dvw_assets.pipeline.combining import Combination, studies_among
from dvw_assets.sources.imports.conversion import Conversion
from dvw_assets.sources.imports.source import ImportOptions
from dvw_assets.sources.notes import account_of
from dvw_assets.sources.problems import problem_table
from dvw_assets.store.atomic import PARTIAL_SUFFIX
from dvw_assets.store.layout import StudyFolder
from dvw_assets.store.ledger import NewTraces, store_traces
from dvw_assets.store.problems import write_problems_file
from dvw_assets.store.trace_files import problem_key
from dvw_assets.study import Study

_SWEEPER = "import shutil, sys; sys.stdin.read(); shutil.rmtree(sys.argv[1], ignore_errors=True)"
_ABANDONED_SECONDS = 24 * 3600


class ImportedStudy(NamedTuple):
    study: Study
    folder: StudyFolder
    problems: int
    chains: int
    account: str  # what was read and ignored, the first chain, and the warnings


def import_study(
    paths: Sequence[Path], name: str, data: Path, options: ImportOptions | None = None
) -> ImportedStudy:
    """An import that fails or is killed leaves nothing behind."""
    options = options or ImportOptions()
    _require_free(name, data)
    disk = next(folder for folder in (data, *data.absolute().parents) if folder.is_dir())
    with tempfile.TemporaryFile(dir=disk) as spool:
        studies = studies_among(paths, data)
        source = Combination(studies, options) if studies else Conversion(paths, spool, options)
        with _scratch_folder(disk) as scratch:
            study, chains = _write(source, name, StudyFolder(scratch))
            _require_free(name, data)
            data.mkdir(parents=True, exist_ok=True)
            scratch.rename(data / name)
    assert study.imported
    account = account_of(study.imported.notes, "The first chain", source.example(), study.imported.warnings)
    return ImportedStudy(study, StudyFolder(data / name), len(source.problems), chains, account)


def _write(source: Conversion | Combination, name: str, folder: StudyFolder) -> tuple[Study, int]:
    chains = 0
    for batch in source.traces():
        new = [
            NewTraces(
                own.partition, problem_key(own.problem.problem_id, own.problem.question), None, own.rows
            )
            for own in batch
        ]
        store_traces(folder, new, bulk=True)
        chains += sum(own.rows.height for own in batch)
    problems = problem_table(sorted(source.problems.values(), key=lambda problem: problem.level))
    write_problems_file(folder, problems, {})
    if isinstance(source, Combination):
        source.write_overrides(folder)
    lists: dict[str, list[Any]] = {
        "warnings": source.notes.written(serious=True),
        "notes": source.notes.written(serious=False),
        "problems": [[*partition, count] for partition, count in source.expected.items()],
    }
    imported = {key: tomlkit.item(items).multiline(True) for key, items in lists.items() if items}
    text = tomlkit.dumps(
        {
            **source.design,
            "problems": {"source": folder.problems_file.name, "levels": sorted(problems["level"].unique())},
            "imported": {"format": source.format, **imported},
        }
    )
    folder.study_file.write_text(text, encoding="utf-8")
    return Study.model_validate({**tomlkit.parse(text).unwrap(), "name": name}), chains


@contextmanager
def _scratch_folder(disk: Path) -> Iterator[Path]:
    """A second process removes it when this one ends, since a killed process can remove nothing."""
    for old in disk.glob(f".import-*{PARTIAL_SUFFIX}"):  # after a power cut
        if time.time() - old.stat().st_mtime > _ABANDONED_SECONDS:
            shutil.rmtree(old, ignore_errors=True)
    scratch = disk / f".import-{uuid4().hex}{PARTIAL_SUFFIX}"
    with subprocess.Popen(
        [sys.executable, "-I", "-S", "-c", _SWEEPER, scratch], stdin=subprocess.PIPE, start_new_session=True
    ):
        scratch.mkdir()
        yield scratch


def _require_free(name: str, data: Path) -> None:
    require_new_name(name, data)
    for taken in data.glob("*"):
        if taken.name.casefold() == name.casefold():
            raise UserError(f"{taken} already exists. Choose another --name.")
