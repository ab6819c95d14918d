"""Whether scores mean what they say, and how many papers they can clear without a person.

Both take two papers × topics matrices: the scores of the assigned topics, and the labels with their ancestors.
"""

from dataclasses import dataclass
from typing import Self, TypedDict

import numpy as np
from scipy import sparse

from hmltc.scoring.evaluation.counts import Counts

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


@dataclass(frozen=True)
class Coverage:
    """What comes of accepting every paper whose lowest assigned score reaches a cutoff, from the strictest down."""

    cutoff: np.ndarray
    coverage: np.ndarray  # the share of all papers that is accepted; one with no topic never is
    precision: np.ndarray  # of the accepted papers' topics
    recall: np.ndarray

    @classmethod
    def of(cls, scores: sparse.csr_array, gold: sparse.csr_array) -> Self:
        topics_per_paper = np.diff(scores.indptr)
        rows = np.flatnonzero(topics_per_paper)
        lowest = np.minimum.reduceat(scores.data, scores.indptr[rows])
        order = np.argsort(-lowest)
        lowest = lowest[order]
        ends = np.flatnonzero(np.diff(lowest, append=-1))  # No cutoff can part papers of equal score.
        counts = Counts.per_paper(gold, scores.astype(bool)).among(rows[order])
        accepted = Counts(counts.gold.cumsum(), counts.assigned.cumsum(), counts.right.cumsum()).among(ends)
        figures = accepted.scores()
        return cls(lowest[ends], (ends + 1) / len(topics_per_paper), figures["precision"], figures["recall"])

    def at(self, precision: float) -> dict[str, float] | None:
        """The point of the widest coverage with this precision, if any has it."""
        reached = np.flatnonzero(self.precision >= precision)
        return self._point(reached[-1]) if len(reached) else None

    def points(self, most: int = 200) -> list[dict[str, float]]:
        """The curve at even steps of coverage."""
        if not len(self.coverage):
            return []
        steps = np.linspace(0, self.coverage[-1], most + 1)[1:]
        return [self._point(index) for index in np.unique(np.searchsorted(self.coverage, steps))]

    def _point(self, index: int) -> dict[str, float]:
        return {name: float(values[index]) for name, values in vars(self).items()}
