from dataclasses import replace

import pytest

from dvw_assets.engines.protocol import Capacity, EngineSpec, Request
from dvw_assets.errors import UserError
from dvw_assets.generation import loop as loop_module
from dvw_assets.generation.loop import Loop
from dvw_assets.grading import answer_kind
from dvw_tests.generation.conftest import make_task, run_loop
from dvw_tests.scripted_engine import ScriptedEngine

CAPS = [8, 16, 32, 64]


@pytest.fixture
def spec(tiny_folder):
    return EngineSpec(str(tiny_folder), 512)


def one_request_at_a_time(engine, vocabulary, task, chain, cap):
    """The protocol done the slow way: sample with this very cap, then force if need be."""
    request = Request(0, chain.prompt, cap, frozenset(), temperature=1.0, seed=chain.seed)
    tokens = vocabulary.encode(engine.reply(request))[:cap]
    text = vocabulary.decode(tokens)
    finished = text.endswith("<|end|>")
    if finished and (answer := answer_kind("math").read_finished(text)):
        return answer, len(tokens), True, False
    text = text.removesuffix("<|end|>")
    closing = "\n</think>" if "<think>" in text and "</think>" not in text else ""
    suffix = vocabulary.encode(closing + "\n\nThe final answer is \\boxed{")
    forcing = Request(0, [*chain.prompt, *tokens[: len(tokens) - finished], *suffix], 24, frozenset())
    answer = engine.reply(forcing).partition("}. Or")[0]
    return answer, len(tokens) + len(vocabulary.encode(answer + "}")), finished, True


@pytest.mark.parametrize(
    ("capacity", "tokens_per_step"),
    [(Capacity(16, 10**5), 1), (Capacity(1, 10), 1), (Capacity(64, 400), 7), (Capacity(64, 300), 1)],
)
def test_every_cut_equals_a_chain_made_alone_with_that_cap(spec, vocabulary, capacity, tokens_per_step):
    engine = ScriptedEngine(spec, capacity, tokens_per_step)
    tasks = [make_task(vocabulary, n, CAPS, template={"enable_thinking": n % 2 == 0}) for n in range(10)]
    outcomes = set()
    for task, rows in zip(tasks, run_loop(engine, vocabulary, tasks), strict=True):
        for chain, row in zip(task.chains, rows, strict=True):
            found = [(cut["answer"], cut["tokens"], cut["finished"], cut["forced"]) for cut in row["cuts"]]
            assert found == [one_request_at_a_time(engine, vocabulary, task, chain, cap) for cap in CAPS]
            outcomes |= {each[2:] for each in found}
    assert outcomes == {(True, False), (True, True), (False, True)}
    assert not engine.running  # so every closed box was cancelled, and every chain that ran past its cap


def test_identical_prefixes_are_forced_once(spec, vocabulary):
    engine = ScriptedEngine(spec)
    [rows] = run_loop(engine, vocabulary, [make_task(vocabulary, 1, [2, 3], samples=6, temperature=0)])
    assert [request.max_tokens for request in engine.requests] == [3] * 6 + [24] * 2
    assert all(cut["answer"] for row in rows for cut in row["cuts"])


def test_a_cut_is_forced_while_its_chain_still_runs(spec, vocabulary):
    engine = ScriptedEngine(spec)
    loop = Loop(engine, vocabulary, answer_kind("math"), 24, False)
    loop.add(0, make_task(vocabulary, 1, [2, 64], samples=1))
    loop.step()
    loop.step()
    chain, forcing = (request for request, _ in engine.running.values())
    assert forcing.priority < chain.priority
    assert forcing.temperature == 0


def test_the_engine_stays_full_across_problems_oldest_first(spec, vocabulary):
    engine = ScriptedEngine(spec)
    tasks = [make_task(vocabulary, n, [64]) for n in range(40)]
    run_loop(engine, vocabulary, tasks)
    assert min(engine.batch_sizes[:-64]) >= 14
    chains = [request for request in engine.requests if request.seed]
    assert [request.seed for request in chains] == [chain.seed for task in tasks for chain in task.chains]
    assert sorted(chains, key=lambda request: request.priority) == chains


def test_a_small_cache_holds_back_chains(spec, vocabulary):
    task = make_task(vocabulary, 1, [64], samples=14)
    engine = ScriptedEngine(spec, Capacity(16, len(task.chains[0].prompt) + 64))
    run_loop(engine, vocabulary, [task])
    assert 1 < engine.batch_sizes[0] <= 4


@pytest.mark.parametrize("tokens_per_step", [1, 2, 7])
def test_running_past_the_cap_in_a_tight_cache_changes_no_row(spec, vocabulary, tokens_per_step):
    tasks = [make_task(vocabulary, n, [4, 9], samples=8) for n in range(4)]
    tight = ScriptedEngine(spec, Capacity(16, len(tasks[0].chains[0].prompt) + 40), tokens_per_step)
    assert run_loop(tight, vocabulary, tasks) == run_loop(ScriptedEngine(spec), vocabulary, tasks)
    assert any(request.seed and request.max_tokens > 9 for request in tight.requests)
    assert not tight.running


def test_the_window_bounds_what_a_crash_can_lose(spec, vocabulary, monkeypatch):
    monkeypatch.setattr(loop_module, "WINDOW", 0.5)
    loop = Loop(ScriptedEngine(spec), vocabulary, answer_kind("math"), 24, False)
    for number in range(2):
        assert loop.hungry
        loop.add(number, make_task(vocabulary, number, CAPS))
    assert not loop.hungry


def test_confidence_at_a_cap_knows_nothing_of_later_tokens(spec, vocabulary):
    [[row]] = run_loop(ScriptedEngine(spec), vocabulary, [make_task(vocabulary, 1, [4, 64], samples=1)])
    expected = sum(-(token % 7) / 4 for token in row["token_ids"][:4]) / 4
    assert row["cuts"][0]["mean_logprob"] == pytest.approx(expected)


def test_a_chain_that_the_engine_cut_short_is_refused(spec, vocabulary):
    class ShortContext(ScriptedEngine):
        def submit(self, request):
            super().submit(replace(request, max_tokens=2))

    with pytest.raises(UserError, match="longer context"):
        run_loop(ShortContext(spec), vocabulary, [make_task(vocabulary, 1, CAPS)])
