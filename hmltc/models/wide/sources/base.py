"""What a source of candidates is."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, NamedTuple, Protocol, Self, runtime_checkable

import numpy as np
from scipy import sparse

from hmltc.core.compiled import read_only
from hmltc.data.papers import Papers
from hmltc.features.analysis import StemmedTexts
from hmltc.features.csr import from_entries, kernel_arrays, row_numbers, select, values_at, with_values
from hmltc.features.record_keys import RecordKeys
from hmltc.features.stem_vectors import Batch, TermIndex
from hmltc.features.topk import top_k
from hmltc.features.weighting import tfidf
from hmltc.models.wide.kernels import linked_scores
from hmltc.models.wide.minibatches import LearningOptions
from hmltc.models.wide.name_index import NameIndex
from hmltc.models.wide.topic_names import TopicNames

TOP_CANDIDATES = 12
ENTRY_BYTES = 8  # of a sparse matrix


@dataclass(frozen=True)
class PretrainedVectors:
    """What a pretrained encoder makes of the training papers and of the topics' names."""

    papers: np.ndarray
    names: np.ndarray


@dataclass(frozen=True)
class SourceData:
    """What a source learns from."""

    texts: Sequence[StemmedTexts]  # the labelled papers' words, a batch at a time
    records: Papers  # their ids and metadata, without the texts
    labels: sparse.csr_array  # float32 papers × topics, as given: no ancestors are added
    names: TopicNames
    name_index: NameIndex
    terms: TermIndex
    parents: sparse.csr_array
    options: LearningOptions
    fields: tuple[str, ...]  # of the metadata, those that enough papers have
    max_bytes: float  # for all sources together. Each keeps to a share of it.
    unlabelled: Sequence[StemmedTexts] = ()  # a sample, where labels are few
    sentences: PretrainedVectors | None = None

    @cached_property
    def metadata(self) -> RecordKeys:
        return RecordKeys.of(self.records, self.fields)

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

    def through(
        self,
        items: sparse.csr_array,
        links: sparse.csr_array,
        weights: np.ndarray | None = None,
        *,
        greatest: bool = False,
    ) -> np.ndarray:
        """Each candidate's value in `items @ links`, where a paper's items are its neighbours, say.

        `weights` has columns of other values for the entries of `items`, and the result has a row for each.
        `greatest` takes the greatest product in place of their sum.
        """
        weights = items.data[:, None] if weights is None else weights
        arrays = (kernel_arrays(items), read_only(weights.astype(np.float32)), kernel_arrays(links))
        return linked_scores(*arrays, kernel_arrays(self.pairs), links.shape[1], greatest).T


@dataclass(frozen=True)
class SearchResult:
    """A source's answer for a batch."""

    proposals: sparse.csr_array  # papers × topics, with positive scores
    describe: Callable[
        [Candidates], list[np.ndarray]
    ]  # gives each of `CandidateSource.features` for all candidates
    probabilities: sparse.csr_array | None = None  # rough ones, whose sum over the sources picks `top`
    # For the first ranker: a score for any candidate, if that is cheap. Otherwise it sees only the proposals.
    quick_scores: Callable[[Candidates], np.ndarray] | None = None


class CandidateSource(Protocol):
    """A dataclass of arrays, which is saved and mapped from disk field by field."""

    features: ClassVar[tuple[str, ...]]

    @classmethod
    def fit(cls, data: SourceData) -> Self: ...

    def search(self, batch: Batch, earlier: Sequence[SearchResult]) -> SearchResult:
        """`earlier` has the results of the sources that stand before it in the table."""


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


def top_candidates(results: Sequence[SearchResult], shape: tuple[int, int]) -> sparse.csr_array:
    """Papers × topics: the few likeliest, by the sum of the sources' rough probabilities."""
    rough = [result.probabilities for result in results if result.probabilities is not None]
    return top_k(add_up([sparse.csr_array(shape, dtype=np.float32), *rough]), TOP_CANDIDATES)


def add_up(matrices: Sequence[sparse.csr_array]) -> sparse.csr_array:
    """With sorted indices. SciPy's own sum of unsorted matrices takes time for every topic."""
    rows = np.concatenate([row_numbers(matrix) for matrix in matrices])
    cells, cell = distinct_cells(
        rows, np.concatenate([matrix.indices for matrix in matrices]), matrices[0].shape
    )
    return with_values(
        cells, np.bincount(cell, np.concatenate([matrix.data for matrix in matrices]), cells.nnz)
    )


def distinct_cells(
    rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]
) -> tuple[sparse.csr_array, np.ndarray]:
    """A matrix of ones at these places, with sorted indices; and the entry of each place."""
    # Sorting a cell and its position as one number is several times as fast as an argsort.
    bits = len(rows).bit_length()
    packed = np.sort((rows.astype(np.int64) * shape[1] + columns) << bits | np.arange(len(rows)))
    cells = packed >> bits
    positions = packed & ((1 << bits) - 1)
    is_new = np.diff(cells, prepend=-1) > 0
    entries = np.empty(len(rows), np.int32)
    entries[positions] = is_new.cumsum(dtype=np.int32) - 1
    firsts = np.flatnonzero(is_new)
    starts = np.searchsorted(cells[firsts], np.arange(shape[0] + 1) * shape[1])
    return from_entries(
        np.ones(len(firsts), np.float32), columns[positions[firsts]], starts, shape[1]
    ), entries


def within_bytes(matrix: sparse.csr_array, max_bytes: float) -> sparse.csr_array:
    """The matrix without its least entries, if it would take more."""
    most = int(max_bytes / ENTRY_BYTES)
    if matrix.nnz <= most:
        return matrix
    return select(matrix, matrix.data > np.partition(matrix.data, -most - 1)[-most - 1])


def log_scale(values: np.ndarray, unit: float) -> np.ndarray:
    """Logarithmic above `unit` and linear below it, so that 0 stays 0. The ranker wants no long tails."""
    return np.log(1 + values / np.float32(unit))  # NumPy vectorises log on more CPUs than log1p.
