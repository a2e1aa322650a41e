import numpy as np
import polars as pl
import pytest

from dvw_assets import maj_at_n
from dvw_assets.advice import advice_by_tokens, advice_tables, choice
from dvw_assets.advice.allocations import SideBySide
from dvw_assets.advice.splits import score_splits, vote_ceiling
from dvw_assets.errors import UserError
from dvw_assets.report.advice import SECTIONS
from dvw_assets.report.advice_words import arm_sentences, arm_to_use
from dvw_tests.advice.made_up import chains_of, graded_of, study_of


def best(study, graded, budget):
    return advice_by_tokens(study, graded, budget).row(by_predicate=pl.col("goal") == "best", named=True)


def right_if_finished(rng, problem, sample):
    return rng.choice([35, 500, 500]), 0, lambda cap: 1


def right_at_length(rng, problem, sample):
    return 500, 0, lambda cap: int(cap < 80 or rng.random() < 0.2)


def test_a_rule_never_sees_the_problem_that_it_is_scored_on():
    credit = np.eye(42, 40, -2)  # after two that solve nothing, each strategy solves one problem
    deals = choice.deal(credit, np.ones((42, 40)), np.arange(40) % 3, 0)
    for rule in (choice.most_accurate, choice.unless_unclear(choice.most_accurate, choice.best_split(2))):
        _, picks = choice.cross_validate(rule, deals)
        assert credit[picks, np.arange(40)].max() == 0


def test_choosing_among_equals_is_not_flattered_and_mostly_falls_back():
    random, quoted, luckiest, simple = np.random.default_rng(0), [], [], []
    for _ in range(20):
        credit = (random.random((300, 60)) < 0.5).astype(float)
        rule = choice.unless_unclear(choice.most_accurate, choice.best_split(1))
        chosen, picks = choice.cross_validate(
            rule, choice.deal(credit, np.ones_like(credit), np.ones(60), 0)[:3]
        )
        quoted.append(credit[picks, np.arange(60)].mean())
        luckiest.append(credit.mean(axis=1).max())
        simple.append(chosen == 0)
    assert np.mean(luckiest) > 0.65
    assert np.mean(quoted) == pytest.approx(0.5, abs=0.04)
    assert np.mean(simple) >= 0.75


def test_cheapest_gives_up_no_more_than_the_tolerance():
    credit, cost = (np.array(values)[:, None].repeat(20, 1) for values in ([0.8, 0.797, 0.79], [9.0, 3, 1]))
    (seen, *_) = choice.deal(credit, cost, np.ones(20), 0)
    assert [choice.cheapest(choice.best_split(1), points)(seen) for points in (0, 0.005, 0.02)] == [0, 1, 2]


def test_the_baseline_is_the_best_of_all_fixed_splits():
    study = study_of(samples=6)
    graded = graded_of(study, 12)
    exact = {
        f"{n}x{cap}": np.mean([maj_at_n(rows["cluster"], rows["correct"], n) for rows in pools])
        for cap in study.caps
        for pools in [graded.filter(cap=cap).partition_by("problem_id")]
        for n in range(1, min(6, 120 // cap) + 1)
    }
    row = best(study, graded, 120)
    assert row["baseline_accuracy"] == pytest.approx(max(exact.values())) == exact[row["baseline"]]


def test_no_vote_passes_the_ceiling_that_rules_it_out():
    study = study_of(samples=9)
    for seed in range(8):
        chains = chains_of(study, graded_of(study, 1, seed=seed))
        for cap in study.caps:
            credit, _ = score_splits(chains, [SideBySide(cap, width) for width in range(1, 10)], np.inf)
            assert credit.max() <= vote_ceiling(chains, cap) + 1e-9


def test_one_chain_at_the_budget_fits_and_nothing_beats_it():
    study = study_of()
    graded = graded_of(study, 20, right_at_length)
    row = best(study, graded, 80)
    assert (row["strategy"], row["baseline"], row["tokens"], row["gain"]) == ("1x80", "1x80", 80, 0)
    assert "cut that much earlier" in row["notes"]
    assert row["accuracy"] == pytest.approx(graded.filter(cap=80)["correct"].mean())


def test_a_real_gain_is_found_and_worded():
    study = study_of(samples=12)
    advice = advice_by_tokens(study, graded_of(study, 30, right_if_finished), 240)
    row = advice.row(0, named=True)
    assert row["gain_low"] > 0.3
    assert row["accuracy"] <= row["seen_accuracy"]
    assert row["tokens"] < 240
    assert row["instructions"] in arm_sentences(advice)


@pytest.mark.parametrize("seed", range(8))
def test_noise_is_never_advised_at_a_loss_to_the_fixed_split(seed):
    study = study_of(samples=6)
    row = best(study, graded_of(study, 18, seed=seed), 160)
    assert row["strategy"] == row["baseline"] or row["gain"] >= -choice.TIE


def test_advice_stays_within_the_stored_chains_and_says_so():
    study = study_of(samples=3)
    graded = graded_of(study, 30, right_if_finished)
    row = best(study, graded, 100_000)
    assert (
        row["seen_accuracy"] <= graded.group_by("problem_id").agg(pl.col("correct").any())["correct"].mean()
    )
    assert "3 chains stored" in row["notes"]
    assert "3 chains" in row["instructions"]


@pytest.mark.parametrize(
    ("problems", "design"),
    [(1, {}), (2, {"samples": 1}), (12, {"caps": [40], "samples": 1}), (12, {"told": True, "samples": 5})],
)
def test_small_studies_get_a_section(problems, design):
    study = study_of(models=["a", "b"], **design)
    tables = advice_tables(study, graded_of(study, problems))
    assert sorted(tables["advice"].filter(goal="best")["rank"]) == [1, 2]
    assert len(SECTIONS[0].sentences(study, tables)) >= 4
    assert len(SECTIONS[0].figure(study, tables).axes) == 2


def test_a_half_made_study_is_advised_on_what_it_has():
    study = study_of(models=["a", "b", "c"], samples=5, taper={40: 2})
    late = pl.col("problem_id") > "p011"
    graded = graded_of(study, 15).filter(
        pl.col("model") != "c", ~(late & (pl.col("model") == "b")), ~(late & (pl.col("cap") == 80))
    )
    advice = advice_by_tokens(study, graded.with_columns(tail_logprob=None), 160)
    assert advice.filter(goal="best").select("model", "problems").rows() == [("a", 15), ("b", 12)]
    assert not advice.filter(model="a")["strategy"].str.contains("80|confident").any()
    assert len(arm_to_use(advice)) == 1


def test_without_token_counts_there_is_no_advice():
    study = study_of()
    graded = graded_of(study, 3).with_columns(tokens=pl.lit(None, pl.Int32))
    for rows in (graded, graded.clear()):
        tables = advice_tables(study, rows)
        assert [table.height for table in tables.values()] == [0, 0]
        assert SECTIONS[0].sentences(study, tables) == []
    with pytest.raises(UserError, match="no token counts"):
        advice_by_tokens(study, graded, 80)
