import numpy as np
import polars as pl
import pytest

from dvw_assets.advice import advice_by_time, predict_seconds
from dvw_assets.advice.allocations import Budget, OneByOne, SideBySide
from dvw_assets.advice.catalogue import adaptive_strategies, fixed_splits
from dvw_assets.advice.meters import TimeMeter
from dvw_assets.advice.strategy import Strategy
from dvw_assets.errors import UserError
from dvw_tests.advice.made_up import chains_of, graded_of, profile_of, study_of
from dvw_tests.advice.test_replay import in_stored_order


def step(width, context):
    return 0.01 + 0.002 * width + 0.00005 * width * context


def test_predictions_match_a_step_by_step_sum():
    lengths = [40, 7, 300, 40, 120]  # between the measured widths, and past the measured contexts
    together = sum(step(sum(length > at for length in lengths), 20.5 + at) for at in range(300))
    apart = sum(step(1, 20.5 + at) for length in lengths for at in range(length))
    profile = profile_of(step)
    assert predict_seconds(profile, lengths, 20, side_by_side=True) == pytest.approx(together + 0.1, rel=1e-3)
    assert predict_seconds(profile, lengths, 20, side_by_side=False) == pytest.approx(apart + 0.02, rel=1e-3)


def test_replays_take_the_predicted_time():
    study, profile = study_of(), profile_of(step)
    graded = graded_of(study, 1, lambda rng, _, sample: (15 * sample + 9, 0, lambda cap: 0))
    graded = graded.with_columns(
        tokens=pl.col("tokens") - pl.col("forced_tokens"), forced_tokens=0, forced=False
    )
    strategies = [Strategy(OneByOne(80)), Strategy(SideBySide(80, 4))]
    results = in_stored_order(chains_of(study, graded), Budget(99, TimeMeter(profile, 20, 83)), strategies)
    for (_, seconds, tokens), together in zip(results[:, :, 0], (False, True), strict=True):
        assert seconds == pytest.approx(
            predict_seconds(profile, [9, 24, 39, 54], 20, side_by_side=together), 1e-3
        )
        assert tokens == 126


def test_where_a_token_takes_a_second_time_and_tokens_agree():
    study = study_of(samples=6)
    chains = chains_of(study, graded_of(study, 10))
    meter = TimeMeter(profile_of(lambda width, _: width, prefill=1e12), 20, 83)
    strategies = adaptive_strategies(chains, Budget(130.5))
    by_tokens, by_time = (in_stored_order(chains, Budget(130.5, *unit), strategies) for unit in ([], [meter]))
    assert by_time[:, :2] == pytest.approx(by_tokens[:, :2])
    # Forced tokens that would not have fitted are the only difference.
    assert np.abs(by_time[:, 2] - by_tokens[:, 2]).max() <= 6 * study.forcing_tokens


def test_cheap_width_changes_the_advice():
    study = study_of(samples=8)

    def chain(rng, problem, sample):
        return 500, 0, lambda cap: 0 if cap == 80 and rng.random() < 0.5 else 1 + sample

    graded = graded_of(study, 20, chain)
    shared, serial = (
        advice_by_time(study, graded, profile_of(cost), 1.0, 10).row(0, named=True)
        for cost in (lambda width, _: 0.01, lambda width, _: 0.01 * width)
    )
    assert (shared["baseline"], serial["baseline"]) == ("8x80", "1x80")
    assert shared["accuracy"] > serial["accuracy"] + 0.3
    assert serial["peak_cache_bytes"] == (10 + 80) * 1000
    assert shared["peak_cache_bytes"] == 8 * (10 + 80) * 1000
    with pytest.raises(UserError, match=r"Give 0\.2 seconds"):
        advice_by_time(study, graded, profile_of(lambda *_: 0.01), 0.05, 10)


def test_nothing_is_advised_that_the_engine_has_no_room_for():
    study = study_of(samples=8)
    profile = profile_of(lambda width, context: 0.01 * (width * context <= 200), (1, 2, 4), (30, 100))
    chains, budget = chains_of(study, graded_of(study, 2)), Budget(99, TimeMeter(profile, 10, 83))
    races = [each.allocation for each in adaptive_strategies(chains, budget)] + fixed_splits(chains, budget)
    widths = {(race.width, race.cap) for race in races if isinstance(race, SideBySide)}
    assert {(2, 80), (4, 20)} <= widths
    assert all(width <= 2 or (width <= 4 and cap <= 20) for width, cap in widths)
