"""A strategy's short name, its instructions in plain words, and what limits it."""

import numpy as np

from dvw_assets.advice import rules
from dvw_assets.advice.allocations import Budget, OneByOne, SideBySide
from dvw_assets.advice.chains import NO_CUT, Chains
from dvw_assets.advice.meters import TimeMeter
from dvw_assets.advice.strategy import Strategy

_OFTEN_CUT = 0.1
_NOTICEABLE = 0.02  # as a share of the cap


def family(strategy: Strategy, budget: Budget) -> str:
    allocation = strategy.allocation
    if isinstance(allocation, SideBySide):
        return (
            "fixed split" if strategy == Strategy(allocation) and allocation.fits(budget) else "side by side"
        )
    return "probed" if allocation.probes else "one by one"


def name(strategy: Strategy, budget: Budget) -> str:
    allocation, selection, stop, most = strategy
    if isinstance(allocation, SideBySide):
        parts = [f"{'' if allocation.fits(budget) else 'race '}{allocation.width}x{allocation.cap}"]
    else:
        parts = [f"fill {allocation.cap}", f"steady {allocation.steady}" if allocation.probes else ""]
    parts += ["" if selection is rules.PLAIN else selection.name, stop.name, f"first {most}" if most else ""]
    return ", ".join(filter(None, parts))


def instructions(strategy: Strategy, chains: Chains, budget: Budget) -> str:
    allocation, selection, stop, most = strategy
    cap = f"{allocation.cap:,} tokens"
    if isinstance(allocation, OneByOne):
        sentences = [f"Run chains one after another. Cut each at {cap}, or where the budget ends."]
        if allocation.probes:
            *early, last = (f"{probe:,}" for probe in allocation.probes)
            sentences.append(
                f"Probe each chain for an answer at {', '.join(early)} and {last} tokens, "
                f"and cut it when {allocation.steady} probes in a row agree."
            )
        # The replays never had more chains than are stored, so neither does the advice.
        stored = chains.stored(allocation.cap)
        most = most or (stored if allocation.depths(chains, budget, stored + 1).max() > stored else None)
        limit = f"after {most} chain{'s' * (most != 1)}" if most else ""
    elif allocation.width == 1:
        return f"Run one chain of up to {cap}, and force its answer if it has none by then."
    else:
        ending = "" if allocation.fits(budget) else ", or where the budget ends"
        sentences = [f"Run {allocation.width} chains side by side. Cut each at {cap}{ending}."]
        limit = f"once {most} {'has' if most == 1 else 'have'} ended" if most else ""
    sentences += ["Force a cut chain to answer.", f"{selection.words}."]
    if stop.words or limit:
        sentences.append(f"Stop {', or '.join(filter(None, [stop.words, limit]))}.")
    return " ".join(sentences)


def limits(strategy: Strategy, chains: Chains, budget: Budget) -> list[str]:
    """Where the evidence ends before the budget does."""
    cap, cuts, meter = strategy.allocation.cap, chains.cuts, budget.meter
    stored, ends = chains.stored(cap), chains.pools[cap].ends
    found = []
    spare = np.median(meter.cost(1, cuts.length[ends]).sum(axis=1)) * (1 + 1 / stored) <= budget.limit
    if spare or SideBySide(cap, stored + 1).fits(budget):
        found.append(
            f"The budget pays for more than the {stored} chain{'s' * (stored != 1)} stored at "
            f"{cap:,} tokens. Wider strategies are untested: store more samples to try them."
        )
    unfinished = 1 - cuts.finished[ends[ends != NO_CUT]].mean()
    if cap == chains.caps[-1] and unfinished >= _OFTEN_CUT and meter.cost(1, 1.25 * cap) <= budget.limit:
        found.append(
            f"{unfinished:.0%} of chains are still running at the largest cap, {cap:,} tokens. "
            "Longer chains are untested: add a cap to try them."
        )
    width = strategy.allocation.width if isinstance(strategy.allocation, SideBySide) else 1
    forcing = cuts.forcing[ends[ends != NO_CUT]].mean()
    over = meter.cost(width, cap + forcing) > budget.room(width)
    if over and forcing > _NOTICEABLE * cap and SideBySide(cap, width).fits(budget):
        found.append(
            f"Forcing takes about {forcing:.0f} tokens a chain, so cut that much earlier to keep within the "
            "budget. The accuracy is that of the full cut, and may be a little high."
        )
    if isinstance(meter, TimeMeter) and min(cap, budget.deadline(1)) > 1.25 * meter.measured_context:
        found.append(f"Times past {meter.measured_context:,} tokens of context are extrapolated.")
    return found
