"""The terms that a model knows, and papers as TF-IDF vectors over them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from hmltc.data.papers import Papers
from hmltc.data.text.tokens import TOKENISER
from hmltc.features import kernels
from hmltc.features.key_index import buckets_of, look_up
from hmltc.features.terms import Terms, is_first_in_run, is_pair
from hmltc.features.weighting import idf

_MAX_COUNTED_TERMS = 12_000_000
_PAIR_WEIGHT = 0.6  # A pair partly repeats what its two words say.
_FEW_PAPERS = 3000  # Among so few, a term seen once may be all there is to know a topic by.
_BATCH_PAPERS = 4096


@dataclass(frozen=True)
class Vocabulary:
    """Terms in falling order of document frequency, so that any prefix is a smaller vocabulary."""

    keys: np.ndarray
    weights: np.ndarray  # the IDF, and less than that for a pair
    tokeniser: int = TOKENISER  # the version that made the keys

    @classmethod
    def learn(cls, batches: Iterable[Papers], size: int, capacity: int = _MAX_COUNTED_TERMS) -> "Vocabulary":
        """The `size` terms that most papers have. The counts are exact up to `capacity` distinct terms."""
        counter = _BoundedCounter(max(capacity, 2 * size))
        papers = 0
        for batch in batches:
            counter.add(distinct_terms(batch))
            papers += len(batch)
        keys, counts = counter.totals()
        frequent = np.flatnonzero(counts >= least_papers(papers))
        best = frequent[np.argsort(-counts[frequent], kind="stable")[:size]]
        return cls.of_counts(keys[best], counts[best], papers)

    @classmethod
    def of_counts(cls, keys: np.ndarray, counts: np.ndarray, papers: int) -> "Vocabulary":
        """From the terms to keep, commonest first, and how many of the papers have each."""
        weights = idf(counts, papers) * np.where(is_pair(keys), _PAIR_WEIGHT, 1)
        return cls(keys, weights.astype(np.float32))

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> "Vocabulary":
        """Files from before the second tokeniser name none."""
        return cls(arrays["keys"], arrays["idf"], int(arrays.get("tokeniser", 1)))

    def to_arrays(self) -> dict[str, np.ndarray]:
        return {"keys": self.keys, "idf": self.weights, "tokeniser": np.asarray(self.tokeniser)}

    def __len__(self) -> int:
        return len(self.keys)

    def find(self, keys: np.ndarray) -> np.ndarray:
        """The term that each key stands for, or -1."""
        found = np.array(keys, np.uint64)
        look_up(self._buckets, found)
        return found.astype(np.int32) - 1

    def vectors(self, papers: Papers) -> sparse.csr_array:
        """Papers × terms: sublinear TF-IDF of unit length. A title's or keyword's terms count twice."""
        # Two counting sorts beat sorting every row.
        return self.unsorted_vectors(Terms.of(papers, self.tokeniser)).tocsc().tocsr()

    def unsorted_vectors(self, terms: Terms) -> sparse.csr_array:
        """`vectors` with each row's entries in no order, which is enough for a product. Overwrites `terms.keys`."""
        papers = len(terms.first_texts) - 1
        found = terms.keys
        look_up(self._buckets, found)
        longest = int(np.diff(terms.paper_starts).max(initial=0))
        sublinear = 1 + np.log(np.arange(2 * longest + 1, dtype=np.float32).clip(min=1))
        entry_in = kernels.empty_slots(longest)
        counts = np.zeros(longest, np.uint32)
        values = np.empty(len(found), np.float32)
        columns = np.empty(len(found), np.int32)
        starts = np.zeros(papers + 1, np.int32)
        kernels.tf_idf(
            found, terms.text_starts, terms.first_texts, sublinear, entry_in, counts, values, columns, starts
        )
        entries = starts[-1]
        return sparse.csr_array((values[:entries], columns[:entries], starts), shape=(papers, len(self)))

    def vectors_in_batches(self, papers: Papers) -> sparse.csr_array:
        """`vectors`, for more papers than should be tokenised at once."""
        return sparse.vstack([self.vectors(batch) for batch in papers.batches(_BATCH_PAPERS)], format="csr")

    @cached_property
    def _buckets(self) -> np.ndarray:
        """A hash table in which one cache line gives a key's term and weight, as `kernels.tf_idf` takes them."""
        weight_bits = self.weights.astype(np.float32).view(np.uint32).astype(np.uint64)
        values = weight_bits << 32 | np.arange(1, len(self) + 1, dtype=np.uint64)
        return buckets_of(self.keys, values)


def distinct_terms(papers: Papers) -> np.ndarray:
    """The keys of the papers' terms, each once for every paper that has it."""
    terms = Terms.of(papers, TOKENISER)
    return terms.keys[is_first_in_run(terms.keys, terms.paper_starts)]


def least_papers(papers: int) -> int:
    """How many of so many papers must have a term, if it is to be kept."""
    return 2 if papers > _FEW_PAPERS else 1


class _BoundedCounter:
    """Counts keys in bounded memory, by forgetting the rarest whenever it holds too many."""

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._keys = np.zeros(0, np.uint64)  # sorted
        self._counts = np.zeros(0, np.int64)
        self._pending: list[np.ndarray] = []

    def add(self, keys: np.ndarray) -> None:
        self._pending.append(keys)
        if sum(map(len, self._pending)) > self._capacity:
            self._merge()

    def totals(self) -> tuple[np.ndarray, np.ndarray]:
        """The distinct keys, and their counts."""
        self._merge()
        return self._keys, self._counts

    def _merge(self) -> None:
        merged = np.concatenate([self._keys, *self._pending])
        merged.sort()
        starts = np.flatnonzero(_starts_run(merged))
        keys = merged.take(starts)
        counts = np.diff(starts, append=len(merged))
        # A key that was counted before stands in `merged` just once for all its earlier occurrences.
        counts[np.searchsorted(keys, self._keys)] += self._counts - 1
        if len(keys) > self._capacity:
            kept = np.sort(np.argsort(-counts, kind="stable")[: self._capacity // 2])
            keys = keys[kept]
            counts = counts[kept]
        self._keys = keys
        self._counts = counts
        self._pending = []


def _starts_run(ordered: np.ndarray) -> np.ndarray:
    """Whether each value of a sorted array differs from the one before."""
    is_first = np.ones(len(ordered), dtype=bool)
    np.not_equal(ordered[1:], ordered[:-1], out=is_first[1:])
    return is_first
