"""Strategies as a live system runs them, one token at a time, written apart from the product's arrays."""

from collections import Counter
from math import exp

from scipy.stats import beta

from dvw_assets.advice.allocations import OneByOne


class Running:
    """A chain under way. It shows only the cuts that it has reached."""

    def __init__(self, cuts, cap):
        self._cuts = [cut for cut in cuts if cut["cap"] <= cap]
        self.position = 0

    @property
    def latest(self):
        passed = [cut for cut in self._cuts if cut["tokens"] - cut["forced_tokens"] <= self.position]
        return passed[-1] if passed else None

    @property
    def finished(self):
        return bool(self.latest and self.latest["finished"])


def run(strategy, chains, budget):
    """`chains` lists each chain's rows, in the order of starting. Returns the credit and the tokens spent."""
    play = _one_by_one if isinstance(strategy.allocation, OneByOne) else _side_by_side
    votes, spent = play(strategy, [Running(cuts, strategy.allocation.cap) for cuts in chains], budget)
    totals = _totals(strategy, votes)
    leaders = [answer for answer, total in totals.items() if total > max(totals.values()) - 1e-7]
    return leaders.count(0) / max(len(leaders), 1), min(spent, budget)


def _one_by_one(strategy, chains, budget):
    plan, votes, spent = strategy.allocation, [], 0
    for chain in chains:
        probed = []
        while spent < budget and not chain.finished and chain.position < plan.cap:
            if chain.position in plan.probes:
                probed.append(chain.latest["cluster"])
                if probed[-plan.steady :] == [probed[-1]] * plan.steady and probed[-1] >= 0:
                    break
                spent += chain.latest["forced_tokens"]
                if spent >= budget:
                    break
            chain.position += 1
            spent += 1
        votes.append(chain.latest)
        spent += chain.latest["forced_tokens"] if chain.latest else 0
        if spent >= budget or _stops(strategy, votes):
            break
    return votes, spent


def _side_by_side(strategy, chains, budget):
    running, votes, spent = chains[: strategy.allocation.width], [], 0
    while running and running[0].position < strategy.allocation.cap and spent + len(running) <= budget:
        spent += len(running)
        for chain in running:
            chain.position += 1
        for chain in [chain for chain in running if chain.finished]:
            if spent > budget:
                break
            running.remove(chain)
            votes.append(chain.latest)
            spent += chain.latest["forced_tokens"]
            if _stops(strategy, votes):
                return votes, spent
    if running and running[0].position < strategy.allocation.cap:
        spent = budget
    last = [chain.latest for chain in running if chain.latest]
    return votes + last, spent + sum(cut["forced_tokens"] for cut in last)


def _totals(strategy, votes):
    totals = Counter()
    for cut in (cut for cut in votes if cut and cut["cluster"] >= 0):
        share = (cut["tokens"] - cut["forced_tokens"] + 1) / (strategy.allocation.cap + 1)
        totals[cut["cluster"]] += {
            "plain": 1,
            "shorter": 1 + (1 - share) / 256,
            "finished first": 1 + (1 - share) / 256 if cut["finished"] else share / 256,
            "confident": exp(cut["tail_logprob"]),
        }[strategy.selection.name]
    return totals


def _stops(strategy, votes):
    if len(votes) == strategy.most or not strategy.stop.name:
        return len(votes) == strategy.most
    top, second = [*sorted(_totals(strategy, votes).values(), reverse=True), 0, 0][:2]
    kind, size = strategy.stop.name.split()
    if kind == "lead":
        return top - second >= int(size) - 0.125
    if kind == "adaptive":
        return top >= 4 and beta.sf(0.5, top + 1, second + 1) >= 0.95
    recent = [cut["cluster"] if cut else -1 for cut in votes[-int(size) :]]
    return recent == [recent[0]] * int(size) and recent[0] >= 0
