"""What a source of candidates is."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, NamedTuple, Protocol, Self, runtime_checkable

import numpy as np
import pyarrow as pa
from scipy import sparse

from hmltc.features.analysis import StemmedTexts
from hmltc.features.csr import row_numbers, values_at
from hmltc.features.stem_vectors import Batch, TermIndex
from hmltc.features.weighting import tfidf
from hmltc.models.wide.minibatches import LearningOptions
from hmltc.models.wide.topic_names import TopicNames


@dataclass(frozen=True)
class PretrainedVectors:
    """What a pretrained encoder makes of the training papers and of the topics' names."""

    papers: np.ndarray
    names: np.ndarray


@dataclass(frozen=True)
class SourceData:
    """What a source learns from."""

    texts: Sequence[StemmedTexts]  # the papers, a batch at a time
    ids: pa.Array
    labels: sparse.csr_array  # float32 papers × topics, as given: no ancestors are added
    names: TopicNames
    terms: TermIndex
    parents: sparse.csr_array
    options: LearningOptions
    sentences: PretrainedVectors | None = None

    @property
    def batches(self) -> Iterator[Batch]:
        """Made anew each time, so that the views which they cache do not pile up."""
        return (Batch(replace(words), self.terms) for words in self.texts)

    @cached_property
    def vectors(self) -> sparse.csr_array:
        return tfidf(self.term_counts, self.terms.weights)

    @cached_property
    def term_counts(self) -> sparse.csr_array:
        return sparse.vstack([batch.term_counts for batch in self.batches], "csr")

    @cached_property
    def title_grams(self) -> sparse.csr_array:
        return sparse.vstack([batch.title_grams for batch in self.batches], "csr")

    @cached_property
    def papers_per_topic(self) -> np.ndarray:
        return np.bincount(self.labels.indices, minlength=self.labels.shape[1]).astype(np.float32)

    def commonest_topics(self, count: int, least_papers: int = 1) -> np.ndarray:
        commonest = np.argsort(-self.papers_per_topic, kind="stable")[:count]
        return np.sort(commonest[self.papers_per_topic[commonest] >= least_papers]).astype(np.int32)


@dataclass(frozen=True)
class Candidates:
    """The topics that any source proposed for a batch."""

    pairs: sparse.csr_array  # papers × topics, with sorted indices
    top: sparse.csr_array  # each paper's few likeliest topics, with rough probabilities

    @property
    def topic(self) -> np.ndarray:
        return self.pairs.indices

    @cached_property
    def paper(self) -> np.ndarray:
        return row_numbers(self.pairs)

    @cached_property
    def top_score(self) -> np.ndarray:
        """Each candidate's own entry in `top`, or 0. A likeness to the top candidates must leave it out."""
        return self.values_in(self.top)

    def values_in(self, matrix: sparse.csr_array) -> np.ndarray:
        """Each candidate's value in a matrix of papers × topics, or 0."""
        return values_at(matrix, self.paper, self.topic)


@dataclass(frozen=True)
class SearchResult:
    """A source's answer for a batch."""

    proposals: sparse.csr_array  # papers × topics, with positive scores
    describe: Callable[
        [Candidates], list[np.ndarray]
    ]  # gives each of `CandidateSource.features` for all candidates
    probabilities: sparse.csr_array | None = None  # rough ones, whose sum over the sources picks `top`


class CandidateSource(Protocol):
    """A dataclass of arrays, which is saved and mapped from disk field by field."""

    features: ClassVar[tuple[str, ...]]

    @classmethod
    def fit(cls, data: SourceData) -> Self: ...

    def search(self, batch: Batch, top: sparse.csr_array) -> SearchResult:
        """`top` has the likeliest topics by the sources that stand earlier in the table."""


class Attributions(NamedTuple):
    """Runs of a batch's tokens, each with how much it speaks for a topic."""

    first: np.ndarray
    last: np.ndarray
    topic: np.ndarray
    weight: np.ndarray


@runtime_checkable
class Attributes(Protocol):
    """A source that can tell which words counted."""

    def attribute(self, batch: Batch, asked: sparse.csr_array) -> Attributions:
        """For the topics that `asked` marks for each paper."""


def log_scale(values: np.ndarray, unit: float) -> np.ndarray:
    """Logarithmic above `unit` and linear below it, so that 0 stays 0. The ranker wants no long tails."""
    return np.log1p(values / np.float32(unit))
