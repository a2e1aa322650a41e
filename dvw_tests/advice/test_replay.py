from dataclasses import replace
from itertools import permutations

import numpy as np
import polars as pl
import pytest

from dvw_assets.advice import Budget, advisers_of
from dvw_assets.advice.calibration import supports
from dvw_assets.advice.chains import arm_chains
from dvw_assets.advice.replay import Orders, replay, shared_part
from dvw_assets.advice.scores import ERROR_GOAL, Scorebook
from dvw_assets.advice.votes import Walk
from dvw_assets.strategies import Strategy
from dvw_tests.advice.made_up import CAPS, chains_of, graded_of, study_of, uncut
from dvw_tests.advice.players import by_the_manual, obeying

PROBLEMS = 12
# Forcing takes up to 3 tokens, which is under 2% of the last two.
LONG_CAPS = [50, 100, 160, 200]


def near_the_long_caps(rng, problem, sample):
    length = rng.choice([30, 99, 130, 157, 159, 160, 197, 198, 200, 500, 500])
    return length, rng.choice([0, 0, 1, -1]), lambda cap: rng.choice([0, 0, 1, 2, -1])


def made(kind):
    study = study_of(
        LONG_CAPS if kind == "long" else CAPS,
        6,
        told=kind == "told",
        taper={40: 3} if kind == "taper" else {},
    )
    graded = graded_of(study, PROBLEMS, near_the_long_caps) if kind == "long" else graded_of(study, PROBLEMS)
    # Whether a finished chain with no answer was forced is all that the players are not told.
    graded = graded.with_columns(
        forced=pl.col("forced") | (pl.col("cluster") < 0),
        forced_tokens=pl.col("forced_tokens") + (~pl.col("forced") & (pl.col("cluster") < 0)),
        tokens=pl.col("tokens") + (~pl.col("forced") & (pl.col("cluster") < 0)),
    )
    return uncut(study, graded) if kind == "uncut" else (study, graded)


def stored_chains(graded, strategy):
    """By problem, the rows of each chain that reaches the strategy's cap."""
    cap = min(cap for cap in graded["cap"].unique() if cap >= strategy.cap)
    rows = graded.filter(pl.col("cap") <= cap, pl.col("told_cap").is_in([0, cap]))
    found = {}
    for row in rows.sort("problem_id", "sample", "cap").iter_rows(named=True):
        found.setdefault(row["problem_id"], {}).setdefault(row["sample"], []).append(row)
    return [[chain for chain in chains.values() if chain[-1]["cap"] == cap] for chains in found.values()]


def in_stored_order(walk):
    problems = np.arange(len(walk.counts))
    slots = np.tile(walk.slots.reshape(len(problems), -1), 2).ravel()
    return Orders(problems, walk.counts, 2 * walk.stored * problems, slots)


@pytest.mark.parametrize("kind", ["plain", "long", "told", "taper", "uncut"])
def test_replay_equals_the_live_rules_and_the_manual(kind):
    study, graded = made(kind)
    (adviser,) = advisers_of(study, graded)
    top = study.caps[-1]
    budgets = [Budget("hard", tokens) for tokens in (top // 2 + 5, top, top + 2, 2 * top + 23)]
    tried = {
        each
        for budget in [*budgets, Budget("average", 1)]
        for group in adviser.candidates(budget)
        for each in group
    }
    tried |= {
        replace(each, steady=2) for each in tried if each.lead and each.weights == "short" and each.cuts
    }
    tried |= {replace(each, guesses=("1",)) for each in tried if each.steady == 2}
    tried |= {replace(each, weights="ended") for each in tried if each.side_by_side and each.chains == 3}
    groups = {}
    for strategy in tried:
        groups.setdefault(shared_part(strategy), []).append(strategy)
    assert len(tried) > 40
    for group in groups.values():
        walk, problems = Walk(adviser.chains, group[0]), stored_chains(graded, group[0])
        for strategy, played in zip(group, replay(walk, group, in_stored_order(walk)), strict=True):
            replayed = list(
                zip(
                    *(values.tolist() for values in (played.answer, played.tokens, played.chains)),
                    strict=True,
                )
            )
            assert replayed == [by_the_manual(strategy, chains) for chains in problems], strategy
            live = [obeying(strategy, chains) for chains in problems]
            assert replayed == [(int(each.answer or -1), each.tokens, each.chains) for each in live], strategy
            assert (played.correct == (played.answer == 0)).all()


@pytest.mark.parametrize(
    "strategy",
    [
        Strategy(130, 80, 4, tuple(CAPS), 3, weights="short", mean_length=50, lead=1.5),
        Strategy(129, 40, 3, (40,), 3, side_by_side=True),
        Strategy(70, 80, 1, tuple(CAPS), 3, steady=2),
    ],
)
def test_scores_and_support_are_those_of_every_order_played_live(strategy):
    study, graded = made("plain")
    graded = graded.filter(pl.col("sample") < 4)
    scores = Scorebook(chains_of(study, graded), 0)
    scores.add([strategy])
    live = [
        [obeying(strategy, order) for order in permutations(chains)]
        for chains in stored_chains(graded, strategy)
    ]
    assert scores[strategy].credit == pytest.approx(
        [np.mean([each.answer == "0" for each in plays]) for plays in live]
    )
    assert scores[strategy].tokens == pytest.approx(
        [np.mean([each.tokens for each in plays]) for plays in live]
    )
    support, _ = supports(scores, strategy)
    assert sorted(zip(*support, strict=True)) == sorted(each.support for plays in live for each in plays)


def test_sampled_scores_are_as_precise_as_they_claim():
    study, graded = made("plain")
    strategy = Strategy(150, 80, 6, tuple(CAPS), 3, weights="ended", lead=2)
    chains, stored = chains_of(study, graded), stored_chains(graded, strategy)
    exact = np.mean(
        [by_the_manual(strategy, order)[0] == 0 for each in stored for order in permutations(each)]
    )
    misses = []
    for seed in range(8):
        scores = Scorebook(chains, seed)
        scores.add([strategy])
        credit, error = scores.precise(strategy)
        assert 0 < error <= ERROR_GOAL
        misses.append((credit.mean() - exact) / error)
    assert np.sqrt(np.mean(np.square(misses))) < 2


def test_a_problem_with_fewer_chains_uses_those_that_it_has():
    study, graded = made("plain")
    graded = graded.filter((pl.col("problem_id") != "p000") | (pl.col("sample") < 2))
    strategy = Strategy(1000, 80, 6, tuple(CAPS), 3, lead=5)
    scores = Scorebook(chains_of(study, graded), 0)
    scores.add([strategy])
    assert scores[strategy].tokens[0] == graded.filter(problem_id="p000", cap=80)["tokens"].sum()


@pytest.mark.parametrize("tokens", range(1, 140, 3))
def test_a_lowered_limit_holds(tokens):
    for strategy in (
        Strategy(300, 80, 6, tuple(CAPS), 3, lead=3, steady=2),
        Strategy(172, 40, 4, (40,), 3, side_by_side=True),
    ):
        lower = strategy.within(tokens)
        assert lower.limit == tokens
        endless = [
            [
                {
                    "cap": cap,
                    "tokens": cap + lower.forcing_tokens,
                    "forced_tokens": lower.forcing_tokens,
                    "finished": False,
                    "forced": True,
                    "cluster": cap % 7,
                }
                for cap in range(1, 81)
            ]
        ] * 6
        outcome = obeying(lower, endless)
        assert outcome.tokens <= tokens
        assert outcome.answer is not None or tokens == 1


@pytest.mark.parametrize(("problems", "room"), [(15, 24), (60, 3)])
def test_few_problems_do_not_show_how_long_a_forced_answer_can_be(problems, room):
    study = study_of(samples=16).model_copy(update={"forcing_tokens": 24})
    [chains] = arm_chains(study, graded_of(study, problems))
    assert chains.forcing_tokens == room
