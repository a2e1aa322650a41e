import numpy as np
import polars as pl
import pytest

from dvw_assets import maj_at_n
from dvw_assets.planning.plan import Planner, pilot_chains, taper_to
from dvw_assets.stats import bootstrap_means
from dvw_tests.advice.made_up import graded_of, profile_of, study_of

NO_PROFILE = profile_of(lambda *_: 1).clear()


def planner(study, problems, pilot=None, profile=NO_PROFILE):
    return Planner(
        study, problems, pilot_chains(study, pl.DataFrame() if pilot is None else pilot), profile, None
    )


def by_skill(rng, problem, sample):
    def answer(cap=80):
        return 0 if rng.random() < problem % 10 / 9 * cap / 80 else rng.randrange(1, 4)

    return rng.randrange(15, 140), answer(), answer


def test_with_no_pilot_every_chain_runs_to_its_cap():
    full, tapered = planner(study_of([10, 40], 8, taper={40: 2}), 5).designs()
    assert full.tokens == 5 * 8 * (40 + 2 * 3)
    assert tapered.tokens == 5 * (8 * (10 + 3) + 2 * (30 + 3))
    assert planner(study_of([10, 40], 8, told=True), 5).designs()[0].tokens == 5 * 8 * (13 + 43)
    assert (full.arms[0].speed_from, full.arms[0].accuracy_width) == ("published", None)


def test_a_pilot_predicts_the_tokens_and_intervals_of_a_tapered_study():
    full, tapered = study_of([20, 40, 80], 8), study_of([20, 40, 80], 8, taper={40: 2})
    (predicted,) = planner(tapered, 400, graded_of(full, 100, by_skill)).designs()[1].arms
    made = graded_of(tapered, 400, by_skill, seed=1)
    decoded = made.group_by("problem_id", "sample").agg((pl.col("tokens") - pl.col("forced_tokens")).max())
    assert predicted.tokens == pytest.approx(decoded["tokens"].sum() + made["forced_tokens"].sum(), rel=0.04)
    scores = np.array(
        [
            [
                maj_at_n(rows["cluster"], rows["correct"], n)
                for rows in made.filter(cap=cap).partition_by("problem_id")
            ]
            for n, cap in [(1, 80), (2, 40), (4, 20)]
        ]
    )
    for values, width in [
        (scores, predicted.accuracy_width),
        (scores[1:] - scores[0], predicted.contrast_width),
    ]:
        low, high = bootstrap_means(values.T, np.ones(400), None).interval()
        assert width == pytest.approx((high - low).mean(), rel=0.1)


def test_a_taper_keeps_every_split_of_the_budget():
    assert taper_to(study_of([500, 1000, 2000, 4000, 8000], 16), 4) == {1000: 8, 2000: 4}
    assert taper_to(study_of([500], 4), 4) == {}


def test_hours_come_from_the_widest_profiled_batch():
    (arm,) = planner(study_of([40]), 10, profile=profile_of(lambda *_: 0.02)).designs()[0].arms
    assert (arm.speed_from, arm.tokens_per_second) == ("profile", pytest.approx(8 / 0.02))
    assert arm.hours == pytest.approx(arm.tokens / 400 / 3600)
