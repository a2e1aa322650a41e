from itertools import combinations

import numpy as np
import polars as pl
import pytest

from dvw_assets import maj_at_n
from dvw_assets.advice import Budget, advice_tables, advise_on, advisers_of
from dvw_assets.advice.choice import Field, views
from dvw_assets.advice.scores import Scorebook
from dvw_assets.schemas.advice import ADVICE_SCHEMAS
from dvw_assets.strategies import Strategy
from dvw_tests.advice.made_up import chains_of, graded_of, study_of, uncut


def advised(study, graded, amount, limit="hard"):
    (arm,) = advise_on(advisers_of(study, graded), Budget(limit, amount), 0.005)
    return arm


def right_if_finished(rng, problem, sample):
    return rng.choice([35, 500, 500]), 0, lambda cap: 1


def right_at_length(rng, problem, sample):
    return 5000, 0, lambda cap: int(cap < 80 or rng.random() < 0.2)


def every_split(study, graded):
    """By name: the exact accuracy, the mean cost and the most that it can cost."""
    return {
        f"{n}x{cap}": (
            np.mean([maj_at_n(rows["cluster"], rows["correct"], n) for rows in pools]),
            n * graded.filter(cap=cap)["tokens"].mean(),
            n * (cap + study.forcing_tokens),
        )
        for cap in study.caps
        for pools in [graded.filter(cap=cap).partition_by("problem_id")]
        for n in range(1, study.samples + 1)
    }


@pytest.mark.parametrize("budget", [13, 48, 80, 83, 120, 500])
def test_the_baseline_is_the_best_split_that_has_room_for_its_forcing(budget):
    study = study_of(samples=6)
    graded = graded_of(study, 12)
    fitting = {name: split for name, split in every_split(study, graded).items() if split[2] <= budget}
    advice = advised(study, graded, budget)
    accuracy, tokens, _ = fitting[advice.baseline]
    assert advice.baseline_accuracy == pytest.approx(accuracy) == max(fitting.values())[0]
    assert advice.baseline_tokens == pytest.approx(tokens)
    assert all(strategy.limit <= budget for strategy in advice.blend)


@pytest.mark.parametrize("mean", [15, 40, 90, 150, 1000])
def test_the_baseline_for_an_average_is_the_best_mix_of_two_splits(mean):
    study = study_of(samples=6)
    graded = graded_of(study, 12, lambda rng, *_: (rng.randrange(110), 0, lambda cap: rng.randrange(3)))
    splits = sorted((tokens, accuracy) for accuracy, tokens, _ in every_split(study, graded).values())
    mixes = [
        np.interp(mean, *zip(*pair, strict=True)) for pair in combinations(splits, 2) if pair[0][0] <= mean
    ]
    advice = advised(study, graded, mean, "average")
    assert advice.baseline_accuracy == pytest.approx(max(mixes))
    assert max(advice.tokens, advice.baseline_tokens) <= mean


def test_no_vote_passes_the_ceiling_that_rules_it_out():
    study = study_of(samples=9)
    for seed in range(8):
        scores = Scorebook(chains_of(study, graded_of(study, 1, seed=seed)), 0)
        for cap in study.caps:
            splits = [Strategy(n * (cap + 3), cap, n, (cap,), 3, side_by_side=True) for n in range(1, 10)]
            scores.add(splits)
            assert max(scores[each].credit[0] for each in splits) <= scores.vote_ceiling(splits[0]) + 1e-9


def test_a_chain_is_cut_early_for_its_answer_only_by_under_two_percent():
    study = study_of([40, 80, 200])
    graded = graded_of(study, 20, right_at_length)
    long = advised(study, graded.with_columns(correct=pl.col("correct") & (pl.col("cap") == 200)), 200)
    assert (long.strategy, long.gain, long.notes) == ("1x200", 0, "")
    assert long.accuracy == pytest.approx(graded.filter(cap=200)["correct"].mean())
    assert long.tokens == pytest.approx(197 + graded.filter(cap=200)["forced_tokens"].mean())
    short = advised(study, graded, 80)
    assert short.accuracy == 0
    assert "needs a budget of 83" in short.notes
    assert advised(study, graded, 83).strategy == "1x80"


def test_a_budget_with_no_room_to_force_counts_the_chains_that_end():
    study = study_of([80])
    graded = graded_of(study, 20, right_if_finished)
    advice = advised(study, graded, 80)
    ended = graded.group_by("problem_id").agg(pl.col("finished").sum())["finished"].to_numpy()
    assert advice.baseline == "2x37"
    assert advice.baseline_accuracy == pytest.approx(1 - np.mean((4 - ended) * (3 - ended) / 12))


def test_one_strategy_has_one_cost_in_every_table():
    study = study_of(samples=6, budget=160)
    graded = graded_of(study, 12)
    tables, splits = advice_tables(study, graded), every_split(study, graded)
    costs = [row for table in tables.values() for row in table.select("strategy", "tokens").rows()]
    costs += tables["advice_by_budget"].select("baseline", "baseline_tokens").rows()
    known = {name: tokens for name, (_, tokens, _) in splits.items()}
    assert len(known.keys() & dict(costs)) > 3
    for name, tokens in costs:
        assert " + " in name or tokens == pytest.approx(known.setdefault(name, tokens))


def test_chains_far_shorter_than_the_first_cap_can_vote():
    study = study_of([1000], samples=12)
    graded = graded_of(study, 30, lambda rng, *_: (rng.randrange(40, 80), int(rng.random() < 0.35), None))
    assert advised(study, graded, 1000).gain > 0.1
    assert advised(study, graded, 300).accuracy > graded["correct"].mean() + 0.03


def test_a_stock_guess_is_not_taken_for_a_steady_answer():
    def chain(rng, problem, sample):
        return 5000, 0, lambda cap: 7 if problem % 2 and cap < 400 else 0

    study = study_of([100, 200, 300, 400, 500, 1600], samples=2)
    advice = advised(study, graded_of(study, 40, chain), 370, "average")
    assert [strategy.guesses for strategy in advice.blend] == [("7",)]
    assert advice.accuracy == 1


@pytest.mark.parametrize("seed", range(4))
def test_noise_is_never_advised_at_a_loss_to_the_fixed_split(seed):
    study = study_of(samples=6)
    advice = advised(study, graded_of(study, 18, seed=seed), 160)
    assert advice.strategy == advice.baseline or advice.gain >= -0.002


def test_a_real_gain_is_found():
    study = study_of(samples=12)
    advice = advised(study, graded_of(study, 30, right_if_finished), 250)
    assert advice.gain_low > 0.3
    assert advice.gain == pytest.approx(advice.accuracy - advice.baseline_accuracy)
    assert advice.accuracy <= advice.seen_accuracy
    assert "one after another" in advice.instructions


@pytest.mark.parametrize(
    ("right_length", "wrong_length", "weights"), [(10, 70, {"short"}), (70, 10, {"equal", "ended"})]
)
def test_weighting_by_length_is_chosen_only_where_it_helps(right_length, wrong_length, weights):
    def chain(rng, problem, sample):
        right = rng.random() < (0.4 if right_length < wrong_length else 0.65)
        return right_length if right else wrong_length, int(not right), lambda cap: -1

    study = study_of([80], samples=12)
    advice = advised(study, graded_of(study, 40, chain), 640)
    assert {strategy.weights for strategy in advice.blend} <= weights
    assert advice.accuracy > 0.7


@pytest.mark.parametrize("settles_rightly", [True, False])
def test_a_chain_is_left_early_only_where_a_steady_answer_is_right(settles_rightly):
    def chain(rng, problem, sample):
        if problem % 4 == 0:
            return 500, 0, lambda cap: 0 if cap == 800 else cap
        return 5000, 0, lambda cap: 0 if settles_rightly or cap == 800 else 1

    study = study_of([100, 200, 300, 400, 800], samples=2)
    advice = advised(study, graded_of(study, 40, chain), 300, "average")
    assert any(strategy.steady for strategy in advice.blend) == settles_rightly
    assert advice.accuracy == 1 or not settles_rightly


@pytest.mark.parametrize("budget", [1, 20, 55, 79, 300])
def test_imported_chains_with_no_cuts_are_advised_at_any_budget(budget):
    study, graded = uncut(study_of(), graded_of(study_of(), 20))
    advice = advised(study, graded, budget)
    one_chain = graded.select((pl.col("correct") & (pl.col("tokens") <= budget)).mean()).item()
    assert advice.baseline_accuracy >= one_chain - 1e-9
    assert advice.tokens <= budget
    assert all(not strategy.cuts and not strategy.forcing_tokens for strategy in advice.blend)
    within = graded.filter(pl.col("correct"), pl.col("tokens") <= budget)["problem_id"].n_unique()
    assert advice.seen_accuracy <= within / 20 + 1e-9


def test_advice_stays_within_the_stored_chains_and_says_so():
    study = study_of(samples=3)
    graded = graded_of(study, 30, right_if_finished)
    advice = advised(study, graded, 100_000)
    assert advice.seen_accuracy <= graded.filter("correct")["problem_id"].n_unique() / 30 + 1e-9
    assert "3 chains stored" in advice.notes
    assert "3 chains" in advice.instructions


def test_luck_is_taken_from_the_best_of_equals_and_not_from_a_clear_winner():
    random, weights, highest, corrected = np.random.default_rng(0), views(np.arange(60) % 3, 0), [], []
    for _ in range(40):
        credit = (random.random((100, 60)) < 0.5).astype(float)
        field = Field(credit @ weights, np.ones(100))
        pick = field.best(np.inf)
        highest.append(pick.of(field.accuracy)[0])
        corrected.append(highest[-1] - field.luck(pick))
    assert np.mean(highest) > 0.65
    assert np.mean(corrected) == pytest.approx(0.5, abs=0.015)
    credit[7] = 1
    field = Field(credit @ weights, np.ones(100))
    assert field.luck(field.best(np.inf)) == pytest.approx(0)


def test_cheapest_gives_up_no_more_than_the_tolerance():
    field = Field(np.tile([[0.8], [0.797], [0.79]], 3), np.array([9.0, 3, 1]))
    best = field.best(np.inf)
    assert [field.cheapest_near(best, points).dear[0] for points in (0, 0.005, 0.02)] == [0, 1, 2]


@pytest.mark.slow
def test_every_rung_of_the_ladder_is_what_asking_for_it_alone_gives():
    study = study_of(samples=6, models=["a", "b"], budget=160)
    graded = graded_of(study, 14)
    tables = advice_tables(study, graded)
    ladder = tables["advice_by_budget"]
    assert ladder["budget"].n_unique() >= 6
    assert (ladder.group_by("limit", "budget").agg(pl.col("recommended").sum())["recommended"] == 1).all()
    shared = [name for name in ladder.columns if name != "recommended"]
    for (limit, budget), rows in ladder.partition_by("limit", "budget", as_dict=True).items():
        alone = advise_on(advisers_of(study, graded), Budget(limit, budget))
        assert rows.select(shared).rows() == [tuple(getattr(arm, name) for name in shared) for arm in alone]
    best = tables["advice"].filter(goal="best").drop("goal")
    assert best.equals(ladder.filter(limit="hard", budget=160).select(best.columns))
    assert (
        "Adaptive-Consistency"
        in advice_tables(study.model_copy(update={"budget": 400}), graded)["strategy_front"]["family"]
    )


@pytest.mark.parametrize(
    ("problems", "design"),
    [
        (1, {}),
        (2, {"samples": 1}),
        (12, {"caps": [40], "samples": 1}),
        (12, {"caps": [1, 2, 4]}),
        (12, {"told": True, "samples": 5}),
        (12, {"samples": 5, "taper": {40: 2}, "budget": 10**9}),
    ],
)
def test_small_and_odd_studies_get_sound_tables(problems, design):
    study = study_of(models=["a", "b"], **design)
    tables = advice_tables(study, graded_of(study, problems))
    for name, schema in ADVICE_SCHEMAS.items():
        schema.validate(tables[name])
    best = tables["advice"].filter(goal="best")
    assert sorted(best["rank"]) == [1, 2]
    assert best["notes"].str.contains("too few to promise").all() == (problems < 10)


def test_without_token_counts_there_is_no_advice():
    study = study_of()
    graded = graded_of(study, 3).with_columns(tokens=pl.lit(None, pl.Int32))
    for rows in (graded, graded.clear()):
        assert [table.height for table in advice_tables(study, rows).values()] == [0, 0, 0]
