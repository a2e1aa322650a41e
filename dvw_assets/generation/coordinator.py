"""Hands problems to replicas as they have room, collects what they finish, and notices if they hang."""

import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, Future, wait
from dataclasses import dataclass, field
from itertools import count
from statistics import median
from typing import Any, NamedTuple

from dvw_assets.errors import UserError
from dvw_assets.generation import replica
from dvw_assets.generation.hosts import Hosts
from dvw_assets.generation.tasks import ProblemTask, Row

_ROLL_CALL_SECONDS = 1.0
LOADING_PATIENCE = 3  # times the patience with an engine that has loaded


class EngineCrashError(Exception):
    """A replica has died or hung, and the others cannot or should not go on without it."""


class Progress(NamedTuple):
    """What one replica's turn brought."""

    provenance: dict[str, str]
    finished: list[tuple[ProblemTask, list[Row]]]
    tokens: int = 0
    chains_done: float = 0
    seconds_left: float = 0  # at least, for the chains that all replicas are running


@dataclass
class _Replica:
    host: Executor
    call: Future[Any] | None
    provenance: dict[str, str] | None = None
    hungry: bool = True
    asked: float = field(default_factory=time.monotonic)  # when its call began
    silence: float = 0  # the seconds of the calls before it that have brought no token
    seconds_left: float = 0
    held: dict[int, tuple[ProblemTask, float]] = field(default_factory=dict)  # with when each began


class Coordinator:
    """`deadline` is on the monotonic clock. Problems that are unfinished by then are dropped whole.

    A replica that gives no token for `patience` seconds has hung. With `carry_on`, the others take
    over from one that has hung or died.
    """

    def __init__(
        self,
        setup: replica.Setup,
        tasks: Iterator[ProblemTask],
        warn: Callable[[str], None],
        *,
        deadline: float,
        patience: float,
        carry_on: bool,
    ) -> None:
        self._patience = patience
        self._carry_on = carry_on
        self._setup = setup
        self._tasks = tasks
        self._warn = warn
        self._deadline = deadline
        self._numbers = count()
        self._exhausted = False
        self._orphans: deque[ProblemTask] = deque()
        self._durations: deque[float] = deque(maxlen=9)
        self._replicas: dict[str, _Replica] = {}
        self._lost: set[str] = set()

    def turns(self, hosts: Hosts) -> Iterator[Progress | None]:
        """Until the work or the time ends. None comes now and then while no replica has news."""
        next_roll_call = 0.0
        while time.monotonic() < self._deadline:
            if time.monotonic() >= next_roll_call or not self._replicas:
                self._roll_call(hosts())
                next_roll_call = time.monotonic() + _ROLL_CALL_SECONDS
            for name, member in list(self._replicas.items()):
                if member.call and member.call.done():
                    yield from self._collect(name, member, member.call)
                if name in self._replicas:
                    self._watch(name, member)
            for member in self._replicas.values():
                if not member.call:
                    self._give_turn(member)
            if not self._may_start() and not any(member.held for member in self._replicas.values()):
                return
            calls = [member.call for member in self._replicas.values() if member.call]
            if not wait(calls, _ROLL_CALL_SECONDS, FIRST_COMPLETED).done:
                yield None

    def _roll_call(self, hosts: dict[str, Executor]) -> None:
        for name in self._replicas.keys() - hosts.keys():
            self._lose(name, "it left the cluster")
        for name in hosts.keys() - self._replicas.keys() - self._lost:
            self._replicas[name] = _Replica(hosts[name], hosts[name].submit(replica.load, self._setup))
        if not self._replicas:
            raise EngineCrashError("has no worker left")

    def _collect(self, name: str, member: _Replica, call: Future[Any]) -> Iterator[Progress]:
        member.call = None
        if error := call.exception():
            if isinstance(error, UserError):
                raise error
            of = "" if isinstance(error, BrokenExecutor) else f" of {type(error).__name__}: {error}"
            self._fail(name, f"died{of}".rstrip(".: \n"), error)
        elif member.provenance is None:
            member.provenance = call.result()
            yield Progress(call.result(), [])
        else:
            turn: replica.Turn = call.result()
            member.hungry, member.seconds_left = turn.hungry, turn.seconds_left
            member.silence += time.monotonic() - member.asked
            if turn.tokens or turn.finished:
                member.silence = 0
            finished = []
            for number, rows in turn.finished:
                task, began = member.held.pop(number)
                self._durations.append(time.monotonic() - began)
                finished.append((task, rows))
            seconds_left = max(each.seconds_left for each in self._replicas.values())
            yield Progress(member.provenance, finished, turn.tokens, turn.chains_done, seconds_left)

    def _watch(self, name: str, member: _Replica) -> None:
        silence = member.silence + (time.monotonic() - member.asked if member.call else 0)
        if member.provenance is None:
            if silence > LOADING_PATIENCE * self._patience:
                self._fail(name, f"hung: it had not loaded after {silence:,.0f} s (see --patience)")
        elif silence > self._patience:
            self._fail(name, f"hung: it gave no token for {silence:,.0f} s (see --patience)")

    def _fail(self, name: str, what: str, cause: BaseException | None = None) -> None:
        if len(self._replicas) == 1 or not self._carry_on:
            raise EngineCrashError(what) from cause
        self._lose(name, f"it {what}")

    def _lose(self, name: str, reason: str) -> None:
        self._lost.add(name)
        self._orphans.extend(task for task, _ in self._replicas.pop(name).held.values())
        self._warn(f"Lost {name} ({reason}). Its unfinished problems go to the others.")

    def _may_start(self) -> bool:
        """Whether problems remain, and there is time for a typical one to finish."""
        needed = median(self._durations) if self._durations else 0.0
        return bool(self._orphans or not self._exhausted) and time.monotonic() + needed < self._deadline

    def _give_turn(self, member: _Replica) -> None:
        offer = None
        if member.hungry and self._may_start():
            task = self._orphans.popleft() if self._orphans else next(self._tasks, None)
            if task:
                offer = next(self._numbers), task
                member.held[offer[0]] = task, time.monotonic()
            else:
                self._exhausted = True
        if not member.held:
            return
        member.asked = time.monotonic()
        try:
            member.call = member.host.submit(replica.take_turn, self._setup.run_id, offer, self._may_start())
        except RuntimeError as error:  # the host died between two turns
            member.call = Future()
            member.call.set_exception(error)
