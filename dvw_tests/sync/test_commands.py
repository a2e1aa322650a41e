import json
from importlib.metadata import version

import nbformat
import pytest

from dvw_assets.cli.notebook.origins import clone_url
from dvw_assets.cli.notebook.pins import study_pins
from dvw_assets.errors import UserError
from dvw_assets.store.layout import StudyFolder
from dvw_tests.lab import Lab
from dvw_tests.scripted_engine import ScriptedEngine
from dvw_tests.sync.clones import STUDY, dvw


def settings_in(folder):
    notebook = nbformat.read(folder / "notebook.ipynb", nbformat.NO_CONVERT)
    nbformat.validate(notebook)
    code = [compile(cell.source, "cell", "exec") for cell in notebook.cells[1:]]
    exec(code[0], settings := {})
    return settings


def test_the_notebook_holds_the_selection_and_no_credentials(remote, clone):
    here = clone("here")
    here.git("remote", "set-url", "origin", "https://me:secret@example.invalid/me/fork.git")
    (here.top / "dvw_assets").mkdir()
    selection = ["--model", "qwen/qwen3-4b", "--mode", "think", "--level", "5"]
    result = dvw(here, "kaggle", "qwen3_math500", "--user", "me", *selection)

    slug = "dvw-qwen3-math500-qwen3-4b-think-level-5"
    folder = here.top / "data/qwen3_math500/kaggle" / slug
    metadata, settings = json.loads((folder / "kernel-metadata.json").read_text()), settings_in(folder)
    assert (metadata["id"], metadata["title"], metadata["is_private"]) == (f"me/{slug}", slug, True)
    assert settings["PARTITIONS"] == ["--model=Qwen3-4B", "--mode=think", "--level=5"]
    assert (settings["REPOSITORY"], settings["DVW_URL"]) == ("https://example.invalid/me/fork.git", None)
    assert "me:secret" not in result.output
    assert here.status == ["?? data/qwen3_math500/study.toml"]


def test_names_stay_text_and_local_problems_travel(remote, clone, tmp_path):
    here = clone("here")
    mode = 'it\'s "odd" $(x)\n' + "long" * 20
    here.write("data/study/mine.csv", "question,answer\n1+1?,2\n")
    here.write_study(STUDY.replace("starter", "mine.csv").replace("plain", json.dumps(mode)))
    options = ["--user", "me", "--mode", mode, "--out", str(tmp_path / "out")]
    with pytest.raises(UserError, match="--install"):
        dvw(here, "kaggle", "study", *options)
    dvw(here, "kaggle", "study", *options, "--install", "git@example.invalid:me/dvw.git@v1")

    settings = settings_in(tmp_path / "out")
    assert settings["PARTITIONS"] == [f"--mode={mode}"]
    assert settings["DVW_URL"] == "git+https://example.invalid/me/dvw.git@v1"
    assert len(json.loads((tmp_path / "out/kernel-metadata.json").read_text())["title"]) <= 50
    assert here.folder.problems_file.exists()


@pytest.mark.parametrize(
    "remote_url",
    [
        "git@example.invalid:me/fork.git",
        "ssh://git@example.invalid:2222/me/fork.git",
        "https://token@example.invalid/me/fork.git",
    ],
)
def test_the_notebook_clones_over_https(remote_url):
    assert clone_url(remote_url) == "https://example.invalid/me/fork.git"


@pytest.mark.parametrize("flags", [[], ["--until-decided"], ["--no-until-decided"]])
def test_the_notebook_stops_early_as_told_or_as_the_study_says(remote, clone, tmp_path, flags):
    here = clone("here")
    (here.top / "dvw_assets").mkdir()
    command = ["kaggle", "qwen3_math500_fast", "--user=me", f"--out={tmp_path}", *flags]
    dvw(here, *command)
    assert settings_in(tmp_path)["STOPPING"] == flags
    if flags != ["--no-until-decided"]:
        with pytest.raises(UserError, match="takes all levels"):
            dvw(here, *command, "--level=1")


class PinnedEngine(ScriptedEngine):
    def __init__(self, spec):
        super().__init__(spec)
        self.provenance |= {"engine": "vllm", "vllm": "0.33.1", "torch": "2.14.0+cu129"}


def test_later_sessions_install_what_made_the_stored_chains(tmp_path, tiny_folder):
    lab = Lab(tmp_path, tiny_folder, problems=2)
    assert study_pins(StudyFolder(lab.root), "vllm") == ["vllm==0.32.*"]
    lab.fill(engine=f"{__name__}:PinnedEngine")
    next(iter(lab.trace_files())).write_bytes(b"damaged")
    expected = ["vllm==0.33.1", "torch==2.14.0", f"transformers=={version('transformers')}"]
    assert study_pins(StudyFolder(lab.root), "vllm") == expected
    assert study_pins(StudyFolder(lab.root), "transformers") == []
