"""The cosine between a paper and the sum of each topic's training papers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
from scipy import sparse

from hmltc.features.csr import row_maxima, row_numbers, values_at, with_values
from hmltc.features.mapped import rounded
from hmltc.features.stem_vectors import Batch
from hmltc.features.topk import sparse_matmul_topk, top_k
from hmltc.features.weighting import l2_normalise
from hmltc.models.counting import KeyedRows
from hmltc.models.wide.sources.base import (
    Attributions,
    Candidates,
    CandidateSource,
    KeyedTally,
    LabelledBatch,
    SearchResult,
    SourceData,
    log_scale,
    within_bytes,
)

_SHARE_OF_MODEL = 0.08
_TERMS_PER_TOPIC = 500
_TOPICS_PER_TERM = 80
_SCORED = 100
_PROPOSALS = 20
_FREQUENCY_POWER = 0.1  # A rare topic's centroid is sharper, and would otherwise crowd out the common ones.


@dataclass(frozen=True)
class Centroids(CandidateSource):
    features: ClassVar = ("cosine", "log_cosine", "best_cosine")

    postings: sparse.csr_array  # terms × topics

    @classmethod
    def tallies(cls) -> dict[str, KeyedTally]:
        return {"centroids": KeyedTally(_vector_sums, _TERMS_PER_TOPIC, 4 * _SHARE_OF_MODEL)}

    @classmethod
    def fit(cls, data: SourceData) -> Self:
        centroids = l2_normalise(data.sums("centroids", len(data.terms)).by_number(data.topics))
        postings = centroids.T.tocsr()
        weighted = postings.data * data.papers_per_topic[postings.indices] ** _FREQUENCY_POWER
        return cls(
            within_bytes(
                top_k(rounded(with_values(postings, weighted)), _TOPICS_PER_TERM),
                _SHARE_OF_MODEL * data.max_bytes,
            )
        )

    def search(self, batch: Batch, earlier: Sequence[SearchResult]) -> SearchResult:
        scores = sparse_matmul_topk(batch.heaviest_terms, self.postings, _SCORED)

        def describe(candidates: Candidates) -> list[np.ndarray]:
            cosines = candidates.values_in(scores)
            return [cosines, log_scale(cosines, 0.02), row_maxima(scores, scores.data)[candidates.paper]]

        return SearchResult(
            top_k(scores, _PROPOSALS), describe, quick_scores=lambda found: found.values_in(scores)
        )

    def attribute(self, batch: Batch, asked: sparse.csr_array) -> Attributions:
        """Each term's part of the cosine, shared among its occurrences."""
        found = batch.occurrences(len(batch.terms))
        values = values_at(batch.vectors, found.paper, found.term) / found.repeats
        pairs = asked[found.paper]
        each = row_numbers(pairs)
        weights = values[each] * values_at(self.postings, found.term[each], pairs.indices)
        return Attributions(found.first[each], found.last[each], pairs.indices, weights)


def _vector_sums(given: LabelledBatch) -> KeyedRows:
    topics, papers = KeyedRows.of(given.labels.T.tocsr())
    return KeyedRows(topics, sparse_matmul_topk(papers, given.batch.vectors, 2 * _TERMS_PER_TOPIC))
