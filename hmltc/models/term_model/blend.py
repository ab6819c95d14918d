"""How much of the network, of the linear model and of the nearest papers, by their results on dev papers."""

from dataclasses import replace
from itertools import islice, product

import numpy as np

from hmltc.models.base import Examples, batch_size
from hmltc.models.term_model.neighbours import KnnClassifier
from hmltc.models.term_model.scorer import FastScorer

_SHARES = np.linspace(0, 1, 11)
_BATCHES = 3
_SHARPNESSES = (10.0, 20.0, 40.0)
_KNN_SHARES = (0.15, 0.3, 0.45, 0.6, 0.75)
_KNN_PAPERS = 2000
_PRIOR_PAPERS = 200  # With this many dev papers, their choice and the default count the same.


def best_network_share(scorer: FastScorer, dev: Examples) -> float:
    """The share with the best average precision, shrunk toward the scorer's own when papers are few."""
    papers = 0
    precision = np.zeros(len(_SHARES))
    for batch, targets in islice(dev.examples(batch_size(len(scorer.trained))), _BATCHES):
        truth = targets.toarray() >= 0.5
        if not truth.any():
            continue
        vectors = scorer.vocabulary.vectors(batch)
        linear = scorer.linear.logits(vectors)
        network = scorer.network.logits(vectors)
        for index, share in enumerate(_SHARES.tolist()):
            blend = linear + share * (network - linear)
            precision[index] += len(batch) * average_precision(blend, truth)
        papers += len(batch)
    tie_break = 1e-9 * abs(_SHARES - scorer.network_share)  # Of equally good shares, the nearest wins.
    best = _SHARES[np.argmax(precision - tie_break)]
    weight = papers / (papers + _PRIOR_PAPERS)
    return round(float(weight * best + (1 - weight) * scorer.network_share), 2)


def tune_knn(scorer: FastScorer, knn: KnnClassifier, dev: Examples) -> tuple[KnnClassifier, float]:
    """The classifier with the settings that give the best average precision, and what it adds to it."""
    size = min(_KNN_PAPERS, batch_size(len(scorer.trained)))
    batch, targets = next(dev.examples(size))
    truth = targets.toarray() >= 0.5
    if not truth.any():
        return knn, 0.0
    vectors = scorer.vocabulary.vectors(batch)
    logits = scorer.blended_logits(vectors)
    nearest = knn.nearest(vectors)
    trials = [replace(knn, sharpness=one, share=other) for one, other in product(_SHARPNESSES, _KNN_SHARES)]
    precisions = [average_precision(trial.blend_into(logits, nearest), truth) for trial in trials]
    return trials[np.argmax(precisions)], max(precisions) - average_precision(logits, truth)


def average_precision(logits: np.ndarray, truth: np.ndarray) -> float:
    """Micro-averaged: over all pairs of a paper and a topic."""
    everything = np.sort(logits, axis=None)
    positives = np.sort(logits[truth])
    # For each positive, how many pairs score at least as high, and how many of those are positives.
    retrieved = len(everything) - np.searchsorted(everything, positives)
    relevant = len(positives) - np.searchsorted(positives, positives)
    return float(np.mean(relevant / retrieved))
