"""One question, played by a strategy. It gives orders, and knows nothing of the engine that obeys them."""

from collections import Counter
from collections.abc import Generator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from dvw_assets.strategies import rules
from dvw_assets.strategies.confidence import Support
from dvw_assets.strategies.strategy import Strategy


class Sample(NamedTuple):
    """Start or continue these chains, until each ends or has `length` tokens. Send a `Reply` for each."""

    chains: list[int]
    length: int


class Force(NamedTuple):
    """Force an answer from the first so many tokens of each chain. Send a `Reply` for each."""

    lengths: dict[int, int]
    most_tokens: int


class Compare(NamedTuple):
    """Send each answer's class, or -1 for none."""

    answers: list[str | None]


Order = Sample | Force | Compare


class Reply(NamedTuple):
    tokens: int  # generated for this order
    answer: str | None = None  # the forced answer, or that of a chain which has ended
    ended: bool = False


class Outcome(NamedTuple):
    answer: str | None
    chain: int | None  # one that gave it: the first that ended by itself, or else the first
    tokens: int
    chains: int
    support: Support


@dataclass
class _Progress:
    number: int
    length: int = 0
    forcing: int = 0  # tokens spent on its forced answers
    forced_at: int = 0
    answer: str | None = None
    ended: bool = False
    steady: bool = False
    probes: list[str | None] = field(default_factory=list)


def play(strategy: Strategy, at_once: int = 1) -> Generator[Order, Any, Outcome]:
    """If no order is exceeded, neither is the limit, and no chain is left running to be cancelled.

    Of chains one after another, up to `at_once` start together where that changes nothing but the time.
    """
    chains: list[_Progress] = []
    spent = top = second = 0
    while True:
        most = min(at_once, strategy.chains - len(chains))
        width = strategy.chains if strategy.side_by_side else _sure_to_run(strategy, most, top, second, spent)
        started = [_Progress(len(chains) + place) for place in range(width)]
        room = (strategy.limit - spent) // width
        if strategy.steady:
            yield from _probe(strategy, started[0], room)
        if not started[0].steady:
            yield from _finish(strategy, started, room - started[0].forcing)
        chains += started
        spent = sum(chain.length + chain.forcing for chain in chains)
        classes = yield from _classes([chain.answer for chain in chains])
        leader, top, second = _count(strategy, chains, classes)
        if len(chains) == strategy.chains or rules.is_decided(strategy, top, second, spent):
            break
    agreeing = [chain for chain, each in zip(chains, classes, strict=True) if each == leader]
    ended = [chain for chain in agreeing if chain.ended]
    support = Support(len(agreeing), len(ended), len(chains) - len(agreeing), spent / len(chains))
    if not agreeing:
        return Outcome(None, None, spent, len(chains), support)
    shown = (ended or agreeing)[0]
    return Outcome(shown.answer, shown.number, spent, len(chains), support)


def _sure_to_run(strategy: Strategy, most: int, top: int, second: int, spent: int) -> int:
    """How many of the next chains are run with all their room, even if each is dear and backs the leader."""
    dearest, heaviest = strategy.cap + strategy.forcing_tokens, int(rules.weight(strategy, 1, True))
    most = 1 if strategy.steady else min(most, (strategy.limit - spent) // dearest)
    for count in range(1, most):
        if rules.is_decided(strategy, top + count * heaviest, second, spent + count * dearest):
            return count
    return max(most, 1)


def _probe(strategy: Strategy, chain: _Progress, room: int) -> Generator[Order, Any, None]:
    for cut in strategy.cuts:
        if cut == strategy.cap or cut > rules.reach(strategy, room - chain.forcing):
            return
        yield from _sample([chain], cut)
        if chain.ended:
            return
        yield from _force(strategy, [(chain, cut)])
        chain.probes.append(None if chain.answer in strategy.guesses else chain.answer)
        if len(chain.probes) >= strategy.steady:
            classes = yield from _classes(chain.probes[-strategy.steady :])
            chain.steady = bool(rules.is_steady(strategy, np.array(classes)))
            if chain.steady:
                return


def _finish(strategy: Strategy, chains: list[_Progress], room: int) -> Generator[Order, Any, None]:
    reach = int(rules.reach(strategy, room))
    yield from _sample([chain for chain in chains if not chain.ended and chain.length < reach], reach)
    # Answers are forced only where the study measured them, which may be before the chain's end.
    cut = max((0, *np.compress(rules.rooms(strategy) <= room, strategy.cuts).tolist()))
    boxless = [(chain, chain.length) for chain in chains if chain.ended and chain.answer is None]
    running = [(chain, min(cut, reach)) for chain in chains if not chain.ended and cut > chain.forced_at]
    if strategy.forcing_tokens:
        yield from _force(strategy, boxless + running)


def _sample(chains: list[_Progress], length: int) -> Generator[Order, Any, None]:
    replies = (yield Sample([chain.number for chain in chains], length)) if chains else []
    for chain, reply in zip(chains, replies, strict=True):
        chain.length += reply.tokens
        if reply.ended:
            chain.ended, chain.answer = True, reply.answer


def _force(strategy: Strategy, places: list[tuple[_Progress, int]]) -> Generator[Order, Any, None]:
    lengths = {chain.number: length for chain, length in places}
    replies = (yield Force(lengths, strategy.forcing_tokens)) if places else []
    for (chain, length), reply in zip(places, replies, strict=True):
        chain.forcing += reply.tokens
        chain.forced_at, chain.answer = length, reply.answer


def _classes(answers: list[str | None]) -> Generator[Order, Any, list[int]]:
    if len(set(answers) - {None}) < 2:
        return [-1 if answer is None else 0 for answer in answers]
    return list((yield Compare(answers)))


def _count(strategy: Strategy, chains: list[_Progress], classes: list[int]) -> tuple[int | None, int, int]:
    """The leading class, its weight and the runner-up's. Of equals, the first to get there leads."""
    totals: Counter[int | None] = Counter()
    leader = None
    for chain, each in zip(chains, classes, strict=True):
        if each >= 0:
            length = chain.length if chain.ended else chain.forced_at
            totals[each] += int(rules.weight(strategy, length, chain.ended or chain.steady))
            leader = each if totals[each] > totals[leader] else leader
    top, second, *_ = [*sorted(totals.values(), reverse=True), 0, 0]
    return leader, top, second
