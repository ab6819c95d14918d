"""How a topic's meaning draws on its descendants and its ancestors (HierCon, Eq. 1 and 2).

Both equations are linear, so each is a sparse topics × topics matrix. They are applied in turn, since
their product is dense wherever many topics share an ancestor.
"""

import numpy as np
from scipy import sparse

from hmltc.data.taxonomy import Taxonomy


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
    inherited = sparse.diags_array(0.5 / np.maximum(counts, 1)) @ ancestors
    return (own + inherited).tocsr().astype(np.float32)
