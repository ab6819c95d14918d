import numpy as np
import pytest
from scipy import sparse
from scipy.special import expit, logit
from sklearn.metrics import f1_score

from hmltc.scoring.decisions import FLOOR, Calibration, tune_thresholds


def drawn(papers, centres, seed=0):
    """True probabilities, and labels drawn from them."""
    rng = np.random.default_rng(seed)
    probabilities = expit(rng.normal(centres, 2, (papers, len(centres))))
    return probabilities.astype(np.float32), rng.random(probabilities.shape) < probabilities


def test_apply_is_platts_formula():
    calibration = Calibration(np.float32([2, 1]), np.float32([0, np.log(3)]))
    # Odds of 4, squared, are 16; odds of 1, times 3, are 3.
    assert calibration.apply(np.float32([[0.8, 0.5]]))[0] == pytest.approx([16 / 17, 3 / 4])


def test_apply_is_exact_over_the_whole_range_and_the_same_for_sparse_scores():
    rng = np.random.default_rng(0)
    scores = expit(rng.uniform(-15, 15, (300, 37))).astype(np.float32) * (rng.random((300, 37)) < 0.7)
    calibration = Calibration(np.float32(rng.uniform(0.05, 3, 37)), np.float32(rng.normal(0, 2, 37)))
    expected = expit(calibration.slope * logit(scores.astype(float)) + calibration.intercept)
    np.testing.assert_allclose(calibration.apply(scores), expected, rtol=2e-5)
    assert np.array_equal(calibration.apply(sparse.csr_array(scores)).toarray(), calibration.apply(scores))


def test_identity_changes_nothing_and_leaves_its_input_alone():
    scores = np.float32([[0, 1e-4, 0.3, 1]])
    calibrated = Calibration.identity(4).apply(scores)
    assert calibrated.dtype == np.float32
    assert calibrated == pytest.approx(scores, abs=1e-6)
    assert scores[0, 2] == np.float32(0.3)


def test_fit_recovers_each_topics_distortion():
    probabilities, truth = drawn(60_000, [-2, -2, -1])
    slope, intercept = np.array([0.5, 1, 1.5]), np.array([-0.5, 0.5, 0])
    scores = expit((logit(probabilities) - intercept) / slope).astype(np.float32)
    calibration = Calibration.fit(scores, truth)
    assert calibration.slope == pytest.approx(slope, abs=0.06)
    assert calibration.intercept == pytest.approx(intercept, abs=0.08)


def test_a_rare_topic_borrows_the_shared_line():
    probabilities, truth = drawn(5000, [-1, -1, -1, -16])
    calibration = Calibration.fit(expit(2 * logit(probabilities)), truth)
    assert not truth[:, 3].any()
    assert calibration.slope[3] == pytest.approx(0.5, abs=0.05)


def test_an_untrained_topic_stays_at_zero_and_sways_no_other():
    scores, truth = drawn(500, [0, 0])
    scores[:, 1] = 0
    calibration = Calibration.fit(scores, truth)
    assert not calibration.apply(scores)[:, 1].any()
    assert calibration.slope[0] == pytest.approx(Calibration.fit(scores[:, :1], truth[:, :1]).slope[0])


def test_scores_that_point_the_wrong_way_are_flattened_but_not_reversed():
    scores, truth = drawn(5000, [0])
    assert 0 < Calibration.fit(scores, ~truth).slope[0] < 0.1


@pytest.mark.parametrize("papers", [0, 1, 3, 40])
@pytest.mark.parametrize("score", [0, 1e-30, 0.5, 1])
@pytest.mark.parametrize("right", [False, True])
def test_degenerate_dev_sets_give_usable_numbers(papers, score, right):
    scores, truth = np.full((papers, 2), score, np.float32), np.full((papers, 2), right)
    calibration = Calibration.fit(scores, truth)
    low, high = calibration.apply(np.float32([[0.1, 0.1], [0.9, 0.9]]))
    assert ((low >= 0) & (low <= high) & (high <= 1)).all()
    thresholds = tune_thresholds(calibration.apply(scores), truth)
    assert thresholds.dtype == np.float32
    assert ((thresholds >= np.float32(FLOOR)) & (thresholds <= 1)).all()


def test_thresholds_come_near_the_best_f1_on_new_papers():
    centres = [0, -3, -5]
    thresholds = tune_thresholds(*drawn(2000, centres))
    scores, truth = drawn(50_000, centres, seed=1)
    for topic, threshold in enumerate(thresholds):
        f1 = [
            f1_score(truth[:, topic], scores[:, topic] >= cut) for cut in (threshold, 0.1, 0.2, 0.3, 0.4, 0.5)
        ]
        assert f1[0] > max(f1) - 0.02
    assert thresholds[0] > thresholds[1] > thresholds[2]


def test_one_lucky_paper_does_not_set_a_threshold():
    scores, truth = drawn(1000, [0, -12])
    scores[:2, 1], truth[:, 1] = [0.99, 0.97], np.arange(1000) == 0
    assert tune_thresholds(scores, truth)[1] < 0.55


def test_many_papers_outweigh_the_steady_estimate():
    scores = np.repeat(np.float32([0.9, 0.7]), 20_000)[:, None]
    assert 0.7 < tune_thresholds(scores, scores > 0.8)[0] < 0.9


def test_the_curve_mends_what_no_line_can():
    rng = np.random.default_rng(0)
    logits = rng.uniform(-1.5, 4, 40_000)
    chances = expit(np.where(logits > 0, logits / 2, logits))
    scores = np.float32(expit(logits))
    calibration = Calibration.identity(1).with_curve(scores, rng.random(len(scores)) < chances)
    assert calibration.apply(scores[:, None])[:, 0] == pytest.approx(chances, abs=0.02)
    assert calibration.lines_alone.apply(scores[:, None])[:, 0] == pytest.approx(scores, abs=1e-5)
