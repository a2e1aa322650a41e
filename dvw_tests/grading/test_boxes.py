import json
import random

import pytest

from dvw_assets.grading import BOX_FORCING, forced_answer, forced_is_complete, gold_in, same_answer
from dvw_assets.grading.boxes import closing_boxes


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        (r"So \boxed{\frac{a^{2}}{7}}.", r"\frac{a^{2}}{7}"),
        (r"\boxed{\{1, 4\}} it is", r"\{1, 4\}"),
        (r"\boxed{\left\{ x \right.} and }", r"\left\{ x \right."),
        (r"\boxed{1 \\{2}}", r"1 \\{2}"),
        (r"\boxed{3}, no: \boxed { 4 }", "4"),
        (r"\boxed{3 and then \boxed{4}", "4"),
        (r"\fbox{6}", "6"),
        (r"we get $\boxed 6$.", "6"),
        (r"\boxed{6} goes in a \boxed command", "6"),
        (r"\boxed{3}, no: \boxed{\sqrt{4}", None),
        (r"\boxed{3}, no: \boxed{ }", None),
        ("It is 3.", None),
    ],
)
def test_last_box(text, answer):
    assert closing_boxes(text) == answer


@pytest.mark.parametrize(
    ("continuation", "closed", "answer"),
    [
        (r"\frac{1}{6}}. Or \boxed{5", True, r"\frac{1}{6}"),
        (r"\{2\}}", True, r"\{2\}"),
        (" }", True, None),
        (r"\frac{1}{6}", False, None),
        (r"\{2\}", False, None),
        ("31", False, None),
        ("31$. Next", False, "31"),
        ("31\n\nNext", False, "31"),
        (r"\$31\] Next", False, r"\$31"),
        ("\\frac{1\n", False, None),
        ("", False, None),
    ],
)
def test_forced_answer(continuation, closed, answer):
    assert (forced_is_complete(continuation, BOX_FORCING), forced_answer(continuation)) == (closed, answer)


def test_a_model_that_stops_without_the_brace_has_answered():
    assert forced_answer("31", stopped=True) == "31"
    assert forced_answer(r"\frac{3", stopped=True) is None


def first_closing_brace(text):
    depth, escaped = 1, False
    for position, character in enumerate(text):
        if not escaped and character in "{}":
            depth += 1 if character == "{" else -1
            if depth == 0:
                return position
        escaped = character == "\\" and not escaped
    return None


def test_random_text_is_cut_where_a_count_of_braces_says():
    rng = random.Random(0)
    for _ in range(3000):
        text = "".join(rng.choices("{}}\\\\ 1x$\n", k=rng.randrange(14)))
        end = first_closing_brace(text)
        answer = None if end is None else text[:end].strip() or None
        assert forced_is_complete(text, BOX_FORCING) == (end is not None)
        assert closing_boxes(rf"\boxed{{0}} is wrong: \boxed{{{text}") == answer
        assert end is None or forced_answer(text) == answer


def test_worked_solutions_give_their_gold(shared):
    with (shared / "problems/math500_test.jsonl").open(encoding="utf-8") as lines:
        problems = [json.loads(line) for line in lines]
    read = [(gold_in(problem["solution"]), problem["answer"]) for problem in problems]
    assert [pair for pair in read if pair[0] != pair[1] and not same_answer(*pair)] == []
