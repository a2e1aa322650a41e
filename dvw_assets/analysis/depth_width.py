"""One long chain against the splits of the same budget."""

from collections.abc import Iterator

import polars as pl

from dvw_assets.analysis.decisions import decision_table
from dvw_assets.analysis.evidence import (
    Evidence,
    Family,
    Labels,
    Scores,
    labels,
    mean_of,
    stack,
)
from dvw_assets.analysis.scope import ARM
from dvw_assets.analysis.splits import SMALLEST_VOTE, compared_budgets, splits_of
from dvw_assets.stats import DIFFERENCE, best_of, chance_of_best
from dvw_assets.study import Arm

_AGAINST_ONE = ("maj", "one_chain")
_GROUP = [*ARM, "difficulty"]
_WINNERS = {"vote": "vote", "one chain": "one chain"}
_CLAIMS = {"H1": "A vote beats one chain", "H2": "On hard problems, with thinking, one chain wins"}


def ladders(evidence: Evidence, budget: int) -> dict[Arm, Scores]:
    """Each arm that has one chain, in its first column, and at least one other split of the budget."""
    splits = splits_of(evidence.study, budget)
    found = {arm: evidence.of(arm, splits) for arm in evidence.arms}
    return {
        arm: scores for arm, scores in found.items() if len(scores.splits) > 1 and scores.splits[0].n == 1
    }


def splits(evidence: Evidence) -> pl.DataFrame:
    return stack(
        [
            evidence.accuracies(arm, scores, **group).with_columns(
                chance_best=chance_of_best(evidence.resample(scores.maj))
            )
            for arm, group, scores in _main_groups(evidence)
        ]
    )


def same_budget(evidence: Evidence) -> pl.DataFrame:
    budgets = {budget: ladders(evidence, budget) for budget in compared_budgets(evidence.study)}
    tables = []
    for difficulty, levels in evidence.study.difficulties.items():
        family = Family(evidence)
        for budget, arms in budgets.items():
            for arm, scores in arms.items():
                maj = evidence.within(levels, scores.maj)
                rows = labels(arm, scores.splits[1:], difficulty=difficulty, budget=budget)
                family.add_paired(rows, maj[:, 1:], maj[:, :1], _AGAINST_ONE)
        tables.append(family.table())
    table = stack(tables)
    side = pl.when(pl.col("delta") > 0).then(pl.lit("vote")).otherwise(pl.lit("one chain"))
    winner = pl.when("significant").then(side).otherwise(pl.lit("unclear"))
    return table.with_columns(winner=winner) if table.height else table


def best_vote(evidence: Evidence, comparisons: pl.DataFrame) -> pl.DataFrame:
    """The winner is the same-budget table's or, in a study that stopped, the decision's."""
    winners = {
        tuple(row[:-1]): row[-1] for row in comparisons.select(*_GROUP, "budget", "n", "winner").rows()
    }
    rows = []
    for arm, group, (ladder, maj, _) in _main_groups(evidence):
        columns = [column for column, split in enumerate(ladder) if split.n >= SMALLEST_VOTE] or [1]
        gains = evidence.resample(maj[:, columns] - maj[:, :1], DIFFERENCE)
        best = best_of(gains)
        outcomes = {winners[*arm, *group.values(), ladder[column].n] for column in columns}
        winner = "vote" if "vote" in outcomes else "one chain" if outcomes == {"one chain"} else "unclear"
        if group["difficulty"] == "all" and (decision := evidence.scope.decisions.get(arm)):
            winner = _WINNERS.get(decision.outcome, "unclear")
        accuracy = mean_of(maj)
        rows += labels(
            arm,
            [ladder[columns[best.column]]],
            **group,
            problems=int(gains.problems[0]),
            maj=accuracy[columns[best.column]],
            one_chain=accuracy[0],
            delta=best.estimate,
            delta_low=best.low,
            delta_high=best.high,
            delta_corrected=best.corrected,
            winner=winner,
        )
    return pl.DataFrame(rows)


def verdicts(evidence: Evidence, best: pl.DataFrame) -> pl.DataFrame:
    votes = best.filter(pl.col("n") >= SMALLEST_VOTE)
    graded = list(evidence.study.difficulties)[:-1]
    hard = votes.filter(pl.col("difficulty").is_in(graded[-1:] if len(graded) > 1 else []))
    overall = votes.filter(difficulty="all")
    if evidence.scope.decisions:  # each was made on the arm's own problems
        overall = overall.update(decisions(evidence).drop("budget", "n", "cap"), on=ARM)
    tests = {
        "H1": (overall, "vote"),
        "H2": (hard.join(_thinking_arms(evidence), on=ARM), "one chain"),
    }
    return stack(
        [
            rows.with_columns(
                hypothesis=pl.lit(name),
                claim=pl.lit(_CLAIMS[name]),
                verdict=pl.col("winner").replace_strict(
                    {predicted: "supported", "unclear": "inconclusive"}, default="refuted"
                ),
            )
            for name, (rows, predicted) in tests.items()
        ]
    )


def decisions(evidence: Evidence) -> pl.DataFrame:
    return decision_table(evidence.scope.study, evidence.scope.decisions)


def by_level(evidence: Evidence) -> pl.DataFrame:
    family = Family(evidence)
    levels = evidence.study.levels
    for arm, scores in ladders(evidence, evidence.study.main_budget).items():
        for level in levels if len(levels) > 1 else []:
            maj = evidence.within([level], scores.maj)
            family.add_paired(labels(arm, scores.splits[1:], level=level), maj[:, 1:], maj[:, :1])
    return family.table()


def _main_groups(evidence: Evidence) -> Iterator[tuple[Arm, Labels, Scores]]:
    budget = evidence.study.main_budget
    for arm, scores in ladders(evidence, budget).items():
        for difficulty, levels in evidence.study.difficulties.items():
            maj, tokens = evidence.within(levels, scores.maj), evidence.within(levels, scores.tokens)
            if (maj >= 0).any():
                yield arm, {"difficulty": difficulty, "budget": budget}, Scores(scores.splits, maj, tokens)


def _thinking_arms(evidence: Evidence) -> pl.DataFrame:
    """Arms that were seen thinking or, in imports without text, whose mode is named for it."""
    unseen = pl.col("in_thinking").is_null().all()
    named = pl.col("mode").first().str.to_lowercase().str.starts_with("think")
    thinks = pl.when(unseen).then(named).otherwise(pl.col("in_thinking").any())
    return evidence.chains.group_by(ARM).agg(thinks=thinks).filter("thinks").select(ARM)
