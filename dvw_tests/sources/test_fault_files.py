"""Real kinds of files that are easy to misread, through the commands."""

import polars as pl
import pytest
import tomlkit
from typer.testing import CliRunner

from dvw_assets import open_study
from dvw_assets.cli import app
from dvw_assets.errors import UserError

# For each arm, which chains are right, by problem and sample.
CHAINS = {
    "several_boxes.jsonl": ["110011"],
    "answer_tags.jsonl": ["1111"],
    "answer_is_whole_reply.csv": ["111"],
    "choice_replies.csv": ["1" * 13],
    "short_text.csv": ["11010"],
    "dates.csv": ["000000"],
    "gold_as_list_text.csv": ["11"],
    "answer_is_the_models.csv": ["001"],
    "two_temperatures.csv": ["11", "01"],
    "lists_per_problem.jsonl": ["110100"],
    "gt_one_sample.jsonl": ["10"],
    "scored_lists.jsonl": ["100011"],
}
# A pattern for the first question, and the golds.
PROBLEMS = {
    "body_and_question.jsonl": (r"^A shelf .*\n\nHow many jars", ["8.0", "60.0"]),
    "body_lowercase.jsonl": (r"^Four hens .*\n\nHow many birds", ["7 (birds)", "6 (cm)"]),
    "context.csv": (r"^A bowl .*\n\nHow many apples", ["3"]),
    "numbered.csv": (r"^What is 3\+4\?$", ["7", "4"]),
    "numbered_options.csv": (r"\nA\. Rome\nB\. Paris\nC\. Oslo\nD\. Bern\n", ["B"]),
    "options_in_one_string.jsonl": (r"\nA\. 3\nB\. 7\nC\. 18\nD\. 63\n", ["B", "C"]),
    "correct_column_lettered_options.jsonl": (r"\nA\. 6\nB\. 9\n", ["B", "D"]),
    "null_answer_with_label.jsonl": (r"\nA\. 9\nB\. 11\n", ["B", "D"]),
    "null_options.jsonl": (r"^Find 6 times 7\.$", ["42", r"$\frac{9}{2}$"]),
    "some_ids_missing.jsonl": (r"^Find 8 . 9\.$", ["$-1$", "$17$"]),
    "gold_in_two_boxes.jsonl": (r"^Find both roots", ["4, 6", "-9, 9"]),
    "choices.csv": (r"\nA\. Billing\n", list("ABCABCAB")),
}
REFUSED = {
    "single_backslashes.jsonl": "backslash",
    "decimal_commas.csv": "comma may be a decimal one",
    "mangled_by_a_spreadsheet.csv": "what a spreadsheet makes",
}


@pytest.fixture
def files(shared):
    return shared / "faults/files"


@pytest.fixture
def dvw(tmp_path):
    def dvw(*arguments):
        arguments = [*map(str, arguments), "--data", str(tmp_path)]
        result = CliRunner().invoke(app, arguments, catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.output

    return dvw


@pytest.fixture
def read_problems(files, dvw, tiny_folder, tmp_path):
    def read_problems(name):
        study = {
            **{"samples": 2, "caps": [8], "models": [{"id": str(tiny_folder)}], "modes": {"plain": {}}},
            "problems": {"source": str(files / f"problems_{name}")},
        }
        (file := tmp_path / "new.toml").write_text(tomlkit.dumps(study))
        assert "The first problem" in dvw("run", file, "--no-generate")
        return pl.read_parquet(tmp_path / "new/problems.parquet")

    return read_problems


@pytest.mark.parametrize("name", CHAINS)
def test_chains(files, dvw, tmp_path, name):
    assert "The first chain" in dvw("import", files / f"chains_{name}", "--name", "new")
    chains = open_study("new", tmp_path).chains().sort("mode", "problem_id", "sample")
    arms = chains.partition_by("mode")
    assert ["".join(str(int(right)) for right in arm["correct"]) for arm in arms] == CHAINS[name]


@pytest.mark.slow
def test_scores_and_subjects_reach_the_results(files, dvw, tmp_path):
    output = dvw("import", files / "chains_scored_lists.jsonl", "--name", "new") + dvw("run", "new")
    assert "model default" not in output
    study = open_study("new", tmp_path)
    best = study.table("by_score").filter(selection="best of n", n=3)
    assert best.select("accuracy", "maj").rows() == [(1, 0.5)]
    assert set(study.table("subjects")["subject"]) == {"Products", "Quotients"}


@pytest.mark.slow
@pytest.mark.parametrize("name", PROBLEMS)
def test_problems(read_problems, name):
    problems, (question, golds) = read_problems(name), PROBLEMS[name]
    assert problems["question"].str.contains(question)[0], problems["question"][0]
    assert problems["gold"].to_list() == golds


@pytest.mark.slow
@pytest.mark.parametrize("name", REFUSED)
def test_damaged_problems_are_refused(read_problems, name):
    with pytest.raises(UserError, match=REFUSED[name]):
        read_problems(name)


@pytest.mark.parametrize(
    ("name", "problem", "replies"),
    [
        ("short_text.csv", 5, ["The capital of Japan is Tokyo.", "Tokyo", "Toronto"]),
        ("choices.csv", 1, ["Billing", "A. Billing", "Shipping"]),
    ],
)
def test_replies_to_problems_are_graded_by_what_they_say(files, dvw, tmp_path, name, problem, replies):
    pl.DataFrame({"id": problem, "response": replies}).write_csv(chains := tmp_path / "chains.csv")
    dvw("import", chains, "--name", "new", "--problems", files / f"problems_{name}")
    assert open_study("new", tmp_path).chains().sort("sample")["correct"].to_list() == [True, True, False]
