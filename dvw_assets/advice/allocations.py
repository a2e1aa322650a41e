"""How a budget is handed to chains. Each allocation turns draws of stored chains into votes over time."""

from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from dvw_assets.advice.chains import NO_CUT, Chains, Flags, Floats, Ints
from dvw_assets.advice.meters import TOKENS, Meter, spans_side_by_side


class Budget(NamedTuple):
    limit: float
    meter: Meter = TOKENS

    def room(self, width: int) -> float:
        """What is left once so many chains, side by side, have read the prompt."""
        return self.limit - width * self.meter.opening

    def deadline(self, width: int) -> float:
        """How far so many chains get side by side, if none of them ends."""
        return float(self.meter.position(width, self.room(width)))


class Draws(NamedTuple):
    """Replays, each taking the chains of one problem in some order, without replacement."""

    problem: Ints  # (replays,)
    chain: Ints  # (steps, replays): a place in the pool; its padding once the stored chains run out


class Votes(NamedTuple):
    """Answers in the order in which a live system would learn them. Arrays are (steps, replays)."""

    cut: Ints
    spent: Floats  # so far, in the budget's unit
    tokens: Floats  # so far
    closing: Ints  # (replays,): the votes from this step on arrive together
    last: Ints  # (replays,): and end at this one


@dataclass(frozen=True)
class OneByOne:
    """Start a chain whenever the last has ended. The final one gets whatever is left."""

    cap: int
    # With probes, an answer is forced at each; a chain is left once `steady` in a row agree.
    probes: tuple[int, ...] = ()
    steady: int = 0

    def depths(self, chains: Chains, budget: Budget, most: int) -> Ints:
        """For each problem, how many chains a replay can start, if it stops at `most` answers."""
        cut, cost, _ = self._ends(chains, budget.meter)
        cheapest_first = np.sort(np.where(cut == NO_CUT, np.inf, cost), axis=1).cumsum(axis=1)
        return np.asarray(np.minimum(most, (cheapest_first < budget.limit).sum(axis=1) + 1))

    def votes(self, chains: Chains, budget: Budget, draws: Draws) -> Votes:
        meter, room = budget.meter, budget.room(1)
        ends, costs, tokens = self._ends(chains, meter)
        place = draws.problem * ends.shape[1] + draws.chain
        spent = _running_total(costs.take(place))
        closing = np.minimum((spent < room).sum(axis=0), len(spent) - 1)
        place, spent = place[: closing.max() + 1], spent[: closing.max() + 1]
        cut = ends.take(place)
        generated = spent if meter is TOKENS else _running_total(tokens.take(place))

        # A chain that the budget interrupts answers from the last stored cut that it has passed.
        replay = np.flatnonzero(spent[closing, np.arange(len(closing))] > room)
        step = closing[replay]
        last = place[step, replay]
        paths = chains.paths(self.cap).reshape(ends.size, -1)[last]
        left = room - (spent[step, replay] - costs.take(last))
        probing = self._probing(chains, meter, paths)
        passed = (paths != NO_CUT) & (meter.cost(1, chains.cuts.length[paths]) + probing <= left[:, None])
        passed &= chains.cuts.length[paths] <= chains.cuts.length[cut[step, replay]][:, None]
        unspent = np.maximum(0, tokens.take(last) - meter.position(1, left))
        cut[step, replay] = _last(paths, passed)
        spent = np.minimum(spent + meter.opening, budget.limit)
        if meter is TOKENS:
            return Votes(cut, spent, spent, closing, closing)
        generated[step, replay] -= unspent
        return Votes(cut, spent, generated, closing, closing)

    @lru_cache(maxsize=32)  # noqa: B019 (allocations are values, so keeping them costs nothing)
    def _ends(self, chains: Chains, meter: Meter) -> tuple[Ints, Floats, Floats]:
        """For each chain of the pool, left alone: the cut where it ends, its cost and its tokens."""
        paths, cuts = chains.paths(self.cap), chains.cuts
        end = np.full((*paths.shape[:2], 1), paths.shape[2] - 1)
        if self.probes:
            columns = np.searchsorted(chains.caps, self.probes)
            answers = cuts.answer[paths[:, :, columns]]
            for index in reversed(range(self.steady - 1, len(columns))):
                recent = answers[:, :, index + 1 - self.steady : index + 1]
                end[((recent == recent[:, :, :1]) & (recent > 0)).all(axis=2)] = columns[index]
        cut = np.take_along_axis(paths, end, axis=2)[:, :, 0]

        def total(unit: Meter) -> Floats:
            probing = np.take_along_axis(self._probing(chains, unit, paths), end, axis=2)[:, :, 0]
            return unit.cost(1, cuts.length[cut]) + forcing_cost(chains, unit, cut, 1) + probing

        tokens = total(TOKENS)
        return cut, tokens if meter is TOKENS else total(meter), tokens

    def _probing(self, chains: Chains, meter: Meter, paths: Ints) -> Floats:
        """What a chain has paid for probes before it reaches each cut of its path."""
        if not self.probes:
            return np.broadcast_to(0.0, paths.shape)
        columns = np.searchsorted(chains.caps, self.probes)
        probed = paths[..., columns]
        paid = np.where(chains.cuts.finished[probed], 0, forcing_cost(chains, meter, probed, 1))
        so_far = np.concatenate([np.zeros_like(paid[..., :1]), paid.cumsum(axis=-1)], axis=-1)
        return so_far[..., np.searchsorted(columns, np.arange(paths.shape[-1]))]


@dataclass(frozen=True)
class SideBySide:
    """Decode `width` chains in step. When the cap or the budget is reached, force those still running."""

    cap: int
    width: int

    def depths(self, chains: Chains, budget: Budget, most: int) -> Ints:
        return np.full(len(chains.levels), self.width)

    def fits(self, budget: Budget) -> bool:
        """Whether every chain could run to the cap: that makes it a fixed split."""
        meter = budget.meter
        return self.cap <= meter.reach(self.width) and bool(
            meter.cost(self.width, self.cap) <= budget.room(self.width)
        )

    def votes(self, chains: Chains, budget: Budget, draws: Draws) -> Votes:
        meter, room, cuts = budget.meter, budget.room(self.width), chains.cuts
        paths = chains.paths(self.cap)
        place = draws.problem * paths.shape[1] + draws.chain
        paths = paths.reshape(-1, paths.shape[2])
        final = paths[:, -1].copy()
        # In order of finishing; then those that never do, and last those that are not stored.
        turn = np.where(cuts.finished[final], cuts.length[final], self.cap + 1 + (final == NO_CUT))
        place = np.take_along_axis(place, turn.take(place).argsort(axis=0, kind="stable"), axis=0)
        cut = final.take(place)
        finished = cuts.finished.take(cut)
        ends = np.maximum.accumulate(cuts.length.take(cut), axis=0)
        widths = np.maximum((cut != NO_CUT).sum(axis=0) - np.arange(self.width)[:, None], 1)
        spans = spans_side_by_side(meter, widths, ends)
        forcing = forcing_cost(chains, meter, cut, 1) * finished
        arrival = _running_total(spans + forcing) - forcing
        running = (arrival > room) | ~finished
        closing = self.width - running.sum(axis=0)

        step, replay = np.nonzero(running)
        first = closing[replay]
        left = room - (arrival - spans)[first, replay]
        width, start = widths[first, replay], np.where(first > 0, ends[first - 1, replay], 0)
        deadline = meter.position(width, meter.cost(width, start) + left) + 1e-6
        stopped = paths[place[step, replay]]
        cut[step, replay] = _last(stopped, (stopped != NO_CUT) & (cuts.length[stopped] <= deadline[:, None]))
        forcing[step, replay] = forcing_cost(chains, meter, cut[step, replay], width)
        spent = np.minimum(_running_total(spans + forcing) + self.width * meter.opening, budget.limit)
        last = np.full(len(closing), self.width - 1)
        if meter is TOKENS:
            return Votes(cut, spent, spent, closing, last)
        ends[step, replay] = np.clip(deadline, start, ends[step, replay])
        tokens = _running_total(spans_side_by_side(TOKENS, widths, ends) + cuts.forcing.take(cut))
        return Votes(cut, spent, tokens, closing, last)


Allocation = OneByOne | SideBySide


def forcing_cost(chains: Chains, meter: Meter, cut: Ints, width: int | Ints) -> Floats:
    """One chain's share of the cost of forcing `width` answers at once."""
    length, tokens = chains.cuts.length.take(cut), chains.cuts.forcing.take(cut)
    decoding = meter.cost(width, length + tokens) - meter.cost(width, length)
    return np.asarray(decoding / width + meter.suffix * (tokens > 0))


def _last(paths: Ints, passed: Flags) -> Ints:
    """Each path's last cut among those passed, or NO_CUT."""
    column = paths.shape[1] - 1 - passed[:, ::-1].argmax(axis=1)
    return np.where(passed.any(axis=1), paths[np.arange(len(paths)), column], NO_CUT)


def _running_total(values: Floats) -> Floats:
    """In place, down the steps: several times faster than `cumsum` on that axis."""
    for step in range(1, len(values)):
        values[step] += values[step - 1]
    return values
