"""How votes are weighed, and when voting stops. A new rule is one function here and a line in `catalogue`."""

from collections.abc import Callable
from functools import cache
from math import comb
from typing import NamedTuple

import numpy as np

from dvw_assets.advice.chains import Cuts, Flags, Floats, Ints
from dvw_assets.advice.tally import Tally

_TIE_BREAK = 2.0**-8
# Tie-breaks must not decide whether a lead is reached.
_SLACK = 0.125


class Selection(NamedTuple):
    name: str
    words: str
    weigh: Callable[[Cuts, int], Floats]  # each cut's weight, from that cut and the cap alone


class Stop(NamedTuple):
    name: str
    words: str
    reached: Callable[[Tally], Flags] | None
    # Limits on the number of answers that are worth trying with it, to give up where none agree.
    patience: range = range(0)


def plain(cuts: Cuts, cap: int) -> Floats:
    return np.ones(cuts.answer.shape, np.float32)


def shorter(cuts: Cuts, cap: int) -> Floats:
    return 1 + _TIE_BREAK * (1 - _share(cuts, cap))


def finished_first(cuts: Cuts, cap: int) -> Floats:
    return np.where(cuts.finished, shorter(cuts, cap), _TIE_BREAK * _share(cuts, cap))


def confident(cuts: Cuts, cap: int) -> Floats:
    return np.maximum(np.exp(cuts.logprob), _TIE_BREAK)


def _share(cuts: Cuts, cap: int) -> Floats:
    return (cuts.length.astype(np.float32) + 1) / (cap + 1)


def lead(margin: int) -> Stop:
    words = "at the first full vote" if margin == 1 else f"once one answer leads by {margin} votes"
    patience = range(2 ** (margin - 1) + 1, 8 * margin**2 + 1)
    return Stop(f"lead {margin}", words, lambda tally: tally.top - tally.second >= margin - _SLACK, patience)


def window(size: int) -> Stop:
    def reached(tally: Tally) -> Flags:
        unanimous = tally.answer > 0
        unanimous[: size - 1] = False
        for back in range(1, size):
            unanimous[back:] &= tally.answer[back:] == tally.answer[:-back]
        return unanimous

    return Stop(f"window {size}", f"once {size} answers in a row agree", reached)


def adaptive_consistency(certainty: float) -> Stop:
    """Aggarwal et al. (2023): stop when a Beta posterior is this sure that the leader beats the runner-up."""

    def reached(tally: Tally) -> Flags:
        runner_up = (tally.second + _SLACK).astype(np.intp)
        return np.asarray(tally.top + _SLACK >= votes_needed(certainty, int(runner_up.max())).take(runner_up))

    examples = ", ".join(f"{top}-{second}" for second, top in enumerate(votes_needed(certainty, 2)))
    words = f"once the leader is {certainty:.0%} sure to beat the runner-up (at {examples} and so on)"
    return Stop(f"adaptive {certainty:.0%}", words, reached)


def votes_needed(certainty: float, most: int) -> Ints:
    """For a runner-up with 0, 1, ... `most` votes, what the leader must have."""
    return np.array([_votes_needed(certainty, second) for second in range(most + 1)], np.int16)


@cache
def _votes_needed(certainty: float, second: int) -> int:
    # P(Beta(top + 1, second + 1) < 1/2) is a tail of Binomial(top + second + 1, 1/2).
    top = _votes_needed(certainty, second - 1) if second else 1
    while sum(comb(top + second + 1, k) for k in range(second + 1)) / 2 ** (top + second + 1) > 1 - certainty:
        top += 1
    return top


PLAIN = Selection("plain", "Take the most common answer", plain)
SHORTER = Selection("shorter", "Take the most common answer; a tie goes to the shorter chains", shorter)
FINISHED_FIRST = Selection(
    "finished first",
    "Only chains that end by themselves have a full vote; a tie goes to the shorter chains, "
    "and forced answers decide only when none has ended",
    finished_first,
)
CONFIDENT = Selection(
    "confident",
    "Weigh each vote by the probability of its chain's last 64 tokens (their geometric mean) "
    "times that of its forced answer",
    confident,
)
NEVER = Stop("", "", None)
