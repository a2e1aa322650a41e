"""The rules of a strategy. Each takes numbers, for one live question, or arrays, for many replays."""

from functools import cache
from math import comb
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dvw_assets.strategies.strategy import Strategy, room_for

Numbers = Any  # a number, or an array of them

# Weights are whole numbers of these parts of a vote, so that sums and ties are the same on any machine.
VOTE = 4096
_CUT_SHORT_VOTE = 16
_MOST_VOTES = 4


def reach(strategy: Strategy, room: Numbers) -> Numbers:
    """How long a chain may grow, if it and its forced answer have so many tokens."""
    return np.minimum(strategy.cap, room - strategy.forcing_tokens)


def rooms(strategy: Strategy) -> NDArray[np.int64]:
    """The tokens that a chain needs in order to answer at each cut."""
    return np.array([room_for(cut, strategy.forcing_tokens) for cut in strategy.cuts], np.int64)


def least_room(strategy: Strategy) -> int:
    """With fewer tokens left, no further chain is started."""
    return strategy.forcing_tokens + min((*strategy.cuts, 1 + strategy.mean_length // 2))


def is_steady(strategy: Strategy, classes: NDArray[Any]) -> Numbers:
    """Whether to leave a chain whose probes, along the last axis, gave these classes. A guess is -1."""
    recent = classes[..., -strategy.steady :]
    agree = ((recent == recent[..., -1:]) & (recent >= 0)).all(axis=-1)
    return agree & (0 < strategy.steady <= classes.shape[-1])


def weight(strategy: Strategy, length: Numbers, settled: Numbers) -> Numbers:
    """A chain's vote. It has settled if it ended by itself, or was left because its answer was steady."""
    if strategy.weights == "equal":
        return np.full_like(length, VOTE)
    full = VOTE
    if strategy.weights == "short":
        full = np.clip(VOTE * strategy.mean_length // np.maximum(length, 1), 1, _MOST_VOTES * VOTE)
    return np.where(settled, full, 1 + _CUT_SHORT_VOTE * length // strategy.cap)


def is_decided(strategy: Strategy, top: Numbers, second: Numbers, spent: Numbers) -> Numbers:
    """Whether to stop, given the weights of the leading answer and the runner-up."""
    decided = spent > strategy.limit - least_room(strategy)
    if strategy.lead:
        decided |= top - second >= VOTE * strategy.lead * (1 - spent / strategy.limit)
    if strategy.certainty:
        runner_up = second // VOTE
        needed = [_votes_needed(strategy.certainty, votes) for votes in range(np.max(runner_up) + 1)]
        decided |= top // VOTE >= np.take(needed, runner_up)
    return decided


@cache
def _votes_needed(certainty: float, second: int) -> int:
    """Aggarwal et al. (2023): the votes at which a Beta posterior is this sure of the leader."""
    # P(Beta(top + 1, second + 1) < 1/2) is a tail of Binomial(top + second + 1, 1/2).
    top = _votes_needed(certainty, second - 1) if second else 1
    while sum(comb(top + second + 1, k) for k in range(second + 1)) / 2 ** (top + second + 1) > 1 - certainty:
        top += 1
    return top
