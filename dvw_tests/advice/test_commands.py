import json

import pytest
from typer.testing import CliRunner

from dvw_assets.cli import app
from dvw_assets.errors import UserError
from dvw_assets.recipe import Recipe
from dvw_tests.advice.made_up import profile_of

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
    assert f"{MODEL} think: {arm['strategy']}" in dvw(data, "advise", "real", "--budget", "32768")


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
        ("advise real --budget 100", "512 or more"),
        ("advise real --budget 600 --seconds 3", "not both"),
        ("advise real --average 100", "average of 536 or more"),
        ("advise real --average 600 --budget 600", "not both"),
        ("advise real --budget 0", "give the tokens"),
        ("advise real --mode other", "--mode think"),
        ("advise real --seconds nan", "give the time"),
        ("advise real --tolerance -1", "points of accuracy"),
        ("advise quickstart", "dvw run quickstart"),
    ],
)
def test_mistakes_get_their_cure(data, arguments, cure):
    with pytest.raises(UserError, match=cure):
        dvw(data, *arguments.split())
