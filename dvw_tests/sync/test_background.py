import base64
import contextlib
import os
import random
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from dvw_assets.errors import UserError
from dvw_assets.sync import background as sync_module
from dvw_tests.sync.clones import git, remote_files, remote_objects
from dvw_tests.sync.http_remote import HttpRemote

TOKEN = "planted_" + os.urandom(8).hex()
SPELLINGS = [TOKEN.encode(), base64.b64encode(f"x-access-token:{TOKEN}".encode())]


@pytest.fixture
def server(remote, monkeypatch):
    monkeypatch.setenv("DVW_GIT_TOKEN", TOKEN)
    with HttpRemote(remote, TOKEN) as server:
        yield server


@pytest.fixture
def http_clone(server, clone):
    def make(name):
        made = clone(name)
        made.git("remote", "set-url", "origin", server.url)
        return made

    return make


def start_session(clone, seconds, keys):
    command = [sys.executable, "-m", "dvw_tests.sync.session", clone.top, str(seconds), *keys]
    session = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    assert session.stdout.readline() == "started\n"
    return session


def wait_until(condition):
    limit = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < limit
        time.sleep(0.02)


def remote_traces(remote):
    return sorted(Path(path).name for path in remote_files(remote) if "/traces/" in path)


def stored_in(output):
    return {line.split()[1] for line in output.splitlines() if line.startswith("stored ")}


@pytest.mark.slow
def test_three_clones_push_at_once_while_the_remote_comes_and_goes(
    remote, server, http_clone, git_config, tmp_path, monkeypatch
):
    clones = [http_clone(name) for name in "abc"]
    git(tmp_path, "config", "--global", "credential.helper", f"store --file {tmp_path / 'saved'}")
    monkeypatch.setenv("GIT_TRACE_CURL", str(tmp_path / "curl.log"))
    monkeypatch.setenv("GIT_TRACE_REDACT", "0")
    command_lines = set()

    def note_command_lines():
        for process in psutil.Process().children(recursive=True):
            with contextlib.suppress(psutil.Error):
                command_lines.add(" ".join(process.cmdline()))

    server.on_request = note_command_lines
    keys = [f"p{number}" for number in range(24)]
    sessions = [start_session(side, 0.15, random.Random(side.top.name).sample(keys, 24)) for side in clones]
    wait_until(lambda: remote_traces(remote))
    server.away = True
    wait_until(lambda: server.turned_away >= 6)
    server.away = False
    output = "".join(session.communicate()[0] for session in sessions)
    assert [session.returncode for session in sessions] == [0, 0, 0], output
    assert "works again" in output

    arrived = remote_traces(remote)
    assert sorted(name.partition(".")[0] for name in arrived) == sorted(keys)
    for side in clones:
        side.sync()
        assert side.traces == set(arrived)
        assert all("set_aside" in line for line in side.status)
    assert set(arrived).union(*(side.set_aside for side in clones)) == stored_in(output)

    assert any("remote-http" in line for line in command_lines)
    objects = remote_objects(remote)
    files = [path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()]
    for place in [output.encode(), " ".join(command_lines).encode(), objects, *files]:
        assert not any(spelling in place for spelling in SPELLINGS)


@pytest.mark.slow
def test_two_processes_share_one_clone(remote, clone):
    here = clone("here")
    keys = [f"p{number}" for number in range(6)]
    sessions = [start_session(here, 0.1, order) for order in (keys, keys[::-1])]
    assert [session.wait() for session in sessions] == [0, 0]
    assert len(here.traces) == 6
    assert remote_traces(remote) == sorted(here.traces)


@pytest.mark.slow
def test_kills_lose_nothing_and_leave_no_lock(remote, server, http_clone):
    here, chance, stored = http_clone("here"), random.Random(5), set()
    for kill in range(6):
        session = start_session(here, 0.03, [f"k{kill}-{number}" for number in range(200)])
        time.sleep(chance.uniform(0, 0.6))
        helpers = psutil.Process(session.pid).children(recursive=True)
        session.kill()
        stored |= stored_in(session.communicate()[0])
        if kill % 2:  # as when the machine dies
            for helper in helpers:
                with contextlib.suppress(psutil.NoSuchProcess):
                    helper.kill()
    assert here.sync().count_unpushed() == 0
    assert stored <= set(remote_traces(remote))
    assert list((here.top / ".git").rglob("*.lock")) == []
    assert [line for line in here.status if not line.endswith(".partial")] == []


def test_a_lock_left_by_a_dead_machine_is_cleared(remote, clone, monkeypatch):
    monkeypatch.setattr("dvw_assets.sync.checkout._LOCK_GRACE_SECONDS", 0)
    here = clone("here")
    here.write(".git/dvw/locking", "index")
    here.write(".git/index.lock", "")
    here.store("p")
    here.sync()
    assert here.status == []


def test_ctrl_c_still_pushes(remote, clone):
    here = clone("here")
    with pytest.raises(KeyboardInterrupt), here.in_background() as sync:
        file = here.store("p")
        raise KeyboardInterrupt
    assert (sync.unpushed, remote_traces(remote), here.messages) == (0, [file.path.name], [])


def test_a_study_that_the_run_refuses_is_not_pushed(remote, clone):
    here = clone("here")
    here.write_study()
    with pytest.raises(UserError), here.in_background():
        raise UserError("other settings")
    assert remote_files(remote) == {"code.py"}


def test_a_remote_that_never_answers_does_not_hold_up_the_exit(server, http_clone):
    here = http_clone("here")
    with here.in_background(final_seconds=0.3) as sync:
        server.stalled = True
        here.store("p")
        here.write_study()
        sync.nudge()
    assert sync.unpushed == 2


@pytest.mark.parametrize("token", ["", "wrong_token"])
def test_a_refused_token_is_reported_once_and_without_a_prompt(http_clone, monkeypatch, tmp_path, token):
    monkeypatch.setattr(sync_module, "_FINAL_PAUSES_SECONDS", (0, 0))
    monkeypatch.setenv("DVW_GIT_TOKEN", token)
    prompt = tmp_path / "prompt"
    prompt.write_text(f"#!/bin/sh\ntouch {tmp_path / 'asked'}\n")
    prompt.chmod(0o755)
    monkeypatch.setenv("GIT_ASKPASS", str(prompt))
    here = http_clone("here")
    with here.in_background() as sync:
        here.store("p")
    [message] = here.messages
    assert "Set DVW_GIT_TOKEN" in message and "wrong_token" not in message
    assert sync.unpushed == 1
    assert not (tmp_path / "asked").exists()
