"""Keep one warm worker process, and replace it when a job kills it.

It is a plain subprocess because `multiprocessing`, and the pools built on it, either fork a threaded
parent or import the user's script again.
"""

import atexit
import os
import pickle
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from typing import Any

from dvw_assets.errors import UserError

MAX_CPU_SECONDS = 10.0
MAX_ATTEMPTS = 5
_OWN_SIGNALS = {getattr(signal, name, None) for name in ("SIGPROF", "SIGSEGV", "SIGABRT")}


class WorkerKeeper:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None

    def call(self, function: str, *arguments: Any) -> Any | None:
        """The result of one of the worker's functions, or None if the job is past a limit.

        A worker that is killed says nothing about the job, which is tried again and never given a result.
        """
        with self._lock:
            try:
                return self._attempt((function, arguments, MAX_CPU_SECONDS))
            except BaseException:
                self.stop()  # after Ctrl-C the pending reply would answer the next question
                raise

    def stop(self) -> None:
        process, self._process = self._process, None
        if process is not None:
            with suppress(BrokenPipeError), process:
                process.kill()

    def disown(self) -> None:
        """In a forked child: let go of the parent's worker, which must not be shared or kept alive."""
        if self._process is not None and self._process.stdin is not None:
            os.dup2(null := os.open(os.devnull, os.O_WRONLY), self._process.stdin.fileno())
            os.close(null)
        self._lock, self._process = threading.Lock(), None

    def _attempt(self, job: object) -> Any | None:
        own_deaths = 0
        for _ in range(MAX_ATTEMPTS):
            is_ready = False
            try:
                if self._process is None or self._process.poll() is not None:
                    self._start()
                is_ready = True
                return self._exchange(job)
            except (BrokenPipeError, EOFError, pickle.UnpicklingError):
                own_deaths += self._ended_itself() and is_ready
            if own_deaths == 2:  # once may be the fault of earlier jobs, which filled its memory
                return None
        raise UserError(
            f"The grader's worker process was killed, or did not start, {MAX_ATTEMPTS} times in a row. The "
            "machine may be short of memory. No grade was stored; run the command again."
        )

    def _ended_itself(self) -> bool:
        """Whether the worker that has just died met a limit or crashed, and was not killed from outside."""
        assert self._process
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(5)
        code = self._process.returncode
        self.stop()
        return code is not None and (code >= 0 or -code in _OWN_SIGNALS)

    def _start(self) -> None:
        self.stop()
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-W", "ignore", "-m", f"{__package__}.worker"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path)), "PYTHONHASHSEED": "0"},
            start_new_session=True,  # Ctrl-C is for the parent to handle
        )
        self._exchange(None)

    def _exchange(self, job: object | None) -> Any:
        assert self._process and self._process.stdin and self._process.stdout
        if job is not None:
            self._process.stdin.write(pickle.dumps(job))
            self._process.stdin.flush()
        return pickle.load(self._process.stdout)


supervisor = WorkerKeeper()
atexit.register(supervisor.stop)
if sys.platform != "win32":
    os.register_at_fork(after_in_child=supervisor.disown)
