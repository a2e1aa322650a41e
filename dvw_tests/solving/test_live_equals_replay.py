"""The solver, on an engine that plays a study's stored chains, against the advice's replay of them."""

from collections import Counter
from dataclasses import replace

import pytest

from dvw_assets import open_study
from dvw_assets.advice import advisers_of
from dvw_assets.advice.replay import replay
from dvw_assets.advice.votes import Walk
from dvw_assets.engines.protocol import EngineSpec
from dvw_assets.solving import Solver
from dvw_assets.solving.workbench import Workbench
from dvw_assets.strategies import Strategy
from dvw_tests import scripted_engine
from dvw_tests.advice.test_replay import in_stored_order
from dvw_tests.lab import Lab


class Playback(scripted_engine.ScriptedEngine):
    """A question gets its stored chains in order. Answers are forced as the study's were."""

    def __init__(self, folder, chains):
        super().__init__(EngineSpec(str(folder), 0), tokens_per_step=3)
        self._started, self._chains = Counter(), {}
        for prompt, tokens in chains.sort("sample").select("prompt", "token_ids").iter_rows():
            self._chains.setdefault(tuple(self._tokenizer.encode(prompt).ids), []).append(tokens)

    def submit(self, request):
        if not request.temperature:
            super().submit(request)
            return
        prompt = next(each for each in self._chains if tuple(request.prompt[: len(each)]) == each)
        written = list(request.prompt[len(prompt) :])
        self._started[prompt] += not written
        chain = self._chains[prompt][self._started[prompt] - 1]
        assert chain[: len(written)] == written
        self.running[request.id] = request, chain[len(written) :][: request.max_tokens]


@pytest.mark.parametrize("mode", ["think", "nothink"])
def test_live_equals_replay(tmp_path, tiny_folder, mode):
    modes = {mode: {"template": {"enable_thinking": mode == "think"}, "temperature": 1.0}}
    lab = Lab(tmp_path, tiny_folder, problems=6, samples=6, caps=[6, 12, 18, 30], modes=modes)
    lab.fill()
    study = open_study("small", lab.data)
    graded, stored = study.chains().sort("problem_id"), lab.chains()
    (adviser,) = advisers_of(lab.pipeline().study, graded)
    recipe = study.advise().recipe()
    caps, forcing = tuple(lab.fields["caps"]), recipe.strategy.forcing_tokens
    votes = [Strategy(limit, 30, 6, caps, forcing, mean_length=20) for limit in (37, 75, 140, 400)]
    tried = [
        recipe.strategy,
        *(
            Strategy(n * (cap + forcing), cap, n, (cap,), forcing, True)
            for n, cap in [(1, 30), (3, 18), (6, 6)]
        ),
        *(replace(each, certainty=0.85) for each in votes),
        *(replace(each, lead=3.5) for each in votes),
        *(replace(each, lead=1.5, weights="short") for each in votes),
        *(replace(each, lead=2.0, weights="ended", steady=2) for each in votes),
    ]
    problems = graded.unique("problem_id", maintain_order=True)
    classes = {(row[0], row[1]): row[2] for row in graded["problem_id", "answer", "cluster"].iter_rows()}
    for strategy in tried:
        walk = Walk(adviser.chains, strategy)
        (played,) = replay(walk, [strategy], in_stored_order(walk))
        solver = Solver.load(
            recipe.model_copy(update={"strategy": strategy, "mix": None}), engine=scripted_engine.NAME
        )
        solver.workbench = Workbench(Playback(tiny_folder, stored))
        solutions = solver.solve_many(problems["question"])
        live = [
            (classes.get((problem, each.answer), -1), each.tokens, each.chains)
            for problem, each in zip(problems["problem_id"], solutions, strict=True)
        ]
        assert live == list(zip(played.answer, played.tokens, played.chains, strict=True)), strategy
