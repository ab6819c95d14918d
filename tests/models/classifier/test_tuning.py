"""Calibration and thresholds under large taxonomies, on labels drawn from known probabilities."""

from dataclasses import dataclass

import numpy as np
import pytest
from scipy import sparse
from scipy.special import expit
from support.scorers import DenseReplay, SparseReplay, numbered_papers

from hmltc.data.papers import Papers
from hmltc.data.taxonomy import Taxonomy, Topic
from hmltc.models.base import Fitted
from hmltc.models.classifier.tuning import build_classifier, dev_sample

PAPERS = 1500
CANDIDATES = 20
COMMON = 1  # the column of the one topic that is proposed for every paper


@dataclass
class Split:
    papers: Papers
    topics: int

    def __len__(self):
        return len(self.papers)

    def head(self, count):
        return next(self.papers.batches(count))

    def topic_counts(self, own=False):
        return np.zeros(self.topics, dtype=np.int64)


def tuned(replay, topics):
    """The scorer doubles each true logit, and adds 2 more for the common topic. All topics are under one root."""
    rng = np.random.default_rng(0)
    taxonomy = Taxonomy([Topic("root", "Root"), *(Topic(f"t{n}", "T", ("root",)) for n in range(topics - 1))])
    columns = np.sort([rng.choice(topics - 2, CANDIDATES, replace=False) + 2 for _ in range(PAPERS)], axis=1)
    columns[:, 0] = COMMON
    logits = rng.normal(-2, 1.5, columns.shape)
    structure = (columns.ravel(), np.arange(PAPERS + 1) * CANDIDATES)
    distorted = np.float32(expit(2 * logits + 2 * (columns == COMMON)))
    scores = sparse.csr_array((distorted.ravel(), *structure), shape=(PAPERS, topics))
    drawn = rng.random(logits.shape) < expit(logits)
    labels = sparse.csr_array((drawn.ravel(), *structure), shape=scores.shape, copy=True)
    labels.eliminate_zeros()
    dev = Split(numbered_papers(labels, taxonomy), topics)
    fitted = Fitted(replay(scores), dev, dev, trained=np.ones(topics, dtype=bool))
    papers = dev_sample(fitted, taxonomy)
    assert len(papers) == PAPERS
    return *build_classifier(fitted, taxonomy, papers), labels


def micro_f1(given, labels):
    return 2 * given.astype(bool).multiply(labels).sum() / (given.nnz + labels.nnz)


@pytest.mark.parametrize(("replay", "topics"), [(SparseReplay, 50_000), (DenseReplay, 15_000)])
def test_rare_topics_share_one_calibration_and_one_threshold(replay, topics):
    classifier, _, labels = tuned(replay, topics)
    is_rare = labels.sum(axis=0) < 5
    is_rare[0] = False
    calibration = classifier.calibration
    for values in (calibration.slope, calibration.intercept, classifier.facts.thresholds):
        assert len(np.unique(values[is_rare])) == 1
    assert calibration.slope[is_rare][0] == pytest.approx(0.5, abs=0.05)
    assert calibration.intercept[COMMON] - calibration.intercept[is_rare][0] == pytest.approx(-0.8, abs=0.25)


def test_the_threshold_of_a_sparse_scorer_is_for_the_labels_as_given():
    classifier, scores, labels = tuned(SparseReplay, 5_000)
    assert len(np.unique(classifier.facts.thresholds)) == 1
    others = [micro_f1(scores.probabilities >= cut, labels) for cut in np.arange(0.05, 0.9, 0.05)]
    assert micro_f1(classifier.decider.decide(scores).direct, labels) > max(others) - 0.003
