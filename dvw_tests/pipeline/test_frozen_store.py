"""A store of format version 1, made by a real run. Every later version must open it: never remake it."""

import os
import shutil
import subprocess
from pathlib import Path

import httpx
import polars as pl
import pytest

from dvw_assets.errors import UserError
from dvw_assets.pipeline.catalog import open_study
from dvw_assets.pipeline.pipeline import Pipeline
from dvw_assets.store.trace_files import parse_trace_file, write_trace_file
from dvw_tests import REPOSITORY
from dvw_tests.lab import serving

FROZEN = REPOSITORY / "dvw_tests/format_1"


@pytest.fixture
def data(tmp_path):
    return shutil.copytree(FROZEN, tmp_path / "data")


def test_it_opens_whole(data):
    pipeline = Pipeline(open_study("frozen", data))
    assert not any(receipt.faults for receipt in pipeline.ensure_traces().values())
    expected = pl.read_csv(FROZEN / "answers.csv", schema_overrides={"answer": pl.String})
    assert pipeline.whole("forced_answers").select(expected.columns).rows() == expected.rows()


@pytest.mark.parametrize("change", [{}, {"cuts": pl.lit("a new layout"), "more": 1}])
def test_a_newer_format_is_refused_and_left_alone(data, change):
    for path in sorted(data.glob("frozen/traces/**/*.parquet"))[-2:]:
        file, newer = parse_trace_file(path), data / "newer.parquet"
        pl.read_parquet(path).with_columns(format_version=pl.lit(2, pl.Int32), **change).write_parquet(newer)
        write_trace_file(path.parent, file.key, file.parent, newer.read_bytes())
        path.unlink()
    with pytest.raises(UserError, match=r"format version 2.*Upgrade dvw"):
        Pipeline(open_study("frozen", data)).graded()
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
