"""Chains are only ever reported, continued or joined under the identity that they were made with."""

import datetime
import json
import os
import shutil

import polars as pl
import pytest

from dvw_assets.cli.separate import separate
from dvw_assets.errors import UserError
from dvw_assets.identity import Identity, stated_identity
from dvw_assets.pipeline.catalog import open_project
from dvw_assets.pipeline.pipeline import Pipeline
from dvw_assets.store.layout import StudyFolder
from dvw_assets.store.ledger import NewTraces, store_traces
from dvw_assets.store.trace_files import parse_trace_file, write_trace_file
from dvw_assets.study import Arm, Mode, Model, Partition
from dvw_tests.lab import Lab
from dvw_tests.scripted_engine import ScriptedEngine
from dvw_tests.sync.clones import chain_rows, git

COMMIT, OTHER_COMMIT = "a1" * 20, "b2" * 20
THINK = Arm("tiny", "think")


@pytest.fixture
def model(tmp_path, tiny_folder):
    return shutil.copytree(tiny_folder, tmp_path / "models/tiny")


@pytest.fixture
def lab(tmp_path, model):
    lab = Lab(tmp_path, model, problems=4, samples=2, caps=[4, 8])
    del lab.fields["modes"]["nothink"]
    lab.edit()
    return lab


@pytest.fixture
def engine_says(monkeypatch):
    def say(**facts):
        provenance = property(lambda _: {"engine": "scripted", "weights": "tiny", **facts}, lambda *_: None)
        monkeypatch.setattr(ScriptedEngine, "provenance", provenance, raising=False)

    return say


def retrain(folder):
    """One bit, where no sample of the file would find it."""
    content = bytearray((folder / "model.safetensors").read_bytes())
    content[len(content) // 256] ^= 1
    (folder / "model.safetensors").write_bytes(content)


def make_format_1(path, **provenance):
    """Rewrites a file as the first release would have written it."""
    rows, file = pl.read_parquet(path), parse_trace_file(path)
    identity = json.loads(rows["settings"][0])
    kept = (
        "model thinking_start thinking_end template instruction temperature top_p top_k seed forcing_tokens"
    )
    fields = [field.name for field in rows.schema["cuts"].inner.fields if field.name != "characters"]
    rows.drop("prompt", "prompt_ids", "score", "source_correct").with_columns(
        pl.col("cuts").list.eval(pl.struct(pl.element().struct.field(*fields))),
        format_version=pl.lit(1, pl.Int32),
        settings=pl.lit(json.dumps({"system": None, **{key: identity[key] for key in kept.split()}})),
        provenance=pl.lit(json.dumps({"weights": "tiny", "checksum": identity["checksum"], **provenance})),
    ).write_parquet(path)
    content = path.read_bytes()
    path.unlink()
    return write_trace_file(path.parent, file.key, file.parent, content).path


def chains(lab, name="small"):
    store = Pipeline(open_project(name, lab.data)).store
    return pl.concat(each.whole_chains(without=()) for each in store.partitions.values())


def studies_apart(lab):
    return [path.name for path in lab.data.glob("small-apart-*")]


def test_a_finished_study_notices_other_weights_and_templates(lab, fill, model, tiny_folder):
    fill()
    twin = shutil.copytree(tiny_folder, lab.folder / "elsewhere/tiny")
    lab.edit(models=[{"id": str(twin)}])
    assert fill() == 0
    retrain(twin)
    with pytest.raises(UserError, match=r"(?s)sha256: .*dvw separate small"):
        lab.dvw("run", "small")
    lab.edit(models=[{"id": "someone/tiny"}])
    with pytest.raises(UserError, match="repository"):
        lab.dvw("run", "small")
    lab.edit(models=[{"id": str(model)}])
    config = (model / "config.json").read_text()
    yarn = {"rope_scaling": {"rope_type": "yarn", "factor": 4.0}}
    (model / "config.json").write_text(json.dumps(json.loads(config) | yarn))
    with pytest.raises(UserError, match=r"rope: .*factor"):
        lab.dvw("run", "small")
    (model / "config.json").write_text(json.dumps(json.loads(config) | {"use_cache": False}))
    assert fill() == 0
    template = model / "chat_template.jinja"
    template.write_text("Be brief. " + template.read_text())
    with pytest.raises(UserError, match="chat_template"):
        lab.dvw("run", "small")
    shutil.rmtree(model)  # analysis needs no model
    assert chains(lab).height == 8


@pytest.mark.parametrize(
    ("fields", "difference"),
    [
        ({}, None),
        ({"revision": COMMIT[:8]}, None),
        ({"revision": "main", "dtype": "bfloat16", "vllm": {"enforce_eager": True}}, None),
        ({"revision": OTHER_COMMIT}, "revision"),
        ({"revision": "v2"}, "branch"),
        ({"id": "other/Model"}, "repository"),
        ({"id": "/models/Model"}, "repository"),
        ({"dtype": "float32"}, "dtype"),
        ({"vllm": {"dtype": "half"}}, "dtype"),
        ({"vllm": {"quantization": "fp8"}}, "quantization"),
        ({"vllm": {"hf_overrides": {"rope_theta": 5}}}, "overrides"),
    ],
)
def test_what_a_study_file_alone_can_show(fields, difference):
    stored = stated_identity(Model(id="some/Model"), Mode())
    stored = stored.completed_by(Identity(revision=COMMIT, branch="", dtype="bfloat16"))
    asked = stated_identity(Model(**{"id": "some/Model", **fields}), Mode())
    assert [each.fact for each in stored.differences(asked)] == ([difference] if difference else [])


def test_another_branch_is_other_weights_unless_the_cache_shows_the_same_commit(tmp_path, monkeypatch):
    lab = Lab(tmp_path, "some/tiny", problems=2)
    cached = {}
    monkeypatch.setattr("dvw_assets.pipeline.stored_study.cached_commit", lambda _, name: cached.get(name))
    stored = lab.pipeline().stored(partition := Partition(*THINK, 1))
    rows = chain_rows("p0", Identity(model="tiny", revision=COMMIT, branch="v1"))
    store_traces(StudyFolder(lab.root), [NewTraces(partition, stored.keys["p0"], None, rows)])
    for branch in ("main", "v2"):
        lab.edit(models=[{"id": "some/tiny", "revision": branch}])
        with pytest.raises(UserError, match="branch: 'v1' is stored"):
            lab.dvw("run", "small")
        cached[branch] = COMMIT
        assert chains(lab).height == 1
    cached["v1"] = OTHER_COMMIT  # it has moved on, and the study has not
    lab.edit(models=[{"id": "some/tiny", "revision": "v1"}])
    assert chains(lab).height == 1


def test_the_strongest_shared_proof_decides_on_weights():
    downloaded = Identity(model="a", revision=COMMIT, sha256="1", checksum="2")
    assert not downloaded.differences(Identity(model="a copy", sha256="1", checksum="2"))
    assert downloaded.differences(Identity(model="a", sha256="3", checksum="2"))
    assert Identity(model="a", revision=COMMIT).differences(Identity(model="a", checksum="2"))


@pytest.mark.parametrize(
    ("facts", "refusal"),
    [
        ({"engine": "server", "precision": "BF16", "device": "another"}, None),
        ({"dtype": "float32"}, "dtype: 'bfloat16'"),
        ({"engine": "server", "precision": "Q4_K_M"}, "Q4_K_M"),
        ({"engine": "server", "precision": "BF16", "tokens": "text"}, "transport"),
    ],
)
def test_only_rounding_may_differ_between_engines(lab, fill, engine_says, facts, refusal):
    engine_says(dtype="bfloat16")
    fill(lab.pipeline().study.partitions[:1])
    engine_says(**facts)
    if refusal:
        with pytest.raises(UserError, match=refusal):
            fill()
    else:
        fill()
    assert lab.stored_count() == (2 if refusal else 4)


@pytest.mark.parametrize("fingerprint", ["checksum", "file_checksum"])
def test_a_server_with_other_weights_under_the_same_name_is_refused(lab, fill, engine_says, fingerprint):
    engine_says(engine="server", **{fingerprint: "1"})
    fill(lab.pipeline().study.partitions[:1])
    engine_says(engine="server", **{fingerprint: "2"})
    with pytest.raises(UserError, match="served_"):
        fill()


def test_a_later_run_loads_the_precision_that_the_chains_have(lab, fill, engine_says):
    from dvw_assets.pipeline.model_job import ModelJob

    engine_says(dtype="float16")
    first, second = lab.pipeline().study.partitions
    fill([first])
    pipeline = lab.pipeline()
    assert ModelJob(pipeline, pipeline.study.models[0], [(second, "p1")]).model.dtype == "float16"


def state_the_date(model):
    template = model / "chat_template.jinja"
    template.write_text('{{ strftime_now("%d %b %Y") }} ' + template.read_text())


def test_chains_go_on_from_their_stored_prompt_on_any_day(lab, fill, model, monkeypatch):
    state_the_date(model)
    fill(lab.pipeline().study.partitions[:1])
    monkeypatch.setattr("dvw_assets.pipeline.run_identity.PROMPT_DATE", datetime.date(2030, 5, 5))
    asked, submit = [], ScriptedEngine.submit
    monkeypatch.setattr(ScriptedEngine, "submit", lambda *call: (asked.append(call[1].prompt), submit(*call)))
    lab.edit(caps=[4, 6, 8, 16])
    fill()
    whole = chains(lab)
    assert whole["prompt"].str.starts_with("01 Jan 2026 ").all()
    prompts = whole["prompt_ids"].unique().to_list()
    assert len(prompts) == 4
    assert all(any(list(each[: len(prompt)]) == prompt for prompt in prompts) for each in asked)
    for chain in whole.iter_rows(named=True):
        assert [cut["cap"] for cut in chain["cuts"]] == [4, 6, 8, 16]
        assert all(chain["text"][: cut["characters"]].endswith(cut["excerpt"]) for cut in chain["cuts"])


@pytest.mark.parametrize("cloned", [False, True])
def test_format_1_resumes_as_on_its_own_day_and_shares_a_partition(lab, fill, model, cloned):
    state_the_date(model)
    fill()
    noon = datetime.datetime(2026, 3, 9, 12).timestamp()
    for path in lab.trace_files():
        os.utime(make_format_1(path), None if cloned else (noon, noon))
    if cloned:
        for command in (["init"], ["add", "traces"], ["commit", "-m", "Store", f"--date=@{noon:.0f}"]):
            git(lab.root, *command)
    before = chains(lab)
    assert before["prompt"].null_count() == before.height == 8
    lab.write_problems(6)
    lab.edit(samples=3)
    assert fill() == 4 + 2 * 3
    after = chains(lab)
    assert dict(after["format_version"].value_counts().rows()) == {1: 8, 2: 10}
    assert after["prompt"].drop_nulls().str.starts_with("09 Mar 2026 ").all()
    assert (
        after.filter(format_version=1)
        .sort("problem_id", "sample")
        .equals(before.sort("problem_id", "sample"))
    )
    assert lab.pipeline().graded().height == 18 * 2


def test_a_mixed_study_says_so_and_separates_without_loss(lab, fill):
    fill()
    for number, path in enumerate(sorted(lab.trace_files())):
        make_format_1(path, dtype="bfloat16" if number else "float32")
    files = {path.name for path in lab.trace_files()}
    with pytest.raises(UserError, match="dtype: 'float32' is stored, and others have 'bfloat16'"):
        lab.dvw("run", "small")
    separate("small", lab.data)
    [apart] = studies_apart(lab)
    assert (chains(lab).height, chains(lab, apart).height) == (6, 2)
    assert open_project(apart, lab.data).study.models[0].dtype == "float32"
    assert {path.name for path in lab.data.glob("*/traces/**/*.parquet")} == files
    assert fill() == 2


def test_chains_of_a_retrained_model_stay_readable_apart(lab, fill, model):
    fill()
    before = lab.pipeline().graded()
    retrain(model)
    lab.fields["modes"]["think"]["top_k"] = 5
    lab.edit(seed=3)
    separate("small", lab.data)
    assert fill() == 8
    [apart] = studies_apart(lab)
    assert Pipeline(open_project(apart, lab.data)).graded().equals(before)

    file = lab.data / apart / "study.toml"
    file.write_text(file.read_text().replace("samples = 2", "samples = 3"))
    lab.pipeline = lambda: Pipeline(open_project(apart, lab.data))
    with pytest.raises(UserError, match="sha256"):
        fill()


def test_what_was_added_at_another_precision_is_set_aside(lab, fill, engine_says):
    engine_says(dtype="bfloat16")
    fill()
    first = set(lab.trace_files())
    lab.edit(samples=3)
    fill()
    added = make_format_1(min(lab.trace_files().keys() - first), dtype="float32")
    separate("small", lab.data)
    assert not studies_apart(lab)
    assert [path.name for path in lab.root.glob("set_aside/**/*.parquet")] == [added.name]
    assert fill() == 1


def test_two_runs_cannot_begin_one_arm_in_two_precisions(lab, fill, engine_says, monkeypatch):
    first, second = lab.pipeline().study.partitions
    engine_says(dtype="float32")
    fill([first])
    hidden = lab.root.joinpath("traces").rename(lab.folder / "on its way")
    engine_says(dtype="bfloat16")
    submit = ScriptedEngine.submit

    def arrive(*call):
        if hidden.exists():
            hidden.rename(lab.root / "traces")
        submit(*call)

    monkeypatch.setattr(ScriptedEngine, "submit", arrive)
    with pytest.raises(UserError, match="Another run has begun"):
        fill([second])
    assert lab.pipeline().store.identity(THINK).dtype == "float32"
