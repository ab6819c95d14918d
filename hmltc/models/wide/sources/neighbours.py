"""The nearest training papers vote for their labels."""

from dataclasses import dataclass
from functools import partial
from typing import ClassVar, Self

import numpy as np
import pyarrow as pa
from scipy import sparse

from hmltc.features.csr import from_entries, row_maxima, row_numbers, row_sums, with_values
from hmltc.features.stem_vectors import Batch
from hmltc.features.topk import dot_products, sparse_matmul_topk, top_k
from hmltc.models.wide.sources.base import Candidates, CandidateSource, SearchResult, SourceData, log_scale

_PAPERS_PER_TERM = 200
_SHORTLIST = 60
_NEIGHBOURS = 40
_PROPOSALS = 40


@dataclass(frozen=True)
class Neighbours(CandidateSource):
    features: ClassVar = (
        "votes",
        "vote_share",
        "sharp_vote_share",
        "neighbours",
        "split_votes",
        "nearest",
        "nearest_gap",
        "best_cosine",
        "best_votes",
        "labels_per_paper",
    )

    postings: sparse.csr_array  # terms × the papers in which each term is heaviest
    vectors: sparse.csr_array
    labels: sparse.csr_array
    ids: pa.Array

    @classmethod
    def fit(cls, data: SourceData) -> Self:
        postings = top_k(data.vectors.T.tocsr(), _PAPERS_PER_TERM)
        return cls(postings, data.vectors, data.labels, data.ids)

    def nearest(self, batch: Batch) -> sparse.csr_array:
        """Papers × training papers: the cosines. The pruned postings give a shortlist, which is scored in full."""
        shortlist = sparse_matmul_topk(batch.heaviest_terms, self.postings, _SHORTLIST)
        cosines = dot_products(batch.vectors, self.vectors, shortlist)
        return top_k(with_values(shortlist, cosines), _NEIGHBOURS)

    def search(self, batch: Batch, top: sparse.csr_array) -> SearchResult:
        nearest = self.nearest(batch)
        votes = sparse_matmul_topk(with_values(nearest, nearest.data**2), self.labels, _PROPOSALS)
        total = row_sums(nearest, nearest.data**2)[row_numbers(votes)]
        return SearchResult(
            votes, partial(self._describe, nearest), with_values(votes, votes.data / total / 2)
        )

    def _describe(self, nearest: sparse.csr_array, candidates: Candidates) -> list[np.ndarray]:
        paper = candidates.paper
        voted = self.labels[nearest.indices]
        label_counts = np.diff(voted.indptr)
        # A row for each paper, with an entry for each label of each of its neighbours.
        neighbour_labels = from_entries(
            voted.data, voted.indices, voted.indptr[nearest.indptr], voted.shape[1]
        )

        def votes_by(weights: np.ndarray) -> np.ndarray:
            return candidates.values_in(with_values(neighbour_labels, np.repeat(weights, label_counts)))

        def total(weights: np.ndarray) -> np.ndarray:
            return np.maximum(row_sums(nearest, weights), 1e-30)[paper]

        best = row_maxima(nearest, nearest.data)
        squares = nearest.data**2
        sharp = (nearest.data / best[row_numbers(nearest)]) ** 8
        votes = votes_by(squares)
        sharp_votes = votes_by(sharp)
        soft_maximum = sharp_votes ** (1 / 8)  # of the cosines of those that have it, as a share of the best
        return [
            log_scale(votes, 0.01),
            np.sqrt(votes / total(squares)),
            np.sqrt(sharp_votes / total(sharp)),
            np.log1p(votes_by(np.ones_like(squares))),
            log_scale(votes_by(squares / np.maximum(label_counts, 1)), 0.005),
            soft_maximum * best[paper],
            soft_maximum,
            best[paper],
            log_scale(row_maxima(candidates.pairs, votes), 0.01)[paper],
            np.log1p(row_sums(nearest, squares * label_counts)[paper] / total(squares)),
        ]
