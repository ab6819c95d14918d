"""Precision, recall and F1 from counts."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse


@dataclass(frozen=True)
class Counts:
    """For each topic, or each paper: the true pairs of paper and topic, the assigned ones, and those in both."""

    gold: np.ndarray
    assigned: np.ndarray
    right: np.ndarray

    @classmethod
    def per_topic(cls, gold: sparse.csr_array, assigned: sparse.csr_array) -> Self:
        return cls(gold.sum(axis=0), assigned.sum(axis=0), gold.multiply(assigned).sum(axis=0))

    @classmethod
    def per_paper(cls, gold: sparse.csr_array, assigned: sparse.csr_array) -> Self:
        return cls(gold.sum(axis=1), assigned.sum(axis=1), gold.multiply(assigned).sum(axis=1))

    def among(self, selection: np.ndarray) -> "Counts":
        return Counts(self.gold[selection], self.assigned[selection], self.right[selection])

    def scores(self) -> dict[str, np.ndarray]:
        return {
            "precision": ratio(self.right, self.assigned),
            "recall": ratio(self.right, self.gold),
            "f1": ratio(2 * self.right, self.gold + self.assigned),
        }

    def micro(self, prefix: str = "micro") -> dict[str, float]:
        pooled = Counts(self.gold.sum(), self.assigned.sum(), self.right.sum())
        return {f"{prefix}_{name}": float(value) for name, value in pooled.scores().items()}

    def macro(self) -> dict[str, float]:
        return {f"macro_{name}": mean(values) for name, values in self.scores().items()}

    def averages(self) -> dict[str, float]:
        return self.micro() | self.macro()


def ratio(part: ArrayLike, whole: ArrayLike) -> np.ndarray:
    """A ratio of counts, and 0 where there is nothing to count."""
    return np.divide(part, np.where(np.equal(whole, 0), 1, whole))


def mean(values: np.ndarray) -> float:
    """The mean, and 0 for no values."""
    return float(ratio(values.sum(), len(values)))
