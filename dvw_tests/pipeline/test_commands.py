import json
import subprocess
import sys

import dagster as dg
import polars as pl
import pytest

from dvw_assets.assets.wiring import build_defs
from dvw_assets.errors import UserError
from dvw_assets.pipeline.catalog import open_project, register
from dvw_assets.pipeline.pipeline import Pipeline
from dvw_tests import scripted_engine

RUN = ("run", "small", "--engine", scripted_engine.NAME)


def states(lab):
    status = json.loads(lab.dvw("status", "small", "--json"))
    return [each["state"] for each in status["partitions"]], status["report"]


def test_a_run_in_two_sittings_and_what_dagster_is_told(lab, in_process):
    assert states(lab) == (["missing"] * 4, "missing")
    assert "Partial: these results rest on 3 of the 6 problems" in lab.dvw(
        *RUN, "--mode", "THINK", "--level", "1"
    )
    assert states(lab) == (["complete", "missing", "missing", "missing"], "current")
    output = lab.dvw(*RUN)
    assert "With at most 32 tokens a problem" in output
    assert "index.html" in output
    surface = pl.read_csv(lab.root / "report/tables/surface.csv").filter(
        difficulty="all", n=1, cap=32, mode="think"
    )
    by_hand = lab.pipeline().graded().filter(cap=32, mode="think")["answer"].is_in(["2", "2.0"]).mean()
    assert surface["maj"].item() == pytest.approx(by_hand, abs=1e-4)

    written = {path: path.stat().st_mtime_ns for path in lab.data.rglob("*.*") if path.suffix != ".lock"}
    assert "Nothing to do" in lab.dvw(*RUN)
    assert {path: path.stat().st_mtime_ns for path in written if path.is_file()}.items() <= written.items()


def test_the_original_study_has_20_partitions_and_the_published_subset(tmp_path, shared):
    graph = build_defs(tmp_path).resolve_asset_graph()
    traces = graph.get(dg.AssetKey(["qwen3_math500", "raw_traces"]))
    assert len(traces.partitions_def.get_partition_keys()) == 20
    register(open_project("qwen3_math500", tmp_path, shared / "problems/math500_test.jsonl"))
    problems = Pipeline(open_project("qwen3_math500", tmp_path)).problems()
    found = {str(level): sorted(ids) for level, ids in problems.group_by("level").agg("problem_id").rows()}
    assert found == json.loads((shared / "published/subset_ids.json").read_text())


@pytest.mark.parametrize(
    ("changes", "arguments", "message"),
    [
        ({}, ["--level", "7"], "choose from 1, 2"),
        ({}, ["--time-limit", "12"], "give a number and its unit"),
        ({}, ["--engine", "fast"], "There is no engine"),
        ({}, ["--engine", "server"], "needs an address"),
        ({"caps": [5000]}, [], r"p\d needs a context of .* Lower the largest cap to 3,9"),
        ({"models": [{"id": "./no/such/folder"}]}, [], "neither a folder nor a model"),
        (
            {"problems": {"source": "gone.jsonl"}},
            [],
            r"(?s)study\.toml.*gone\.jsonl|gone\.jsonl.*study\.toml",
        ),
        ({"modes": {"odd": {"template": {"think": True}}}}, [], "ignores `think`"),
    ],
)
def test_a_mistake_gets_its_cure_before_any_generation(lab, changes, arguments, message):
    lab.edit(**changes)
    with pytest.raises(UserError, match=message):
        lab.dvw(*RUN, *arguments)
    assert not lab.stored_count()


def test_a_mistake_is_one_line_and_a_failing_exit(lab):
    lab.edit(sample=3)
    process = lab.start()
    assert (
        process.communicate()[0]
        == f"Error: {lab.root}/study.toml: sample: unknown key. Did you mean `samples`?\n"
    )
    assert process.returncode == 1


@pytest.mark.parametrize(
    ("statement", "unwanted"),
    [
        ("import dvw_assets.cli", "dagster polars numpy pydantic torch"),
        ("from dvw_assets import same_answer, cluster_answers, maj_at_n", "dagster torch"),
        ("import dvw_assets.assets.wiring, dvw_assets.report.page", "torch transformers"),
    ],
)
def test_heavy_libraries_load_only_when_needed(statement, unwanted):
    code = f"{statement}; import sys; print(*set({unwanted.split()}) & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""
