"""A batch of texts as the TF-IDF vectors that the sources read."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa
from scipy import sparse

from hmltc.data.papers import Papers
from hmltc.features.analysis import Analyser, StemmedTexts
from hmltc.features.csr import from_entries
from hmltc.features.hashing import KeyTable
from hmltc.features.topk import top_k
from hmltc.features.weighting import idf, tfidf

COUNTS_SCHEMA = pa.schema([("key", pa.int64()), ("is_pair", pa.bool_()), ("papers", pa.int64())])
_PAIR_WEIGHT = 0.6  # A pair partly repeats what its two words say.
_TITLE_WEIGHT = 2
_QUERY_TERMS = 60
_TITLE_WORDS = 40


def count_terms(analyser: Analyser, papers: Papers) -> pa.Table:
    """How many of these papers have each term."""
    words = analyser.papers(papers)
    keys, first, last = words.terms()
    # Keys are spread over 64 bits, so adding a paper's number makes no two terms alike.
    cells = keys + (words.text_of_token[first] // 2).astype(np.uint64)
    once = np.unique(cells, return_index=True)[1]
    distinct, example, counts = np.unique(keys[once], return_index=True, return_counts=True)
    is_pair = (first != last)[once[example]]
    return pa.table([distinct.view(np.int64), is_pair, counts], schema=COUNTS_SCHEMA)


@dataclass(frozen=True)
class TermIndex:
    """Stems and pairs of stems, commonest first, so that any prefix is a smaller vocabulary."""

    table: KeyTable
    weights: np.ndarray

    @classmethod
    def of(cls, counts: pa.Table, papers: int, most: int) -> Self:
        """From the sums of `count_terms`."""
        order = [("papers", "descending"), ("is_pair", "ascending"), ("key", "ascending")]
        kept = counts.sort_by(order).slice(0, most)
        weights = idf(kept["papers"].to_numpy(), papers)
        weights[kept["is_pair"].to_numpy()] *= _PAIR_WEIGHT
        return cls(KeyTable.of(kept["key"].to_numpy().view(np.uint64)), weights)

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


@dataclass(frozen=True)
class Batch:
    """Papers as the sources read them. Each view is worked out once, when a source first asks for it."""

    words: StemmedTexts  # as `Analyser.papers` gives them
    terms: TermIndex
    sentences: np.ndarray | None = None  # a pretrained encoder's vector for each paper

    def __len__(self) -> int:
        return len(self.words) // 2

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
        return top_k(self.vectors, _QUERY_TERMS)

    @cached_property
    def title_grams(self) -> sparse.csr_array:
        """Papers × counts of character n-grams. The abstract's first words stand in for a missing title."""
        sizes = np.diff(self.words.counts.indptr)
        opening = top_k(self.words.counts, _TITLE_WORDS)  # All entries are 1, so the first are kept.
        return opening[2 * np.arange(len(self)) + (sizes[::2] == 0)] @ self.words.grams

    @cached_property
    def text_grams(self) -> sparse.csr_array:
        counts = self.words.counts
        whole = from_entries(counts.data, counts.indices, counts.indptr[::2], counts.shape[1])
        return whole @ self.words.grams
