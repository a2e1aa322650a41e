import random
from itertools import combinations, permutations

import pytest

from dvw_assets.grading import answer_kind, cluster_answers, same_answer
from dvw_tests.grading.pairs import PAIRS


def classes(answers):
    clusters = cluster_answers(answers)
    return {frozenset(a for a, c in zip(answers, clusters, strict=True) if c == k) for k in set(clusters)}


def graded(answers, gold):
    return answer_kind("math").grade(answers, [gold])


def test_nothing_and_empty_boxes_are_no_answer():
    assert graded([None, "", " ", r"\text{}", "?", "0"], "0") == ([-1] * 5 + [0], [False] * 5 + [True], set())
    assert graded([None, ""], "") == ([-1, -1], [False, False], set())
    assert graded([], "1") == ([], [], set())


@pytest.mark.parametrize(
    "answers", [["7 kg", "7", "7 lb"], ["40", r"40\%", "0.4"], ["x=6", "6", "y=6"], ["2,1", "1,2", "(1,2)"]]
)
def test_an_answer_that_matches_two_others_does_not_join_them(answers):
    assert same_answer(*answers[:2]) and same_answer(*answers[1:])
    (partition,) = {frozenset(classes(order)) for order in permutations(answers)}
    assert len(partition) == 2
    assert not any({answers[0], answers[2]} <= members for members in partition)


def test_a_bare_number_joins_the_commonest_unit():
    assert classes(["7", "7 kg", "7 lb", "7 lb"]) == {frozenset({"7", "7 lb"}), frozenset({"7 kg"})}


def test_a_class_is_right_when_most_of_its_votes_are():
    assert graded(["7", "7", "7 kg"], "7 lb").correct == [True] * 3
    assert graded(["7", "7 kg", "7 kg"], "7 lb").correct == [False] * 3
    assert graded(["7", "7 kg", "7 lb"], "7").correct == [True] * 3


@pytest.mark.parametrize(
    ("answer", "gold", "right"),
    [
        ("w^2+w=-1", "-1", True),
        ("w^2+w=0", "0", False),
        ("2x+y=5", "x=5", False),
        ("-1", "w^2+w=-1", False),
        ("180-74", "106", True),
        ("(1, 68-25)", "(1, 43)", True),
        ("180-74", "200-94", False),
        ("1914-1918", "-4", False),
        ("x != 8", "8", False),
        ("$0.428571$", r"\frac37", True),
        (r"x \approx 0.428571", r"\frac37", True),
        ("0.285714", r"\frac27", True),
        ("1.4142136", r"\sqrt2", True),
        (r"\frac13", "0.3333333333333333", True),
        ("0.285716", r"\frac27", False),
        ("0.2857", r"\frac27", False),
        ("0.000001", "0.0000012", False),
        ("0.1234567", "0.1234568", False),
    ],
)
def test_what_only_a_gold_accepts(answer, gold, right):
    assert not same_answer(answer, gold)
    assert graded([answer], gold).correct == [right]


def test_an_equation_that_says_nothing_of_the_gold_does_not_outvote_one_that_does():
    answers = ["w+w^2=-1", "w^2+w+1=0", "w^2+w+1=0"]
    assert graded(answers, "-1")[:2] == ([0, 0, 0], [True] * 3)
    assert graded(answers, "0").correct == [False] * 3


@pytest.mark.parametrize("kind", PAIRS)
def test_classes_are_sound_and_depend_on_neither_order_nor_gold(kind):
    rng = random.Random(kind)
    answers = rng.choices([answer for a, b, _ in PAIRS[kind] for answer in (a, b)], k=80)
    clusters, correct, _ = graded(answers, rng.choice(answers))
    class_of = dict(zip(answers, clusters, strict=True))

    shuffled = rng.sample(answers, len(answers))
    assert cluster_answers(shuffled) == [class_of[answer] for answer in shuffled]
    assert len(set(zip(clusters, correct, strict=True))) == len(set(clusters))
    members = {k: [a for a in class_of if class_of[a] == k] for k in set(clusters) - {-1}}
    for group in members.values():
        assert all(same_answer(a, b) for a, b in combinations(group, 2))
    for ours, theirs in combinations(members.values(), 2):
        assert not all(same_answer(a, b) for a in ours for b in theirs)
