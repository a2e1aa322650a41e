import os

import pytest

from dvw_tests.sync.clones import Clone, git


@pytest.fixture(autouse=True)
def git_config(tmp_path, monkeypatch):
    """A user with no git identity, and none of this machine's git settings."""
    for name in [name for name in os.environ if name.startswith(("GIT_", "DVW_", "KAGGLE_"))]:
        monkeypatch.delenv(name)
    config = tmp_path / "gitconfig"
    config.write_text("[init]\ndefaultBranch = main\ntemplateDir =\n[user]\nuseConfigOnly = true\n")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(config))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(tmp_path))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    return config


def cut_short(paths):
    return [path for path in paths if not path.read_bytes().endswith(b"PAR1")]


@pytest.fixture(autouse=True)
def quick(request, monkeypatch):
    """Reports take seconds, and so do the processes that try Parquet files. The slow tests have both."""
    if not request.node.get_closest_marker("slow"):
        monkeypatch.setattr("dvw_assets.cli.refresh.refresh_all", lambda *_: [])
        for reader in ("ledger", "problems"):
            monkeypatch.setattr(f"dvw_assets.store.{reader}.unreadable_parquet", cut_short)


@pytest.fixture
def empty_remote(tmp_path):
    git(tmp_path, "init", "--bare", "remote.git")
    return tmp_path / "remote.git"


@pytest.fixture
def clone(tmp_path, empty_remote):
    def make(name, *options, **place):
        git(tmp_path, "clone", *options, empty_remote.as_uri(), name)
        return Clone(tmp_path / name, **place)

    return make


@pytest.fixture
def remote(empty_remote, clone):
    founder = clone("founder")
    founder.commit("code.py", "first")
    founder.git("push", "origin", "main")
    return empty_remote


@pytest.fixture
def pair(remote, clone):
    first, second = clone("first"), clone("second")
    first.write_study()
    first.sync()
    second.sync()
    return first, second
