"""Whether scores mean what they say, and how many papers they can clear without a person.

Both take two papers × topics matrices: the scores of the assigned topics, and the labels with their ancestors.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse

BINS = 10


def reliability(scores: sparse.csr_array, gold: sparse.csr_array) -> list[dict[str, Any]]:
    """For each tenth of the scale that has assignments: their number, mean score, and the share that is right."""
    right = scores.multiply(gold).tocsr()
    given, hits = (np.bincount(_bins(matrix.data), minlength=BINS) for matrix in (scores, right))
    sums = np.bincount(_bins(scores.data), scores.data, BINS)
    return [
        {
            "assigned": int(given[b]),
            "score": float(sums[b] / given[b]),
            "precision": float(hits[b] / given[b]),
        }
        for b in np.flatnonzero(given)
    ]


def calibration_error(scores: sparse.csr_array, gold: sparse.csr_array) -> float:
    """Expected calibration error (Guo et al. 2017, equation 3) among the assigned topics; 0 if there are none."""
    gaps = (bin_["assigned"] * abs(bin_["score"] - bin_["precision"]) for bin_ in reliability(scores, gold))
    return sum(gaps) / max(scores.nnz, 1)


def _bins(scores: np.ndarray) -> np.ndarray:
    return np.minimum((scores * BINS).astype(int), BINS - 1)


@dataclass(frozen=True)
class Coverage:
    """What comes of accepting every paper whose lowest assigned score reaches a cutoff, from the strictest down."""

    cutoff: np.ndarray
    coverage: np.ndarray  # the share of all papers that is accepted; one with no topic never is
    precision: np.ndarray  # of the accepted papers' topics
    recall: np.ndarray

    @classmethod
    def of(cls, scores: sparse.csr_array, gold: sparse.csr_array) -> Self:
        given = np.diff(scores.indptr)
        rows = np.flatnonzero(given)
        lowest = np.minimum.reduceat(scores.data, scores.indptr[rows])
        order = np.argsort(-lowest)
        rows, lowest = rows[order], lowest[order]
        ends = np.flatnonzero(np.diff(lowest, append=-1))  # No cutoff can part papers of equal score.
        right, assigned, wanted = (
            counts[rows].cumsum()[ends]
            for counts in (scores.astype(bool).multiply(gold).sum(axis=1), given, gold.sum(axis=1))
        )
        return cls(lowest[ends], (ends + 1) / len(given), right / assigned, right / np.maximum(wanted, 1))

    def at(self, precision: float) -> dict[str, float] | None:
        """The point of the widest coverage with this precision, if any has it."""
        reached = np.flatnonzero(self.precision >= precision)
        return self._point(reached[-1]) if len(reached) else None

    def points(self, most: int = 200) -> list[dict[str, float]]:
        """The curve at even steps of coverage."""
        if not len(self.coverage):
            return []
        steps = np.linspace(0, self.coverage[-1], most + 1)[1:]
        return [self._point(place) for place in np.unique(np.searchsorted(self.coverage, steps))]

    def _point(self, place: int) -> dict[str, float]:
        return {name: float(values[place]) for name, values in vars(self).items()}
