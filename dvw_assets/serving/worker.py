"""The process that holds the solver. Only a new process recovers from every failure of an engine."""

import os
import signal
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from multiprocessing.connection import Connection as Pipe
from queue import Empty, SimpleQueue
from threading import Thread
from typing import NamedTuple

from dvw_assets.engines.server import RETRY_VARIABLE, ServerFailingError
from dvw_assets.errors import UserError
from dvw_assets.generation.hosts import die_with_parent
from dvw_assets.solving import Query, Solution, Solver
from dvw_assets.solving.attempt import Attempt

_RETRY_SECONDS = "3"  # a client would rather hear that the model's server is down than wait for it
PULSE_SECONDS = 1.0
_LONGEST_PAUSE_SECONDS = 5.0


class Ask(NamedTuple):
    number: int
    query: Query | None  # None cancels it
    live: bool = False


class Accepted(NamedTuple):
    """The query is valid, and waits for the engine."""


class Gain(NamedTuple):
    thinking: str
    reply: str


class Load(NamedTuple):
    questions: int = 0
    chains: int = 0


# What happens to a question. A UserError is a refusal of it.
News = Accepted | Gain | Solution | UserError
# The worker sends a question's number with its news, its load, or why it cannot work.
Bulletin = tuple[int, News] | Load | UserError


def work(pipe: Pipe, load_solver: Callable[[], Solver], keep_trying: bool) -> None:
    os.environ.setdefault(RETRY_VARIABLE, _RETRY_SECONDS)
    for stop in (signal.SIGINT, signal.SIGTERM):  # the server's to handle, once it has answered
        signal.signal(stop, lambda *_: None)
    inbox: SimpleQueue[Ask] = SimpleQueue()
    Thread(target=_receive, args=(pipe, inbox), daemon=True).start()
    pause = 0.5
    while True:
        try:
            solver = load_solver()
            break
        except UserError as error:
            pipe.send(error)
            if not keep_trying:
                return
        time.sleep(pause := min(2 * pause, _LONGEST_PAUSE_SECONDS))
    try:
        _solve(solver, inbox, pipe.send)
    except UserError as error:
        pipe.send(error)


def _receive(pipe: Pipe, inbox: SimpleQueue[Ask]) -> None:
    with suppress(EOFError, OSError):
        while True:
            inbox.put(pipe.recv())
    die_with_parent()


def _solve(solver: Solver, inbox: SimpleQueue[Ask], send: Callable[[Bulletin], None]) -> None:
    workbench, numbers, attempts = solver.workbench, dict[Attempt, int](), dict[int, Attempt]()
    told, told_at, told_tokens = None, 0.0, 0

    def tell_gain(number: int, thinking: str, reply: str) -> None:
        send((number, Gain(thinking, reply)))

    while True:
        load = Load(len(workbench), workbench.open_requests)
        # The load is also a pulse, which stops if the engine has work and gives no token.
        is_well = not workbench or workbench.tokens > told_tokens
        if is_well and (load != told or time.monotonic() > told_at + PULSE_SECONDS):
            send(load)
            told, told_at, told_tokens = load, time.monotonic(), workbench.tokens
        for number, query, live in _take(inbox, wait=not workbench):
            if query:
                try:
                    attempts[number] = solver.attempt(query, partial(tell_gain, number) if live else None)
                except ServerFailingError:
                    raise
                except UserError as refusal:
                    send((number, refusal))
                    continue
                numbers[attempts[number]] = number
                workbench.add(attempts[number])
                send((number, Accepted()))
            elif attempt := attempts.pop(number, None):
                del numbers[attempt]
                workbench.cancel(attempt)
        for attempt in workbench.step():
            assert attempt.solution
            del attempts[numbers[attempt]]
            send((numbers.pop(attempt), attempt.solution))


def _take(inbox: SimpleQueue[Ask], wait: bool) -> list[Ask]:
    asks = []
    with suppress(Empty):
        asks.append(inbox.get(wait, PULSE_SECONDS))
        while True:
            asks.append(inbox.get_nowait())
    return asks
