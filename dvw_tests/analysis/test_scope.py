"""Unfinished and uneven studies."""

import polars as pl
import pytest

from dvw_assets.stats.order import balanced_order
from dvw_tests.analysis.simulated import SHAPES, make_study, results, simulate

NUMBER = pl.col("problem_id").str.extract(r"(\d+)").cast(int)


def one_chain(table, **where):
    return table.filter(n=1, cap=table["cap"].max(), **where)


def test_a_whole_study_has_nothing_to_say():
    study = make_study(["one"], levels=2)
    tables = results(study, simulate(study)[1])
    assert tables["scope"].row(0) == (False, 16, 16, 1.0, "")
    assert "own_problems" not in tables


def test_identical_chains_score_the_same_though_one_arm_has_only_the_easy_levels():
    study = make_study(["a", "b"], ["think"])
    problems, graded = simulate(study, per_level=10)
    whole = graded.filter(model="a")
    tables = results(
        study,
        pl.concat([whole, whole.filter(pl.col("level") <= 2).with_columns(model=pl.lit("b"))]),
        problems,
    )
    for name in ["surface", "splits", "best_vote", "verdicts", "front", "outcomes", "vote_gains"]:
        a, b = (tables[name].filter(model=model).drop("model", "overall", strict=False) for model in "ab")
        assert a.height and a.equals(b), name
    assert tables["scope"]["sentence"].item() == (
        "Partial: these results rest on 20 of the 50 problems, those that the arms share; "
        "none is of level 3, 4 or 5."
    )
    own = one_chain(tables["own_problems"], model="a").select("problems", "maj").row(0)
    assert own == pytest.approx((50, whole.filter(cap=8000)["correct"].mean()))


def test_an_arm_that_has_just_begun_does_not_shrink_the_others():
    study = make_study(["a", "b"], ["think"], levels=1)
    problems, graded = simulate(study, per_level=40)
    tables = results(study, graded.filter((pl.col("model") == "a") | (NUMBER < 3)), problems)
    assert set(tables["surface"].select("model", "problems").rows()) == {("a", 40)}
    assert "b think has too few of them to be compared" in tables["scope"]["sentence"].item()
    assert one_chain(tables["own_problems"])["problems"].to_list() == [40, 3]
    assert tables["coverage"].select("problems", "compared_problems").rows() == [(40, 40), (3, 0)]


def test_half_done_arms_are_compared_on_the_problems_that_all_have():
    study, problems, graded = SHAPES["half done"]()
    tables = results(study, graded, problems)
    shared = graded.filter(NUMBER.is_between(15, 24), mode="think", cap=8000)
    gap = one_chain(tables["arm_gaps"], model="large", difficulty="all").select(
        "problems", "maj", "other_maj"
    )
    assert gap.row(0) == pytest.approx(
        (10, *(shared.filter(model=m)["correct"].mean() for m in ("large", "small")))
    )
    assert tables["coverage"].filter(model="large", mode="nothink")["problems"].to_list() == [0] * 5


@pytest.mark.parametrize(("done", "basis", "cap"), [(10, 10, 8000), (4, 20, 4000), (0, 20, 4000)])
def test_a_larger_cap_that_is_part_done_is_counted_as_missing(done, basis, cap):
    study = make_study(["one"], ["think"], levels=1)
    problems, graded = simulate(study, per_level=20)
    tables = results(study, graded.filter((pl.col("cap") < 8000) | (done > NUMBER)), problems)
    assert tables["coverage"].select("problems", "known_problems").row(0) == (done, 20)
    assert set(tables["surface"]["problems"]) == {basis}
    assert tables["splits"].filter(n=1).select("cap", "budget").row(0) == (cap, cap)
    assert tables["scope"]["sentence"].item().startswith("Partial: ")


def test_more_samples_leave_the_results_until_they_are_half_done():
    study = make_study(["one"], ["think"], levels=1)
    problems, graded = simulate(study, per_level=20)
    tables = results(study, graded.filter((pl.col("sample") < 8) | (NUMBER < 3)), problems)
    assert set(tables["surface"].select("n", "problems").rows()) == {(1, 20), (2, 20), (4, 20), (8, 20)}
    assert tables["coverage"]["problems"].item() == 3


def test_a_study_that_stopped_has_its_verdicts_from_its_looks_and_wider_intervals():
    study = make_study(["one"], ["think"])
    problems, graded = simulate(study, per_level=40)
    whole = results(study, graded, problems, until_decided=True)
    assert "decisions" not in whole  # completed past its stop, it is a study of fixed size
    assert whole["splits"].equals(results(study, graded, problems)["splits"])

    order = [problem for _, problem in balanced_order(problems.select("level", "problem_id").rows())]
    first = graded.filter(pl.col("problem_id").is_in(order[:120]))
    stopped, plain = results(study, first, problems, until_decided=True), results(study, first, problems)
    decision = stopped["decisions"].row(0, named=True)
    assert (decision["decision"], decision["problems"] < 120) == ("one chain", True)
    verdict = stopped["verdicts"].filter(hypothesis="H1").row(0, named=True)
    assert (verdict["verdict"], verdict["delta_high"]) == ("refuted", decision["delta_high"])
    assert (
        stopped["scope"]["sentence"].item().startswith("Stopped once decided: these results rest on 120 of")
    )
    wide, narrow = (one_chain(each["splits"], difficulty="all") for each in (stopped, plain))
    assert (wide["maj"] - wide["maj_low"]).item() > 1.25 * (narrow["maj"] - narrow["maj_low"]).item()

    gapped = results(study, first.filter(pl.col("problem_id") != order[0]), problems, until_decided=True)
    assert "decisions" not in gapped  # the missing problem may be a slow one, and so no fair loss
