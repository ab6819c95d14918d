"""Logistic regression for the commonest topics, which have examples enough for a classifier each."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
from scipy import sparse
from scipy.special import expit, logit

from hmltc.features.csr import from_rows, row_numbers, select
from hmltc.features.quantised import QuantisedTable
from hmltc.features.stem_vectors import Batch
from hmltc.features.topk import dense_top_k
from hmltc.features.weighting import tfidf
from hmltc.models.minibatches import Minibatches, Shard, Window, batch_papers, rows_with_dropout
from hmltc.models.wide.shards import PaperArrays
from hmltc.models.wide.sources.base import Candidates, CandidateSource, SearchResult, SourceData

_SHARE_OF_MODEL = 0.05
TOPICS = 256
_TERMS = 30_000
_UPDATES = 120_000  # papers seen in training, within the bounds on epochs
_EPOCHS = (2, 8)
_MOST_UPDATES = 500_000  # So few weights need no more, however many papers there are.
_RATE = 0.6
_DAMPING = 0.015
_DROPOUT = 0.35
_PROPOSALS = 15


@dataclass(frozen=True)
class LinearClassifiers(CandidateSource):
    features: ClassVar = ("logit", "probability", "has_classifier")

    term_weights: np.ndarray  # for the first terms
    table: QuantisedTable  # those terms × `topics`
    bias: np.ndarray
    topics: np.ndarray
    column: np.ndarray  # each topic's place in `topics`, or -1

    @classmethod
    def fit(cls, data: SourceData) -> Self:
        topics = data.commonest_topics(TOPICS)
        term_weights = data.terms.weights[: min(_TERMS, int(_SHARE_OF_MODEL * data.max_bytes / TOPICS))]
        bias = logit((data.papers_per_topic[topics] + 0.5) / (data.papers + 1)).astype(np.float32)
        weights = _learn(data, term_weights, topics, bias)
        column = np.full(len(data.papers_per_topic), -1, np.int32)
        column[topics] = np.arange(len(topics))
        return cls(term_weights, QuantisedTable.quantise(weights), bias, topics, column)

    def search(self, batch: Batch, earlier: Sequence[SearchResult]) -> SearchResult:
        vectors = _vectors(batch.term_counts, self.term_weights)
        logits = self.table.weighted_sums(vectors) + self.bias
        best_logits, columns = dense_top_k(logits, _PROPOSALS)
        best = from_rows(expit(best_logits), self.topics[columns], len(self.column))
        has_known_term = np.diff(vectors.indptr) > 0
        proposals = select(best, has_known_term[row_numbers(best)])

        def describe(candidates: Candidates) -> list[np.ndarray]:
            column = self.column[candidates.topic]
            has_classifier = column >= 0
            own = logits[candidates.paper, column]
            return [
                np.where(has_classifier, own.clip(-9, 9), -6),
                has_classifier * expit(own),
                has_classifier,
            ]

        return SearchResult(proposals, describe)


def _vectors(counts: sparse.csr_array, term_weights: np.ndarray) -> sparse.csr_array:
    return tfidf(counts[:, : len(term_weights)], term_weights)


def _learn(data: SourceData, term_weights: np.ndarray, topics: np.ndarray, bias: np.ndarray) -> np.ndarray:
    """Terms × topics. The bias stays at each topic's log odds."""
    import torch  # Only training needs it.

    from hmltc.models.adagrad import AdagradTable, sparse_product

    def vectors_of(papers: PaperArrays) -> sparse.csr_array:
        return _vectors(papers.term_counts, term_weights)

    def read(shards: Sequence[Shard]) -> Window:
        vectors, labels = data.stacked(shards, vectors_of)
        own_labels = labels[:, topics]
        return lambda rows, rng: (rows_with_dropout(vectors, rows, _DROPOUT, rng), own_labels[rows].toarray())

    device = data.context.device
    weights = torch.zeros(len(term_weights), len(bias), device=device)
    table = AdagradTable(weights, torch.full((len(weights),), _DAMPING, device=device))
    offsets = torch.from_numpy(bias).to(device)
    size = batch_papers(data.papers)
    updates = min(np.clip(_UPDATES / data.papers, *_EPOCHS) * data.papers, _MOST_UPDATES)
    batches = Minibatches(data.shards, read, size, math.ceil(updates / size), data.options.seed, data.context)
    for step, (inputs, targets) in batches():
        inputs.data /= 1 - _DROPOUT
        errors = (
            sparse_product(inputs, weights)
            .add_(offsets)
            .sigmoid_()
            .sub_(torch.from_numpy(targets).to(device))
        )
        table.update(inputs, errors, _RATE * step.remaining)
    return weights.cpu().numpy()
