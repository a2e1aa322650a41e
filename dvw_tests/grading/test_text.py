from pathlib import Path

import pytest

from dvw_assets.grading import Question, answer_kind, infer_kind

TEXT = answer_kind("text")
_, *QUIZ = Path(__file__).with_name("quiz.txt").read_text(encoding="utf-8").strip().split("\n\n")


@pytest.mark.parametrize("block", QUIZ, ids=lambda block: block.partition("\n")[0])
def test_replies_get_their_verdicts_alone_and_in_a_pool(block):
    heading, *lines = block.splitlines()
    text, gold = heading.split("  gold  ")
    question = Question(text)
    answers = [TEXT.read_finished(line[7:].replace("⏎", "\n"), question) for line in lines]
    alone = [TEXT.grade([answer], [gold], question).correct[0] for answer in answers]
    for verdicts in (alone, TEXT.grade(answers, [gold], question).correct):
        assert [
            f"{'right' if ok else 'wrong'}  {line[7:]}" for ok, line in zip(verdicts, lines, strict=True)
        ] == lines


def test_a_sentence_votes_with_the_name_that_it_gives_whatever_the_gold():
    question = Question("Who wrote Emma?")
    answers = [
        "Jane Austen",
        "The author is Jane Austen",
        "jane austen.",
        "Mary Shelley",
        "It was Mary Shelley",
    ]
    clusters = TEXT.classes(answers, question)
    assert clusters == [clusters[0]] * 3 + [clusters[3]] * 2 and clusters[0] != clusters[3]
    assert TEXT.classes(answers[::-1], question) == clusters[::-1]
    for gold in ("Jane Austen", "Mary Shelley", "Dickens"):
        assert TEXT.grade(answers, [gold], question).clusters == clusters


def test_any_alias_is_right_and_aliases_keep_their_own_classes():
    grades = TEXT.grade(["USA", "the United States", "Canada"], ["United States", "U.S.A."])
    assert grades.correct == [True, True, False]
    assert len(set(grades.clusters)) == 3


@pytest.mark.parametrize(
    ("answer", "gold"),
    [("1939-1943", "1914-1918"), ("2+2", "4"), ("1/2", "0.5"), ("1-2", "12"), ("1.5", "15"), ("A+", "A-")],
)
def test_text_does_no_arithmetic_and_keeps_what_tells_numbers_apart(answer, gold):
    assert TEXT.grade([answer, gold], [gold]).correct == [False, True]


@pytest.mark.parametrize(
    ("golds", "has_options", "kind"),
    [
        (["12", r"\frac12", r"\text{east}"], False, "math"),
        (["Lima", "1945", "yes"], False, "text"),
        (["B", "(C)"], False, "choice"),
        (["Billing"], True, "choice"),
    ],
)
def test_the_kind_is_worked_out_from_the_golds(golds, has_options, kind):
    assert infer_kind(golds, has_options) == kind
