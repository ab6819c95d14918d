"""How much of the network and how much of the linear model, by their results on dev papers."""

from itertools import islice

import numpy as np

from hmltc.models.base import Examples, batch_size
from hmltc.models.fast.scorer import FastScorer

_SHARES = np.linspace(0, 1, 11)
_BATCHES = 3
_HALF_TRUSTED = 200  # With this many dev papers, their choice and the usual one count the same.


def best_network_share(scorer: FastScorer, dev: Examples) -> float:
    """The share with the best average precision, pulled toward the scorer's own when papers are few."""
    papers, precision = 0, np.zeros(len(_SHARES))
    for batch, targets in islice(dev.examples(batch_size(len(scorer.trained))), _BATCHES):
        vectors = scorer.vocabulary.vectors(batch)
        linear, network = scorer.linear.logits(vectors), scorer.network.logits(vectors)
        truth = targets.toarray() >= 0.5
        if truth.any():
            blends = (linear + float(share) * (network - linear) for share in _SHARES)
            precision += [len(batch) * _average_precision(blend, truth) for blend in blends]
            papers += len(batch)
    # Of equally good shares, the nearest to the usual one.
    best = _SHARES[np.argmax(precision - 1e-9 * abs(_SHARES - scorer.network_share))]
    trust = papers / (papers + _HALF_TRUSTED)
    return round(float(trust * best + (1 - trust) * scorer.network_share), 2)


def _average_precision(logits: np.ndarray, truth: np.ndarray) -> float:
    """Over all pairs of a paper and a topic."""
    everything, right = np.sort(logits, axis=None), np.sort(logits[truth])
    as_high = len(everything) - np.searchsorted(everything, right)
    right_as_high = len(right) - np.searchsorted(right, right)
    return float(np.mean(right_as_high / as_high))
