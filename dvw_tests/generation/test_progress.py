"""The time left, on a clock that only the engine's steps move."""

import time
from random import Random

import numpy as np
import pytest

from dvw_assets.engines.protocol import Capacity, EngineSpec
from dvw_assets.generation.replica import Replica, Setup
from dvw_assets.grading import answer_kind
from dvw_tests.generation.conftest import make_task
from dvw_tests.lab import Silent
from dvw_tests.scripted_engine import ScriptedEngine

SAMPLES, CAPS = 8, [100, 400]


class PacedEngine(ScriptedEngine):
    """Like a CPU: a step costs much whatever its batch. A problem's chains are all long or all short."""

    now = 0.0

    def __init__(self, spec):
        super().__init__(spec, Capacity(32, 10**6))

    def reply(self, request):
        if not request.temperature:
            return "2}"
        usual = Random(request.seed // 1000).lognormvariate(5, 0.7)
        return "a" * int(usual * Random(request.seed).lognormvariate(0, 0.35)) + "\\boxed{2}<|end|>"

    def step(self):
        PacedEngine.now += 0.2 + 0.02 * len(self.running)
        return super().step()


@pytest.mark.parametrize("problems", [2, 6, 24])
def test_the_time_left_never_promises_far_too_little(vocabulary, tiny_folder, monkeypatch, problems):
    monkeypatch.setattr(time, "monotonic", lambda: PacedEngine.now)
    spec = EngineSpec(str(tiny_folder), 512)
    replica = Replica(
        Setup("", f"{__name__}:PacedEngine", spec, vocabulary, answer_kind("math"), 4, False, None)
    )
    waiting, meter, promises = (
        [(n, make_task(vocabulary, n, CAPS, SAMPLES)) for n in range(problems)],
        Silent(),
        [],
    )
    meter.begin("model", problems, problems * SAMPLES)
    began = time.monotonic()
    while waiting or replica.loop.busy:
        turn = replica.take_turn(waiting.pop(0) if waiting and replica.loop.hungry else None, bool(waiting))
        meter.advanced(turn.tokens, turn.chains_done, turn.seconds_left)
        if meter.chains_done:
            promises.append((time.monotonic(), meter.seconds_left()))
    said_at, promised = np.array(promises).T
    left, whole = time.monotonic() - said_at, time.monotonic() - began
    ratios = (promised / left.clip(1))[(left < 0.8 * whole) & (left > 0.05 * whole)]
    assert ratios.min() > 0.5
    assert np.median(ratios) < 3


def test_loading_shows_its_time_and_the_engines_last_line():
    meter = Silent()
    meter.begin("model", problems=1, chains=16)
    meter.waiting("Compiling the graph")
    assert meter.words().startswith("loading for 0:00:0")
    assert meter.words().endswith("(Compiling the graph)")
