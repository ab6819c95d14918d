"""What a source of candidates is."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, NamedTuple, Protocol, Self, runtime_checkable

import numpy as np
from scipy import sparse

from hmltc.core.compiled import read_only
from hmltc.core.storage import Location
from hmltc.features.analysis import GRAM_BUCKETS, StemmedTexts
from hmltc.features.csr import (
    as_entries,
    from_entries,
    from_rows,
    kernel_arrays,
    longest_row,
    row_numbers,
    select,
    values_at,
)
from hmltc.features.stem_vectors import Batch, TermIndex
from hmltc.features.topk import sorted_top_k, sparse_matmul_topk
from hmltc.models.counting import ENTRY_BYTES, KeyedRows
from hmltc.models.minibatches import Shard
from hmltc.models.plan import FitContext
from hmltc.models.wide.kernels import linked_scores, log_scaled
from hmltc.models.wide.name_index import NameIndex
from hmltc.models.wide.shards import PaperArrays
from hmltc.models.wide.topic_names import TopicNames

TOP_CANDIDATES = 12


@dataclass(frozen=True)
class PretrainedVectors:
    """What a pretrained encoder makes of the training papers and of the topics' names."""

    papers: np.ndarray
    names: np.ndarray


class LabelledBatch(NamedTuple):
    batch: Batch
    labels: sparse.csr_array  # float32 papers × topics, as given: no ancestors are added
    name_index: NameIndex
    fields: tuple[str, ...]  # of the metadata, those that enough papers have


@dataclass(frozen=True)
class KeyedTally:
    """Rows that are summed by key over all training papers, before any source is fitted."""

    rows_of: Callable[[LabelledBatch], KeyedRows]
    per_row: int  # how many of its greatest entries a row keeps
    share_of_model: float = (
        math.inf
    )  # of `max_bytes`, that the sums may take. Rows are cut to stay within it.
    is_of_hashes: bool = False  # If so, and not of topics, the rarest keys are left out instead.


def _column_sums(columns: np.ndarray) -> KeyedRows:
    keys, counts = np.unique(columns, return_counts=True)
    return KeyedRows(keys.astype(np.uint64), as_entries(counts.astype(np.float32)[:, None]))


BASIC_TALLIES = {
    "papers": KeyedTally(lambda given: _column_sums(np.zeros(len(given.batch))), 1),
    "labels": KeyedTally(lambda given: _column_sums(given.labels.indices), 1),
    "title_grams": KeyedTally(lambda given: _column_sums(given.batch.title_grams.indices), 1),
}


@dataclass(frozen=True)
class LearningOptions:
    """For the sources that learn by gradient descent."""

    seed: int
    width: int
    epochs: float | None
    is_parent: bool = False  # whether a later fit starts from this one
    warm_start: Location | None = None  # the folder of such a fit
    new_shards: Sequence[Shard] = ()  # those that it did not see


@dataclass(frozen=True)
class SourceData:
    """What a source learns from. It never has all the papers at once: it streams them, or reads their sums."""

    shards: Sequence[Shard]  # The papers' order is random, so the first shards are a sample.
    sums: Callable[[str, int], KeyedRows]  # of a tally, by its name and its width
    # The same with the held-out fold's papers, so that all fits give the embedding's table the same rows.
    sums_of_all: Callable[[str, int], KeyedRows]
    names: TopicNames
    name_index: NameIndex
    terms: TermIndex
    papers_per_term: np.ndarray  # with the fold's
    parents: sparse.csr_array
    options: LearningOptions
    context: FitContext
    fields: tuple[str, ...]
    max_bytes: float  # for all sources together. Each keeps to a share of it.
    texts: Callable[[], Iterator[StemmedTexts]]  # the words of a sample of papers, with labels and without
    sentences: PretrainedVectors | None = None  # of the first papers

    @property
    def papers(self) -> int:
        return sum(shard.papers for shard in self.shards)

    @cached_property
    def papers_of_all(self) -> int:
        return int(self.sums_of_all("papers", 1).rows.sum())

    @property
    def topics(self) -> int:
        return self.parents.shape[0]

    def read(self, shard: Shard) -> PaperArrays:
        return PaperArrays.read(shard, self.topics, len(self.terms))

    def stacked(
        self, shards: Sequence[Shard], rows_of: Callable[[PaperArrays], sparse.csr_array]
    ) -> tuple[sparse.csr_array, sparse.csr_array]:
        """The rows that are made of these shards' papers, and their labels."""
        rows = []
        labels = []
        for papers in map(self.read, shards):
            rows.append(rows_of(papers))
            labels.append(papers.labels.copy())  # A view would hold the whole shard.
        return sparse.vstack(rows, "csr"), sparse.vstack(labels, "csr")

    @cached_property
    def papers_per_topic(self) -> np.ndarray:
        return self.sums("labels", 1).by_number(self.topics).toarray().ravel()

    @cached_property
    def titles_per_gram(self) -> np.ndarray:
        return self.sums_of_all("title_grams", 1).by_number(GRAM_BUCKETS).toarray().ravel()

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
    def tallies(cls) -> Mapping[str, KeyedTally]:
        """The sums that `fit` needs, under names of their own. Each task calls this once."""
        return {}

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
    return sorted_top_k(add_up([sparse.csr_array(shape, dtype=np.float32), *rough]), TOP_CANDIDATES)


def add_up(matrices: Sequence[sparse.csr_array]) -> sparse.csr_array:
    """With unsorted indices. SciPy's own sum of unsorted matrices takes time for every topic."""
    rows = matrices[0].shape[0]
    own_rows = np.arange(rows)[:, None] + rows * np.arange(len(matrices))
    adding = from_rows(np.ones(own_rows.shape, np.float32), own_rows, own_rows.size)
    return sparse_matmul_topk(adding, sparse.vstack(matrices, "csr"), sum(map(longest_row, matrices)))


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
    flat = read_only(values.astype(np.float32, copy=False).ravel())
    return log_scaled(flat, np.float32(unit)).reshape(values.shape)
