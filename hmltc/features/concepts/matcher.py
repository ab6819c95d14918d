"""Finding concepts in papers, and grouping those that overlap into super-concepts (Li et al. 2019)."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from scipy import sparse

from hmltc.data.papers import Papers
from hmltc.features.concepts.words import MAX_WORDS, TITLE, Spans, Words, name_keys
from hmltc.features.key_index import KeyIndex


@dataclass(frozen=True)
class Occurrences:
    """Arrays of equal length, sorted by paper, then group, then longest first, then position."""

    paper: np.ndarray
    group: np.ndarray  # the super-concept's number within its paper, from 0
    concept: np.ndarray
    start: np.ndarray  # in words from the paper's first: the title, then the keywords, then the abstract
    length: np.ndarray  # in words
    in_title: np.ndarray

    def __len__(self) -> int:
        return len(self.paper)

    def counts(self, n_papers: int, n_concepts: int) -> sparse.csr_array:
        """How often each paper has each concept, within a longer one or not."""
        ones = np.ones(len(self), np.float32)
        return sparse.csr_array((ones, (self.paper, self.concept)), shape=(n_papers, n_concepts))


class Matcher:
    """Finds these names whatever their case, hyphens and plurals. A concept's number is its name's index."""

    def __init__(self, names: pa.Array) -> None:
        self._keys = KeyIndex(name_keys(names))

    def match(self, papers: Papers) -> Occurrences:
        return self._find(Words.of(papers))

    def match_texts(self, texts: pa.Array) -> Occurrences:
        """Each text counts as a paper with no title."""
        return self._find(Words.of_texts(texts))

    def counts(self, papers: Papers) -> sparse.csr_array:
        """`Occurrences.counts`, without the cost of grouping the occurrences."""
        words = Words.of(papers)
        spans, concept = words.spans().among(self._keys)
        cells = (words.paper.take(spans.first), concept)
        shape = (len(papers), len(self._keys.keys))
        # By way of columns, since two counting sorts beat sorting every row.
        return sparse.csc_array((np.ones(len(concept), np.float32), cells), shape=shape).tocsr()

    def _find(self, words: Words) -> Occurrences:
        spans, concept = words.spans().among(self._keys)
        group = _overlap_groups(spans, len(words))
        order = np.argsort(group * MAX_WORDS - spans.length, kind="stable")
        spans = spans.take(order)
        group = group[order]
        paper = words.paper.take(spans.first)
        first_group = group.take(_first_rows(paper).take(paper))
        first_word = _first_rows(words.paper).take(paper)
        return Occurrences(
            paper=paper,
            group=(group - first_group).astype(np.int32),
            concept=concept[order],
            start=(spans.first - first_word).astype(np.int32),
            length=spans.length.astype(np.int32),
            in_title=words.part.take(spans.first) == TITLE,
        )


def _overlap_groups(spans: Spans, words: int) -> np.ndarray:
    """A number for each span, which rises through the batch and is the same for spans that overlap."""
    continues_span = np.zeros(words, bool)
    for step in range(1, MAX_WORDS):
        continues_span[spans.first[spans.length > step] + step] = True
    begins_span = np.zeros(words, bool)
    begins_span[spans.first] = True
    return np.cumsum(begins_span & ~continues_span).take(spans.first)


def _first_rows(paper: np.ndarray) -> np.ndarray:
    """Where each paper starts, in an array that is sorted by paper."""
    sizes = np.bincount(paper)
    return sizes.cumsum() - sizes
