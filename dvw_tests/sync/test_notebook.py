"""The notebook, executed: it clones over HTTP, installs dvw for real, generates and pushes."""

import os
import shutil
from importlib.metadata import distributions, version

import nbformat
import pytest
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError

from dvw_tests import REPOSITORY
from dvw_tests.sync.clones import remote_files
from dvw_tests.sync.http_remote import HttpRemote
from dvw_tests.sync.test_commands import dvw

pytestmark = pytest.mark.slow

TOKEN = "planted_" + os.urandom(8).hex()
STUDY = """samples = 2
caps = [8, 16]
problems = {{ source = "starter", levels = [1, 2], per_level = 2 }}
models = [{{ id = "{model}", name = "tiny" }}]
modes.think = {{ template = {{ enable_thinking = true }} }}
"""
# Kaggle's module, which is not published. Its answer comes from a service, so from no file here.
SECRETS = """import os
_SECRETS = {"DVW_GIT_TOKEN": os.environ.pop("ATTACHED")} if "ATTACHED" in os.environ else {}
class UserSecretsClient:
    def get_secret(self, label):
        return _SECRETS[label]
"""


@pytest.fixture
def fork(remote, clone, tmp_path, monkeypatch):
    """A user's fork with a study, its remote, and a machine like Kaggle's."""
    here = clone("fork")
    shutil.copytree(
        REPOSITORY / "dvw_assets", here.top / "dvw_assets", ignore=shutil.ignore_patterns("__pyc*")
    )
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(REPOSITORY / name, here.top)
    here.git("add", ".")
    here.git("commit", "-m", "Fork dvw")
    here.git("push")
    here.write_study(STUDY.format(model=tmp_path / "model"))
    here.sync()
    here.write(tmp_path / "site/kaggle_secrets.py", SECRETS)
    for folder in ("working", "scratch"):
        (tmp_path / folder).mkdir()
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"))
    monkeypatch.setenv("TMPDIR", str(tmp_path / "scratch"))
    with HttpRemote(remote, TOKEN) as server:
        here.git("remote", "set-url", "origin", server.url)
        dvw(here, "kaggle", "study", "--user=me", "--level=2", "--engine=transformers", f"--out={tmp_path}")
        here.git("remote", "set-url", "origin", remote.as_uri())
        here.server = server
        yield here


def printed(notebook):
    return "".join(output.get("text", "") for cell in notebook.cells for output in cell.get("outputs", []))


def client_for(tmp_path):
    notebook = nbformat.read(tmp_path / "notebook.ipynb", nbformat.NO_CONVERT)
    return NotebookClient(notebook, timeout=600, resources={"metadata": {"path": tmp_path / "working"}})


def test_the_notebook_generates_pushes_and_saves_what_it_cannot_push(fork, remote, tmp_path, monkeypatch):
    from dvw_tests.tiny_model import build_tiny_model

    if not shutil.which("uv") or ("+" in version("torch") and "PIP_FIND_LINKS" not in os.environ):
        pytest.skip("needs uv, and PIP_FIND_LINKS to find this build of torch")
    build_tiny_model(tmp_path / "model")
    # The versions installed here, so that no other torch is downloaded.
    pins = "\n".join(f"{each.name}=={each.version}" for each in distributions() if each.name != "dvw")
    (tmp_path / "pins.txt").write_text(pins)
    monkeypatch.setenv("UV_CONSTRAINT", str(tmp_path / "pins.txt"))
    if "PIP_FIND_LINKS" in os.environ:
        monkeypatch.setenv("UV_FIND_LINKS", ",".join(os.environ["PIP_FIND_LINKS"].split()))
    monkeypatch.setenv("ATTACHED", TOKEN)
    client = client_for(tmp_path)
    cells = client.nb.cells
    last = len(cells) - 1
    with client.setup_kernel():
        for index, cell in enumerate(cells):
            client.execute_cell(cell, index)
        assert list((tmp_path / "working").iterdir()) == [], printed(client.nb)
        pushed = {path for path in remote_files(remote) if "/traces/" in path}

        crashing = "ENGINE, PARTITIONS = 'json:dumps', ['--level=1']"
        cells.append(nbformat.v4.new_code_cell(f"{crashing}\n{cells[last].source}"))
        with pytest.raises(CellExecutionError, match="dvw run failed"):
            client.execute_cell(cells[-1], last + 1)
        assert "died of TypeError" in printed(client.nb)
        assert "json/encoder.py" in (tmp_path / "working/engine.log").read_text()

        fork.server.away = True
        settings = "ENGINE, RETRY_SECONDS, PARTITIONS = 'transformers', [0], ['--level=2']"
        edit = "(study / 'study.toml').write_text('# edited\\n' + (study / 'study.toml').read_text())"
        cells.append(nbformat.v4.new_code_cell(f"{edit}\n{settings}\n{cells[last].source}"))
        client.execute_cell(cells[-1], last + 2)

    assert len(pushed) == 2 and all("/tiny/think/level2/" in path for path in pushed)
    assert "NOT PUSHED" in printed(client.nb)
    shutil.copytree(tmp_path / "working/unpushed", fork.top / "data", dirs_exist_ok=True)
    assert len(fork.traces) == 2
    assert fork.sync().pushed == 1

    files = [path for path in tmp_path.rglob("*") if "venv" not in path.parts and path.is_file()]
    for place in [nbformat.writes(client.nb).encode(), *(path.read_bytes() for path in files)]:
        assert TOKEN.encode() not in place


@pytest.mark.parametrize(("secret", "message"), [(None, "Add-ons > Secrets"), ("expired", "git failed")])
def test_without_a_working_token_the_notebook_stops_before_installing(
    fork, tmp_path, monkeypatch, secret, message
):
    if secret:
        monkeypatch.setenv("ATTACHED", secret)
    with pytest.raises(CellExecutionError) as failure:
        client_for(tmp_path).execute()
    assert message in failure.value.evalue
    assert list((tmp_path / "scratch").glob("*/venv")) == []


@pytest.mark.parametrize("smi", ["exit 9", "echo 'Tesla P100-PCIE-16GB, 6.0'", "echo 'Tesla T4, 7.5'"])
def test_vllm_without_a_fit_gpu_stops_first(fork, tmp_path, monkeypatch, smi):
    fork.write(tmp_path / "bin/nvidia-smi", f"#!/bin/sh\n{smi}\n")
    (tmp_path / "bin/nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.syspath_prepend(tmp_path / "site")
    settings, first = (cell.source for cell in client_for(tmp_path).nb.cells[1:3])
    with pytest.raises(RuntimeError, match="No secret" if "T4" in smi else "Accelerator > GPU T4"):
        exec(f"{settings}\nENGINE = 'vllm'\n{first}", {})
