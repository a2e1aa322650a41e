"""Small runs of `python -m dvw_tests.benchmarks.advice`."""

import numpy as np
import pytest

from dvw_assets.advice import Budget, advise_on, advisers_of
from dvw_tests.advice.held_out import cross_validate
from dvw_tests.advice.simulated import WORLDS, draw, study_with, trial
from dvw_tests.benchmarks.advice import GAINS, imported


@pytest.mark.slow
@pytest.mark.parametrize("name", GAINS)
def test_the_gains_on_real_chains(shared, tmp_path, name):
    study, graded = imported(str(tmp_path), name)
    for model, targets in GAINS[name].items():
        advisers = advisers_of(study, graded.filter(model=model))
        for budget, points in targets.items():
            (advice,) = advise_on(advisers, budget)
            assert 100 * advice.gain >= points, (model, budget)


@pytest.mark.slow
def test_ties_seldom_get_a_leader_and_intervals_hold():
    trials = [trial(world, size, seed) for world in WORLDS for size in (10, 60) for seed in range(8)]
    leaders, held, errors = (np.hstack(each).mean() for each in zip(*trials, strict=True))
    assert leaders <= 0.05
    assert held >= 0.93
    assert abs(errors) < 0.02


def test_confidence_and_cost_hold_on_unseen_problems():
    graded, budget = draw("thinking", 400, 1, np.random.default_rng(0)), Budget("average", 2000)
    unseen = cross_validate(study_with(1), graded, [budget], folds=2)[budget]
    assert unseen.calibration_error <= 0.05
    assert unseen.tokens == pytest.approx(2000, rel=0.05)
