"""Grading as a user meets it: in imported and generated studies, with overrides and a class of their own."""

import json
import sys

import polars as pl
import pytest
import tomlkit
from typer.testing import CliRunner

from dvw_assets import UserError, open_study
from dvw_assets.cli import app
from dvw_assets.grading import default_wording
from dvw_tests.lab import Lab
from dvw_tests.scripted_engine import ScriptedEngine

QUIZ = """problem_id,question,gold,response,correct
peru,What is the capital of Peru?,Lima,The capital of Peru is Lima.,true
peru,What is the capital of Peru?,Lima,lima,true
peru,What is the capital of Peru?,Lima,Ciudad de los Reyes,true
iran,What was Iran called?,Parthia,Persia,false
iran,What was Iran called?,Parthia,Parthia,true
iran,What was Iran called?,Parthia,It was called Persia.,false
"""
OWN_CLASS = """
from pathlib import Path
from dvw_assets.grading import AnswerKind

Path(__file__).with_suffix(".ran").touch()

class Initial(AnswerKind):
    def key(self, answer, question):
        return answer[0].lower()
"""


class Imported:
    def __init__(self, folder, source):
        self.data, self.root = folder / "data", folder / "data/quiz"
        if isinstance(source, str):
            (folder / "chains.csv").write_text(source)
            source = folder / "chains.csv"
        self.dvw("import", str(source), "--name", "quiz")

    def dvw(self, *arguments):
        result = CliRunner().invoke(app, [*arguments, "--data", str(self.data)], catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return " ".join(result.output.split())

    def grades(self):
        return json.loads(self.dvw("grades", "quiz", "--json"))

    def verdicts(self):
        chains = open_study("quiz", self.data).chains()
        return dict(chains.sort("sample").group_by("problem_id").agg("correct").rows())


@pytest.mark.parametrize(
    ("file", "kind", "right"),
    [
        ("several_boxes.jsonl", "math", {"p1", "p3"}),
        ("answer_tags.jsonl", "math", {"p1", "p2"}),
        ("answer_is_whole_reply.csv", "math", {"1", "2", "3"}),
        ("choice_replies.csv", "choice", {str(number) for number in range(13)}),
        ("short_text.csv", "text", {"1", "2", "4"}),
        ("dates.csv", "math", set()),
    ],
)
def test_reference_chains(shared, tmp_path, file, kind, right):
    grades = Imported(tmp_path, shared / f"faults/files/chains_{file}").grades()
    assert grades["kind"] == kind
    assert all(row["correct"] == (row["problem_id"] in right) for row in grades["answers"])


def test_disagreements_with_the_source_come_first(tmp_path):
    grades = Imported(tmp_path, QUIZ).grades()
    first, *rest = grades["answers"]
    assert (first["answer"], first["correct"], first["source_correct"]) == (
        "Ciudad de los Reyes",
        False,
        True,
    )
    assert all(row["correct"] == row["source_correct"] for row in rest)
    assert sum(row["count"] for row in grades["answers"]) == 6


def test_overrides_change_verdicts_until_they_are_removed_and_are_disclosed(tmp_path):
    study = Imported(tmp_path, QUIZ)
    before = {"peru": [True, True, False], "iran": [False, True, False]}
    assert study.verdicts() == before
    file = study.root / "overrides.csv"
    lines = ["problem_id;answer;correct;gold", "peru;ciudad de los reyes;TRUE;", "iran;;;Persia", "chad;;;x"]
    file.write_text("\r\n".join(lines), encoding="utf-8-sig")  # as a spreadsheet saves it
    assert study.verdicts() == {"peru": [True] * 3, "iran": [True, False, True]}
    notes = " ".join(study.grades()["notes"])
    assert "sets 1 verdict and 2 golds" in notes and 'match no answer: 1. One is for problem "chad"' in notes
    file.unlink()
    assert study.verdicts() == before


@pytest.mark.parametrize("line", ["peru,lima,maybe,", "peru,lima,,", ",lima,true,", "peru,lima,true,Cusco"])
def test_an_unclear_override_is_refused_with_its_line(tmp_path, line):
    study = Imported(tmp_path, QUIZ)
    (study.root / "overrides.csv").write_text(f"problem_id,answer,correct,gold\n{line}\n")
    with pytest.raises(UserError, match=r"overrides\.csv.*2"):
        study.grades()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("reply", "notice"),
    [("Let me think about it.", "No answer could be read"), ("The answer is 7.", 'answered "7"')],
)
def test_a_study_that_cannot_be_graded_says_so_first(tmp_path, reply, notice):
    study = Imported(
        tmp_path, "problem_id,gold,response\n" + "".join(f"p{n},1{n},{reply}\n" for n in range(8))
    )
    before, found, _ = study.dvw("run", "quiz").partition(notice)
    assert found and "%" not in before
    assert "No answer" in (study.root / "report/index.html").read_text(encoding="utf-8")


def test_a_studys_own_class_runs_only_for_a_user_who_names_it(tmp_path, monkeypatch):
    study = Imported(tmp_path, QUIZ)
    (tmp_path / "initials.py").write_text(OWN_CLASS)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "initials", raising=False)
    file = study.root / "study.toml"
    file.write_text(
        tomlkit.dumps(tomlkit.parse(file.read_text()).unwrap() | {"answers": {"kind": "initials:Initial"}})
    )

    monkeypatch.setenv("DVW_GRADER", "initials:Other")
    study.dvw("status", "quiz")
    with pytest.raises(UserError, match="DVW_GRADER=initials:Initial"):
        study.grades()
    assert not (tmp_path / "initials.ran").exists()

    monkeypatch.setenv("DVW_GRADER", "initials:Initial")
    assert study.verdicts() == {"peru": [False, True, False], "iran": [True, True, False]}


def quiz_lab(tmp_path, tiny_folder, **fields):
    modes = {"plain": {"template": {"enable_thinking": False}}}
    lab = Lab(tmp_path, tiny_folder, samples=2, caps=[4, 64], modes=modes)
    lab.edit(problems={"source": "problems.jsonl"})
    (lab.root / "problems.jsonl").write_text(
        json.dumps({"id": "p", "question": "Capital of Peru?", **fields})
    )
    return lab


@pytest.mark.slow
def test_a_finished_reply_is_graded_by_what_it_says_and_a_cut_one_is_forced(
    tmp_path, tiny_folder, monkeypatch
):
    def reply(engine, request):
        forced = engine._tokenizer.decode(request.prompt).endswith(default_wording("text").forcing)
        return 'Cusco". Yes' if forced else "The capital is Lima.<|end|>"

    monkeypatch.setattr(ScriptedEngine, "reply", reply)
    lab = quiz_lab(tmp_path, tiny_folder, answer="Lima")
    lab.fill()
    chains = open_study("small", lab.data).chains().select("cap", "forced", "answer", "correct").unique()
    assert chains.sort("cap").rows() == [(4, True, "Cusco", False), (64, False, "The capital is Lima", True)]


@pytest.mark.slow
def test_a_forced_choice_is_one_of_the_options(tmp_path, tiny_folder):
    lab = quiz_lab(tmp_path, tiny_folder, options=["Cusco", "Lima", "Quito"], answer="Lima")
    lab.fill(engine="transformers")
    forced = open_study("small", lab.data).chains().filter(pl.col("forced"))
    assert forced.height and set(forced["answer"]) <= set("ABC")
    assert (forced["correct"] == (forced["answer"] == "B")).all()


@pytest.mark.slow
def test_a_study_with_chains_keeps_its_wording_when_its_kind_changes(tmp_path, tiny_folder):
    lab = quiz_lab(tmp_path, tiny_folder, answer="2")
    lab.fill()
    lab.edit(answers={"kind": "text"})
    mode = lab.pipeline().study.modes["plain"]
    assert (mode.instruction, mode.forcing) == default_wording("math")


@pytest.mark.parametrize(
    ("rows", "shifts"),
    [("xabc", True), ("bc", True), ("ac", True), ("cba", False), ("abcx", False), ("aBc", False)],
)
def test_an_edit_never_hands_a_correction_to_another_problem(tmp_path, tiny_folder, rows, shifts):
    def ask(letters):
        lines = "".join(f"What is {letter}?,1\n" for letter in letters)
        (lab.root / "mine.csv").write_text(f"question,answer\n{lines}")
        return lab.pipeline().subset

    lab = Lab(tmp_path, tiny_folder, answers={"kind": "math"})
    lab.fields["problems"] = {"source": "mine.csv"}
    lab.edit()
    [corrected] = ask("abc").filter(question="What is b?")["problem_id"]
    (lab.root / "overrides.csv").write_text(f"problem_id,gold\n{corrected},2\n")
    if shifts:
        with pytest.raises(UserError, match="put it back with the new ids"):
            ask(rows)
        (lab.root / "overrides.csv").unlink()
    assert ask(rows).height == len(rows)
