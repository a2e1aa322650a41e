"""Change what a real gold says, and the two differ. Change how it is typeset, and they do not."""

import json
import random
import re

import pytest

from dvw_assets.grading import same_answer
from dvw_tests.grading.pairs import is_right

RELATIONS = ["=", "<", ">", r"\le ", r"\ge ", r"\neq "]
WORDS = ["west", "odd", "Maria", "hours", "yards", "parabola", "loss"]
RETYPESETTINGS = [
    lambda text: re.sub(r"\\left|\\right", "", text),
    lambda text: text.replace(r"\frac", r"\tfrac"),
    lambda text: re.sub(r"\\d?frac\{(\d)\}\{(\d)\}", r"\\frac\1\2", text),
    lambda text: re.sub(r"\^(\d)", r"^{\1}", text),
    lambda text: text.replace(r"^\circ", "°").replace(r"\pi", "π").replace(r"\infty", "∞"),
    lambda text: text.replace(r"\text{", r"\mathrm{"),
    lambda text: re.sub(r"(?<=[\w}]) ?([+=]) ?", r" \1 ", text),
    lambda text: text.replace("-", "−"),
    lambda text: rf"{text}\,",
]
WRAPPINGS = ["{}", "${}$", r"\({}\)", r"$$\displaystyle {}$$.", r"\boxed{{{}}}", "**{}**"]


@pytest.fixture(scope="module")
def golds(shared):
    def rows(name):
        return map(json.loads, (shared / f"problems/{name}.jsonl").read_text(encoding="utf-8").splitlines())

    counts = [row["answer"].rpartition("#### ")[2] for row in rows("gsm8k_test")]
    return sorted({row["answer"] for row in rows("math500_test")} | set(counts[:100]))


def replacing(pattern, replacements):
    def change(gold, rng):
        if not (places := list(re.finditer(pattern, gold))):
            return None
        place = rng.choice(places)
        others = [each for each in replacements if each.strip() != place[0]]
        return gold[: place.start()] + rng.choice(others) + gold[place.end() :]

    return change


CHANGES = {
    "number": replacing(r"\d", "23456789"),
    "sign": replacing(r"[-+]|\\pm|^(?=[1-9]|\\frac|\\sqrt)", ["-"]),
    "relation": replacing(r"=|\\in\b", [r"\neq ", "<", r"\not\in "]),
    "bracket": replacing(r"(?<=\d)[)\]]$", [")", "]"]),
    "word": replacing(r"(?<![\\\w])(?!pmatrix)[A-Za-z]{3,}", WORDS),
}


def changed(golds, what):
    rng = random.Random(what)
    pairs = ((gold, CHANGES[what](gold, rng)) for gold in golds if what != "sign" or "-" not in gold)
    return [(gold, other) for gold, other in pairs if other]


@pytest.mark.parametrize("what", CHANGES)
def test_a_changed_gold_is_another_answer(golds, what):
    pairs = changed(golds, what)
    assert len(pairs) >= 5
    assert [pair for pair in pairs if same_answer(*pair) or is_right(*pair) or is_right(*pair[::-1])] == []


def test_a_retypeset_gold_is_the_same_answer(golds):
    rng = random.Random(0)
    for gold in golds:
        other = gold
        for retypeset in rng.sample(RETYPESETTINGS, 4):
            other = retypeset(other)
        other = rng.choice(WRAPPINGS).format(other)
        assert same_answer(gold, other), other


@pytest.mark.parametrize(
    "frames",
    [
        [f"x {relation} GOLD" for relation in RELATIONS],
        [r"\text{The largest is } GOLD", r"\text{The smallest is } GOLD", r"\text{not } GOLD"],
        [r"1 \to GOLD", r"2 \to GOLD", "GOLD"],
        [r"u_t \star u = GOLD", r"u_t \diamond u = GOLD", "GOLD"],
        [r"a = GOLD \text{ and } b = 1", r"a = GOLD \text{ or } b = 1", "a = GOLD"],
        [r"GOLD \text{ gained}", r"GOLD \text{ lost}", r"GOLD \text{ repeating}"],
    ],
)
def test_what_stands_around_a_gold_is_not_dropped(golds, frames):
    rng = random.Random(0)
    for gold in rng.sample(golds, 60):
        a, b = (frame.replace("GOLD", gold) for frame in rng.sample(frames, 2))
        assert not same_answer(a, b), (a, b)
