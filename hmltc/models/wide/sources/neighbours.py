"""The nearest training papers vote for their labels."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import ClassVar, Self

import numpy as np
import pyarrow as pa
from scipy import sparse

from hmltc.features.csr import row_maxima, row_numbers, row_sums, with_values
from hmltc.features.mapped import rounded
from hmltc.features.stem_vectors import Batch
from hmltc.features.topk import dot_products, sparse_matmul_topk, top_k
from hmltc.features.weighting import tfidf
from hmltc.models.counting import ENTRY_BYTES
from hmltc.models.wide.sources.base import (
    Candidates,
    CandidateSource,
    SearchResult,
    SourceData,
    log_scale,
)

_SHARE_OF_MODEL = 0.33
_ID_BYTES = 32
_TERMS_PER_PAPER = 120
_PAPERS_PER_TERM = 200
_SHORTLIST = 60
_FIRST_SHORTLIST = 60  # of a model that stores no number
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
    shortlist: np.ndarray | None = None  # one number: how many papers are scored in full

    @classmethod
    def fit(cls, data: SourceData) -> Self:
        """The first papers, as many as have room."""
        vectors = [sparse.csr_array((0, len(data.terms)), dtype=np.float32)]
        labels = [sparse.csr_array((0, data.topics), dtype=np.float32)]
        ids = []
        room = _SHARE_OF_MODEL * data.max_bytes
        for papers in map(data.read, data.shards):
            own = rounded(top_k(tfidf(papers.term_counts, data.terms.weights), _TERMS_PER_PAPER))
            # An entry is stored twice at most.
            sizes = ENTRY_BYTES * (2 * np.diff(own.indptr) + np.diff(papers.labels.indptr)) + _ID_BYTES
            kept = np.flatnonzero(sizes.cumsum() < room)
            vectors.append(own[kept])
            labels.append(papers.labels[kept])
            ids.append(papers.records.ids.take(kept))
            room -= sizes.sum()
            if room <= 0:
                break
        stacked = sparse.vstack(vectors, "csr")
        del vectors
        postings = top_k(stacked.T.tocsr(), _PAPERS_PER_TERM)
        return cls(
            postings,
            stacked,
            sparse.vstack(labels, "csr"),
            pa.chunked_array(ids, pa.string()).combine_chunks(),
            np.array([_SHORTLIST]),
        )

    def nearest(self, batch: Batch) -> sparse.csr_array:
        """Papers × training papers: the cosines. The pruned postings give a shortlist, which is scored in full."""
        size = _FIRST_SHORTLIST if self.shortlist is None else int(self.shortlist[0])
        shortlist = sparse_matmul_topk(batch.heaviest_terms, self.postings, size)
        cosines = dot_products(batch.vectors, self.vectors, shortlist)
        return top_k(with_values(shortlist, cosines), _NEIGHBOURS)

    def search(self, batch: Batch, earlier: Sequence[SearchResult]) -> SearchResult:
        nearest = self.nearest(batch)
        votes = sparse_matmul_topk(with_values(nearest, nearest.data**2), self.labels, _PROPOSALS)
        total = row_sums(nearest, nearest.data**2)[row_numbers(votes)]
        return SearchResult(
            votes, partial(self._describe, nearest), with_values(votes, votes.data / total / 2)
        )

    def _describe(self, nearest: sparse.csr_array, candidates: Candidates) -> list[np.ndarray]:
        paper = candidates.paper
        label_counts = self.labels.indptr[nearest.indices + 1] - self.labels.indptr[nearest.indices]

        def total(weights: np.ndarray) -> np.ndarray:
            return np.maximum(row_sums(nearest, weights), 1e-30)[paper]

        best = row_maxima(nearest, nearest.data)
        squares = nearest.data**2
        sharp = np.square(np.square(np.square(nearest.data / best[row_numbers(nearest)])))
        weights = np.column_stack(
            [squares, sharp, np.ones_like(squares), squares / np.maximum(label_counts, 1)]
        )
        votes, sharp_votes, counts, split_votes = candidates.through(nearest, self.labels, weights)
        soft_maximum = np.sqrt(
            np.sqrt(np.sqrt(sharp_votes))
        )  # of the cosines of those that have it, as a share of the best
        return [
            log_scale(votes, 0.01),
            np.sqrt(votes / total(squares)),
            np.sqrt(sharp_votes / total(sharp)),
            log_scale(counts, 1),
            log_scale(split_votes, 0.005),
            soft_maximum * best[paper],
            soft_maximum,
            best[paper],
            log_scale(row_maxima(candidates.pairs, votes), 0.01)[paper],
            np.log1p(row_sums(nearest, squares * label_counts)[paper] / total(squares)),
        ]
