"""The score at which each topic is assigned, chosen on dev papers for the best F1.

The cut that happens to be best on a topic's few dev papers is noisy. For calibrated scores, the best
threshold is half the best F1 (Lipton, Elkan and Naryanaswamy 2014), which is far steadier. So that
estimate leads, and a topic's own cut takes over as its papers grow many.
"""

import numpy as np

from hmltc.features.csr import Matrix
from hmltc.scoring.decisions.decider import FLOOR
from hmltc.scoring.decisions.dev_scores import DevScores

_PRIOR_F1 = 0.7
_PRIOR_PAPERS = 10  # The prior F1 counts as much as this many dev papers.
_OWN_F1_WEIGHT = 0.85
_CUT_PAPERS = 1000  # With this many dev papers, a topic's own cut counts as much as the steady estimate.


def tune_thresholds(scores: Matrix, truth: Matrix, is_pooled: np.ndarray | None = None) -> np.ndarray:
    """A float32 threshold for each topic, from calibrated dev scores and the truth, both papers × topics.

    The topics that `is_pooled` marks are tuned as if they were one, which is for their micro-F1.
    """
    dev = DevScores.of(scores, truth)
    if is_pooled is None:
        is_pooled = np.zeros(len(dev.positives), dtype=bool)
    separate = np.flatnonzero(~is_pooled)
    papers = np.append(dev.positives[separate], dev.positives[is_pooled].sum())
    groups = [*map(dev.of_topic, separate.tolist()), dev.of_topics(is_pooled)]
    cuts, seen = np.array([_best_cut(*group, count) for group, count in zip(groups, papers, strict=True)]).T
    expected = np.array([_expected_f1(group_scores) for group_scores, _ in groups])

    mean_f1 = (seen @ papers + _PRIOR_F1 * _PRIOR_PAPERS) / (papers.sum() + _PRIOR_PAPERS)
    own_weight = _OWN_F1_WEIGHT * (papers > 0)  # A topic with no dev paper has no F1 of its own.
    steady = (mean_f1 + ((seen + expected) / 2 - mean_f1) * own_weight) / 2
    tuned = np.maximum(steady + (cuts - steady) * papers / (papers + _CUT_PAPERS), FLOOR)

    thresholds = np.full(len(is_pooled), tuned[-1], dtype=np.float32)
    thresholds[separate] = tuned[:-1]
    return thresholds


def _expected_f1(scores: np.ndarray) -> float:
    """The best F1 if the scores are true probabilities. Unlike the F1 seen, luck cannot raise it."""
    hits = np.cumsum(np.sort(scores[scores >= FLOOR])[::-1])
    assigned = np.arange(1, len(hits) + 1)
    return float(np.max(2 * hits / (assigned + scores.sum()), initial=0))


def _best_cut(scores: np.ndarray, is_true: np.ndarray, positives: int) -> tuple[float, float]:
    """The threshold with the best F1, midway between two scores, and that F1."""
    candidates = np.flatnonzero(scores >= FLOOR)
    if not is_true[candidates].any():
        return _PRIOR_F1 / 2, 0.0
    order = candidates[np.argsort(-scores[candidates], kind="stable")]
    ordered = np.append(scores[order], FLOOR)
    f1 = 2 * np.cumsum(is_true[order]) / (np.arange(1, len(order) + 1) + positives)
    f1[:-1][ordered[1:-1] == ordered[:-2]] = 0  # No threshold falls between equal scores.
    best = f1.argmax()
    return float(ordered[best] + ordered[best + 1]) / 2, float(f1[best])
