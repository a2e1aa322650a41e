"""Making a study from chains generated elsewhere: the sources' rows, in the store's files."""

import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple

import tomlkit

from dvw_assets.errors import UserError
from dvw_assets.pipeline.catalog import require_new_name
from dvw_assets.sources.imports.conversion import Conversion, ProblemTraces
from dvw_assets.store.atomic import PARTIAL_SUFFIX
from dvw_assets.store.layout import StudyFolder
from dvw_assets.store.trace_files import problem_key, write_trace_file
from dvw_assets.store.traces import encode_traces
from dvw_assets.study import Study

_COMPRESSION_LEVEL = 1  # all the text arrives at once, and higher levels are much slower
_WRITERS = 4


class ImportedStudy(NamedTuple):
    study: Study
    folder: StudyFolder
    problems: int
    chains: int


def import_study(
    path: Path, name: str, data: Path, model: str | None = None, mode: str | None = None
) -> ImportedStudy:
    """`model` and `mode` name the chains whose source does not. A failed import leaves no study."""
    _require_free(name, data)
    data.mkdir(parents=True, exist_ok=True)
    with (
        tempfile.TemporaryDirectory(prefix=".import-", suffix=PARTIAL_SUFFIX, dir=data) as scratch,
        tempfile.TemporaryFile(dir=scratch) as spool,
    ):
        conversion = Conversion(path, spool, model, mode)
        folder = StudyFolder(Path(scratch, name))
        with ThreadPoolExecutor(_WRITERS) as writers:
            for batch in conversion.traces():
                list(writers.map(partial(_store, folder), batch))
        problems = conversion.problems()
        problems.write_parquet(folder.problems_file)
        fields = conversion.study_fields()
        study = Study.model_validate({**fields, "name": name})
        fields["imported"]["notes"] = tomlkit.item(list(fields["imported"]["notes"])).multiline(True)
        folder.study_file.write_text(tomlkit.dumps(fields), encoding="utf-8")
        _require_free(name, data)
        folder.root.rename(data / name)
    return ImportedStudy(study, StudyFolder(data / name), len(problems), conversion.chains)


def _store(folder: StudyFolder, traces: ProblemTraces) -> None:
    key = problem_key(traces.problem.problem_id, traces.problem.question)
    content = encode_traces(traces.rows, compression_level=_COMPRESSION_LEVEL)
    write_trace_file(folder.traces_of(traces.partition), key, None, content, durable=False)


def _require_free(name: str, data: Path) -> None:
    require_new_name(name, data)
    for taken in data.glob("*"):
        if taken.name.casefold() == name.casefold():
            raise UserError(f"{taken} already exists. Choose another --name.")
