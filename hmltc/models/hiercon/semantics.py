"""How a topic's meaning draws on its descendants and its ancestors (HierCon, Eq. 1 and 2).

Both equations are linear, so each is a sparse topics × topics matrix. They are applied in turn, since
their product is dense wherever many topics share an ancestor.
"""

import numpy as np
from scipy import sparse

from hmltc.taxonomy import Taxonomy


def aggregation(taxonomy: Taxonomy) -> sparse.csr_array:
    """Eq. 1: times the basic semantics, it gives the mean of a topic's own and its children's aggregates."""
    own = sparse.diags_array(1 / (1 + np.diff(taxonomy.children.indptr)), format="csr")
    matrix = own
    for _ in range(taxonomy.depth - 1):
        matrix = own + own @ taxonomy.children @ matrix
    return matrix.astype(np.float32)


def path(taxonomy: Taxonomy) -> sparse.csr_array:
    """Eq. 2 and footnote 5: half a topic's own aggregate, and half the mean of its ancestors'."""
    ancestors = (taxonomy.parents @ taxonomy.lineage).astype(np.float32)
    counts = ancestors.sum(axis=1)
    own = sparse.diags_array(np.where(counts > 0, 0.5, 1))
    return (own + sparse.diags_array(0.5 / np.maximum(counts, 1)) @ ancestors).tocsr().astype(np.float32)


def with_descendants(shares: np.ndarray, taxonomy: Taxonomy) -> np.ndarray:
    """From the chance that a topic is a paper's place to the chance that the paper is under the topic."""
    return np.ascontiguousarray(np.minimum(shares @ taxonomy.lineage, 1), dtype=np.float32)


def unit_sums(matrix: sparse.csr_array) -> sparse.csr_array:
    """Each row scaled to a sum of 1, unless it is empty."""
    return (sparse.diags_array(1 / np.maximum(matrix.sum(axis=1), 1e-30)) @ matrix).tocsr()
