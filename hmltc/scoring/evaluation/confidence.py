"""Whether scores mean what they say. Each measure takes papers × topics: the given topics' scores, and the truth."""

from typing import TypedDict

import numpy as np
from scipy import sparse

BINS = 10


class ReliabilityBin(TypedDict):
    assigned: int
    score: float
    precision: float


def reliability(scores: sparse.csr_array, gold: sparse.csr_array) -> list[ReliabilityBin]:
    """For each tenth of the scale that has assignments: their number, mean score, and the share that is right."""
    right = scores.multiply(gold).tocsr()
    assigned = np.bincount(_bins(scores.data), minlength=BINS)
    hits = np.bincount(_bins(right.data), minlength=BINS)
    score_sums = np.bincount(_bins(scores.data), scores.data, BINS)
    return [
        {
            "assigned": int(assigned[bin_]),
            "score": float(score_sums[bin_] / assigned[bin_]),
            "precision": float(hits[bin_] / assigned[bin_]),
        }
        for bin_ in np.flatnonzero(assigned)
    ]


def calibration_error(scores: sparse.csr_array, gold: sparse.csr_array) -> float:
    """Expected calibration error (Guo et al. 2017, equation 3) among the assigned topics; 0 if there are none."""
    gaps = (bin_["assigned"] * abs(bin_["score"] - bin_["precision"]) for bin_ in reliability(scores, gold))
    return sum(gaps) / max(scores.nnz, 1)


def _bins(scores: np.ndarray) -> np.ndarray:
    return np.minimum((scores * BINS).astype(int), BINS - 1)
