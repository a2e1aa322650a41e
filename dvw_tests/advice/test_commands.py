import csv
import json
import random

import pytest
from typer.testing import CliRunner

from dvw_assets import open_study
from dvw_assets.cli import app
from dvw_assets.errors import UserError
from dvw_assets.recipe import Recipe
from dvw_tests.advice.made_up import profile_of
from dvw_tests.lab import Lab

MODEL = "DeepSeek-R1-Distill-Qwen-7B"
RELEASED_KEYS = {
    *("strategy", "instructions", "accuracy", "accuracy_low", "accuracy_high", "seen_accuracy", "tokens"),
    *("held_out_tokens", "gain", "gain_low", "gain_high", "replay_error", "notes"),
}
RELEASED_ARM_KEYS = {
    *("model", "mode", "budget", "problems", "baseline", "baseline_accuracy", "baseline_tokens", "rank"),
    *("delta", "delta_low", "delta_high", "cheapest", "matching"),
}


def dvw(data, *arguments):
    result = CliRunner().invoke(app, [*arguments, "--data", str(data)], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


@pytest.fixture(scope="module")
def data(shared, tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    dvw(folder, "import", str(shared / "traces" / "math500_k8"), "--name", "real")
    return folder


def test_advice_on_real_chains(data):
    (arm,) = json.loads(dvw(data, "advise", "real", "--budget", "32768", "--json"))
    assert (arm["model"], arm["mode"]) == (MODEL, "think")
    assert arm["accuracy_low"] < arm["baseline_accuracy"] < arm["accuracy"] < arm["accuracy_high"]
    assert arm["matching"]["tokens"] < arm["tokens"] < arm["baseline_tokens"] < 32768
    assert arm.keys() >= RELEASED_KEYS | RELEASED_ARM_KEYS
    assert arm["matching"].keys() >= RELEASED_KEYS
    words = " ".join(dvw(data, "advise", "real", "--budget", "32768").split())
    assert f"{MODEL} think: {arm['strategy']}" in words
    # A gain comes with what both sides spend.
    assert f"for {arm['tokens']:,.0f} tokens on average" in words
    assert f"for {arm['baseline_tokens']:,.0f} tokens, so the gain is" in words


def test_an_average_is_kept_and_saved(data, tmp_path):
    file = tmp_path / "recipe.json"
    (arm,) = json.loads(dvw(data, "advise", "real", "--average", "1500", "--json", "--save", str(file)))
    assert max(arm["tokens"], arm["baseline_tokens"]) <= arm["budget"] == 1500
    recipe = Recipe.load(file)
    assert (recipe.expected.accuracy, recipe.expected.tokens) == (arm["accuracy"], arm["tokens"])
    assert (recipe.arm, recipe.imported, recipe.answers.kind) == ((MODEL, "think"), True, "math")
    assert "imported" in recipe.expected.notes


def test_a_cheaper_goal_can_be_saved(data, tmp_path):
    file, arguments = tmp_path / "recipe.json", ["advise", "real", "--budget", "32768", "--model", MODEL]
    (arm,) = json.loads(dvw(data, *arguments, "--json", "--goal", "matching", "--save", str(file)))
    assert Recipe.load(file).expected.tokens == arm["matching"]["tokens"]


def test_advice_by_time_needs_a_sound_profile(data):
    file = data / "real" / "profile.parquet"
    with pytest.raises(UserError, match="dvw profile real"):
        dvw(data, "advise", "real", "--seconds", "60")
    file.write_text("torn")
    with pytest.raises(UserError, match="damaged"):
        dvw(data, "advise", "real", "--seconds", "60")
    profile_of(lambda width, _: 0.01 + 0.001 * width, model=MODEL).write_parquet(file)
    words = " ".join(dvw(data, "advise", "real", "--seconds", "60").split())
    assert "The cache holds at most" in words
    assert "extrapolated" in words
    with pytest.raises(UserError, match=r"Give 6\.1 seconds"):
        dvw(data, "advise", "real", "--seconds", "1")
    assert dvw(data, "advise", "real", "--seconds", "6.1")


@pytest.mark.parametrize(
    ("arguments", "cure"),
    [
        ("advise real --budget 512", "536 or more"),
        ("advise real --budget 600 --seconds 3", "not both"),
        ("advise real --average 100", "average of 5.. or more"),
        ("advise real --average 600 --budget 600", "not both"),
        ("advise real --budget 0", "give the tokens"),
        ("advise real --mode other", "--mode think"),
        ("advise real --seconds nan", "give the time"),
        ("advise real --tolerance -1", "points of accuracy"),
        ("advise real --goal cheapest", "Add --save"),
        ("advise quickstart", "dvw run quickstart"),
    ],
)
def test_mistakes_get_their_cure(data, arguments, cure):
    with pytest.raises(UserError, match=cure):
        dvw(data, *arguments.split())


def import_quiz(folder, problems, golds, chance=None):
    """Whole chains with no cuts. Returns their (tokens, right)."""
    rng, chains = random.Random(0), []
    with (folder / "quiz.csv").open("w", newline="") as file:
        rows = csv.writer(file)
        rows.writerow(["id", "question", "response", "gold", "tokens"])
        for problem in range(problems):
            gold, skill = rng.choice(golds), chance or rng.random()
            options = "\nA. w\nB. x\nC. y\nD. z" * ("A" in golds)
            for _ in range(8):
                answer, tokens = gold if rng.random() < skill else rng.choice(golds), rng.randrange(20, 900)
                rows.writerow([problem, f"Question {problem}?{options}", f"Answer: {answer}", gold, tokens])
                chains.append((tokens, answer == gold))
    dvw(folder, "import", str(folder / "quiz.csv"), "--name", "quiz")
    return chains


@pytest.mark.parametrize(
    ("kind", "golds"), [("choice", list("ABCD")), ("text", ["Paris", "Lima", "Oslo", "Cairo"])]
)
def test_an_import_with_no_cuts_is_advised_at_any_budget(tmp_path, kind, golds):
    chains = import_quiz(tmp_path, 20, golds)
    study = open_study("quiz", data=tmp_path)
    for budget in (5, 60, 150):
        # A chain that runs past its cap abstains.
        (arm,) = study.advise(budget).arms
        assert arm.baseline == f"1x{budget}"
        assert arm.baseline_accuracy == pytest.approx(sum(right for n, right in chains if n <= budget) / 160)
        assert arm.baseline_tokens == pytest.approx(sum(min(n, budget) for n, _ in chains) / 160)
        assert study.advise(average=budget).best.tokens <= budget
    recipe = study.advise(3000).recipe()
    assert (recipe.answers.kind, recipe.strategy.forcing_tokens) == (kind, 0)
    assert recipe.strategy.chains > 1


def test_two_problems_promise_nothing(tmp_path):
    import_quiz(tmp_path, 2, list("ABCD"), chance=1)
    words = " ".join(dvw(tmp_path, "advise", "quiz").split())
    assert "Expect" not in words
    assert "2 problems are too few to promise an accuracy" in words


def test_a_partial_study_says_so_first(tmp_path, tiny_folder):
    lab = Lab(tmp_path, tiny_folder, modes={"think": {"temperature": 1.0}})
    lab.fill()
    assert lab.dvw("advise", "small").startswith("Within 32 tokens")
    lab.edit(caps=[8, 16, 32, 64])
    assert "lack some of their chains or caps" in lab.dvw("advise", "small").splitlines()[0]
    lab.edit(caps=[8, 16, 32])
    lab.write_problems(10)
    sentence, file = "Partial: these results rest on 6 of the 10 problems.", tmp_path / "recipe.json"
    assert lab.dvw("advise", "small", "--save", str(file)).startswith(sentence)
    assert json.loads(dvw(lab.data, "advise", "small", "--json"))[0]["scope"] == sentence
    assert Recipe.load(file).expected.notes.startswith(sentence)
