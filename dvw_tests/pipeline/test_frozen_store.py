"""A store of each format, made by a real run. Every later version must open them: never remake one."""

import os
import shutil
import subprocess
from pathlib import Path

import httpx
import polars as pl
import pytest

from dvw_assets.errors import UserError
from dvw_assets.pipeline.catalog import open_project
from dvw_assets.pipeline.pipeline import Pipeline
from dvw_assets.store.trace_files import parse_trace_file, write_trace_file
from dvw_tests import REPOSITORY
from dvw_tests.lab import serving

each_format = pytest.mark.parametrize("data", [1, 2], indirect=True)


@pytest.fixture
def data(request, tmp_path):
    return shutil.copytree(REPOSITORY / f"dvw_tests/format_{getattr(request, 'param', 1)}", tmp_path / "data")


def assert_holds_the_frozen_answers(data):
    expected = pl.read_csv(data / "answers.csv", schema_overrides={"answer": pl.String})
    answers = Pipeline(open_project("frozen", data)).whole("forced_answers")
    assert set(answers.select(expected.columns).rows()) >= set(expected.rows())
    return answers.height - expected.height


@each_format
def test_it_opens_whole(data):
    receipts = Pipeline(open_project("frozen", data)).ensure_traces()
    assert not any(receipt.faults for receipt in receipts.values())
    assert assert_holds_the_frozen_answers(data) == 0


@pytest.mark.parametrize("change", [{}, {"cuts": pl.lit("a new layout"), "more": 1}])
def test_a_newer_format_is_refused_and_left_alone(data, change):
    for path in sorted(data.glob("frozen/traces/**/*.parquet"))[-2:]:
        file, newer = parse_trace_file(path), data / "newer.parquet"
        pl.read_parquet(path).with_columns(format_version=pl.lit(3, pl.Int32), **change).write_parquet(newer)
        write_trace_file(path.parent, file.key, file.parent, newer.read_bytes())
        path.unlink()
    with pytest.raises(UserError, match=r"format version 3.*Upgrade dvw"):
        Pipeline(open_project("frozen", data)).graded()
    assert not (data / "frozen/set_aside").exists()


@pytest.mark.slow
@pytest.mark.skipif("DVW_TEST_INSTALL" not in os.environ, reason="needs an environment with the wheel alone")
def test_an_installed_copy_gives_a_reviewer_the_report_and_the_lineage(data):
    programs = Path(os.environ["DVW_TEST_INSTALL"], "bin")
    assert subprocess.run([programs / "python", "-c", "import torch"], capture_output=True).returncode
    query = '{ assetNodeOrError(assetKey: {path: ["frozen", "raw_traces"]}) { ... on AssetNode { partitionStats { numMaterialized numPartitions } } } }'  # noqa: E501
    with serving(f"{programs}/dvw ui --port", data.parent) as url:
        reply = httpx.post(f"{url}/graphql", json={"query": query}, timeout=60).json()
    assert reply["data"]["assetNodeOrError"]["partitionStats"] == {"numMaterialized": 2, "numPartitions": 2}
    assert "<html" in (data / "frozen/report/index.html").read_text()

    def dvw(*arguments):
        return subprocess.run([programs / "dvw", *arguments], cwd=data.parent, capture_output=True, text=True)

    assert "Nothing to do" in dvw("run", "frozen").stdout
    assert 'pip install ".[transformers]"' in dvw("run", "quickstart").stderr
    assert dvw("init", "mine").returncode == 0
