"""The running count of a vote."""

from typing import NamedTuple

import numpy as np

from dvw_assets.advice.chains import Flags, Floats, Ints


class Tally(NamedTuple):
    """All that a stopping rule may see. Arrays are (steps, replays); a step knows nothing of later ones."""

    top: Floats  # the weight of the leading answer
    second: Floats  # and of the runner-up
    answer: Ints  # the latest vote; 0 abstains


def count(answer: Ints, weight: Floats, correct: Flags, classes: Ints) -> tuple[Tally, Floats]:
    """The tally after each vote, and the credit for stopping there: a tie shares it, no vote earns none.

    Answers in a replay are numbered below its entry of `classes`.
    """
    steps, replays = answer.shape
    weight = np.multiply(weight, answer > 0, dtype=np.float32)
    offsets = classes.cumsum() - classes
    totals = np.zeros(classes.sum(), np.float32)
    top, second, credit = np.zeros((3, steps + 1, replays), np.float32)
    leaders, right_leaders = np.ones(replays, np.int16), np.zeros(replays, np.int16)
    for step in range(steps):
        slot = offsets + answer[step]
        before = totals.take(slot)
        totals[slot] = after = before + weight[step]
        np.maximum(top[step], after, out=top[step + 1])
        np.maximum(second[step], np.minimum(after, top[step]) * (before < top[step]), out=second[step + 1])
        standing, joins = after <= top[step], (after >= top[step]) & (after > before)
        leaders = leaders * standing + joins
        right_leaders = right_leaders * standing + (joins & correct[step])
        np.divide(right_leaders, leaders, out=credit[step + 1])
    return Tally(top[1:], second[1:], answer), credit[1:]
