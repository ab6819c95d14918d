"""Embeddings of terms, learned from their co-occurrence in the sample alone."""

import numpy as np
from scipy import sparse

from hmltc.features.weighting import l2_normalise, positive_pmi

_CONTEXT_TERMS = 3000
_PAPERS_PER_DIMENSION = 4


def term_vectors(
    papers: sparse.csr_array, dimensions: int, seed: int, block_terms: int = 10_000
) -> np.ndarray:
    """Terms × dimensions, from papers × terms with the commonest terms first.

    The SVD of positive pointwise mutual information, as U √S (Levy and Goldberg 2014, section 3.2). It is
    fitted to the first block of terms and the others are folded in, so memory does not grow with them.
    """
    from sklearn.utils.extmath import randomized_svd  # slow to import, and checking settings does not need it

    present = (papers > 0).astype(np.float32)
    by_term = present.T.tocsr()
    contexts = present[:, :_CONTEXT_TERMS]
    other_terms_per_paper = present.sum(axis=1) - 1
    context_totals = contexts.T @ other_terms_per_paper

    def ppmi_block(start: int) -> sparse.csr_array:
        counts = by_term[start : start + block_terms] @ contexts
        terms = start + np.arange(counts.shape[0], dtype=np.int32)
        counts.data[counts.indices == np.repeat(terms, np.diff(counts.indptr))] = 0  # Zero the diagonal.
        return positive_pmi(counts, context_totals)

    first = ppmi_block(0)
    rank = max(1, min(dimensions, papers.shape[0] // _PAPERS_PER_DIMENSION, *first.shape))
    _, singular_values, right = randomized_svd(first.toarray(), rank, n_iter=3, random_state=seed)
    projection = np.ascontiguousarray(right.T / np.sqrt(np.maximum(singular_values, 1e-6)))
    blocks = [first @ projection]
    for start in range(block_terms, papers.shape[1], block_terms):
        blocks.append(ppmi_block(start) @ projection)
    return np.vstack(blocks)


def centred(vectors: np.ndarray, reference: np.ndarray | None = None) -> np.ndarray:
    """The direction of each row from the mean direction of `reference`, or of all. Zeros stay as they are."""
    directions = l2_normalise(vectors if reference is None else reference)
    # The mean counts one more row, of zeros, so that a lone row keeps its direction.
    count = int(directions.any(axis=1).sum()) + 1
    mean = directions.sum(axis=0) / count
    return l2_normalise(l2_normalise(vectors) - mean) * vectors.any(axis=1, keepdims=True)
