"""A strategy's short name, its instructions in plain words, and what limits the advice."""

import numpy as np

from dvw_assets.advice.adviser import FEWEST_PROBLEMS, Adviser, Blend, Chosen
from dvw_assets.advice.catalogue import Budget
from dvw_assets.advice.scores import is_split
from dvw_assets.strategies import Strategy
from dvw_assets.strategies.strategy import room_for
from dvw_assets.wording import counted

_OFTEN_CUT = 0.1
_HALVES_UP = 1e-6
_COUNTING = {
    "equal": "Take the most common answer.",
    "ended": "Take the most common answer of the chains that end by themselves, or of all if none does.",
    "short": "Let the chains that end by themselves vote, with more weight for shorter ones.",
}


def family(strategy: Strategy) -> str:
    if is_split(strategy):
        return "fixed split"
    return "probed" if strategy.steady else "Adaptive-Consistency" if strategy.certainty else "one by one"


def name(blend: Blend) -> str:
    if len(blend) == 1:
        return _name(*blend)
    return " + ".join(f"{_percent(share)} {_name(each)}" for each, share in blend.items())


def summary(blend: Blend) -> str:
    """Of the strategy that most questions get."""
    strategy = max(blend, key=blend.__getitem__)
    length = f"up to {_longest(strategy):,} tokens"
    if strategy.steady:
        words = "run one chain until its answer stops changing"
    elif strategy.chains == 1:
        words = f"run one chain of {length}"
    elif strategy.side_by_side:
        words = f"vote over {strategy.chains} chains of {length}"
    else:
        words = "run chains until one answer leads"
    return f"Mostly {words}" if len(blend) > 1 else words.capitalize()


def instructions(blend: Blend) -> str:
    first, *other = map(_instructions, blend)
    if not other:
        return " ".join(first)
    changes = [sentence for sentence in other[0] if sentence not in first]
    alike = len(first) == len(other[0]) and 0 < len(changes) < len(first)
    share = f"For {_percent(next(iter(blend.values())))} of the questions, picked at random:"
    others = ["For the others, the same but:", *changes] if alike else ["For the others:", *other[0]]
    return " ".join([share, *first, *others])


def _percent(share: float) -> str:
    return f"{share:.0%}" if 0.01 <= share <= 0.99 else f"{share:.1%}"


def _longest(strategy: Strategy) -> int:
    return min(strategy.cap, strategy.limit // strategy.width)


def _name(strategy: Strategy) -> str:
    shape = f"{strategy.chains}x{strategy.cap}"
    if is_split(strategy):
        return shape
    if strategy.steady:
        return f"{shape}, steady {strategy.steady}{', no guesses' * bool(strategy.guesses)}"
    if strategy.chains == 1:
        return f"one chain in {strategy.limit}"
    start = f"race {shape}" if strategy.side_by_side else f"fill {strategy.cap}"
    stop = f", lead {strategy.lead:g}" if strategy.lead else ", adaptive" * bool(strategy.certainty)
    return f"{start} in {strategy.limit}, {strategy.weights}{stop}"


def _instructions(strategy: Strategy) -> list[str]:
    length, counting = f"up to {_longest(strategy):,} tokens", _COUNTING[strategy.weights]
    cut = "make it give its answer." if strategy.cuts else "it has no answer."
    if strategy.cuts and strategy.limit // strategy.width < strategy.cap + strategy.forcing_tokens:
        cut = f"make it give its answer, for which the last {strategy.forcing_tokens} tokens are kept."
    if strategy.steady:
        first, second, *_ = strategy.cuts
        guesses = ", ".join(map(repr, strategy.guesses[:3]))
        return [
            f"Run one chain of {length}.",
            f"Ask for its answer after {first:,} tokens, after {second:,} and so on.",
            f"Stop once {strategy.steady} answers in a row agree"
            + (f", unless that is one of the model's stock guesses, such as {guesses}." if guesses else "."),
        ]
    if strategy.chains == 1:
        return [f"Run one chain of {length}.", f"If it is cut off, {cut}"]
    if strategy.side_by_side:
        return [f"Run {strategy.chains} chains of {length} each.", f"If one is cut off, {cut}", counting]
    stop = f"the leading answer is {strategy.certainty:.0%} sure to stay ahead"
    if strategy.lead:
        stop = f"one answer leads by {strategy.lead:.1f} votes (fewer as the tokens run out)"
    most = f"{strategy.limit:,} tokens"
    if strategy.limit > strategy.chains * strategy.mean_length:
        most = f"{strategy.chains} chains or {most}"
    return [f"Run chains of {length} one after another.", counting, f"Stop once {stop}, or at {most}."]


def notes(chosen: Chosen, adviser: Adviser, budget: Budget) -> str:
    """How far the figures can be trusted, and where the evidence ends before the budget does."""
    chains, meter, strategy = adviser.chains, adviser.scores.meter, next(iter(chosen.blend))
    cap, problems, found = strategy.cap, len(chains.levels), []
    if problems < FEWEST_PROBLEMS:
        found.append(
            f"{problems} problem{'s are' if problems > 1 else ' is'} too few to promise an accuracy. "
            f"Under {FEWEST_PROBLEMS}, only plain votes and single chains are compared."
        )
    if round(seen := chosen.credit.mean() + _HALVES_UP, 3) != round(chosen.accuracy + _HALVES_UP, 3):
        found.append(
            f"It scored {seen:.1%} on these problems; "
            "the forecast takes off the luck of being picked from many."
        )
    tokens = meter.highest_limit(Strategy(2**40, cap, 1, (), 0), budget.amount) if meter else budget.amount
    stored, lengths = chains.stored(cap), chains.lengths(cap)
    if tokens >= (stored + 1) * (lengths.mean() + chains.forcing_tokens):
        found.append(
            f"The budget pays for more than the {counted(stored, 'chain')} stored for a problem. "
            "Wider votes are untested: store more samples to try them."
        )
    longest = chains.caps[-1]
    if cap == longest and (running := np.mean(lengths >= cap)) >= _OFTEN_CUT and tokens >= 1.25 * cap:
        found.append(
            f"{running:.0%} of chains are still running at the largest cap, {cap:,} tokens. "
            "Longer chains are untested: add a cap to try them."
        )
    within = max((each for each in chains.caps if each <= tokens), default=0)
    if budget.limit == "hard" and within and (room := room_for(within, chains.forcing_tokens)) > tokens:
        found.append(
            f"One chain of {within:,} tokens needs a budget of {room:,}, to have room for its answer."
        )
    if meter and _longest(strategy) > 1.25 * meter.measured_context:
        found.append(f"Times past {meter.measured_context:,} tokens of context are extrapolated.")
    return " ".join(found)
