"""Whether one model is better than another: over seeds, or over the papers that both have scored."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

_ROUNDS = 9999


def paired_t_test(one: Sequence[float], other: Sequence[float]) -> float | None:
    """The two-sided p-value of SciHTC's test (Sadat and Caragea 2022, Table 4), for figures paired by seed.

    None where the differences do not vary, as with one seed or with recipes that ignore it: nothing then
    says how great a difference chance could make.
    """
    from scipy.stats import ttest_rel

    differences = np.subtract(one, other)
    if len(differences) < 2 or np.ptp(differences) < 1e-12:
        return None
    return float(ttest_rel(one, other).pvalue)


@dataclass(frozen=True)
class Tallies:
    """The terms of micro-F1, for each paper."""

    right: np.ndarray  # assigned and true
    size: np.ndarray  # true, plus assigned

    @classmethod
    def of(cls, gold: sparse.csr_array, assigned: sparse.csr_array) -> "Tallies":
        return cls(gold.multiply(assigned).sum(axis=1), gold.sum(axis=1) + assigned.sum(axis=1))

    @property
    def micro_f1(self) -> float:
        return float(_f1(self.right.sum(), self.size.sum()))


def randomisation_test(one: Tallies, other: Tallies, *, two_sided: bool = False) -> float:
    """How often `one` leads in micro-F1 by as much, if the models' answers are swapped at random for each
    paper (approximate randomisation; Yeh 2000). The same tallies always give the same p-value."""
    gaps = np.stack([one.right - other.right, one.size - other.size], axis=1)
    # Papers with the same gaps are interchangeable, so it is enough to draw how many of them are swapped.
    kinds, papers = np.unique(gaps, axis=0, return_counts=True)
    swapped = np.random.default_rng(0).binomial(papers, 0.5, (_ROUNDS, len(papers)))
    right, size = (swapped @ kinds).T
    leads = _f1(one.right.sum() - right, one.size.sum() - size)
    leads -= _f1(other.right.sum() + right, other.size.sum() + size)
    lead = one.micro_f1 - other.micro_f1
    as_great = np.abs(leads) >= abs(lead) - 1e-12 if two_sided else leads >= lead - 1e-12
    return (1 + int(as_great.sum())) / (1 + _ROUNDS)


def _f1(right: np.ndarray, size: np.ndarray) -> np.ndarray:
    return 2 * right / np.maximum(size, 1)
