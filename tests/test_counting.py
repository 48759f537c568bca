import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from grbray.networks.space import choose_winner, pareto_front
from grbray.stats import counting
from grbray.stats.thresholds import ScoreHistogram


@pytest.mark.parametrize(
    ("n_on", "n_off", "alpha", "sigma"),
    [
        (51, 78, 802.45 / (690.78 + 573.20), 0.163441),  # the official AG_lm5
        (40, 83, 662.69 / (741.86 + 360.05), -1.164543),  # which drops the sign of this deficit
        (0, 0, 0.5, 0),
        (0, 10, 0.1, -np.sqrt(20 * np.log(1.1))),
        (3, 0, 0.1, np.sqrt(6 * np.log(11))),
    ],
)
def test_li_ma(n_on, n_off, alpha, sigma):
    assert counting.li_ma(n_on, n_off, alpha) == pytest.approx(sigma, abs=1e-4)


@given(st.integers(0, 50), st.floats(0.1, 20))
def test_li_ma_for_a_known_background_is_its_limit(n, mean):
    assert counting.li_ma_known_background(n, mean) == pytest.approx(
        counting.li_ma(n, 1e7 * mean, 1e-7), abs=2e-3
    )


def test_significance_is_one_sided_and_finite():
    assert counting.sigma_of([1.35e-3, 2.87e-7, 0.5, 1]) == pytest.approx([3, 5, 0, 0], abs=1e-3)


@given(st.lists(st.floats(1e-9, 1), min_size=1))
def test_q_values_agree_with_scipy(p_values):
    assert counting.q_values(np.array(p_values)) == pytest.approx(stats.false_discovery_control(p_values))


def test_thresholds_count_their_exceedances_and_are_withheld_when_unresolved():
    scores = np.random.default_rng(0).standard_normal(200_000)
    histogram = ScoreHistogram.of(scores[:777]) + ScoreHistogram.of(scores[777:])
    threshold, n_above = histogram.threshold(3)
    assert n_above == (scores >= threshold).sum() <= 1.35e-3 * len(scores)
    assert threshold == pytest.approx(3, abs=0.06)
    assert histogram.threshold(4.5) is None
    assert ScoreHistogram.of(np.zeros(100_000)).threshold(3) is None


@given(st.lists(st.tuples(st.integers(100, 110), st.integers(1, 9)), min_size=1, unique=True))
def test_the_pareto_front_is_what_nothing_dominates(trials):
    ratio, cost = np.array(trials).T / [[100], [1]]
    dominated = [((ratio <= r) & (cost <= c)).sum() > 1 for r, c in zip(ratio, cost, strict=True)]
    assert (pareto_front(ratio, cost) != dominated).all()
    assert not dominated[choose_winner(ratio, cost)]


def test_the_winner_is_the_cheapest_of_the_equally_good():
    assert choose_winner(np.array([1.010, 1.012, 1.05]), np.array([90, 30, 10])) == 1
