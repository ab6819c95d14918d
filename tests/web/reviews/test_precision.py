import numpy as np
import pytest
from scipy.stats import binomtest

from hmltc.web.reviews.precision import estimate_precision


def interval(estimate):
    return pytest.approx((estimate["low"], estimate["high"]), abs=1e-6)


@pytest.mark.parametrize("right", [0, 17, 20])
def test_with_one_topic_a_paper_the_interval_is_wilsons(right):
    estimate = estimate_precision([1] * right + [0] * (20 - right), [1] * 20)
    assert estimate["precision"] == right / 20
    assert tuple(binomtest(right, 20).proportion_ci(method="wilson")) == interval(estimate)


def test_topics_that_are_right_or_wrong_together_count_as_one():
    estimate = estimate_precision([3] * 15 + [0] * 5, [3] * 20)
    assert (estimate["papers"], estimate["topics"]) == (20, 60)
    assert tuple(binomtest(15, 20).proportion_ci(method="wilson")) == interval(estimate)


def test_papers_without_topics_say_nothing():
    assert estimate_precision([0], [0]) is None
    assert estimate_precision([0, 1], [0, 2])["papers"] == 1


def test_the_interval_covers_the_truth_about_95_times_in_100():
    random = np.random.default_rng(0)
    covered = 0
    for _ in range(1000):
        given = random.integers(1, 8, 50)
        estimate = estimate_precision(random.binomial(given, random.beta(1.6, 0.4, 50)), given)
        covered += estimate["low"] <= 0.8 <= estimate["high"]
    assert 925 <= covered <= 975
