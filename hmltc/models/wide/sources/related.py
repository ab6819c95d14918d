"""Topics that indexers give together with a paper's top candidates, or that stand beside them in the tree."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
from scipy import sparse

from hmltc.features.csr import from_entries, row_numbers, with_values
from hmltc.features.stem_vectors import Batch
from hmltc.features.topk import dot_products, sparse_matmul_topk, top_k
from hmltc.models.wide.sources.base import Candidates, CandidateSource, SearchResult, SourceData, log_scale

_PARTNERS = 200
_PROPOSALS = 20
_SMOOTHING = 2  # papers added to each topic's count, so that one chance meeting is no certainty


@dataclass(frozen=True)
class Related(CandidateSource):
    features: ClassVar = (
        "follows_top",
        "implies_top",
        "parent_of_top",
        "child_of_top",
        "sibling_of_top",
    )

    follows: sparse.csr_array  # row a, column b: P(b | a)
    implies: sparse.csr_array  # row a, column b: P(a | b)
    parents: sparse.csr_array

    @classmethod
    def fit(cls, data: SourceData) -> Self:
        together = (data.labels.T @ data.labels).tocsr()
        together.data[together.indices == row_numbers(together)] = 0
        together.eliminate_zeros()
        papers = data.papers_per_topic + _SMOOTHING
        follows = with_values(together, together.data / papers[row_numbers(together)])
        implies = with_values(together, together.data / papers[together.indices])
        parents = with_values(data.parents, np.ones(data.parents.nnz))
        return cls(top_k(follows, _PARTNERS), top_k(implies, _PARTNERS), parents)

    def search(self, batch: Batch, top: sparse.csr_array) -> SearchResult:
        return SearchResult(sparse_matmul_topk(top, self.follows, _PROPOSALS), self._describe)

    def _describe(self, candidates: Candidates) -> list[np.ndarray]:
        top = candidates.top
        pairs = candidates.pairs
        top_parents = _spread(top, self.parents)
        own_parents = candidates.top_score * np.diff(self.parents.indptr)[candidates.topic]
        siblings = dot_products(top_parents, self.parents, pairs) - own_parents
        return [
            log_scale(candidates.values_in(_spread(top, self.follows)), 0.003),
            log_scale(candidates.values_in(_spread(top, self.implies)), 0.003),
            log_scale(candidates.values_in(top_parents), 0.1),
            log_scale(dot_products(top, self.parents, pairs), 0.1),
            log_scale(siblings.clip(min=0), 0.1),
        ]


def _spread(top: sparse.csr_array, links: sparse.csr_array) -> sparse.csr_array:
    """`top @ links`, with repeated entries left unsummed."""
    linked = links[top.indices]
    weights = linked.data * np.repeat(top.data, np.diff(linked.indptr))
    return from_entries(weights, linked.indices, linked.indptr[top.indptr], links.shape[1])
