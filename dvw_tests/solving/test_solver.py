import shutil
from dataclasses import replace

import pytest

from dvw_assets import Solver, UserError, open_study
from dvw_assets.recipe import Mix
from dvw_assets.solving import Query, TooLongError
from dvw_assets.strategies import Strategy
from dvw_tests.lab import Lab
from dvw_tests.solving.stage import LONE, OBEDIENT, VOTE, tiny_recipe
from dvw_tests.tiny_model import build_tiny_model

QUESTIONS = [f"What is {n + 2} - {n}?" for n in range(30)]
SPLIT = Strategy(112, 16, 4, (16,), 12, side_by_side=True)
PROBED = Strategy(90, 40, 9, (4, 8, 16, 40), 12, steady=2, lead=3.0)


@pytest.fixture
def load(tiny_folder):
    return lambda strategy=VOTE, **fields: Solver.load(
        tiny_recipe(tiny_folder, strategy, **fields), engine=OBEDIENT
    )


@pytest.mark.parametrize("strategy", [VOTE, SPLIT, PROBED, LONE], ids=["vote", "split", "probed", "lone"])
def test_the_tokens_reported_are_the_engines_and_never_pass_a_limit(load, strategy):
    solver = load(strategy)
    for limit in (None, 1, 2, 9, 30, 75):
        before = solver.engine.tokens_sent
        solutions = solver.solve_many([*QUESTIONS, "[endless]"], max_tokens=limit, seed=1)
        assert sum(each.tokens for each in solutions) == solver.engine.tokens_sent - before
        assert max(each.tokens for each in solutions) <= (limit or strategy.limit)
        assert all(each.answer in each.text for each in solutions if each.answer)
        assert not solver.engine.running and not solver.workbench


def test_questions_share_the_batch_and_it_changes_no_answer(load):
    solver = load()
    together = solver.solve_many(QUESTIONS, seed=3)
    assert max(solver.engine.batch_sizes) == 2 * len(QUESTIONS)  # a lead of 2 is sure to take two chains
    assert together == [solver.solve(each, seed=3) for each in QUESTIONS]
    assert together != solver.solve_many(QUESTIONS) != solver.solve_many(QUESTIONS)


def test_leaving_early_cancels_the_other_chains(load):
    solver = load()
    solved = solver.as_solved([solver.attempt(Query(each)) for each in ("[endless]", "[write \\boxed{1}]")])
    place, solution = next(solved)
    assert (place, solution.answer, solution.chains, len(solver.engine.running)) == (1, "1", 2, 2)
    assert solution.confidence == pytest.approx(1 / (1 + 2.718282 / 9))  # the odds are e^-1 (1 + 2)^2
    solved.close()
    assert not solver.engine.running and not solver.workbench


def test_a_mix_gives_each_strategy_its_share(load):
    solutions = load(SPLIT, mix=Mix(share=0.25, strategy=replace(SPLIT, chains=1))).solve_many(
        map(str, range(300)), seed=0
    )
    assert sum(each.chains == 1 for each in solutions) == pytest.approx(75, abs=20)


def test_a_choice_is_forced_among_its_letters(load):
    mode = {"forcing": "The correct answer is option (", "template": {"enable_thinking": False}}
    solver = load(LONE, answers={"kind": "choice"}, mode=mode)
    solution = solver.solve("[write Answer: B] Which?\nA. red\nB. blue")
    assert solution.answer == "B"
    solver.solve("[endless] Which?\nA. red\nB. blue", max_tokens=20)
    letters = solver.engine.requests[-1].allowed_tokens
    assert {solver.engine._tokenizer.decode([each]) for each in letters} == {"A", "B"}


@pytest.mark.parametrize("opens_thinking", [False, True])
def test_a_lone_chain_is_heard_live_and_whole(tiny_folder, thinker, opens_thinking):
    solver = Solver.load(
        tiny_recipe(thinker if opens_thinking else tiny_folder, LONE, mode={}), engine=OBEDIENT
    )
    text = "<think>" * (not opens_thinking) + "\n2 × 3 ≈ 🦆\n</think>\n\nSo 🦆 \\boxed{6}"
    heard = []
    for limit in [*range(1, 60), None]:
        heard.clear()
        query = Query(f"[write {text}]", max_tokens=limit)
        ((_, solution),) = solver.as_solved([solver.attempt(query, lambda *gains: heard.append(gains))])
        assert tuple(map("".join, zip(("", ""), *heard, strict=True))) == (solution.thinking, solution.reply)
    assert (solution.thinking, solution.reply) == ("2 × 3 ≈ 🦆", "So 🦆 \\boxed{6}") and len(heard) > 8


@pytest.fixture(scope="module")
def thinker(tmp_path_factory):
    return build_tiny_model(tmp_path_factory.mktemp("models") / "thinker", opens_thinking=True)


def test_a_query_that_leaves_what_was_studied_has_no_confidence(load):
    solver = load()
    assert solver.solve("1?", max_tokens=900).confidence is not None
    assert solver.solve("1?", max_tokens=30).confidence is None
    greedy = solver.solve("1?", temperature=0)
    assert (greedy.confidence, greedy.chains, solver.engine.requests[-1].temperature) == (None, 1, 0)


@pytest.mark.parametrize(
    ("asked", "error"),
    [
        (" ", "empty"),
        ([], "empty"),
        ([{"role": "user", "content": "caf\udce9"}], "not valid text"),
        ([{"role": "assistant", "content": "Hello"}], "must end with a message from the user"),
        (Query("1?", max_tokens=0), "1 or more"),
        (Query("1?", temperature=-1), "temperature"),
    ],
    ids=str,
)
def test_bad_questions_are_refused(load, asked, error):
    with pytest.raises(UserError, match=error):
        load().solve(asked)


@pytest.mark.parametrize(("size", "unit"), [(5000, "tokens"), (10**7, "characters")])
def test_a_long_question_is_refused(load, size, unit):
    with pytest.raises(TooLongError, match=f"has [\\d,]+ {unit}"):
        load().solve("x" * size)


def test_a_real_engine_solves_and_other_weights_are_refused(tmp_path, tiny_folder):
    model = shutil.copytree(tiny_folder, tmp_path / "tiny")
    lab = Lab(tmp_path, model, caps=[16], modes={"plain": {"temperature": 1.0}})
    lab.fill(engine="transformers")
    open_study("small", lab.data).advise(200).save(file := tmp_path / "recipe.json")
    with Solver.load(file, engine="transformers") as solver:
        solutions = solver.solve_many(QUESTIONS[:8], seed=0)
    assert any(each.answer for each in solutions) and all(0 < each.tokens <= 200 for each in solutions)
    with pytest.raises(UserError, match="dtype: 'float32' is in the recipe"):
        Solver.load(file, engine="transformers", dtype="bfloat16")
    weights = model / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-4] + bytes(4))
    with pytest.raises(UserError, match="not the model that the recipe was measured on"):
        Solver.load(file, engine="transformers")
