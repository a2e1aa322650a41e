import numpy as np
import polars as pl
import pytest

from dvw_assets import maj_at_n
from dvw_assets.analysis.decisions import decide_arms
from dvw_assets.analysis.scores import score_votes
from dvw_assets.planning.pilot import pilots_of
from dvw_assets.planning.plan import Planner, taper_to
from dvw_assets.schemas.columns import dtypes
from dvw_assets.schemas.profile import PROFILE
from dvw_assets.stats import bootstrap_means
from dvw_tests.analysis.simulated import make_study, simulate

NO_PROFILE = pl.DataFrame(schema=dtypes(PROFILE))


def study_of(caps, samples, mode="think", instruction="Go.", **fields):
    modes = {mode: {"instruction": instruction}}
    return make_study(["m"], modes, levels=1, caps=caps, samples=samples, forcing_tokens=3, **fields)


def planner(study, problems, pilot=None, profile=NO_PROFILE):
    return Planner(study, problems, [] if pilot is None else pilots_of(pilot), profile, None)


def test_with_no_pilot_every_chain_runs_to_its_cap():
    full, tapered = planner(study_of([10, 40], 8, taper={40: 2}), 5).designs()
    assert full.tokens == 5 * 8 * (40 + 2 * 3)
    assert tapered.tokens == 5 * (8 * (10 + 3) + 2 * (30 + 3))
    assert planner(study_of([10, 40], 8, instruction="Use {cap}."), 5).designs()[0].tokens == 5 * 8 * (
        13 + 43
    )
    assert (full.arms[0].speed_from, full.arms[0].accuracy_width) == ("published", None)


def test_a_pilot_predicts_the_tokens_and_intervals_of_a_tapered_study():
    full, tapered = study_of([1000, 2000, 4000], 8), study_of([1000, 2000, 4000], 8, taper={2000: 2})
    (predicted,) = planner(tapered, 500, simulate(full, 500)[1]).designs()[1].arms
    made = simulate(tapered, 500, seed=1)[1]
    decoded = made.group_by("problem_id", "sample").agg((pl.col("tokens") - pl.col("forced_tokens")).max())
    assert predicted.tokens == pytest.approx(decoded["tokens"].sum() + made["forced_tokens"].sum(), rel=0.04)
    scores = np.array(
        [
            [
                maj_at_n(rows["cluster"], rows["correct"], n)
                for rows in made.filter(cap=cap).partition_by("problem_id")
            ]
            for n, cap in [(1, 4000), (2, 2000), (4, 1000)]
        ]
    )
    for values, width in [
        (scores, predicted.accuracy_width),
        (scores[1:] - scores[0], predicted.contrast_width),
    ]:
        low, high = bootstrap_means(values.T, np.ones(500), None).interval()
        assert width == pytest.approx((high - low).mean(), rel=0.15)


def test_a_pilot_predicts_where_new_studies_stop():
    study = study_of([1000, 4000], 4)
    made = planner(study, 300, simulate(study, 600)[1])
    (forecast,) = made.stopping(made.designs()[0])
    stops = []
    for seed in range(1, 16):
        problems, graded = simulate(study, 300, seed)
        stops += [each.problems for each in decide_arms(study, problems, score_votes(study, graded)).values()]
    assert forecast.from_pilot
    assert forecast.problems == pytest.approx(np.mean(stops), rel=0.3)
    assert forecast.tokens == pytest.approx(made.designs()[0].tokens * forecast.problems / 300, abs=1)


def test_a_taper_keeps_every_split_of_the_budget():
    assert taper_to(study_of([500, 1000, 2000, 4000, 8000], 16), 4) == {1000: 8, 2000: 4}
    assert taper_to(study_of([500], 4), 4) == {}


def test_hours_come_from_the_widest_profiled_batch():
    profile = pl.DataFrame({"width": [1, 1, 8, 8], "context_tokens": [100, 1000] * 2}).with_columns(
        model=pl.lit("m"),
        step_seconds=0.02,
        prefill_tokens_per_second=1000.0,
        max_width=8,
        cache_bytes_per_token=1,
    )
    (arm,) = planner(study_of([40], 4), 10, profile=profile).designs()[0].arms
    assert (arm.speed_from, arm.tokens_per_second) == ("profile", pytest.approx(8 / 0.02))
    assert arm.hours == pytest.approx(arm.tokens / 400 / 3600)
