"""The strategies that are tried. The list depends on the budget and on what is stored, never on answers."""

from collections.abc import Iterator

import numpy as np

from dvw_assets.advice import rules
from dvw_assets.advice.allocations import Allocation, Budget, OneByOne, SideBySide
from dvw_assets.advice.chains import Chains
from dvw_assets.advice.meters import TOKENS
from dvw_assets.advice.strategy import Strategy
from dvw_assets.study import MAX_SAMPLES

# Every selection is tried with no early stop, and with these.
STOPS = {
    rules.PLAIN: [rules.adaptive_consistency(0.95), rules.window(3), rules.window(5)],
    rules.SHORTER: [*map(rules.lead, (2, 3, 4))],
    rules.FINISHED_FIRST: [*map(rules.lead, (1, 2, 3, 4, 6))],
    rules.CONFIDENT: [*map(rules.lead, (1, 2, 3))],
}

# 1, 2, 3, 4, 6, 8, 12, ...
_COUNTS = sorted({base << shift for base in (1, 3) for shift in range(MAX_SAMPLES.bit_length())})
# Caps are tried at about these shares of the longest useful one. Fixed splits are tried at every cap.
_CAP_SHARES = (1, 3 / 4, 1 / 2, 3 / 8, 1 / 4, 1 / 8, 1 / 16, 1 / 32)
_PROBED_CAPS = 4
# Wide races are slow to replay, and pay only where chains share the time of a step.
_WIDEST_RACE_BY_TOKENS = 16
_WIDEST_RACE_BY_TIME = 64


def fixed_splits(chains: Chains, budget: Budget) -> list[SideBySide]:
    """N chains of one cap that fit the budget, for the largest N and a ladder of smaller ones."""
    splits = []
    for cap in chains.caps:
        widest = _widest(chains, budget, cap)
        splits += [SideBySide(cap, width) for width in _COUNTS if width < widest]
        splits += [SideBySide(cap, widest)] if widest else []
    return splits


def adaptive_strategies(chains: Chains, budget: Budget) -> list[Strategy]:
    """All but the fixed splits with a plain vote. Those that share work are next to each other."""
    ladder = _ladder(chains, budget)
    selections = [selection for selection in STOPS if chains.has_logprobs or selection is not rules.CONFIDENT]
    allocations: list[Allocation] = [*_one_by_one(chains, ladder), *_side_by_side(chains, budget, ladder)]
    return [
        strategy
        for allocation in allocations
        for strategy in _variants(
            allocation, allocation.depths(chains, budget, chains.stored(allocation.cap)).max(), selections
        )
        if not _is_fixed_split(strategy, budget)
    ]


def _variants(allocation: Allocation, steps: int, selections: list[rules.Selection]) -> Iterator[Strategy]:
    limits = [count for count in _COUNTS if count < steps]
    for selection in selections if steps > 1 else [rules.PLAIN]:
        yield Strategy(allocation, selection)
        if isinstance(allocation, SideBySide) and selection is rules.SHORTER:
            # The first m of k to finish.
            yield from (Strategy(allocation, selection, most=most) for most in limits[:4])
        for stop in STOPS[selection] if steps > 1 else []:
            yield Strategy(allocation, selection, stop)
            if isinstance(allocation, OneByOne):
                yield from (Strategy(allocation, selection, stop, n) for n in limits if n in stop.patience)


def _is_fixed_split(strategy: Strategy, budget: Budget) -> bool:
    allocation = strategy.allocation
    return strategy == Strategy(allocation) and isinstance(allocation, SideBySide) and allocation.fits(budget)


def _widest(chains: Chains, budget: Budget, cap: int) -> int:
    widths = range(chains.stored(cap), 0, -1)
    return next((width for width in widths if SideBySide(cap, width).fits(budget)), 0)


def _ladder(chains: Chains, budget: Budget) -> list[int]:
    """A few of the stored caps, rising. The last may lie past the budget: a chain can end on the way."""
    caps = np.array(chains.caps)
    caps = caps[: np.searchsorted(caps, budget.deadline(1)) + 1]
    nearest = np.abs(np.log(caps[:, None] / caps[-1] / _CAP_SHARES)).argmin(axis=0)
    return sorted(set(caps[nearest].tolist()))


def _one_by_one(chains: Chains, ladder: list[int]) -> Iterator[OneByOne]:
    yield from map(OneByOne, ladder)
    for cap in ladder[-_PROBED_CAPS:] if chains.followed else []:
        earlier = tuple(probe for probe in ladder if probe < cap)
        late = tuple(probe for probe in earlier if 3 * probe >= cap)
        if len(earlier) >= 2:
            yield OneByOne(cap, max(late, earlier[-2:], key=len), steady=2)
        if len(earlier) >= 3:
            yield OneByOne(cap, earlier, steady=3)


def _side_by_side(chains: Chains, budget: Budget, ladder: list[int]) -> list[SideBySide]:
    """The widest split of each cap, and races that may run to the longest cap with enough chains."""
    found = [SideBySide(cap, _widest(chains, budget, cap)) for cap in ladder]
    for width in _COUNTS:
        caps = [cap for cap in ladder if chains.stored(cap) >= width]
        if not caps or not SideBySide(ladder[0], width).fits(budget):
            break
        if min(caps[-1], budget.deadline(width)) <= budget.meter.reach(width):
            found.append(SideBySide(caps[-1], width))
    widest = _WIDEST_RACE_BY_TOKENS if budget.meter is TOKENS else _WIDEST_RACE_BY_TIME
    return [race for race in dict.fromkeys(found) if 2 <= race.width <= widest]
