"""Which answer a finished or a forced reply gives."""

import json
import random
from pathlib import Path

import pytest

from dvw_assets.grading import Question, answer_kind, default_wording, forced_is_complete, same_answer

MATH, CHOICE = answer_kind("math"), answer_kind("choice")
TEAMS = Question("Which team?", ("Billing", "Shipping", "Technical support", "None of the above"))


def replies(kind):
    text = Path(__file__).with_name("replies.txt").read_text(encoding="utf-8")
    rows = (line.split("  gives  ") for line in text.split(f"[{kind}]\n")[1].split("\n\n")[0].splitlines())
    return [(reply.replace("⏎", "\n"), None if answer == "nothing" else answer) for reply, answer in rows]


def misread(cases):
    read = ((reply, MATH.read_finished(reply), answer) for reply, answer in cases)
    return [row for row in read if not (same_answer(row[1] or "", row[2]) if row[2] else row[1] is None)]


def test_maths_replies():
    assert misread(replies("math")) == []


def test_reference_replies(shared):
    cases = map(json.loads, (shared / "faults/answers.jsonl").read_text(encoding="utf-8").splitlines())
    assert misread((case["text"], case["answer"]) for case in cases if "text" in case) == []


def test_reference_responses(shared):
    with (shared / "answers/extraction_cases.jsonl").open(encoding="utf-8") as lines:
        for case in map(json.loads, lines):
            assert same_answer(MATH.read_finished(case["response"]) or "", case["answer"]) == case["same"], (
                case
            )


@pytest.mark.parametrize(
    ("text", "opened", "answer"),
    [
        (r"[T]\boxed{1}[/T]\boxed{2}", False, "2"),
        (r"\boxed{1}[/T]\boxed{2}", True, "2"),
        (r"[T]\boxed{1}[/T]I give up.", False, None),
        (r"[T]\boxed{1}", False, None),
        (r"\boxed{1}", True, None),
        (r"[/T]\boxed{1}[T]\boxed{2}", True, None),
    ],
)
def test_thinking_between_a_models_own_markers_is_no_answer(text, opened, answer):
    assert MATH.read_finished(text, thinking=("[T]", "[/T]"), opened=opened) == answer


@pytest.mark.parametrize(
    "reply", ["First we add 3 and 4.", "3 cats have 12 legs", "It is not 7.", "Is it 7?", "We have 3 + 4 ="]
)
def test_a_number_that_is_not_given_as_the_answer_is_none(reply):
    assert MATH.read_finished(reply) is None


def test_choice_replies():
    assert [(reply, CHOICE.read_finished(reply, TEAMS)) for reply, _ in replies("choice")] == replies(
        "choice"
    )


def test_a_letter_its_option_and_both_are_one_answer():
    answers = ["B", "B) Shipping", "shipping", "A. Billing", "Sales", None]
    for gold in ("B", "Shipping", "(B)"):
        assert CHOICE.grade(answers, [gold], TEAMS)[:2] == ([1, 1, 1, 0, -1, -1], [True] * 3 + [False] * 3)


def test_options_are_found_in_the_question_and_compared_by_value():
    question = Question("What is half of 1?\nA. 2\nB. 0.5\nC. 1")
    assert CHOICE.read_finished(r"So \boxed{\frac12}.", question) == "B"
    assert CHOICE.forced_choices(question) == ["A", "B", "C"]


@pytest.mark.parametrize(
    ("kind", "phrase", "continuation", "complete", "answer"),
    [
        ("math", None, "12}. Then", True, "12"),
        ("math", "Answer:", " 12 apples\nBecause", True, "12 apples"),
        ("math", "<answer>", "12</answer> 13", True, "12"),
        ("math", "Answer:", " 12", False, None),
        ("choice", None, "C) Technical", True, "C"),
        ("choice", None, "Z)", True, None),
        ("text", None, 'Lima". It lies', True, "Lima"),
        ("text", None, "The capital of", False, None),
    ],
)
def test_a_forced_answer_ends_where_its_phrase_says(kind, phrase, continuation, complete, answer):
    phrase, question = phrase or default_wording(kind).forcing, TEAMS if kind == "choice" else Question()
    assert forced_is_complete(continuation, phrase) == complete
    assert answer_kind(kind).read_forced(continuation, phrase, question) == answer


@pytest.mark.parametrize("kind", ["math", "choice", "text"])
def test_no_text_makes_a_reader_fail(kind):
    rng = random.Random(kind)
    pieces = [word for reply, _ in replies("math") + replies("choice") for word in reply.split(" ")]
    for _ in range(300):
        text = rng.choice(["", " "]).join(rng.choices(pieces, k=rng.randrange(8)))
        answer = answer_kind(kind).read_finished(text, Question("Is it?"))
        assert answer is None or answer.strip(), text
