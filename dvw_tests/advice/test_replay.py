from itertools import groupby, permutations

import numpy as np
import polars as pl
import pytest
from scipy.stats import beta

from dvw_assets.advice import rules
from dvw_assets.advice.allocations import Budget, Draws, OneByOne, SideBySide
from dvw_assets.advice.candidates import Candidates
from dvw_assets.advice.catalogue import adaptive_strategies
from dvw_assets.advice.replay import play_blocks, replay
from dvw_assets.advice.strategy import Strategy
from dvw_tests.advice import live
from dvw_tests.advice.made_up import chains_of, graded_of, study_of


def stored_chains(graded, cap):
    """For each problem, the rows of each chain that has the cap."""
    return [
        [rows.to_dicts() for rows in problem.partition_by("sample", "told_cap") if cap in rows["cap"]]
        for problem in graded.partition_by("problem_id")
    ]


def in_stored_order(chains, budget, strategies):
    """(strategies, 3, problems): one replay of each problem."""
    results = []
    for allocation, group in groupby(strategies, lambda strategy: strategy.allocation):
        stored, problems = chains.stored(allocation.cap), len(chains.levels)
        order = np.arange(allocation.depths(chains, budget, stored).max())[:, None].repeat(problems, axis=1)
        results += replay(chains, budget, list(group), Draws(np.arange(problems), order))
    return np.array(results)


@pytest.mark.parametrize(
    ("budget", "design"),
    [(25, {}), (80, {}), (173, {}), (900, {}), (150, {"taper": {30: 4, 80: 2}}), (150, {"told": True})],
)
def test_every_strategy_does_what_a_live_system_would(budget, design):
    study = study_of(samples=7, **design)
    graded = graded_of(study, 4, seed=budget).filter(
        (pl.col("problem_id") != "p001") | (pl.col("sample") != 1)
    )
    chains = chains_of(study, graded)
    strategies = adaptive_strategies(chains, Budget(budget))[budget % 2 :: 2]
    stored = {cap: stored_chains(graded, cap) for cap in study.caps}
    assert len(strategies) > 20
    for strategy, result in zip(strategies, in_stored_order(chains, Budget(budget), strategies), strict=True):
        expected = [live.run(strategy, problem, budget) for problem in stored[strategy.allocation.cap]]
        assert np.allclose(result[:2].T, expected), strategy
        assert result[1:].max() <= budget


def test_no_strategy_sees_gold():
    study, budget = study_of(samples=6), Budget(170)
    graded = graded_of(study, 20)
    strategies = adaptive_strategies(chains_of(study, graded), budget)
    worlds = [chains_of(study, graded.with_columns(correct=pl.col("cluster") == gold)) for gold in range(3)]
    assert all(adaptive_strategies(world, budget) == strategies for world in worlds)
    results = np.array([in_stored_order(world, budget, strategies) for world in worlds])
    assert (results[:, :, 1:] == results[0, :, 1:]).all()
    # Its answer is the same whichever is right, so over all golds it earns one, or nothing if it abstains.
    assert set(results[:, :, 0].sum(axis=0).round(5).ravel()) == {0, 1}


def test_no_strategy_sees_past_where_it_stops():
    """Two worlds agree on each chain's first 35 tokens, and no chain gets further on this budget."""
    study, budget = study_of(samples=6), Budget(35)

    graded = graded_of(study, 20)
    future = pl.col("tokens") - pl.col("forced_tokens") > 35
    changes = {
        "tokens": 36,
        "forced_tokens": 0,
        "forced": False,
        "finished": True,
        "cluster": 0,
        "correct": True,
    }
    rewritten = graded.with_columns(
        pl.when(future).then(value).otherwise(name).alias(name) for name, value in changes.items()
    )
    worlds = [chains_of(study, each) for each in (graded, rewritten)]
    strategies = adaptive_strategies(worlds[0], budget)
    assert any(strategy.allocation.cap > 35 for strategy in strategies)
    assert (
        in_stored_order(worlds[0], budget, strategies) == in_stored_order(worlds[1], budget, strategies)
    ).all()
    fill = [Strategy(OneByOne(40))]
    assert (
        in_stored_order(worlds[0], Budget(60), fill) != in_stored_order(worlds[1], Budget(60), fill)
    ).any()


def test_told_chains_are_never_followed_across_caps():
    study = study_of(told=True)
    chains = chains_of(study, graded_of(study, 5, lambda *_: (500, 0, lambda cap: 0)))
    assert not any(
        getattr(each.allocation, "probes", ()) for each in adaptive_strategies(chains, Budget(400))
    )
    # A chain that was told 40 and is stopped at 35 has no stored answer.
    assert in_stored_order(chains, Budget(35), [Strategy(OneByOne(40))])[0, 0].max() == 0


def test_few_chains_are_played_in_every_order():
    study = study_of(samples=4)
    graded = graded_of(study, 4).filter((pl.col("problem_id") != "p002") | (pl.col("sample") > 0))
    strategy = Strategy(OneByOne(40), rules.FINISHED_FIRST, rules.lead(2))
    means = play_blocks(chains_of(study, graded), Budget(100), [strategy], np.arange(4), 1, [0])
    for problem, chains in enumerate(stored_chains(graded, 40)):
        expected = np.mean([live.run(strategy, order, 100) for order in permutations(chains)], axis=0)
        assert means[:2, 0, problem] == pytest.approx(expected)


def test_the_replay_error_is_what_it_claims():
    """A fixed split, replayed like any other strategy, against its exact value."""
    study = study_of(caps=[80], samples=12)
    candidates = Candidates(chains_of(study, graded_of(study, 30)), Budget(400), 0)
    split = Strategy(SideBySide(80, 4))
    exact = candidates.credit[candidates.strategies.index(split)].mean()
    candidates.strategies[-1], candidates.credit[-1] = split, candidates.credit[0]
    misses = []
    for candidates.seed in range(12):
        measured = candidates.measure(np.full((1, 30), len(candidates.strategies) - 1))
        assert 0 < measured.error < 0.001
        misses.append((measured.credit.mean() - exact) / measured.error)
    assert 0.4 < np.sqrt(np.mean(np.square(misses))) < 1.6


def test_adaptive_consistency_follows_the_beta_posterior():
    for second, top in enumerate(rules.votes_needed(0.95, 60).tolist()):
        assert beta.sf(0.5, top + 1, second + 1) >= 0.95 > beta.sf(0.5, top, second + 1)
