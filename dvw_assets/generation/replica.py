"""One engine and its loop, in a process of their own, driven by calls from the coordinator."""

import time
from dataclasses import dataclass, replace
from typing import NamedTuple

from dvw_assets.engines.choice import open_engine
from dvw_assets.engines.protocol import EngineSpec
from dvw_assets.errors import UserError
from dvw_assets.generation.loop import Loop
from dvw_assets.generation.tasks import ChainTask, ProblemTask, Row
from dvw_assets.generation.vocabulary import Vocabulary
from dvw_assets.grading import AnswerKind

# The longest that a finished problem waits before it goes to be stored.
TURN_SECONDS = 1.0
_TRIAL_TOKENS = 4


@dataclass(frozen=True)
class Setup:
    run_id: str
    engine: str
    spec: EngineSpec
    vocabulary: Vocabulary
    kind: AnswerKind
    forcing_tokens: int
    logprobs: bool
    trial: ProblemTask | None  # a loaded engine must first sample and force a little of this


class Turn(NamedTuple):
    finished: list[tuple[int, list[Row]]]
    hungry: bool
    tokens: int
    chains_done: float
    seconds_left: float  # until the last of the running chains is likely to end


class Replica:
    def __init__(self, setup: Setup) -> None:
        self.engine = open_engine(setup.engine, setup.spec)
        self.loop = Loop(self.engine, setup.vocabulary, setup.kind, setup.forcing_tokens, setup.logprobs)
        self._chains_done = self._step_seconds = 0.0

    def try_out(self, setup: Setup, task: ProblemTask) -> None:
        """With log-probabilities, which show an overflow, whether or not the study keeps them."""
        first = task.chains[0]
        chain = ChainTask(first.id, first.prompt, 0, [min(_TRIAL_TOKENS, first.caps[-1])])
        loop = Loop(self.engine, setup.vocabulary, setup.kind, min(_TRIAL_TOKENS, setup.forcing_tokens), True)
        loop.add(0, replace(task, chains=[chain]))
        while loop.busy:
            loop.step()

    def take_turn(self, offer: tuple[int, ProblemTask] | None, more_to_come: bool) -> Turn:
        """Start the numbered problem on offer, then generate until another is wanted or the turn is up."""
        loop, tokens, before = self.loop, self.loop.tokens, self._chains_done
        if offer:
            loop.add(*offer)
        began, steps = time.monotonic(), 0
        while loop.busy and time.monotonic() < began + TURN_SECONDS and not (more_to_come and loop.hungry):
            steps += loop.step()
        if steps:
            self._step_seconds += ((time.monotonic() - began) / steps - self._step_seconds) / 4
        self._chains_done, steps_left = loop.outlook()
        done, seconds_left = self._chains_done - before, steps_left * self._step_seconds
        return Turn(loop.take_finished(), loop.hungry, loop.tokens - tokens, done, seconds_left)


# By run. It outlives each call, so that the model loads once per process.
_loaded: dict[str, Replica] = {}


def load(setup: Setup) -> dict[str, str]:
    """Start the engine, in place of any that an earlier run left, and return its provenance."""
    unload()
    _loaded[setup.run_id] = replica = Replica(setup)
    if setup.trial:
        replica.try_out(setup, setup.trial)
    return replica.engine.provenance


def unload(run_id: str | None = None) -> None:
    for each in list(_loaded):
        if run_id in (each, None):
            _loaded.pop(each).engine.close()


def take_turn(run_id: str, offer: tuple[int, ProblemTask] | None, more_to_come: bool) -> Turn:
    if run_id not in _loaded:
        raise UserError("Another run has taken over the cluster's workers. Run one at a time on a cluster.")
    return _loaded[run_id].take_turn(offer, more_to_come)
