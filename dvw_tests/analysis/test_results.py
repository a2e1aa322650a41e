from itertools import combinations

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from dvw_assets.analysis import score_votes
from dvw_assets.analysis.splits import compared_budgets, splits_of
from dvw_assets.schemas.results import RESULT_SCHEMAS, VOTE_SCORES
from dvw_assets.study import Imported
from dvw_tests.analysis.simulated import SHAPES, make_study, results, simulate
from dvw_tests.stats.test_votes import enumerated


def per_problem(graded, **where):
    """One chain's accuracy on each problem."""
    return dict(graded.filter(**where).group_by("problem_id").agg(pl.col("correct").mean()).rows())


@pytest.fixture(scope="module")
def full():
    study = make_study()
    graded = simulate(study, per_level=30)[1]
    return study, graded, results(study, graded)


@pytest.mark.parametrize(
    ("caps", "samples", "expected"),
    [
        ([500, 1000, 2000, 4000, 8000], 16, [(1, 8000), (2, 4000), (4, 2000), (8, 1000), (16, 500)]),
        ([300, 1000, 3000], 16, [(1, 3000), (3, 1000), (10, 300)]),
        (range(512, 8193, 512), 8, [(1, 8192), (2, 4096), (4, 2048), (8, 1024)]),
        (range(512, 8193, 512), 3, [(1, 8192), (2, 4096), (3, 2560)]),
        ([500, 8000], 4, [(1, 8000)]),
    ],
)
def test_splits_fill_the_budget(caps, samples, expected):
    study = make_study(caps=list(caps), samples=samples)
    assert splits_of(study, study.main_budget) == expected


def test_the_originals_design_has_ten_comparisons():
    study = make_study()
    assert {budget: len(splits_of(study, budget)) - 1 for budget in compared_budgets(study)} == {
        8000: 4,
        4000: 3,
        2000: 2,
        1000: 1,
    }


def test_scores_equal_enumeration_at_each_caps_own_sample_count():
    study = make_study(["one"], ["think"], levels=1, caps=[300, 1000, 3000], samples=10, taper={1000: 5})
    graded = simulate(study, per_level=4)[1]
    scores = VOTE_SCORES.validate(score_votes(study, graded))
    assert scores.filter(cap=300)["n"].unique().sort().to_list() == [1, 2, 3, 4, 8, 10]
    for row in scores.to_dicts():
        pool = graded.filter(problem_id=row["problem_id"], cap=row["cap"])
        assert row["samples"] == study.samples_at(row["cap"])
        assert row["maj"] == pytest.approx(enumerated(pool["cluster"].to_list(), {0}, row["n"]))
        assert row["tokens"] == pytest.approx(np.mean(list(map(sum, combinations(pool["tokens"], row["n"])))))


def test_verdicts_follow_the_data(full):
    verdicts = full[2]["verdicts"].select("hypothesis", "mode", "difficulty", "verdict").unique()
    assert set(verdicts.rows()) == {
        ("H1", "think", "all", "refuted"),
        ("H1", "nothink", "all", "supported"),
        ("H2", "think", "hard", "supported"),
    }
    assert full[2]["best_vote"]["n"].min() > 2


def test_a_few_problems_are_inconclusive():
    study = make_study(["one"], ["think"], levels=1)
    assert results(study, simulate(study, per_level=3)[1])["verdicts"]["verdict"].to_list() == [
        "inconclusive"
    ]


def test_effects_are_differences_of_width_minus_depth(full):
    tables = full[2]
    gains = tables["same_budget"].filter(budget=8000, n=8)

    def gain(model, mode, difficulty="all"):
        return gains.filter(model=model, mode=mode, difficulty=difficulty)["delta"].item()

    effects = dict(tables["effects"].filter(n=8).select("comparison", "delta").rows())
    assert effects["hard − easy (small think)"] == pytest.approx(
        gain("small", "think", "hard") - gain("small", "think", "easy")
    )
    assert effects["think − nothink (large)"] == pytest.approx(
        gain("large", "think") - gain("large", "nothink")
    )
    assert effects["large − small (think)"] == pytest.approx(gain("large", "think") - gain("small", "think"))


def test_chain_tables_equal_plain_counts(full):
    _, graded, tables = full
    arm = {"model": "small", "mode": "think"}
    short, long = (graded.filter(**arm, cap=cap).sort("problem_id", "sample") for cap in (2000, 4000))
    was, now, finished = short["correct"].to_numpy(), long["correct"].to_numpy(), short["finished"].to_numpy()
    shares = dict(
        tables["outcomes"].filter(**arm, cap=2000, difficulty="all").select("outcome", "share").rows()
    )
    assert sum(shares.values()) == pytest.approx(1)
    assert shares["ran out, wrong"] == pytest.approx((~was & ~finished).mean())
    forced = tables["answer_accuracy"].filter(**arm, cap=2000, ending="ran out")
    assert forced.select("chains", "accuracy").row(0) == pytest.approx(
        ((~finished).sum(), was[~finished].mean())
    )
    turned = tables["transitions"].filter(**arm, cap=2000, next_cap=4000, change="wrong to right")
    assert turned["rate"].item() == pytest.approx(now[~was].mean())
    assert tables["lengths"].filter(**arm, length_tokens=2000)["finished_share"].item() == pytest.approx(
        finished.mean()
    )
    bands = tables["vote_share"].filter(**arm, cap=2000)
    widest = tables["surface"].filter(**arm, cap=2000, n=16, difficulty="all")["maj"].item()
    assert np.average(bands["accuracy"], weights=bands["problems"]) == pytest.approx(widest)


def test_the_front_is_what_nothing_cheaper_matches(full):
    cells = (
        full[2]["surface"]
        .filter(difficulty="all")
        .select("model", "mode", "n", "cap", "tokens", "maj")
        .rows()
    )
    expected = {
        cell[:4]
        for cell in cells
        if not any(
            other[4] <= cell[4] and other[5] >= cell[5] - 1e-9 and other[4:] != cell[4:] for other in cells
        )
    }
    overall = full[2]["front"].filter("overall")
    assert set(overall.select("model", "mode", "n", "cap").rows()) <= expected
    assert set(overall["maj"].round(9)) == {round(cell[5], 9) for cell in cells if cell[:4] in expected}


def test_drivers_are_the_problems_with_the_largest_gaps(full):
    _, graded, tables = full
    small, large = (per_problem(graded, model=model, mode="think", cap=8000) for model in ("small", "large"))
    drivers = tables["gap_drivers"].filter(model="large", mode="think", other_model="small", n=1)
    gaps = sorted(large[problem] - small[problem] for problem in small)
    assert (150 * drivers["contribution"]).to_list() == pytest.approx(gaps[:5] + gaps[-5:])
    row = drivers.row(0, named=True)
    pool = graded.filter(model="small", mode="think", cap=8000, problem_id=row["problem_id"])
    assert row["other_cut_in_thinking"] == pytest.approx(pool["in_thinking"].mean())


def test_the_order_of_rows_does_not_matter(full):
    study, graded, tables = full
    for name, table in results(study, graded.sample(fraction=1, shuffle=True, seed=1)).items():
        assert_frame_equal(table, tables[name])


def test_a_problem_short_of_chains_leaves_every_split_it_is_compared_in():
    study, _, graded = SHAPES["unequal samples"]()
    assert set(results(study, graded)["surface"]["problems"]) == {7}
    tables = results(study.model_copy(update={"imported": Imported(format="table")}), graded)
    assert set(tables["splits"]["problems"]) == {7}
    assert dict(tables["surface"].filter(cap=500).select("n", "problems").rows()) == {
        1: 8,
        2: 8,
        4: 7,
        8: 7,
        16: 7,
    }


def test_a_told_mode_meets_its_twin_and_has_no_transitions():
    study, _, graded = SHAPES["told"]()
    tables = results(study, graded)
    assert set(tables["told"].select("mode", "other_mode").rows()) == {
        ("told", "cut"),
        ("told hot", "cut"),
        ("told warm", "warm"),
    }
    told, cut = (graded.filter(mode=mode, cap=500)["correct"].mean() for mode in ("told", "cut"))
    assert tables["told"].filter(mode="told", n=1, cap=500)["delta"].item() == pytest.approx(told - cut)
    assert set(tables["transitions"]["mode"]) == {"warm", "cut"}


def test_published_figures_appear_only_for_their_protocol_and_match_their_source(shared):
    think = {"template": {"enable_thinking": True}, "temperature": 0.6, "top_p": 0.95, "top_k": 20}
    nothink = {"template": {"enable_thinking": False}, "temperature": 0.7, "top_p": 0.8, "top_k": 20}
    models = ["Qwen/Qwen3-1.7B", "Qwen/Qwen3-4B"]
    problems = {"source": "HuggingFaceH4/MATH-500", "levels": [1, 2, 3, 4, 5], "per_level": 43}
    study = make_study(models, {"think": think, "nothink": nothink}, problems=problems)
    graded = simulate(study, per_level=1)[1]
    source = pl.read_csv(shared / "published" / "surface.csv").filter(pl.col("N") * pl.col("L") == 8000)
    typed = results(study, graded)["published"].select(
        "model", "mode", "n", (pl.col("^published_maj.*$") * 100).round(1), "published_tokens"
    )
    assert set(typed.rows()) == set(
        source.select("model", "mode", "N", "maj", "maj_lo", "maj_hi", "tokens").rows()
    )
    hotter = make_study(
        models, {"think": {**think, "temperature": 1.0}, "nothink": nothink}, problems=problems
    )
    assert set(results(hotter, graded)["published"]["mode"]) == {"nothink"}
    assert "published" not in results(study, graded.with_columns(problem_id="gsm/" + pl.col("problem_id")))


@pytest.mark.parametrize(
    ("shape", "has", "lacks"),
    [
        ("no data", [], ["surface", "splits"]),
        ("one problem", ["splits", "verdicts"], ["arm_gaps", "effects"]),
        ("half done", ["arm_gaps", "effects", "front"], ["told"]),
        ("one cap", ["vote_gains", "outcomes", "arm_gaps"], ["splits", "transitions"]),
        ("one chain", ["surface", "transitions"], ["splits", "vote_gains", "vote_share"]),
        ("answers only", ["vote_gains", "arm_gaps", "gap_drivers"], ["front", "outcomes", "lengths"]),
        ("tapered", ["splits", "transitions", "lengths"], ["told"]),
        ("told", ["told", "splits"], ["by_level"]),
    ],
)
def test_every_table_is_valid_or_left_out_with_a_reason(shape, has, lacks):
    study, _, graded = SHAPES[shape]()
    tables = results(study, graded)
    left_out = set(tables["left_out"]["table"])
    for name in RESULT_SCHEMAS.keys() & tables.keys():
        RESULT_SCHEMAS[name].validate(tables[name])
    assert set(has) <= tables.keys()
    assert set(lacks) <= left_out
    assert RESULT_SCHEMAS.keys() - tables.keys() - left_out <= {
        "published",
        "decisions",
        "own_problems",
        "subjects",
        "by_subject",
        "by_score",
    }
