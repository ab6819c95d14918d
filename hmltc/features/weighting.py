"""From counts to weights: normalised rows, TF-IDF and positive pointwise mutual information."""

from typing import TypeVar

import numpy as np
from scipy import sparse

from hmltc.features.csr import row_maxima, row_numbers, row_sums, with_values

Rows = TypeVar("Rows", np.ndarray, sparse.csr_array)


def l2_normalise(rows: Rows) -> Rows:
    """Rows of length 1. A row of zeros stays as it is."""
    if isinstance(rows, np.ndarray):
        return rows / np.maximum(np.linalg.norm(rows, axis=-1, keepdims=True), 1e-12)
    lengths = np.sqrt(row_sums(rows, rows.data * rows.data))
    return with_values(rows, rows.data / np.repeat(np.maximum(lengths, 1e-12), np.diff(rows.indptr)))


def l1_normalise(matrix: sparse.csr_array) -> sparse.csr_array:
    """Rows that sum to 1, or are empty, from values that are not negative. Stored zeros are dropped."""
    factors = 1 / np.maximum(matrix.sum(axis=1), 1e-30)
    return (sparse.diags_array(factors) @ matrix).tocsr()


def row_softmax(matrix: sparse.csr_array, sharpness: float = 1) -> sparse.csr_array:
    """The softmax of `sharpness` times each row's entries."""
    row = row_numbers(matrix)
    weights = np.exp(np.float32(sharpness) * (matrix.data - row_maxima(matrix, matrix.data)[row]))
    return with_values(matrix, weights / row_sums(matrix, weights)[row])


def idf(counts: np.ndarray, texts: int) -> np.ndarray:
    """Smoothed inverse document frequency, from how many of the texts have each term."""
    return (1 + np.log((1 + texts) / (1 + counts))).astype(np.float32)


def tfidf(counts: sparse.csr_array, weights: np.ndarray) -> sparse.csr_array:
    """Sublinear TF-IDF of unit length.

    `Vocabulary.vectors` has the same formula fused with its counting, and the tests hold it to this one.
    """
    return l2_normalise(with_values(counts, (1 + np.log(counts.data)) * weights[counts.indices]))


def positive_pmi(counts: sparse.csr_array, context_totals: np.ndarray) -> sparse.csr_array:
    """Positive pointwise mutual information, from float counts of terms × contexts.

    `context_totals` is proportional to each context's probability. It is an argument so that the caller can
    smooth it, or pass a block of the terms at a time.
    """
    matrix = counts.copy()
    matrix.eliminate_zeros()
    matrix.data /= np.repeat(matrix.sum(axis=1), np.diff(matrix.indptr))
    matrix.data *= context_totals.sum() / context_totals.take(matrix.indices)
    np.log(np.maximum(matrix.data, 1), out=matrix.data)
    matrix.eliminate_zeros()
    return matrix
