"""`dvw solve`"""

import json
import os
import subprocess
import sys

import polars as pl
import pytest
from typer.testing import CliRunner

from dvw_assets.cli import app
from dvw_assets.errors import UserError
from dvw_tests import REPOSITORY, scripted_engine
from dvw_tests.lab import Lab, wait_until
from dvw_tests.solving.stage import LONE, OBEDIENT, tiny_recipe

FILE = ("--problems", "questions.csv", "--out")


@pytest.fixture(autouse=True)
def home(tmp_path, tiny_folder, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tiny_recipe(tiny_folder).save("recipe.json")
    write_questions([f"What is {n + 2} - {n}?" for n in range(6)])


def write_questions(questions, **columns):
    pl.DataFrame({"question": questions, **columns}).write_csv("questions.csv")


def solve(*arguments, source="recipe.json", **options):
    command = ["solve", source, *arguments, "--engine", OBEDIENT]
    result = CliRunner().invoke(app, command, catch_exceptions=False, **options)
    assert result.exit_code == 0, result.output
    return result.stdout


def test_one_question():
    solution = json.loads(solve("-", "--json", input="[write <think>Hm.</think>It is \\boxed{7}]"))
    assert solution["text"] == "<think>Hm.</think>It is \\boxed{7}"
    assert (solution["answer"], solution["chains"], solution["tokens"]) == ("7", 2, 2 * 15)
    assert solve("[write \x1b]0;title\x07").count("\x1b") == 0


def test_a_study_is_followed_at_the_budget_given(tmp_path, tiny_folder):
    lab = Lab(tmp_path, tiny_folder)
    lab.fill()
    solution = json.loads(solve("[endless]", "--budget", "40", "--mode", "think", "--json", source="small"))
    assert 0 < solution["tokens"] <= 40
    with pytest.raises(UserError, match="finished recipe"):
        solve("1?", "--budget", "40")


@pytest.mark.parametrize("read", [pl.read_csv, pl.read_json, pl.read_ndjson, pl.read_parquet])
def test_a_file_is_answered_in_order_and_set_beside_the_promise(read):
    out = "answers." + read.__name__.removeprefix("read_").replace("ndjson", "jsonl")
    questions = ["[endless] a", "[write \\boxed{0.5}]", "[write \\boxed{4}]", "[write =1+1 \\boxed{9}]"]
    write_questions(questions, answer=[None, "1/2", "5", "9"])
    printed, table = solve(*FILE, out), read(out)
    assert table["question"].to_list() == questions
    assert table["correct"].to_list() == [None, True, False, True]
    assert table["text"][3].startswith("'=" if out.endswith("csv") else "=")
    assert "66.7% (95% interval 20.8% to 93.9%) of the 3 with a gold answer; promised 50.0%" in printed
    assert json.loads(solve(*FILE, out, "--json"))["tokens"] == table["tokens"].mean()


def test_a_killed_run_resumes_and_ends_as_a_whole_one(tmp_path):
    write_questions([f"What is {n + 2} - {n}?" for n in range(80)])
    out, arguments = tmp_path / "killed.jsonl", [*FILE, "killed.jsonl", "--seed", "4"]
    command = [sys.executable, "-m", "dvw_assets", "solve", "recipe.json", "--engine", scripted_engine.NAME]
    environment = os.environ | {"SCRIPTED_STEP_SECONDS": "0.01", "PYTHONPATH": str(REPOSITORY)}
    with subprocess.Popen([*command, *arguments], env=environment) as process:
        try:
            wait_until(lambda: process.poll() is not None or (out.exists() and out.stat().st_size > 1000))
            with pytest.raises(UserError, match="Another `dvw solve`"):
                solve(*arguments)
        finally:
            process.kill()
    kept = out.read_bytes().splitlines()[:-1]
    assert 0 < len(kept) < 79
    out.write_bytes(b"\n".join([*kept, b'{"id": "7", "question": "What \xe2\x89']))
    solve(*FILE, "whole.jsonl", "--seed", "4")
    solve(*arguments)
    assert out.read_bytes() == (tmp_path / "whole.jsonl").read_bytes()


def test_only_new_questions_are_solved(tmp_path):
    write_questions(["a?", "b?"])
    solve(*FILE, "answers.jsonl")
    before = pl.read_ndjson("answers.jsonl").drop("id")
    write_questions(["c?", "b?", "a?"])
    solve(*FILE, "answers.jsonl")
    assert pl.read_ndjson("answers.jsonl").drop("id")[[2, 1]].equals(before)


def test_no_other_file_is_overwritten(tmp_path, tiny_folder):
    solve(*FILE, "answers.jsonl")
    (tmp_path / "mine.jsonl").write_text('{"id": 1, "note": "keep"}')
    tiny_recipe(tiny_folder, LONE).save("other.json")
    before = {file: file.read_bytes() for file in tmp_path.glob("*.json*")}
    for out, source, error in [
        ("questions.csv", "recipe.json", "exists"),
        ("recipe.json", "recipe.json", "exists"),
        ("mine.jsonl", "recipe.json", "did not write, line 1"),
        ("answers.jsonl", "other.json", "another recipe"),
        ("answers.txt", "recipe.json", "end its name"),
    ]:
        with pytest.raises(UserError, match=error):
            solve(*FILE, out, source=source)
    write_questions(["Something else?"])
    with pytest.raises(UserError, match="no longer asked"):
        solve(*FILE, "answers.jsonl")
    assert before == {file: file.read_bytes() for file in tmp_path.glob("*.json*")}
