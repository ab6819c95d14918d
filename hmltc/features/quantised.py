"""A table of weights with a row for each term, stored at one byte a weight."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import sparse

from hmltc.core.compiled import aligned_zeros, read_only
from hmltc.features import kernels
from hmltc.features.csr import kernel_arrays


@dataclass(frozen=True)
class QuantisedTable:
    """Int8 rows for the first terms of a vocabulary. A weight is its row's scale times the stored integer."""

    rows: np.ndarray
    scales: np.ndarray

    @classmethod
    def quantise(cls, weights: np.ndarray) -> Self:
        largest = np.maximum(weights.max(axis=1), -weights.min(axis=1))
        scales = np.maximum(largest / 127, 1e-12)
        scaled = weights / scales[:, None]
        np.rint(scaled, out=scaled)
        return cls(scaled.astype(np.int8), scales)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.rows.shape

    def __getitem__(self, rows: slice | np.ndarray) -> np.ndarray:
        """These rows as floats."""
        return self.rows[rows] * self.scales[rows, None]

    def aligned(self) -> Self:
        """With the rows copied to the start of a cache line, and to memory that NumPy asks to have in huge pages."""
        rows = aligned_zeros(self.rows.shape, np.int8)
        rows[:] = self.rows
        return replace(self, rows=rows)

    def weighted_rows(self, terms: np.ndarray, values: np.ndarray) -> np.ndarray:
        """The summands of one paper's weighted sum: a row for each term, of zeros for a term past the table."""
        clipped = terms.clip(max=len(self.rows) - 1)
        has_row = terms == clipped
        return self[clipped] * (values * has_row)[:, None]

    def weighted_sums(self, vectors: sparse.csr_array) -> np.ndarray:
        """`vectors @ weights`, without ever converting the whole table to floats."""
        sums = np.zeros((vectors.shape[0], self.rows.shape[1]), np.float32)
        kernels.weighted_sums(*kernel_arrays(vectors), read_only(self.rows), read_only(self.scales), sums)
        return sums
