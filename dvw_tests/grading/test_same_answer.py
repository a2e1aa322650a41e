import json
import math
import random
import re
from fractions import Fraction

import pytest

from dvw_assets.grading import answer_kind, same_answer
from dvw_assets.grading.judge import MAX_ANSWER_CHARACTERS
from dvw_tests.grading.pairs import ANSWERS, PAIRS


def misjudged(pairs):
    return [(a, b) for a, b, same in pairs if not same_answer(a, b) == same_answer(b, a) == same]


@pytest.mark.parametrize("kind", PAIRS)
def test_labelled_pairs(kind):
    assert misjudged(PAIRS[kind]) == []


@pytest.mark.parametrize("file", ["answers/equivalence_cases.jsonl", "faults/answers.jsonl"])
def test_reference_pairs(shared, file):
    cases = map(json.loads, (shared / file).read_text(encoding="utf-8").splitlines())
    assert misjudged((case["a"], case["b"], case["same"]) for case in cases if "a" in case) == []


def random_arithmetic(rng, depth):
    """LaTeX, and its value by Python's exact fractions."""
    if depth == 0:
        hundredths = rng.randrange(1, 2000)
        return rng.choice(
            [(str(hundredths), Fraction(hundredths)), (str(hundredths / 100), Fraction(hundredths, 100))]
        )
    (a, x), (b, y) = random_arithmetic(rng, depth - 1), random_arithmetic(rng, rng.randrange(depth))
    forms = [(f"{a}+{b}", x + y), (f"{a}-({b})", x - y), (f"({a})({b})", x * y), (f"({a})^2", x**2)]
    return rng.choice(forms + ([(rf"\frac{{{a}}}{{{b}}}", x / y)] if y else []))


def test_arithmetic_agrees_with_exact_fractions():
    rng = random.Random(0)
    for _ in range(100):
        latex, value = random_arithmetic(rng, rng.randint(1, 3))
        assert same_answer(latex, str(value)), latex
        assert not same_answer(latex, str(value + Fraction(1, 10**100))), latex


def test_radicals_are_equal_exactly_when_their_squares_are():
    radicals = [(factor, radicand) for factor in (1, 2, 3, 6) for radicand in (2, 3, 8, 12, 18, 27, 72)]
    for a, m in radicals:
        for b, n in radicals:
            assert same_answer(rf"{a}\sqrt{{{m}}}", rf"\frac{{{b * n}}}{{\sqrt{{{n}}}}}") == (
                a * a * m == b * b * n
            )


def test_repeating_decimals_agree_with_long_division():
    for denominator in (3, 7, 11, 13, 37, 41):
        period = next(length for length in range(1, denominator) if pow(10, length, denominator) == 1)
        digits = f"{10**period // denominator:0{period}}"
        assert same_answer(rf"4.\overline{{{digits}}}", f"{4 * denominator + 1}/{denominator}")


def test_a_large_value_within_the_limit_is_exact():
    assert same_answer("300!", str(math.factorial(300)))
    assert not same_answer("300!", str(math.factorial(300) + 1))


def test_mangled_answers_are_read_and_equal_themselves():
    rng = random.Random(0)
    pieces = sorted({piece for answer in ANSWERS for piece in re.findall(r"\\[A-Za-z]+|.", answer)})
    mangled = []
    for answer in rng.sample([answer for answer in ANSWERS if not re.search(r"\^\{.*\^|!\)?!", answer)], 400):
        position = rng.randrange(len(answer) + 1)
        mangled.append(answer[:position] + rng.choice(pieces) + answer[position + rng.randrange(3) :])
    graded = [answer_kind("math").grade([answer], [answer]) for answer in mangled]
    assert [a for a, g in zip(mangled, graded, strict=True) if g.correct != [g.clusters != [-1]]] == []
    assert sum(len(pool.undecided) for pool in graded) <= 4  # a mangled exponent can be past the limit


@pytest.mark.parametrize("answer", ["1+" * MAX_ANSWER_CHARACTERS + "1", "(" * 40 + "1" + ")" * 40, "8^{8^8}"])
def test_an_answer_past_a_limit_is_counted_and_logged(answer, caplog):
    assert answer_kind("math").grade([answer, answer, "1"], ["1"])[1:] == ([False, False, True], {answer})
    assert same_answer(answer, f" {answer}")
    assert "limits" in caplog.text


def test_an_answer_is_never_run(tmp_path):
    code = f"open('{tmp_path / 'ran'}', 'w')"
    for answer in (code, rf"\text{{{code}}}", rf"x_{{{code}}}+1", rf"f({code})", rf"\variable{{{code}}}"):
        assert not same_answer(answer, "0")
    assert list(tmp_path.iterdir()) == []
