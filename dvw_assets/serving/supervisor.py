"""The server's side of the worker: it passes on questions and news, and replaces a worker that has died."""

import asyncio
import logging
import multiprocessing
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from multiprocessing.connection import Connection as Pipe

from dvw_assets.errors import UserError
from dvw_assets.generation.coordinator import LOADING_PATIENCE
from dvw_assets.generation.hosts import kill_descendants
from dvw_assets.serving.worker import PULSE_SECONDS, Ask, Bulletin, Load, News, work
from dvw_assets.solving import Query, Solver

_RESTART_SECONDS, _LONGEST_RESTART_SECONDS = 0.25, 30.0

_log = logging.getLogger("dvw.serve")

# A question's news. None says that the engine has failed.
Mailbox = asyncio.Queue[News | None]


class Supervisor:
    """Lives in the server's event loop. `load_solver` is pickled, and called in each new worker."""

    def __init__(self, load_solver: Callable[[], Solver], patience: float) -> None:
        self.load: Load | None = None  # None while there is no engine
        self.started = asyncio.Event()
        self._load_solver, self._patience = load_solver, patience
        self._pipe: Pipe | None = None
        self._numbers = count()
        self._mailboxes: dict[int, Mailbox] = {}
        self._complaint = ""

    def __len__(self) -> int:
        return len(self._mailboxes)

    @contextmanager
    def ask(self, query: Query, live: bool) -> Iterator[Mailbox]:
        """Leaving the block cancels whatever still runs for the query."""
        number, mailbox = next(self._numbers), Mailbox()
        self._mailboxes[number] = mailbox
        self._send(Ask(number, query, live))
        try:
            yield mailbox
        finally:
            if self._mailboxes.pop(number, None):
                self._send(Ask(number, None))

    async def run(self) -> None:
        """Until it is cancelled. Raises UserError if the first worker does not start."""
        pause = _RESTART_SECONDS
        while True:
            worked = await self._run_worker()
            if not self.started.is_set():
                raise UserError(self._complaint or "The engine died while it was loading.")
            _log.warning("The engine is down. Requests get HTTP 503 until it is back.")
            pause = _RESTART_SECONDS if worked else min(2 * pause, _LONGEST_RESTART_SECONDS)
            await asyncio.sleep(pause)

    async def _run_worker(self) -> bool:
        """Says whether the worker was ever ready."""
        spawn = multiprocessing.get_context("spawn")
        pipe, far_end = spawn.Pipe()
        process = spawn.Process(target=work, args=(far_end, self._load_solver, self.started.is_set()))
        process.start()
        far_end.close()
        self._pipe, self._complaint = pipe, ""
        reading = asyncio.create_task(asyncio.to_thread(self._read, pipe, asyncio.get_running_loop()))
        try:
            await asyncio.shield(reading)
            return self.load is not None
        finally:
            self.load = self._pipe = None
            kill_descendants(process.pid or -1)
            process.kill()
            while self._mailboxes:
                self._mailboxes.popitem()[1].put_nowait(None)
            await reading
            await asyncio.to_thread(process.join)
            pipe.close()

    def _read(self, pipe: Pipe, loop: asyncio.AbstractEventLoop) -> None:
        """Until the worker ends, fails or has no pulse. The first load, maybe a download, has no limit."""
        working = False
        deadline = time.monotonic() + LOADING_PATIENCE * self._patience if self.started.is_set() else None
        with suppress(EOFError, OSError):
            while pipe.poll(deadline and max(0, deadline - time.monotonic())):
                bulletin = pipe.recv()
                loop.call_soon_threadsafe(self._hear, bulletin)
                if isinstance(bulletin, Load):
                    working, deadline = True, time.monotonic() + PULSE_SECONDS + self._patience
                elif working and isinstance(bulletin, UserError):
                    return
            _log.error("The engine has hung (see --patience).")

    def _hear(self, bulletin: Bulletin) -> None:
        if isinstance(bulletin, Load):
            if self._pipe:
                if self.load is None and self.started.is_set():
                    _log.warning("The engine is back.")
                self.load = bulletin
                self.started.set()
        elif isinstance(bulletin, UserError):
            if self.started.is_set() and str(bulletin) != self._complaint:
                _log.error("%s", bulletin)
            self._complaint = str(bulletin)
        elif mailbox := self._mailboxes.get(bulletin[0]):
            mailbox.put_nowait(bulletin[1])

    def _send(self, ask: Ask) -> None:
        with suppress(OSError):  # the worker has died, which `run` is about to hear
            if self._pipe:
                self._pipe.send(ask)
