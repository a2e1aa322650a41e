from collections import Counter

import numpy as np
import pytest
from scipy.stats import binom

from dvw_assets.stats import pareto_front
from dvw_assets.stats.order import balanced_order
from dvw_assets.stats.sequential import decide, looks_for, pocock_boundary


@pytest.mark.parametrize(
    ("looks", "tail", "tabled"), [(1, 0.025, 1.960), (5, 0.025, 2.413), (10, 0.025, 2.555), (2, 0.005, 2.772)]
)
def test_the_boundary_is_pococks(looks, tail, tabled):
    assert pocock_boundary(tuple(range(1, looks + 1)), tail) == pytest.approx(tabled, abs=0.003)


def test_the_boundary_holds_at_uneven_looks():
    looks = np.array(looks_for(215))
    walks = (
        np.random.default_rng(0).normal(0, np.diff(looks, prepend=0) ** 0.5, (100_000, len(looks))).cumsum(1)
    )
    passed = (walks / looks**0.5 > pocock_boundary(looks_for(215), 0.02)).any(axis=1).mean()
    assert passed == pytest.approx(0.02, abs=0.002)


@pytest.mark.parametrize("problems", [1, 30, 31, 33, 215, 100_000])
def test_looks_rise_to_the_whole_study(problems):
    looks = looks_for(problems)
    assert looks[-1] == problems
    assert list(looks) == sorted(set(looks))


def test_an_interval_for_plus_and_minus_one_is_the_binomial_likelihood_interval():
    decision = decide(np.array([[1.0]] * 14 + [[-1.0]] * 6), (20,), arms=1, margin=0)
    for end in (decision.low, decision.high):
        assert binom.pmf(14, 20, (end + 1) / 2) / binom.pmf(14, 20, 0.7) == pytest.approx(0.025, rel=0.02)


@pytest.mark.parametrize(
    ("means", "outcome"), [([0.3, -0.3], "vote"), ([-0.2, -0.3], "one chain"), ([0, -0.3], "within margin")]
)
def test_a_plain_answer_stops_early_and_later_problems_do_not_change_it(means, outcome):
    gains = np.random.default_rng(0).normal(means, 0.05, (400, 2))
    decision = decide(gains, looks_for(400), 2, 0.05)
    assert (decision.outcome, decision.column, decision.problems < 200) == (outcome, 0, True)
    assert decision.low < means[0] < decision.high
    gains[decision.problems :] *= -1
    assert decide(gains, looks_for(400), 2, 0.05) == decision
    assert decide(gains[:29], looks_for(400), 2, 0.05) is None


def test_many_small_gains_do_not_hide_a_rare_large_loss():
    rng = np.random.default_rng(0)
    ties = np.where(rng.random((200, 100, 1)) < 1 / 30, -1, 1 / 29)
    assert np.mean([decide(gains, looks_for(100), 1, 0).settled for gains in ties]) <= 0.05


@pytest.mark.parametrize("problems", [30, 40, 60, 100])
@pytest.mark.parametrize("arms", [1, 4])
def test_a_tie_whose_losses_have_not_yet_shown_is_called_no_oftener_than_its_share(problems, arms):
    for losing in np.linspace(0.01, 0.25, 25):
        decision = decide(np.full((problems, 1), losing / (1 - losing)), looks_for(problems), arms, 0)
        assert not decision.settled or (1 - losing) ** decision.problems <= 0.025 / arms


def test_every_start_of_the_order_has_the_levels_in_proportion():
    sizes = {1: 5, 2: 40, 3: 43, 7: 112}
    problems = [(level, f"p{level}-{n}") for level, size in sizes.items() for n in range(size)]
    order = balanced_order(problems)
    assert order == balanced_order(problems[::-1]) != balanced_order(problems, "salt")
    assert sorted(order) == sorted(problems)
    for taken in range(1, 201):
        counts = Counter(level for level, _ in order[:taken])
        assert all(abs(counts[level] - taken * size / 200) < 1.5 for level, size in sizes.items())


def test_the_front_keeps_what_nothing_cheaper_matches():
    assert pareto_front([3, 1, 2, 2, np.nan], [0.9, 0.5, 0.5, 0.6, 1]).tolist() == [1, 1, 0, 1, 0]
    assert pareto_front([1, 2, 3], [0.5, 0.55, 0.62], step=0.1).tolist() == [1, 0, 1]
