"""Plays strategies on stored chains, taken in many orders."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import permutations
from typing import NamedTuple, Self

import numpy as np

from dvw_assets.advice.chains import Flags, Ints
from dvw_assets.advice.votes import Votes, Walk
from dvw_assets.strategies import Strategy, rules

# With no more chains than this, every order is played and the result is exact.
ENUMERATED_CHAINS = 4


class Orders(NamedTuple):
    """Plays, each taking the chains of one problem in some order, without replacement.

    They come in blocks. A block is one shuffle, begun at evenly spaced places, which evens out how often
    each chain comes early. Blocks are independent of each other.
    """

    problem: Ints  # (plays,)
    stored: Ints  # (plays,): the chains that the problem has
    begin: Ints  # (plays,): a place in `shuffles`
    shuffles: Ints  # slots; each shuffle is written twice, so that a play can read straight on

    @classmethod
    def of(cls, counts: Ints, blocks: Ints, starts: int, random: np.random.Generator) -> Self:
        """`counts` and `blocks` are by problem."""
        stored = int(counts.max())
        if stored <= ENUMERATED_CHAINS:
            every = list(permutations(range(stored)))
            problem, keys = np.arange(len(counts)).repeat(len(every)), np.tile(every, (len(counts), 1))
            starts = 1
        else:
            problem = np.arange(len(counts)).repeat(blocks)
            keys, starts = random.random((len(problem), stored)), min(starts, stored)
        count = np.maximum(counts[problem, None], 1)
        shuffled = np.where(np.arange(stored) < count, keys, np.inf).argsort(axis=1)
        twice = (
            np.take_along_axis(shuffled, np.arange(2 * stored) % count, axis=1) + stored * problem[:, None]
        )
        block = np.arange(len(problem))
        begin = 2 * stored * block[:, None] + np.arange(starts) * count // starts
        return cls(problem.repeat(starts), count.repeat(starts), begin.ravel(), twice.ravel())

    def slots(self, plays: Ints | slice, steps: Ints | int) -> Ints:
        return self.shuffles.take(self.begin[plays] + steps)


class Played(NamedTuple):
    """Arrays are (plays,)."""

    answer: Ints
    correct: Flags
    tokens: Ints
    chains: Ints


class _Tally(NamedTuple):
    """Plays after some number of chains."""

    play: Ints
    chains: Ints
    spent: Ints
    top: Ints
    second: Ints
    leader: Ints
    correct: Flags

    def take(self, places: Ints) -> "_Tally":
        return _Tally._make(values.take(places) for values in self)

    def after(self, answer: Ints, correct: Flags, tokens: Ints, total: Ints) -> "_Tally":
        """One more chain, whose answer now has this total weight."""
        ahead = total > self.top
        rival = np.maximum(self.second, np.minimum(total, self.top))
        second = np.where(answer == self.leader, self.second, rival)
        leader, correct = np.where(ahead, answer, self.leader), np.where(ahead, correct, self.correct)
        top = np.maximum(total, self.top)
        return _Tally(self.play, self.chains + 1, self.spent + tokens, top, second, leader, correct)


def shared_part(strategy: Strategy) -> Strategy:
    """Strategies that have the same shared part differ only in when they stop, and are replayed together."""
    return strategy if strategy.side_by_side else replace(strategy, limit=2**40, lead=0.0)


def replay(walk: Walk, strategies: Sequence[Strategy], orders: Orders) -> Iterator[Played]:
    """The votes are counted once, for the most patient of the strategies; each then finds where it stops."""
    patient = replace(
        strategies[0],
        limit=max(each.limit for each in strategies),
        lead=max(each.lead for each in strategies),
    )
    votes = _whole_votes(walk, patient)
    weights = _weights(patient, votes)
    before, after = _count(walk, patient, orders, votes, weights)
    needed = before.spent + walk.needs.take(orders.slots(before.play, before.chains))
    exhausted = after.chains == np.minimum(orders.stored, patient.chains).take(after.play)
    for strategy in strategies:
        stops = exhausted
        if not strategy.side_by_side:
            stops = stops | (needed > strategy.limit)
            stops |= rules.is_decided(strategy, after.top, after.second, after.spent)
        last = np.full(len(orders.problem), len(stops))
        np.minimum.at(last, after.play[stops], np.flatnonzero(stops))
        end = after.take(last)
        played = Played(end.leader, end.correct, end.spent, end.chains)
        hindered = np.flatnonzero(needed.take(last) > strategy.limit)
        if len(hindered) and not strategy.side_by_side:
            final = _squeezed_in(walk, strategy, orders, before.take(last[hindered]), weights)
            played.answer[hindered], played.correct[hindered] = final.leader, final.correct
            played.tokens[hindered] = final.spent
        yield played


def chains_played(walk: Walk, strategy: Strategy, orders: Orders, played: Played) -> tuple[Votes, Flags]:
    """(chains, plays): every vote of some plays, and whether it was cast."""
    steps = np.arange(played.chains.max())[:, None]
    slots = orders.slots(slice(None), steps)
    votes = _whole_votes(walk, strategy).take(slots)
    if not strategy.side_by_side:
        last = played.chains - 1, np.arange(len(played.chains))
        spent = (votes.tokens * (steps < last[0])).sum(axis=0)
        for values, final in zip(votes, walk.votes(slots[last], strategy.limit - spent), strict=True):
            values[last] = final
    return votes, steps < played.chains


def _whole_votes(walk: Walk, strategy: Strategy) -> Votes:
    return walk.each_given(strategy.limit // strategy.width) if strategy.side_by_side else walk.unhindered


def _weights(strategy: Strategy, votes: Votes) -> Ints:
    return np.asarray(rules.weight(strategy, votes.length, votes.settled) * (votes.answer >= 0), np.int32)


def _count(
    walk: Walk, strategy: Strategy, orders: Orders, votes: Votes, weights: Ints
) -> tuple[_Tally, _Tally]:
    """The tally before and after every chain of every play, first chains first."""
    # Each play gets a total for each answer that its problem's chains give.
    by_problem = votes.answer.reshape(-1, walk.stored)
    number = (by_problem[:, :, None] == by_problem[:, None, :]).argmax(axis=2).ravel()
    plays = len(orders.problem)
    totals = np.zeros(plays * walk.stored, np.int32)
    nothing = np.zeros(plays, np.int32)
    tally = _Tally(np.arange(plays), nothing, nothing, nothing, nothing, nothing - 1, nothing > 0)
    before, after = [], []
    for step in range(min(strategy.chains, walk.stored)):
        slot = orders.slots(tally.play, step)
        place = number.take(slot) * plays + tally.play
        totals[place] = total = totals.take(place) + weights.take(slot)
        before.append(tally)
        tally = tally.after(votes.answer.take(slot), votes.correct.take(slot), votes.tokens.take(slot), total)
        after.append(tally)
        going = orders.stored.take(tally.play) > step + 1
        if not strategy.side_by_side:
            going &= ~rules.is_decided(strategy, tally.top, tally.second, tally.spent)
        if not going.any():
            break
        tally = tally.take(np.flatnonzero(going))
    return _joined(before), _joined(after)


def _joined(tallies: list[_Tally]) -> _Tally:
    return _Tally._make(map(np.concatenate, zip(*tallies, strict=True)))


def _squeezed_in(walk: Walk, strategy: Strategy, orders: Orders, tally: _Tally, weights: Ints) -> _Tally:
    """The tally after a last chain that has only what is left of the limit."""
    vote = walk.votes(orders.slots(tally.play, tally.chains), strategy.limit - tally.spent)
    steps = np.arange(tally.chains.max())[:, None]
    earlier = orders.slots(tally.play, steps)
    same = (walk.unhindered.answer.take(earlier) == vote.answer) & (steps < tally.chains)
    total = (weights.take(earlier) * same).sum(axis=0) + _weights(strategy, vote)
    return tally.after(vote.answer, vote.correct, vote.tokens, total)
