"""The score at which each topic is assigned, chosen on dev papers for the best F1."""

from typing import Any

import numpy as np

LOWEST = 0.02
_USUAL = 0.35
_HALF_TRUSTED = 60  # With this many dev papers, a topic's own threshold and the shared one count the same.


def tune_thresholds(scores: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """A threshold per topic from calibrated dev scores, pulled to a shared one where papers are few."""
    papers = truth.sum(axis=0)
    own = np.array([_best_cut(scores[:, topic], truth[:, topic]) for topic in range(len(papers))])
    shared = np.median(own[papers >= 5]) if (papers >= 5).any() else _USUAL
    shared = _pulled(shared, _USUAL, papers[papers >= 5].sum())
    return np.maximum(_pulled(own, shared, papers), LOWEST).astype(np.float32)


def _pulled(own: Any, shared: float, papers: Any) -> Any:
    return shared + (own - shared) * papers / (papers + _HALF_TRUSTED)


def _best_cut(scores: np.ndarray, truth: np.ndarray) -> float:
    candidates = np.flatnonzero(scores >= LOWEST)
    if not truth[candidates].any():
        return _USUAL
    order = candidates[np.argsort(-scores[candidates], kind="stable")]
    ordered = np.append(scores[order], LOWEST)
    f1 = np.cumsum(truth[order]) / (np.arange(1, len(order) + 1) + truth.sum())
    f1[:-1][ordered[1:-1] == ordered[:-2]] = 0
    best = f1.argmax()
    return float(ordered[best] + ordered[best + 1]) / 2
