"""Vectors from co-occurrence counts, and each vector's nearest neighbours."""

import numpy as np
from scipy import sparse

from hmltc.features.matrices import positive_pmi

_SMOOTHING = 0.75
_BLOCK_ROWS = 256
_BUCKETS = 512


def ppmi_embeddings(cooccurrences: sparse.sparray, dimensions: int, seed: int = 0) -> np.ndarray:
    """Unit rows from the SVD of positive PMI, which skip-gram factorises too (Levy and Goldberg 2014).

    Columns are ordered by singular value, and are zero past the matrix's rank.
    """
    from sklearn.utils.extmath import randomized_svd  # slow to import, and prediction never needs it

    matrix = smoothed_ppmi(cooccurrences)
    vectors = np.zeros((matrix.shape[0], dimensions), np.float32)
    if matrix.nnz:
        rank = min(dimensions, *matrix.shape)
        _, singular_values, right = randomized_svd(matrix, rank, n_iter=3, random_state=seed)
        is_nonzero = singular_values > 1e-5 * singular_values[0]
        # U times the root of S, by way of V, so that an empty row stays exactly zero.
        projection = right[is_nonzero].T / np.sqrt(singular_values[is_nonzero])
        vectors[:, : is_nonzero.sum()] = matrix @ projection
    return unit_rows(vectors)


def smoothed_ppmi(cooccurrences: sparse.sparray) -> sparse.csr_array:
    """Positive PMI, with the contexts' distribution smoothed (Levy, Goldberg and Dagan 2015, Eq. 3)."""
    counts = sparse.csr_array(cooccurrences, dtype=np.float32, copy=True)
    counts.sum_duplicates()
    return positive_pmi(counts, counts.sum(axis=0) ** _SMOOTHING)


def unit_rows(vectors: np.ndarray) -> np.ndarray:
    """Rows of length 1. A row of zeros gets a random direction of its own, the same each time."""
    vectors = vectors.astype(np.float32)
    empty = ~vectors.any(axis=1)
    vectors[empty] = np.random.default_rng(0).standard_normal((empty.sum(), vectors.shape[1]))
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def nearest(vectors: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """For each unit row, the `count` other rows nearest to it (or all, if fewer), and their cosines. Exact."""
    count = max(0, min(count, len(vectors) - 1))
    rows = np.zeros((len(vectors), count), np.int32)
    cosines = np.zeros((len(vectors), count), np.float32)
    if not count:
        return rows, cosines
    for start in range(0, len(vectors), _BLOCK_ROWS):
        block = slice(start, start + _BLOCK_ROWS)
        similar = vectors[block] @ vectors.T
        np.fill_diagonal(similar[:, block], -np.inf)
        rows[block], cosines[block] = _largest(similar, count)
    return rows, cosines


def _largest(values: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The columns and values of the `count` largest entries of each row, the largest first."""
    height, width = values.shape
    # The maxima of a few hundred buckets give a floor that few values pass, and only those are sorted.
    buckets = min(width, max(_BUCKETS, count))
    maxima = values[:, : width - width % buckets].reshape(height, -1, buckets).max(axis=1)
    floor = np.partition(maxima, -count, axis=1)[:, -count, None]
    row, column = np.divmod(np.flatnonzero(values >= floor), width)
    order = np.lexsort((-values[row, column], row))
    row_starts = np.searchsorted(row, np.arange(height))
    best = order[row_starts[:, None] + np.arange(count)]
    return column[best], values[row[best], column[best]]
