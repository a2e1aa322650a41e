from typing import NamedTuple

import polars as pl
import pytest

from dvw_assets.pipeline.importing import import_study
from dvw_assets.schemas.answers import FORCED_ANSWERS
from dvw_assets.schemas.columns import conform
from dvw_assets.schemas.problems import PROBLEM_SUBSET
from dvw_assets.store.trace_files import list_trace_files, problem_key
from dvw_assets.store.traces import read_traces
from dvw_assets.study import Study
from dvw_assets.study_file import parse_study


class Stored(NamedTuple):
    study: Study
    problems: pl.DataFrame
    cuts: pl.DataFrame
    notes: str


@pytest.fixture
def imported(tmp_path_factory):
    """Imports a source, then reads back what is on disk as the pipeline would."""

    def imported(path, **names):
        folder = import_study(path, "new", tmp_path_factory.mktemp("data"), **names).folder
        text = folder.study_file.read_text(encoding="utf-8")
        assert str(path.parent) not in text
        study = parse_study(text, "new", folder.study_file)
        problems = PROBLEM_SUBSET.validate(pl.read_parquet(folder.problems_file))
        keys = {problem_key(*row) for row in problems.select("problem_id", "question").rows()}
        parts = []
        for partition in study.partitions:
            files = list_trace_files(folder.traces_of(partition))
            assert files.keys() <= keys
            chains = read_traces([own[0] for own in files.values()], without=["token_ids", "surprisal"])
            parts.append(chains.with_columns(**{name: pl.lit(v) for name, v in partition._asdict().items()}))
        cuts = pl.concat(parts).explode("cuts").unnest("cuts")
        conform(cuts, FORCED_ANSWERS)
        ordered = cuts.sort("model", "mode", "problem_id", "sample", "cap")
        return Stored(study, problems, ordered, "\n".join(study.imported.notes))

    return imported
