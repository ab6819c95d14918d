"""The cosine between a paper and the sum of each topic's training papers."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
from scipy import sparse

from hmltc.features.csr import row_maxima, with_values
from hmltc.features.stem_vectors import Batch
from hmltc.features.topk import sparse_matmul_topk, top_k
from hmltc.features.weighting import l2_normalise
from hmltc.models.wide.sources.base import Candidates, CandidateSource, SearchResult, SourceData, log_scale

_TERMS_PER_TOPIC = 500
_TOPICS_PER_TERM = 100
_SCORED = 100
_PROPOSALS = 20
_FREQUENCY_POWER = 0.1  # A rare topic's centroid is sharper, and would otherwise crowd out the common ones.


@dataclass(frozen=True)
class Centroids(CandidateSource):
    features: ClassVar = ("cosine", "log_cosine", "best_cosine")

    postings: sparse.csr_array  # terms × topics

    @classmethod
    def fit(cls, data: SourceData) -> Self:
        centroids = l2_normalise(sparse_matmul_topk(data.labels.T.tocsr(), data.vectors, _TERMS_PER_TOPIC))
        postings = centroids.T.tocsr()
        weighted = postings.data * data.papers_per_topic[postings.indices] ** _FREQUENCY_POWER
        return cls(top_k(with_values(postings, weighted), _TOPICS_PER_TERM))

    def search(self, batch: Batch, top: sparse.csr_array) -> SearchResult:
        scores = sparse_matmul_topk(batch.heaviest_terms, self.postings, _SCORED)

        def describe(candidates: Candidates) -> list[np.ndarray]:
            cosines = candidates.values_in(scores)
            return [cosines, log_scale(cosines, 0.02), row_maxima(scores, scores.data)[candidates.paper]]

        return SearchResult(top_k(scores, _PROPOSALS), describe)
