"""A batch of texts as the TF-IDF vectors that the sources read."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from hmltc.data.papers import Papers
from hmltc.features.analysis import StemmedTexts
from hmltc.features.csr import from_entries
from hmltc.features.hashing import KeyTable
from hmltc.features.record_keys import RecordKeys
from hmltc.features.terms import is_first_in_run
from hmltc.features.topk import top_k
from hmltc.features.weighting import idf, tfidf

_PAIR_WEIGHT = 0.6  # A pair partly repeats what its two words say.
_TITLE_WEIGHT = 2
_QUERY_TERMS = 40
_FIRST_QUERY_TERMS = 60  # of a model that stores no number
_TITLE_WORDS = 40

Counts = tuple[np.ndarray, np.ndarray]
"""Keys, and how many papers have each."""


def distinct_terms(words: StemmedTexts) -> Iterator[np.ndarray]:
    """The keys of the words and then of the pairs, each once for every paper that has it.

    `words` are as `Analyser.papers` gives them.
    """
    keys, first, _ = words.terms()
    for own in (slice(len(words.content)), slice(len(words.content), None)):
        yield keys[own][is_first_in_run(keys[own], np.searchsorted(first[own], words.starts[::2]))]


@dataclass(frozen=True)
class TermIndex:
    """Stems and pairs of stems, commonest first, so that any prefix is a smaller vocabulary."""

    table: KeyTable
    weights: np.ndarray
    query_terms: np.ndarray | None = None  # one number: how many of a paper's terms are looked up in postings

    @classmethod
    def of(cls, words: Counts, pairs: Counts, papers: int, most: int) -> tuple[Self, np.ndarray]:
        """The commonest, and how many papers have each."""
        keys, counts = map(np.concatenate, zip(words, pairs, strict=True))
        kept = np.argsort(-counts, kind="stable")[:most]
        weights = idf(counts[kept], papers)
        weights[kept >= len(words[0])] *= _PAIR_WEIGHT
        return cls(KeyTable.of(keys[kept]), weights, np.array([_QUERY_TERMS])), counts[kept]

    def recounted(self, factors: np.ndarray, is_kept: np.ndarray) -> Self:
        """With the weights scaled, and some terms no longer found. The others keep their numbers."""
        keys = np.where(
            is_kept, self.table.keys, np.arange(len(self), dtype=np.uint64)
        )  # Hashes are never small.
        return replace(self, table=KeyTable.of(keys), weights=self.weights * factors)

    def __len__(self) -> int:
        return len(self.table)

    def counts(self, words: StemmedTexts) -> sparse.csr_array:
        """Texts × terms."""
        keys, first, _ = words.terms()
        terms = self.table.find(keys)
        known = np.flatnonzero(terms >= 0)
        cells = words.text_of_token[first[known]].astype(np.int64) << 32 | terms[known]
        cells, counts = np.unique(cells, return_counts=True)
        starts = np.searchsorted(cells >> 32, np.arange(len(words) + 1))
        return from_entries(counts.astype(np.float32), cells & 0xFFFFFFFF, starts, len(self))


class TermOccurrences(NamedTuple):
    first: np.ndarray  # token
    last: np.ndarray
    paper: np.ndarray
    term: np.ndarray
    repeats: np.ndarray  # how often the paper has the term


@dataclass(frozen=True)
class Batch:
    """Papers as the sources read them. Each view is worked out once, when a source first asks for it."""

    words: StemmedTexts  # as `Analyser.papers` gives them
    terms: TermIndex
    papers: Papers  # for their other fields
    sentences: np.ndarray | None = None  # a pretrained encoder's vector for each paper

    def __len__(self) -> int:
        return len(self.words) // 2

    @cached_property
    def metadata(self) -> RecordKeys:
        return RecordKeys.of(self.papers)

    @cached_property
    def _counts_by_text(self) -> sparse.csr_array:
        return self.terms.counts(self.words)

    @property
    def title_term_counts(self) -> sparse.csr_array:
        return self._counts_by_text[::2]

    @cached_property
    def term_counts(self) -> sparse.csr_array:
        return self.title_term_counts * np.float32(_TITLE_WEIGHT) + self._counts_by_text[1::2]

    @cached_property
    def vectors(self) -> sparse.csr_array:
        return tfidf(self.term_counts, self.terms.weights)

    @cached_property
    def heaviest_terms(self) -> sparse.csr_array:
        """The query for an inverted index. The light terms have the longest postings, and add little."""
        stored = self.terms.query_terms
        return top_k(self.vectors, _FIRST_QUERY_TERMS if stored is None else int(stored[0]))

    @cached_property
    def title_grams(self) -> sparse.csr_array:
        """Papers × counts of character n-grams. The abstract's first words stand in for a missing title."""
        sizes = np.diff(self.words.counts.indptr)
        opening = top_k(self.words.counts, _TITLE_WORDS)  # All entries are 1, so the first are kept.
        return opening[2 * np.arange(len(self)) + (sizes[::2] == 0)] @ self.words.grams

    @property
    def word_counts(self) -> sparse.csr_array:
        """Papers × distinct words, with an entry for each token that is not a stop word."""
        counts = self.words.counts
        return from_entries(counts.data, counts.indices, counts.indptr[::2], counts.shape[1])

    def occurrences(self, terms: int) -> TermOccurrences:
        """Where the first so many terms stand, for explanations."""
        keys, first, last = self.words.terms()
        term = self.terms.table.find(keys)
        known = np.flatnonzero((term >= 0) & (term < terms))
        known = known[np.argsort(first[known], kind="stable")]
        paper = self.words.text_of_token[first[known]] // 2
        _, cell, repeats = np.unique(
            paper.astype(np.int64) * terms + term[known], return_inverse=True, return_counts=True
        )
        return TermOccurrences(first[known], last[known], paper, term[known], repeats[cell])
