"""One engine and its loop, in a process of their own, driven by calls from the coordinator."""

import time
from dataclasses import dataclass
from typing import NamedTuple

from dvw_assets.engines.choice import open_engine
from dvw_assets.engines.protocol import EngineSpec
from dvw_assets.errors import UserError
from dvw_assets.generation.loop import Loop
from dvw_assets.generation.tasks import ProblemTask, Row
from dvw_assets.generation.vocabulary import Vocabulary
from dvw_assets.grading import AnswerKind

# The longest that a finished problem waits before it goes to be stored.
TURN_SECONDS = 1.0


@dataclass(frozen=True)
class Setup:
    run_id: str
    engine: str
    spec: EngineSpec
    vocabulary: Vocabulary
    kind: AnswerKind
    forcing_tokens: int
    logprobs: bool


class Turn(NamedTuple):
    finished: list[tuple[int, list[Row]]]
    hungry: bool
    tokens: int
    chains_done: float


class Replica:
    def __init__(self, setup: Setup) -> None:
        self.engine = open_engine(setup.engine, setup.spec)
        self.loop = Loop(self.engine, setup.vocabulary, setup.kind, setup.forcing_tokens, setup.logprobs)


# By run. It outlives each call, so that the model loads once per process.
_loaded: dict[str, Replica] = {}


def load(setup: Setup) -> dict[str, str]:
    """Start the engine, in place of any that an earlier run left, and return its provenance."""
    for run_id in list(_loaded):
        unload(run_id)
    _loaded[setup.run_id] = Replica(setup)
    return _loaded[setup.run_id].engine.provenance


def unload(run_id: str) -> None:
    if run_id in _loaded:
        _loaded.pop(run_id).engine.close()


def take_turn(run_id: str, offer: tuple[int, ProblemTask] | None, more_to_come: bool) -> Turn:
    """Start the numbered problem on offer, then generate until another is wanted or the turn is up."""
    if run_id not in _loaded:
        raise UserError("Another run has taken over the cluster's workers. Run one at a time on a cluster.")
    loop = _loaded[run_id].loop
    tokens, chains_done = loop.tokens, loop.chains_done
    if offer:
        loop.add(*offer)
    end = time.monotonic() + TURN_SECONDS
    while loop.busy and time.monotonic() < end and not (more_to_come and loop.hungry):
        loop.step()
    return Turn(loop.take_finished(), loop.hungry, loop.tokens - tokens, loop.chains_done - chains_done)
