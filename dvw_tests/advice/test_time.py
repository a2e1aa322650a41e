import numpy as np
import polars as pl
import pytest

from dvw_assets.advice import Budget, advise_on, advisers_of
from dvw_assets.advice.meters import TimeMeter
from dvw_assets.advice.replay import chains_played, replay
from dvw_assets.advice.scores import Scorebook
from dvw_assets.strategies import Strategy
from dvw_tests.advice.made_up import chains_of, graded_of, profile_of, study_of


def step(width, context):
    return 0.01 + 0.002 * width + 0.00005 * width * context


def predict_seconds(profile, lengths, prompt_tokens, side_by_side):
    tokens = np.array(lengths)[:, None]
    return TimeMeter(profile, prompt_tokens, max(lengths)).seconds(tokens, 0 * tokens, side_by_side)[0]


def test_predictions_match_a_step_by_step_sum():
    lengths = [40, 7, 300, 40, 120]  # between the measured widths, and past the measured contexts
    together = sum(step(sum(length > at for length in lengths), 20.5 + at) for at in range(300))
    apart = sum(step(1, 20.5 + at) for length in lengths for at in range(length))
    profile = profile_of(step)
    assert predict_seconds(profile, lengths, 20, side_by_side=True) == pytest.approx(together + 0.1, rel=1e-3)
    assert predict_seconds(profile, lengths, 20, side_by_side=False) == pytest.approx(apart + 0.02, rel=1e-3)


@pytest.mark.parametrize("together", [False, True])
def test_replays_take_the_predicted_time(together):
    study, profile = study_of(), profile_of(step)
    graded = graded_of(study, 1, lambda rng, _, sample: (15 * sample + 9, 0, lambda cap: 0))
    graded = graded.with_columns(
        tokens=pl.col("tokens") - pl.col("forced_tokens"), forced_tokens=0, forced=False
    )
    scores = Scorebook(chains_of(study, graded), 0, TimeMeter(profile, 20, 83))
    strategy = Strategy(400, 80, 4, (80,), 3, side_by_side=together)
    scores.add([strategy])
    _, (tokens,), (seconds,) = scores[strategy]
    assert seconds == pytest.approx(
        predict_seconds(profile, [9, 24, 39, 54], 20, side_by_side=together), 1e-3
    )
    assert tokens == 126


@pytest.mark.parametrize("seconds", [0.3, 1.1, 2.5, 6])
def test_no_play_of_any_candidate_passes_the_time(seconds):
    study = study_of(samples=6)
    (adviser,) = advisers_of(study, graded_of(study, 10), profile_of(step, prefill=400.0), 20)
    scores, slowest = adviser.scores, []
    for strategy in (each for group in adviser.candidates(Budget("seconds", seconds)) for each in group):
        walk = scores.walk(strategy)
        orders = scores.orders(walk)
        votes, cast = chains_played(walk, strategy, orders, *replay(walk, [strategy], orders))
        slowest.append(
            scores.meter.seconds(votes.tokens * cast, votes.forcings * cast, strategy.side_by_side).max()
        )
    assert 0.9 * seconds < np.max(slowest) <= 1.002 * seconds


def test_cheap_width_changes_the_advice():
    study = study_of(samples=8)

    def chain(rng, problem, sample):
        return 500, 0, lambda cap: 0 if cap == 80 and rng.random() < 0.5 else 1 + sample

    graded = graded_of(study, 20, chain)
    (shared,), (serial,) = (
        advise_on(advisers_of(study, graded, profile_of(cost), 10), Budget("seconds", 1.0))
        for cost in (lambda width, _: 0.01, lambda width, _: 0.01 * width)
    )
    assert (shared.baseline, serial.baseline) == ("8x80", "1x80")
    assert shared.accuracy > serial.accuracy + 0.3
    assert serial.peak_cache_bytes == (10 + 80) * 1000
    assert shared.peak_cache_bytes == 8 * (10 + 80) * 1000


def test_nothing_is_advised_that_the_engine_has_no_room_for():
    study = study_of(samples=8)
    profile = profile_of(lambda width, context: 0.01 * (width * context <= 200), (1, 2, 4), (30, 100))
    (adviser,) = advisers_of(study, graded_of(study, 10), profile, 10)
    tried = [each for group in adviser.candidates(Budget("seconds", 99)) for each in group]
    shapes = {(each.width, min(each.cap, each.limit // each.width - each.forcing_tokens)) for each in tried}
    assert {(2, 80), (4, 20)} <= shapes
    assert all(width <= 2 or (width <= 4 and length <= 20) for width, length in shapes)
