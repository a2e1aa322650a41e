"""Plays strategies on stored chains, taken in many orders."""

from collections.abc import Iterator, Sequence
from itertools import permutations

import numpy as np

from dvw_assets.advice.allocations import Budget, Draws
from dvw_assets.advice.chains import Chains, Flags, Floats, Ints
from dvw_assets.advice.strategy import Strategy
from dvw_assets.advice.tally import count

# With no more orders than this, every one is played and the result is exact.
_ENUMERATED_CHAINS = 4
_FEWEST_AT_ONCE, _VOTES_AT_ONCE = 2**16, 2**18


def replay(chains: Chains, budget: Budget, strategies: Sequence[Strategy], draws: Draws) -> Iterator[Floats]:
    """For strategies of one allocation, in turn: (3, replays) of credit, cost and tokens."""
    allocation = strategies[0].allocation
    votes = allocation.votes(chains, budget, draws)
    steps, replays = votes.cut.shape
    column = np.arange(replays)
    seen = chains.cuts.take(votes.cut)
    correct, classes = chains.correct.take(votes.cut), chains.classes[draws.problem]
    selection = stop = None
    for strategy in strategies:
        if strategy.selection != selection:
            selection, stop = strategy.selection, None
            tally, credit = count(seen.answer, selection.weigh(seen, allocation.cap), correct, classes)
        if strategy.stop != stop:
            stop = strategy.stop
            agreed = _first(stop.reached(tally)) if stop.reached else np.full(replays, steps)
        step = np.minimum(agreed, (strategy.most or steps) - 1)
        place = np.where(step < votes.closing, step, votes.last) * replays + column
        yield np.array([credit.take(place), votes.spent.take(place), votes.tokens.take(place)])


def is_enumerated(chains: Chains, strategy: Strategy) -> bool:
    return chains.stored(strategy.allocation.cap) <= _ENUMERATED_CHAINS


def play_blocks(
    chains: Chains,
    budget: Budget,
    strategies: Sequence[Strategy],
    problems: Ints,
    starts: int,
    seed: list[int],
) -> Floats:
    """(3, strategies, blocks): the mean credit, cost and tokens in one block of each problem listed.

    A block is one shuffle of a problem's chains, started at evenly spaced places, which evens out how
    often each chain comes early. Blocks are independent of each other.
    """
    allocation = strategies[0].allocation
    counts, stored = chains.pools[allocation.cap].counts, chains.stored(allocation.cap)
    depths = allocation.depths(chains, budget, max(each.most or stored for each in strategies))[problems]
    if is_enumerated(chains, strategies[0]):
        keys, starts = np.tile(list(permutations(range(stored))), (len(problems), 1, 1)), 1
    else:
        random = np.random.default_rng([part % 2**63 for part in seed])
        keys, starts = random.random((len(problems), 1, stored)), min(starts, stored)
    means, shuffles = np.empty((3, len(strategies), len(problems))), keys.shape[1]
    for part in _batches(depths, shuffles * starts):
        listed, steps = problems[part].repeat(shuffles), int(depths[part].max())
        draws = _draws(listed, counts, keys[part].reshape(-1, stored), starts, steps)
        results = np.empty((3, len(strategies), len(part)))
        for index, result in enumerate(replay(chains, budget, strategies, draws)):
            results[:, index] = result.reshape(3, len(part), -1).sum(axis=2)
        means[:, :, part] = results / (shuffles * starts)
    return means


def _batches(depths: Ints, replays: int) -> Iterator[Ints]:
    """Blocks of like depth go together, since a batch is as deep as its deepest."""
    waiting = np.argsort(-depths, kind="stable")
    while len(waiting):
        deepest = depths[waiting[0]]
        alike = max((2 * depths[waiting] > deepest).sum(), _FEWEST_AT_ONCE // (replays * deepest))
        size = max(1, min(alike, _VOTES_AT_ONCE // (replays * deepest)))
        batch, waiting = waiting[:size], waiting[size:]
        yield batch


def _draws(problems: Ints, counts: Ints, keys: Floats, starts: int, steps: int) -> Draws:
    """Each row of `keys` sorts the chains of one problem."""
    stored, have = keys.shape[1], counts[problems, None]
    orders = np.where(np.arange(stored) < have, keys, np.inf).argsort(axis=1)
    # Each order is written out twice, so that a start anywhere in the first copy can read straight on.
    twice = np.take_along_axis(orders, np.arange(2 * stored) % np.maximum(have, 1), axis=1)
    beginnings = np.arange(len(problems))[:, None] * 2 * stored + np.arange(starts) * have // starts
    step = np.arange(steps)[:, None]
    draws = Draws(problems.repeat(starts), twice.take(beginnings.ravel() + step))
    if have.min() < steps:
        draws.chain[step >= counts[draws.problem]] = stored
    return draws


def _first(reached: Flags) -> Ints:
    """The first step at which each replay has reached its goal, or the number of steps."""
    going, first = np.ones(reached.shape[1], bool), np.zeros(reached.shape[1], np.int16)
    for row in ~reached:
        going &= row
        first += going
    return first.astype(np.intp)
