"""Topics that indexers give together with a paper's top candidates, or that stand beside them in the tree."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
from scipy import sparse

from hmltc.features.csr import row_numbers, with_values
from hmltc.features.mapped import rounded
from hmltc.features.stem_vectors import Batch
from hmltc.features.topk import dot_products, sparse_matmul_topk, top_k
from hmltc.models.counting import KeyedRows
from hmltc.models.wide.sources.base import (
    Candidates,
    CandidateSource,
    KeyedTally,
    LabelledBatch,
    SearchResult,
    SourceData,
    log_scale,
    top_candidates,
    within_bytes,
)

_SHARE_OF_MODEL = 0.04
_PARTNERS = 60
_COUNTED_PARTNERS = 500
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
    def tallies(cls) -> dict[str, KeyedTally]:
        def together(given: LabelledBatch) -> KeyedRows:
            return KeyedRows.of((given.labels.T @ given.labels).tocsr())

        return {"together": KeyedTally(together, _COUNTED_PARTNERS, 4 * _SHARE_OF_MODEL)}

    @classmethod
    def fit(cls, data: SourceData) -> Self:
        # A common topic's row is cut, but its rare partners have the same counts in theirs.
        counts = data.sums("together", data.topics).by_number(data.topics).sorted_indices()
        together = counts.maximum(counts.T).tocsr()
        together.data[together.indices == row_numbers(together)] = 0
        together.eliminate_zeros()
        papers = data.papers_per_topic + _SMOOTHING
        follows = with_values(together, together.data / papers[row_numbers(together)])
        implies = with_values(together, together.data / papers[together.indices])
        parents = with_values(data.parents, np.ones(data.parents.nnz))
        max_bytes = _SHARE_OF_MODEL / 2 * data.max_bytes
        follows = within_bytes(rounded(top_k(follows, _PARTNERS)), max_bytes)
        implies = within_bytes(rounded(top_k(implies, _PARTNERS)), max_bytes)
        return cls(follows, implies, parents)

    def search(self, batch: Batch, earlier: Sequence[SearchResult]) -> SearchResult:
        return SearchResult(
            sparse_matmul_topk(
                top_candidates(earlier, (len(batch), self.follows.shape[1])), self.follows, _PROPOSALS
            ),
            self._describe,
        )

    def _describe(self, candidates: Candidates) -> list[np.ndarray]:
        top = candidates.top
        pairs = candidates.pairs
        top_parents = top @ self.parents
        own_parents = candidates.top_score * np.diff(self.parents.indptr)[candidates.topic]
        siblings = dot_products(top_parents, self.parents, pairs) - own_parents
        return [
            log_scale(candidates.through(top, self.follows)[0], 0.003),
            log_scale(candidates.through(top, self.implies)[0], 0.003),
            log_scale(candidates.values_in(top_parents), 0.1),
            log_scale(dot_products(top, self.parents, pairs), 0.1),
            log_scale(siblings.clip(min=0), 0.1),
        ]
