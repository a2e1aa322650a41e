"""One arm's best strategies for a budget."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from dvw_assets.advice.catalogue import Budget, Catalogue, is_standard
from dvw_assets.advice.chains import ArmChains, Reals
from dvw_assets.advice.choice import CLEARLY_CHEAPER, TIE, Field, Pick, standard_errors, views
from dvw_assets.advice.meters import TimeMeter
from dvw_assets.advice.scores import Scorebook
from dvw_assets.strategies import Strategy

# With fewer problems nothing can be shown to beat a fixed split, and nothing is promised.
FEWEST_PROBLEMS = 10
# Less luck than this is left in a fixed split's accuracy, so that it is the figure of the other tables.
_SLIGHT_LUCK = 0.005
# This much accuracy is given up for a clear saving, or to have one strategy in place of a mix of two.
_NEGLIGIBLE = 0.002
# A shorter cap fails on whole problems, which a sample may lack. This much of one is added to its variance.
_UNSEEN_LOSS = 0.5

Blend = dict[Strategy, float]  # each strategy's share of the questions, dearest first


class Chosen(NamedTuple):
    blend: Blend
    credit: Reals  # (problems,)
    luck: float
    most_luck: float  # that, or the luck of the highest scorer of all if it is more
    accuracy: float  # the mean credit, less the luck
    tokens: float
    cost: float  # in the budget's unit
    held_out_tokens: float
    error: float


class Adviser:
    """Keeps what it has replayed, so that further budgets cost little."""

    def __init__(self, chains: ArmChains, unit: int, seed: int, meter: TimeMeter | None = None) -> None:
        self.chains, self.scores = chains, Scorebook(chains, seed, meter)
        self.candidates = cache(self._candidates)
        self._catalogue = Catalogue(chains, unit, meter)
        self._views = views(chains.levels, self.scores.seed)
        self._is_hopeless = cache(self._vote_is_hopeless)

    def prepare(self, budgets: Sequence[Budget]) -> None:
        """Score the candidates of all these budgets together, which shares the work."""
        self.scores.add(each for budget in budgets for group in self.candidates(budget) for each in group)

    def affords(self, budget: Budget) -> bool:
        self.scores.add(splits := self.candidates(budget)[0])
        return any(self.scores[each].cost.mean() <= budget.mean_cost for each in splits)

    def least_budget(self, like: Budget) -> float:
        """What the shortest chain needs, in the same unit."""
        self.scores.add([shortest := self._catalogue.split(1, self._catalogue.caps[0])])
        if self.scores.meter:
            return self.scores.meter.longest_seconds(shortest)
        mean = float(self.scores[shortest].tokens.mean())
        return mean if like.limit == "average" else self._catalogue.least

    def choose(self, budget: Budget, tolerance: float | None = None) -> dict[str, Chosen]:
        """The best fixed split (`baseline`) and the advice (`best`); with a tolerance, cheaper goals too."""
        self.prepare([budget])
        splits, others = self.candidates(budget)
        strategies = [*splits, *others]
        credit, tokens, cost = np.array([self.scores[each] for each in strategies]).swapaxes(0, 1)
        field = Field(credit @ self._views, cost.mean(axis=1))
        top_luck = field.luck(field.best(budget.mean_cost))

        def judge(pick: Pick, *judged: Chosen) -> Chosen:
            share, blend = float(pick.share[0]), {strategies[pick.dear[0]]: 1.0}
            if share:
                blend = {strategies[pick.dear[0]]: 1 - share, strategies[pick.cheap[0]]: share}
            if same := [each for each in judged if each.blend == blend]:
                return same[0]
            credits, errors = zip(*map(self.scores.precise, blend), strict=True)
            precise, luck = np.average(credits, 0, list(blend.values())), field.luck(pick)
            slight = luck < _SLIGHT_LUCK and blend.keys() <= set(splits)
            accuracy = float(np.clip(precise.mean() - luck * (not slight), 0, 1))
            spent, paid = pick.of(tokens.mean(axis=1)), min(float(pick.of(field.cost)[0]), budget.mean_cost)
            own = float(spent[0]) if self.scores.meter else paid
            most, held_out = max(luck, top_luck), float(spent[1:].mean())
            return Chosen(blend, precise, luck, most, accuracy, own, paid, held_out, max(errors))

        split = Field(*(values[: len(splits)] for values in field)).best(budget.mean_cost)
        baseline = judge(split)
        if len(self.chains.levels) < FEWEST_PROBLEMS:
            return {"baseline": baseline, "best": baseline}
        handicaps = self._handicaps(strategies, credit, field.cost, budget.mean_cost)
        pick = field._replace(accuracy=field.accuracy - handicaps).best(budget.mean_cost, TIE, _NEGLIGIBLE)
        best = judge(pick, baseline)
        # Once its luck is taken off, it must still match what the split scored.
        least_gain = -_NEGLIGIBLE if best.cost <= CLEARLY_CHEAPER * baseline.cost else TIE
        if best.accuracy - baseline.credit.mean() < least_gain:
            pick, best = split, baseline
        goals = {"baseline": baseline, "best": best}
        if tolerance is not None:
            handicaps = self._handicaps(strategies, credit, field.cost, 0)
            for goal, reference in (("cheapest", pick), ("matching", split)):
                goals[goal] = judge(field.cheapest_near(reference, tolerance, handicaps), *goals.values())
        return goals

    def _handicaps(self, strategies: list[Strategy], credit: Reals, cost: Reals, afforded: float) -> Reals:
        """A few problems cannot tell near equals apart. So a vote starts a standard error behind the
        dearest standard vote that is afforded, or behind one of its own cost if that is more."""
        caps, chains = np.array([(each.cap, each.chains) for each in strategies]).T
        standard = np.flatnonzero([is_standard(each, caps.max()) for each in strategies])
        if not len(standard):
            return np.zeros(1)
        aim = np.maximum(cost, cost[standard].max(where=cost[standard] <= afforded, initial=0))
        rival = standard[np.abs(np.log1p(aim)[:, None] - np.log1p(cost[standard])).argmin(axis=1)]
        unseen = _UNSEEN_LOSS * (caps < caps.max())[:, None]
        return np.where(chains[:, None] > 1, standard_errors(credit - credit[rival], self._views, unseen), 0)

    def _candidates(self, budget: Budget) -> tuple[list[Strategy], list[Strategy]]:
        """The fixed splits, and the rest."""
        splits = self._catalogue.splits(budget)
        others = self._catalogue.others(budget) if len(self.chains.levels) >= FEWEST_PROBLEMS else []
        return [*filter(self._is_worth_trying, splits)], [*filter(self._is_worth_trying, others)]

    def _is_worth_trying(self, strategy: Strategy) -> bool:
        """Plain votes are slowest to score where answers scatter, and that is where they cannot win."""
        plain_vote = strategy.chains > 1 and strategy.weights == "equal" and strategy.cuts
        return bool(self.scores.meter) or not (plain_vote and self._is_hopeless(strategy.cap))

    def _vote_is_hopeless(self, cap: int) -> bool:
        """Whether no plain vote at this cap can match one chain that is at most twice as long."""
        singles = [self._catalogue.split(1, each) for each in self.chains.caps if cap <= each <= 2 * cap]
        singles = [each for each in singles if each.limit <= 2 * singles[0].limit]
        self.scores.add(singles)
        best = max(float(self.scores[each].credit.mean()) for each in singles)
        return self.scores.vote_ceiling(singles[0]) < best
