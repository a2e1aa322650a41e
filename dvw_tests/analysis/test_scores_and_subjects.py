from collections import Counter
from itertools import combinations

import numpy as np
import polars as pl
import pytest

from dvw_assets.stats import scored
from dvw_tests.analysis.simulated import make_study, results, simulate


def best(chains):
    answered = [chain for chain in chains if chain[0] >= 0]
    top = max((score for _, score in answered), default=None)
    return np.mean([cluster == 0 for cluster, score in answered if score == top] or [0])


def weighted(chains):
    totals = Counter()
    for cluster, score in chains:
        if cluster >= 0:
            totals[cluster] += score
    return np.mean(
        [cluster == 0 for cluster in totals if totals[cluster] > max(totals.values()) - 1e-9] or [0]
    )


@pytest.mark.parametrize(
    "levels", [[0.25, 0.5, 0.75, 1.0], [-3.0, -0.5, 0.0, 2.0]], ids=["chances", "log-odds"]
)
def test_choosing_by_score_equals_enumeration(levels):
    study = make_study(["one"], ["plain"], levels=1, caps=[200, 400], samples=7)
    graded = simulate(study, per_level=12)[1]
    graded = graded.with_columns(score=np.random.default_rng(0).choice(levels, graded.height))
    tables = results(study, graded)
    assert set(tables["by_score"].select("n", "cap").rows()) == {(2, 400), (4, 400), (7, 400)}
    as_weight = (lambda score: 1 / (1 + np.exp(-score))) if levels[0] < 0 else float
    pools = [
        [(cluster, as_weight(score)) for cluster, score in pool.select("cluster", "score").rows()]
        for pool in graded.filter(cap=400).partition_by("problem_id")
    ]
    for row in tables["by_score"].to_dicts():
        choose = {"best of n": best, "weighted vote": weighted}[row["selection"]]
        expected = np.mean([choose(subset) for pool in pools for subset in combinations(pool, row["n"])])
        maj = tables["surface"].filter(n=row["n"], cap=400)["maj"].item()
        assert (row["accuracy"], row["maj"], row["delta"]) == pytest.approx((expected, maj, expected - maj))


def test_drawn_subsets_come_close_to_all_of_them(monkeypatch):
    rng = np.random.default_rng(0)
    clusters, weights = rng.integers(-1, 3, (20, 16)), rng.random((20, 16))
    drawn = scored.weighted_vote(clusters, clusters == 0, weights, [8])
    monkeypatch.setattr(scored, "MOST_SUBSETS", 20_000)
    monkeypatch.setattr(scored, "_subsets", scored._subsets.__wrapped__)
    assert 0 < abs(drawn - scored.weighted_vote(clusters, clusters == 0, weights, [8])).max() < 0.02


def test_subjects_split_the_results_under_one_control_of_errors():
    study = make_study(["one"], ["think"], levels=2)
    problems, graded = simulate(study, per_level=30)
    problems = problems.with_columns(subject=pl.Series(["sums", "shapes", None] * 20))
    tables = results(study, graded, problems)
    shapes = graded.join(problems.filter(subject="shapes"), on="problem_id", how="semi")
    assert tables["subjects"].filter(subject="shapes", n=1).select("problems", "maj").row(0) == pytest.approx(
        (20, shapes.filter(cap=8000)["correct"].mean())
    )
    contrasts = tables["by_subject"]
    assert contrasts["subject"].to_list() == ["shapes"] * 4 + ["sums"] * 4
    assert (contrasts["p_adjusted"] > contrasts["p"]).any()
    assert "subjects" not in results(study, graded)
