"""Vectors from co-occurrence counts."""

import numpy as np
from scipy import sparse

from hmltc.features.weighting import l2_normalise, positive_pmi

_SMOOTHING = 0.75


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
    return as_directions(vectors)


def smoothed_ppmi(cooccurrences: sparse.sparray) -> sparse.csr_array:
    """Positive PMI, with the contexts' distribution smoothed (Levy, Goldberg and Dagan 2015, Eq. 3)."""
    counts = sparse.csr_array(cooccurrences, dtype=np.float32, copy=True)
    counts.sum_duplicates()
    return positive_pmi(counts, counts.sum(axis=0) ** _SMOOTHING)


def as_directions(vectors: np.ndarray) -> np.ndarray:
    """`l2_normalise`, but a row of zeros gets a random direction of its own, the same each time."""
    vectors = vectors.astype(np.float32)
    empty = ~vectors.any(axis=1)
    vectors[empty] = np.random.default_rng(0).standard_normal((empty.sum(), vectors.shape[1]))
    return l2_normalise(vectors)
