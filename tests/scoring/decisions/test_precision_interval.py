import numpy as np
import pytest
from scipy import stats

from hmltc.scoring.decisions import precision_interval


def test_with_one_topic_a_paper_it_is_the_exact_binomial_interval():
    right = np.arange(400) < 340
    exact = stats.binomtest(340, 400).proportion_ci(0.9)
    assert precision_interval(right, np.ones(400, int)) == pytest.approx((exact.low, exact.high), abs=1e-4)


def test_topics_that_stand_or_fall_together_count_as_one():
    right = np.arange(400) < 340
    assert precision_interval(10 * right, np.full(400, 10)) == pytest.approx(
        precision_interval(right, np.ones(400, int))
    )


def test_a_few_faultless_papers_prove_little_however_many_topics_they_have():
    assert precision_interval(np.full(10, 14), np.full(10, 14)) == pytest.approx((0.05 ** (1 / 10), 1))


def test_papers_with_no_topic_say_nothing():
    assert precision_interval(np.zeros(5), np.zeros(5)) == (0, 1)


def test_the_lower_bound_holds_in_19_samples_of_20():
    rng = np.random.default_rng(0)
    misses = 0
    for _ in range(1000):
        given = rng.integers(1, 15, 150)
        right = rng.binomial(given, rng.beta(1.7, 0.3, 150))  # The true precision is 0.85.
        misses += precision_interval(right, given)[0] > 0.85
    assert 20 <= misses <= 70
