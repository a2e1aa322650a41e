import io
import json
from typing import NamedTuple

import openpyxl
import polars as pl
import pytest

from dvw_assets.pipeline.catalog import open_project
from dvw_assets.pipeline.importing import import_study
from dvw_assets.pipeline.pipeline import Pipeline
from dvw_assets.schemas.problems import PROBLEM_SUBSET
from dvw_assets.sources import read_problem_set
from dvw_assets.sources.imports.source import ImportOptions
from dvw_assets.study import Problems


def load_problems(spec, base):
    return read_problem_set(spec, base / "study.toml").table


def jsonl(*rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def workbook(**sheets):
    book = openpyxl.Workbook(write_only=True)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(content := io.BytesIO())
    return content.getvalue()


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


class Stored(NamedTuple):
    """An import, as the pipeline finds it on disk."""

    pipeline: Pipeline
    problems: pl.DataFrame
    cuts: pl.DataFrame
    account: str

    @property
    def study(self):
        return self.pipeline.study

    @property
    def notes(self):
        return "\n".join(self.study.imported.notes)

    @property
    def warnings(self):
        return "\n".join(self.study.imported.warnings)

    @property
    def graded(self):
        return self.pipeline.graded().sort("model", "mode", "problem_id", "sample", "cap")


@pytest.fixture
def imported(tmp_path_factory):
    def imported(*paths, name="new", **options):
        data = tmp_path_factory.mktemp("data")
        done = import_study(paths, name, data, ImportOptions(**options))
        assert str(paths[0].parent) not in done.folder.study_file.read_text(encoding="utf-8")
        pipeline = Pipeline(open_project(name, data))
        parts = [
            pipeline.stored(partition)
            .whole_chains()
            .with_columns(**{k: pl.lit(v) for k, v in partition._asdict().items()})
            for partition in pipeline.study.partitions
        ]
        cuts = (
            pl.concat(parts)
            .explode("cuts")
            .unnest("cuts")
            .sort("model", "mode", "problem_id", "sample", "cap")
        )
        problems = PROBLEM_SUBSET.validate(pl.read_parquet(done.folder.problems_file))
        return Stored(pipeline, problems, cuts, done.account)

    return imported


@pytest.fixture
def table(tmp_path, imported):
    """Imports a file with this content."""
    return lambda content, name="chains.csv", **options: imported(write(tmp_path / name, content), **options)


@pytest.fixture
def problem_set(tmp_path):
    """Reads a problem set with this content."""

    def problem_set(content, name="set.csv", **fields):
        write(tmp_path / name, content)
        return read_problem_set(Problems(source=name, **fields), tmp_path / "study.toml")

    return problem_set
