"""A pretrained sentence encoder's space: the nearest training papers, topics' names and topics' prototypes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
from scipy import sparse

from hmltc.features.csr import from_rows, row_maxima, row_numbers, row_sums, with_values
from hmltc.features.int8 import quantise_in_blocks, row_dots
from hmltc.features.knn import nearest_rows
from hmltc.features.quantised import QuantisedTable
from hmltc.features.stem_vectors import Batch
from hmltc.features.topk import sparse_matmul_topk, top_k
from hmltc.features.weighting import l2_normalise
from hmltc.models.wide.sources.base import Candidates, CandidateSource, SearchResult, SourceData, log_scale

MOST_PAPERS = 200_000  # The search is exact, and with this many it still costs less than the encoder.
_NEIGHBOURS = 30
_PROPOSALS = 20  # from each of the three searches
_VOTE_SHARPNESS = 12  # per unit of cosine
_RIDGE = 1.0


@dataclass(frozen=True)
class PretrainedSpace(CandidateSource):
    features: ClassVar = (
        "name_cosine",
        "name_gap",
        "mapped_name_cosine",
        "prototype_cosine",
        "prototype_gap",
        "vote_share",
        "log_vote_share",
        "best_cosine",
        "like_top",
    )

    centre: np.ndarray  # What all the papers have in common says nothing about a topic.
    papers: QuantisedTable  # This and the two below have rows of unit length.
    names: QuantisedTable
    prototypes: QuantisedTable  # a topic's name plus its training papers
    labels: sparse.csr_array
    to_names: np.ndarray  # a ridge regression from a paper to the mean of its labels' names

    @classmethod
    def fit(cls, data: SourceData) -> Self:
        assert data.sentences is not None
        labels = _first_labels(data, len(data.sentences.papers))
        centre = data.sentences.papers.sum(axis=0, dtype=np.float32) / (len(data.sentences.papers) + 10)
        papers = l2_normalise(data.sentences.papers - centre)
        names = l2_normalise(data.sentences.names - data.sentences.names.mean(axis=0, dtype=np.float32))
        prototypes = l2_normalise(names + labels.T @ papers)
        identity = _RIDGE * np.eye(len(centre), dtype=np.float32)
        # The penalty draws the map toward the identity, which is what it is with no examples.
        to_names = np.linalg.solve(
            papers.T @ papers + identity, papers.T @ l2_normalise(labels @ names) + identity
        )
        # A table cannot be empty, so a blank paper with no label ends it.
        searched = np.vstack([papers, np.zeros_like(centre)])
        blank = sparse.csr_array((1, len(names)), dtype=np.float32)
        return cls(
            centre=centre,
            papers=_quantised(searched),
            names=_quantised(names),
            prototypes=_quantised(prototypes),
            labels=sparse.vstack([labels, blank], "csr"),
            to_names=to_names,
        )

    def search(self, batch: Batch, earlier: Sequence[SearchResult]) -> SearchResult:
        assert batch.sentences is not None
        papers = l2_normalise(batch.sentences - self.centre)
        by_name = _nearest(papers, self.names, _PROPOSALS)
        by_prototype = _nearest(papers, self.prototypes, _PROPOSALS)
        neighbours = _nearest(papers, self.papers, _NEIGHBOURS)
        weights = neighbours.data**_VOTE_SHARPNESS
        weights /= row_sums(neighbours, weights)[row_numbers(neighbours)]
        votes = sparse_matmul_topk(with_values(neighbours, weights), self.labels, 4 * _PROPOSALS)

        def describe(candidates: Candidates) -> list[np.ndarray]:
            paper = candidates.paper
            topic = candidates.topic
            name_cosine = row_dots(papers, paper, self.names, topic)
            prototype_cosine = row_dots(papers, paper, self.prototypes, topic)
            vote_share = candidates.values_in(votes)
            to_top = row_dots(self.names.weighted_sums(candidates.top), paper, self.names, topic)
            other_top = row_sums(candidates.top, candidates.top.data)[paper] - candidates.top_score
            return [
                name_cosine,
                np.log(row_maxima(by_name, by_name.data))[paper] - name_cosine,
                row_dots(l2_normalise(papers @ self.to_names), paper, self.names, topic),
                prototype_cosine,
                np.log(row_maxima(by_prototype, by_prototype.data))[paper] - prototype_cosine,
                np.sqrt(vote_share),
                log_scale(vote_share, 0.02),
                np.log(row_maxima(neighbours, neighbours.data))[paper],
                (to_top - candidates.top_score) / (other_top + 0.05),
            ]

        proposals = by_name + by_prototype + top_k(votes, _PROPOSALS)
        return SearchResult(proposals, describe, with_values(votes, votes.data / 2))


def _first_labels(data: SourceData, papers: int) -> sparse.csr_array:
    labels = [sparse.csr_array((0, data.topics), dtype=np.float32)]
    for shard in data.shards:
        if sum(part.shape[0] for part in labels) < papers:
            labels.append(data.read(shard).labels.copy())
    return sparse.vstack(labels, "csr")[:papers]


def _nearest(queries: np.ndarray, table: QuantisedTable, count: int) -> sparse.csr_array:
    """Queries × the table's rows: exp(cosine), which is positive, for the nearest rows."""
    cosines, rows = nearest_rows(queries, table, count)
    return from_rows(np.exp(cosines), rows, len(table.rows))


def _quantised(vectors: np.ndarray) -> QuantisedTable:
    return quantise_in_blocks(lambda rows: vectors[rows], len(vectors))
