import json
import math
import shutil
from pathlib import Path

import pytest

from dvw_assets.errors import UserError
from dvw_assets.recipe import Recipe
from dvw_tests.advice.made_up import recipe_of
from dvw_tests.advice.players import obeying
from dvw_tests.lab import Lab

# Stored data: this file is never edited. A new format gets a new one beside it.
FROZEN = Path(__file__).with_name("recipe_format_1.json")


def chain(length, answer, forced=9):
    """Its rows at the frozen recipe's cuts."""
    return [
        {
            "cap": cap,
            "tokens": cap + 2 if length > cap else length,
            "forced_tokens": 2 * (length > cap),
            "finished": length <= cap,
            "forced": length > cap,
            "cluster": forced if length > cap else answer,
        }
        for cap in (10, 20, 30, 40, 80)
    ]


def test_format_1_opens_whole_and_plays_as_it_did(tmp_path):
    recipe = Recipe.load(FROZEN)
    recipe.save(tmp_path / "again.json")
    stored, again = (json.loads(file.read_text()) for file in (FROZEN, tmp_path / "again.json"))
    assert again == stored
    # By hand: 50/45 votes pass a lead of 1.5 x (1 - 45/130). A chain that is cut has next to no vote.
    assert obeying(recipe.strategy_for(0.25), [chain(45, 7)])[:4] == ("7", 0, 45, 1)
    voted = obeying(recipe.strategy_for(0.9), [chain(500, 7), chain(25, 8)])
    assert voted[:4] == ("8", 1, 107, 2)
    assert obeying(recipe.strategy_for(0.1), [chain(70, 7)])[:4] == ("9", 0, 24, 1)
    odds = 1 + 2 * math.log(2) + 0.5 * math.log(2) - 1.5 * math.log(2) - 0.25 * math.log(1 + 107 / 2)
    assert recipe.confidence.of(voted.support) == pytest.approx(1 / (1 + math.exp(-odds)))


def test_a_saved_recipe_has_no_secret_path_or_chain(tmp_path, tiny_folder):
    model = shutil.copytree(tiny_folder, tmp_path / "models" / "tiny")
    lab = Lab(tmp_path, model, modes={"think": {"temperature": 1.0}})
    lab.fill()
    secrets = {"server": "http://ann:hunter2@127.0.0.1:1/v1", "vllm": {"hf_token": "hf_hunter2"}}
    lab.edit(models=[{"id": str(model), "name": "tiny", **secrets}])
    file = tmp_path / "recipes" / "tiny.json"
    lab.dvw("advise", "small", "--save", str(file))
    text = file.read_text()
    assert not any(private in text for private in ("hunter2", "127.0.0.1", str(tmp_path), "What is"))
    recipe = Recipe.load(file)
    assert recipe.model.id == str(model)
    assert recipe.identity.sha256


def test_a_model_at_home_is_saved_without_its_users_name(tmp_path, monkeypatch):
    (model := tmp_path / "ann" / "models" / "m").mkdir(parents=True)
    monkeypatch.setenv("HOME", str(tmp_path / "ann"))
    recipe_of(Recipe.load(FROZEN).strategy).with_model_id(str(model)).save(tmp_path / "r.json")
    assert json.loads((tmp_path / "r.json").read_text())["model"]["id"] == "~/models/m"
    assert Recipe.load(tmp_path / "r.json").model.id == str(model)


def test_only_a_recipe_is_overwritten(tmp_path):
    recipe, precious = Recipe.load(FROZEN), tmp_path / "problems.json"
    precious.write_text('{"format": 1}')
    for place in (precious, tmp_path):
        with pytest.raises(UserError, match="exists and is not a recipe"):
            recipe.save(place)
    assert precious.read_text() == '{"format": 1}'
    for each in (recipe_of(recipe.strategy), recipe):
        each.save(tmp_path / "recipe.json")
    assert Recipe.load(tmp_path / "recipe.json") == recipe


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_recipe_that_an_editor_saved_is_the_same(tmp_path, encoding):
    (tmp_path / "r.json").write_text(FROZEN.read_text(), encoding, newline="\r\n")
    assert Recipe.load(tmp_path / "r.json") == Recipe.load(FROZEN)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"format": 1', '"format": 2', "Upgrade dvw"),
        ('"format": 1,', "", "not a recipe"),
        ('"format": 1,', '"format": 1', "not valid JSON"),
        ('"limit": 130', '"limit": 2', "strategy: the limit leaves no room"),
        ('"lead": 1.5', '"leed": 1.5', "strategy.leed"),
        ('"lead": 1.5', '"lead": NaN', "strategy.lead"),
        ('"share": 0.25', '"share": 25', "mix.share"),
        ('"dtype": "auto"', '"trust_remote_code": true', "model.trust_remote_code"),
    ],
)
def test_a_damaged_recipe_is_refused_with_its_cause(tmp_path, old, new, cause):
    (tmp_path / "r.json").write_text(FROZEN.read_text().replace(old, new, 1))
    with pytest.raises(UserError, match=cause):
        Recipe.load(tmp_path / "r.json")
