"""Vectors for terms, learned from the sample alone: terms are close when they keep the same company."""

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import randomized_svd

_CONTEXTS = 3000
_BLOCK_TERMS = 10_000
_PAPERS_PER_DIMENSION = 4


def term_vectors(papers: sparse.csr_array, dimensions: int, seed: int) -> np.ndarray:
    """Terms × dimensions, from papers × terms with the commonest terms first.

    The SVD of positive pointwise mutual information, as U √S (Levy and Goldberg 2014, section 3.2). It is
    fitted to the first block of terms and the others are folded in, so memory does not grow with them.
    """
    present = (papers > 0).astype(np.float32)
    by_term, contexts = present.T.tocsr(), present[:, :_CONTEXTS]
    context_totals = contexts.T @ (present.sum(axis=1) - 1)
    first = _ppmi(by_term, contexts, context_totals, 0)
    rank = max(1, min(dimensions, papers.shape[0] // _PAPERS_PER_DIMENSION, *first.shape))
    _, sizes, axes = randomized_svd(first.toarray(), rank, n_iter=3, random_state=seed)
    basis = np.ascontiguousarray(axes.T / np.sqrt(np.maximum(sizes, 1e-6)))
    starts = range(_BLOCK_TERMS, papers.shape[1], _BLOCK_TERMS)
    later = (_ppmi(by_term, contexts, context_totals, start) @ basis for start in starts)
    return np.vstack([first @ basis, *later])


def _ppmi(
    by_term: sparse.csr_array, contexts: sparse.csr_array, context_totals: np.ndarray, start: int
) -> sparse.csr_array:
    """One block of terms × contexts. A term is not its own company."""
    counts = by_term[start : start + _BLOCK_TERMS] @ contexts
    sizes = np.diff(counts.indptr)
    counts.data[counts.indices == np.repeat(start + np.arange(len(sizes), dtype=np.int32), sizes)] = 0
    context_shares = context_totals / max(context_totals.sum(), 1)
    expected = np.repeat(counts.sum(axis=1), sizes) * context_shares[counts.indices]
    counts.data = np.log(np.maximum(counts.data / np.maximum(expected, 1e-12), 1))
    counts.eliminate_zeros()
    return counts


def unit(vectors: np.ndarray) -> np.ndarray:
    """Rows of length 1. A row of zeros stays as it is."""
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-9)


def centred(vectors: np.ndarray, among: np.ndarray | None = None) -> np.ndarray:
    """The direction of each row from the mean direction of `among`, or of all. Zeros stay as they are."""
    others = unit(vectors if among is None else among)
    # As if there were one more row, of zeros: a lone row keeps its direction.
    mean = others.sum(axis=0) / (int(others.any(axis=1).sum()) + 1)
    return unit(unit(vectors) - mean) * vectors.any(axis=1, keepdims=True)
