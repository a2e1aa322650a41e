import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

from dvw_assets import UserError
from dvw_assets.grading import answer_kind, same_answer, supervisor

ROOT = Path(__file__).parents[2]

# No main guard. It forks a child that outlives it, and then waits to be killed.
SCRIPT = r"""
import os, sys, time
from dvw_assets.grading import same_answer
from dvw_assets.grading.supervisor import supervisor

assert same_answer("0.5", "1/2") and supervisor._process is None, "plain numbers need no worker"
assert same_answer(r"\sqrt8", r"2\sqrt2")
assert not {"sympy", "math_verify", "numpy", "polars"} & set(sys.modules)
if (child := os.fork()) != 0:
    print(supervisor._process.pid, child, flush=True)
time.sleep(60)
"""


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.skipif(sys.platform == "win32", reason="needs fork")
def test_the_worker_dies_with_a_killed_script(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(f"import sys; sys.path.insert(0, {str(ROOT)!r}){SCRIPT}")
    with subprocess.Popen([sys.executable, script], stdout=subprocess.PIPE, cwd=tmp_path) as parent:
        worker, forked = (psutil.Process(int(pid)) for pid in parent.stdout.readline().split())
        parent.kill()
    deadline = time.monotonic() + 30
    while not has_ended(worker) and time.monotonic() < deadline:
        time.sleep(0.02)
    forked.kill()
    assert has_ended(worker)


def test_threads_get_their_own_verdicts():
    with ThreadPoolExecutor(8) as threads:
        verdicts = list(threads.map(lambda n: same_answer(f"{n}+{n}", str(2 * n + n % 2)), range(200)))
    assert verdicts == [True, False] * 100


def test_a_job_past_its_time_is_undecided_and_the_next_is_served(monkeypatch):
    slow = "+".join(rf"\sqrt{{{n}}}" for n in range(2, 90))
    with monkeypatch.context() as patch:
        patch.setattr(supervisor, "MAX_CPU_SECONDS", 0.001)
        assert answer_kind("math").grade([slow, "3"], ["3"]) == ([1, 0], [False, True], {slow})
    assert same_answer(r"\sqrt{1369}", "37")


def killing(monkeypatch, times):
    """The worker is killed, as by the system when memory is short, just as it is handed each of some jobs."""
    exchange, left = supervisor.WorkerKeeper._exchange, list(range(times))

    def killed_first(self, job):
        if job is not None and left:
            left.pop()
            self._process.kill()
        return exchange(self, job)

    monkeypatch.setattr(supervisor.WorkerKeeper, "_exchange", killed_first)
    return left


def test_a_killed_worker_changes_no_verdict(monkeypatch):
    left = killing(monkeypatch, 2)
    assert answer_kind("math").grade([r"\sqrt{5041}"], ["71"]) == ([0], [True], set())
    assert not left


def test_a_worker_that_is_always_killed_is_an_error_and_is_not_remembered(monkeypatch):
    monkeypatch.setattr(supervisor, "MAX_ATTEMPTS", 1)
    killing(monkeypatch, 1)
    with pytest.raises(UserError, match="No grade was stored"):
        same_answer(r"\sqrt{5329}", "73")
    assert same_answer(r"\sqrt{5329}", "73")


def test_an_interrupted_question_does_not_answer_the_next(monkeypatch):
    def interrupt(_):
        raise KeyboardInterrupt

    assert same_answer("40+1", "41")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(supervisor.pickle, "load", interrupt)
        same_answer("40+2", "42")
    assert same_answer("40+3", "43")


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the limit")
def test_the_worker_has_a_memory_limit():
    assert same_answer("40+4", "44")
    limit, _ = psutil.Process(supervisor.supervisor._process.pid).rlimit(psutil.RLIMIT_DATA)
    assert 0 < limit < 2**30


def test_a_worker_that_cannot_start_is_an_error_and_no_verdict(monkeypatch):
    monkeypatch.setattr(supervisor, "__package__", "no_such_package")
    with pytest.raises(UserError, match="did not start"):
        supervisor.WorkerKeeper().call("read_answer", "x")
