"""A corrupt file stops no process, and a lost problem stays missing."""

import shutil
import tomllib
from pathlib import Path

import polars as pl
import pytest
import tomlkit

from dvw_assets.errors import UserError
from dvw_assets.identity import Identity
from dvw_assets.pipeline.catalog import open_project
from dvw_assets.pipeline.importing import import_study
from dvw_assets.pipeline.pipeline import Pipeline
from dvw_assets.schemas.parquet import unreadable_parquet
from dvw_assets.sources.imports.source import ImportOptions
from dvw_assets.store.layout import StudyFolder
from dvw_assets.store.ledger import NewTraces, examine, store_traces
from dvw_assets.store.trace_files import parse_trace_file, write_trace_file
from dvw_assets.store.traces import encode_traces
from dvw_tests import REPOSITORY
from dvw_tests.sync.clones import PARTITION, chain_rows

# A column's size in its footer is negative. Reading it ends the process with SIGABRT.
ABORTS = Path(__file__).with_name("aborts_polars.parquet")
BROKEN_ROWS = {
    "not negative": {"token_ids": pl.lit([-5, 7])},
    "token ids are": {"prompt_ids": pl.lit([1, None])},
    "as many ids": {"length_tokens": 3},
    "has its text": {"text": None},
    "a surprisal for each": {"surprisal": pl.lit([1])},
}


@pytest.fixture
def frozen(tmp_path):
    return StudyFolder(shutil.copytree(REPOSITORY / "dvw_tests/format_1/frozen", tmp_path / "frozen"))


def opened(folder, said=None):
    return Pipeline(
        open_project(folder.root.name, folder.root.parent), print if said is None else said.append
    )


def counts(folder):
    stored = opened(folder).store.partitions.values()
    return [(len(each.complete_problems), each.expected_problems) for each in stored]


def test_the_reader_goes_on_after_a_file_that_kills_it(frozen):
    files = [frozen.problems_file, ABORTS, frozen.study_file, frozen.problems_file]
    assert unreadable_parquet(files) == [ABORTS, frozen.study_file]


def test_a_corrupt_trace_with_a_fitting_name_is_set_aside(frozen):
    victim = parse_trace_file(max(frozen.traces.rglob("*.parquet")))
    victim.path.unlink()
    file = write_trace_file(victim.path.parent, victim.key, None, ABORTS.read_bytes())
    assert opened(frozen, said := []).store.damaged == [file]
    assert "cannot be read" in said[0]
    assert counts(frozen) == [(2, 2), (1, 2)]


def test_corrupt_problems_are_kept_and_read_again(frozen):
    before = opened(frozen).subset
    shutil.copy(ABORTS, frozen.problems_file)
    assert opened(frozen).subset.select("problem_id", "gold").equals(before.select("problem_id", "gold"))
    assert [path.read_bytes() for path in frozen.set_aside.iterdir()] == [ABORTS.read_bytes()]

    stamp = pl.read_parquet_metadata(frozen.problems_file)
    del stamp["ARROW:schema"]
    before.with_columns(gold=pl.lit("flipped")).write_parquet(frozen.problems_file, metadata=stamp)
    assert "flipped" not in opened(frozen).subset["gold"]


def test_ids_and_text_are_checked_when_written_and_when_they_arrive(tmp_path):
    folder, arrived = StudyFolder(tmp_path / "study"), {}
    for rule, change in BROKEN_ROWS.items():
        rows = chain_rows("p", Identity()).with_columns(**change)
        with pytest.raises(UserError, match=rule):
            store_traces(folder, [NewTraces(PARTITION, "p", None, rows)])
        arrived[write_trace_file(tmp_path, "p", None, encode_traces(rows))] = rule
    assert not folder.traces.exists()
    good = write_trace_file(tmp_path, "q", None, encode_traces(chain_rows("q", Identity(top_k=3))))
    identities, faults = examine(folder, [*arrived, good])
    assert identities == {good: Identity(top_k=3)}
    assert all(rule in faults[file] for file, rule in arrived.items())


@pytest.mark.parametrize("format_1", [False, True])
@pytest.mark.parametrize("lacking", [0, 1])
def test_lost_problems_of_an_import_stay_missing(tmp_path, format_1, lacking):
    rows = [f"{model},p{n},1,1" for model, count in (("a", 5), ("b", 5 - lacking)) for n in range(count)]
    (source := tmp_path / "chains.csv").write_text("\n".join(["model,problem_id,answer,gold", *rows]))
    folder = import_study([source], "old", tmp_path / "data", ImportOptions()).folder
    if format_1:
        fields = tomllib.loads(folder.study_file.read_text())
        note = "Problems that an arm lacks, left out of its comparisons: 1."
        fields["imported"] = {"format": "table", "notes": [note] * lacking}
        folder.study_file.write_text(tomlkit.dumps(fields))
    whole = [(5, 5), (5 - lacking, 5 - lacking)]
    assert counts(folder) == whole
    first, second, *_ = sorted(folder.traces.rglob("*.parquet"))
    first.write_bytes(first.read_bytes()[:100])
    for _ in range(2):
        assert counts(folder) == [(4, 5), whole[1]]
    second.unlink()
    assert counts(folder)[0] == (3, 5)
