"""Clones driven by the commands alone, from the study file to the report."""

import json
import shutil

import polars as pl
import pytest
from huggingface_hub import try_to_load_from_cache

from dvw_assets import open_study
from dvw_assets.errors import UserError
from dvw_tests import REPOSITORY, scripted_engine
from dvw_tests.identity.test_one_identity import retrain
from dvw_tests.lab import engine_on_a_thread
from dvw_tests.sync.clones import dvw, edit, remote_objects

STUDY = """samples = 2
caps = [4, 8]

[problems]
source = "starter"
levels = [1]
per_level = 2

[[models]]
id = "../../../tiny"

[modes.plain]
temperature = 0.7
"""


@pytest.fixture
def machines(remote, clone, tiny_folder):
    """Two, each with its own copy of the model beside its checkout."""
    sides = clone("one/checkout"), clone("two/checkout")
    sides[0].write_study(STUDY)
    for side in sides:
        shutil.copytree(tiny_folder, side.top.parent / "tiny")
        ok(side, "sync")
    with engine_on_a_thread():
        yield sides


@pytest.fixture
def no_analysis(monkeypatch):
    monkeypatch.setattr("dvw_assets.cli.refresh.refresh", lambda *_: None)
    monkeypatch.setattr("dvw_assets.cli.summary.print_summary", lambda *_: None)


def ok(clone, *arguments):
    result = dvw(clone, *arguments)
    assert result.exit_code == 0, result.output
    return " ".join(result.output.split())


def run(clone, *arguments, study="study"):
    return ok(clone, "run", study, "--engine", scripted_engine.NAME, *arguments)


def stored(clone, fact):
    """For each study, the values that its files have, with `apart` for any that was separated."""
    found = {}
    for path in clone.top.glob("data/*/traces/*/*/*/*"):
        name = path.parts[-6].removeprefix("study-").partition("-")[0]
        found.setdefault(name, []).append(json.loads(pl.read_parquet(path)["settings"][0])[fact])
    return found


def test_an_edit_that_overtakes_unpushed_chains_leaves_two_studies_that_run(machines, no_analysis):
    first, second = machines
    run(second)
    edit(first, "0.7", "0.6")
    ok(first, "sync")
    assert "now in the study study-apart-" in ok(second, "sync")
    for side in machines:
        run(side, "--sync")
        ok(side, "sync")
    for side in machines:
        assert stored(side, "temperature") == {"study": [0.6, 0.6], "apart": [0.7, 0.7]}
        [apart] = side.top.glob("data/study-apart-*")
        assert "Loading" not in run(side, study=apart.name)


def test_a_machine_with_other_weights_adds_nothing_to_the_study(machines, no_analysis):
    first, second = machines
    retrain(second.top.parent / "tiny")
    for side in machines:
        run(side)
    theirs = stored(second, "sha256")["study"]
    for side in (first, second, first):
        ok(side, "sync")
    assert stored(first, "sha256")["apart"] == theirs != stored(first, "sha256")["study"]
    with pytest.raises(UserError, match="sha256"):
        run(second)


def test_an_edit_that_holds_only_where_the_weights_are_is_not_pushed(machines, no_analysis):
    first, _ = machines
    run(first, "--sync")
    first.top.with_name("tiny").rename(first.top.with_name("final"))
    edit(first, 'tiny"', 'final"\nname = "tiny"')
    assert "Loading" not in run(first)
    assert dvw(first, "sync").exit_code == 1
    edit(first, '"tiny"', f'"tiny"\nrevision = "sha256:{stored(first, "sha256")["study"][0]}"')
    ok(first, "sync")


def test_an_older_original_undoes_no_edit_of_its_copy(machines, no_analysis):
    first, second = machines
    first.write("mine.toml", STUDY.replace("../../../", "../"))
    run(first, "--sync", study=str(first.top / "mine.toml"))
    ok(second, "sync")
    copy = second.top / "data/mine/study.toml"
    copy.write_text(copy.read_text().replace("samples = 2", "samples = 3"))
    ok(second, "sync")
    with pytest.raises(UserError, match="has been edited since"):
        run(first, "--sync", study=str(first.top / "mine.toml"))
    ok(first, "sync")
    assert "samples = 3" in first.git("show", "origin/main:data/mine/study.toml")


@pytest.mark.slow
def test_no_secret_and_no_models_path_is_in_any_file_but_the_study(machines, remote):
    first, _ = machines
    model = first.top.with_name("tiny")
    private = 'server = "http://user:PLANTED@127.0.0.1:1"\nvllm = { hf_token = "PLANTED" }'
    edit(first, '../../../tiny"', f'{model}"\n{private}')
    said = run(first, "--sync")
    said += ok(first, "advise", "study", "--budget", "64", "--save", str(first.top / "recipe.json"))
    assert b"PLANTED" not in said.encode() + remote_objects(remote)
    for path in filter(lambda path: path.is_file(), first.top.rglob("*")):
        content = (
            repr(pl.read_parquet(path).rows()).encode() if path.suffix == ".parquet" else path.read_bytes()
        )
        assert (b"PLANTED" in content) == (path == first.folder.study_file), path
        assert not (path.is_relative_to(first.folder.report) and bytes(model) in content), path


@pytest.mark.slow
def test_opening_or_syncing_someone_elses_study_runs_none_of_their_code(machines, tmp_path, monkeypatch):
    author, reader = machines
    run(author)
    code = f"open({str(tmp_path / 'ran')!r}, 'w')"
    for side in machines:
        config = side.top.with_name("tiny") / "config.json"
        own = {"model_type": "theirs", "auto_map": {"AutoConfig": "theirs.Config"}}
        config.write_text(json.dumps(json.loads(config.read_text()) | own))
        config.with_name("theirs.py").write_text(code)
    edit(author, 'tiny"', 'tiny"\ntrust_remote_code = true')
    edit(author, "samples = 2", "samples = 3")
    ok(author, "sync")
    reader.write("theirs.py", code)
    reader.write("data/.dagster/dagster.yaml", "run_launcher:\n  module: theirs\n  class: Launcher\n")
    monkeypatch.syspath_prepend(reader.top)

    ok(reader, "sync")
    ok(reader, "status", "study")
    ok(reader, "run", "study", "--no-generate")
    assert open_study("study", data=reader.top / "data").chains().height
    for command in (["run", "study"], ["profile", "study"]):
        with pytest.raises(UserError, match="need your trust"):
            dvw(reader, *command)
    assert not (tmp_path / "ran").exists()


@pytest.mark.slow
def test_a_store_of_the_first_format_resumes_on_its_real_model_and_syncs(remote, clone, no_analysis):
    if not try_to_load_from_cache(model := "HuggingFaceTB/SmolLM2-135M-Instruct", "model.safetensors"):
        pytest.skip(f"needs {model} in the hub's cache")
    first, second = (clone(name, study="frozen") for name in ("first", "second"))
    shutil.copytree(REPOSITORY / "dvw_tests/format_1/frozen", first.folder.root)
    old = first.traces
    edit(first, "[8, 16, 32]", "[8, 12, 16, 32]")
    with engine_on_a_thread():
        ok(first, "run", "frozen", "--engine", "transformers", "--sync")
    ok(second, "sync")
    assert old < second.traces == first.traces
    assert len(second.traces - old) == 4
    assert ok(second, "status", "frozen").count("2/2") == 2
