"""From the weights of terms, or of mined concepts, back to the words of the paper."""

from collections.abc import Callable, Iterator, Sequence
from typing import Protocol

import numpy as np
from scipy import sparse

from hmltc.data.papers import Papers
from hmltc.data.taxonomy import Taxonomy
from hmltc.data.text.keys import extend_keys
from hmltc.data.text.tokens import content_keys
from hmltc.features.concepts.matcher import Occurrences
from hmltc.features.concepts.mined_concepts import Concepts
from hmltc.features.concepts.words import CONCEPT_TOKENISER, Words
from hmltc.features.csr import row_entries
from hmltc.features.vocabulary import Vocabulary
from hmltc.scoring.explanations.contributions import Contributions, by_paper, split_among_occurrences
from hmltc.scoring.explanations.wording import word_ranges

TermWeights = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]
"""From a paper's terms, their values and some topics to a terms × topics matrix."""


def term_contributions(
    vocabulary: Vocabulary, weigh: TermWeights, papers: Papers, topics: Sequence[np.ndarray]
) -> Iterator[Contributions]:
    vectors = vocabulary.vectors(papers)
    words = Words.of(papers, vocabulary.tokeniser)
    term, first, last = _locate(vocabulary, words)
    breaks_before = np.append(0, np.cumsum(~words.joined()))
    occurrences_by_paper = by_paper(words.paper[first], len(papers))
    words_by_paper = by_paper(words.paper, len(papers))
    for row, own in enumerate(occurrences_by_paper):
        terms, values = row_entries(vectors, row)
        found, weights = split_among_occurrences(term[own], terms, weigh(terms, values, topics[row]))
        first_words = first[own][found]
        last_words = last[own][found]
        offset = words_by_paper[row].start
        parts = Contributions(first_words - offset, last_words - offset, weights)
        yield _split_pairs(parts, breaks_before[first_words] != breaks_before[last_words])


def _locate(vocabulary: Vocabulary, words: Words) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each occurrence of a word or a pair: its term (or -1), and its first and last word. Sorted by the first."""
    # Tokenise each word as a text of its own, since it may hold several tokens or none.
    tokens, starts = content_keys(words.distinct.take(words.code), vocabulary.tokeniser)
    word = np.repeat(np.arange(len(words)), np.diff(starts))
    text = np.searchsorted(np.flatnonzero(words.data == ord("\n")), words.begin[word])
    paired = np.flatnonzero(np.diff(text) == 0)
    keys = np.concatenate([tokens, extend_keys(tokens[paired], tokens[paired + 1])])
    first = np.concatenate([word, word[paired]])
    last = np.concatenate([word, word[paired + 1]])
    order = np.argsort(first, kind="stable")
    return vocabulary.find(keys[order]), first[order], last[order]


def _split_pairs(parts: Contributions, is_split: np.ndarray) -> Contributions:
    """The marked pairs, which are not phrases in the text, give half of their weight to each of their words."""
    words = np.concatenate([parts.first[is_split], parts.last[is_split]])
    half = parts.weights[is_split] / 2
    return Contributions(
        np.concatenate([parts.first[~is_split], words]),
        np.concatenate([parts.last[~is_split], words]),
        np.concatenate([parts.weights[~is_split], half, half]),
    )


def on_concepts(
    each: Iterator[Contributions], papers: Papers, found: Occurrences, tokeniser: int
) -> Iterator[Contributions]:
    """Where a word was added to the abstract for each concept found, move its weight to that concept."""
    ranges = word_ranges(papers, CONCEPT_TOKENISER, tokeniser)
    for parts, (firsts, lasts), own in zip(each, ranges, by_paper(found.paper, len(papers)), strict=True):
        count = lasts.max(initial=-1) + 1
        parts = _split_pairs(parts, parts.last >= count)
        first = np.append(np.arange(count), firsts[found.start[own]])
        last = np.append(np.arange(count), lasts[found.start[own] + found.length[own] - 1])
        yield Contributions(first[parts.first], last[parts.last], parts.weights)


class ConceptsAndTopics(Protocol):
    @property
    def concepts(self) -> Concepts: ...

    @property
    def taxonomy(self) -> Taxonomy: ...


def concept_contributions(
    seeds: ConceptsAndTopics,
    vectors: sparse.csr_array,
    relevance: Callable[[np.ndarray], np.ndarray],
    papers: Papers,
    topics: Sequence[np.ndarray],
) -> Iterator[Contributions]:
    """The terms of `vectors @ relevance`. A topic sums the scores of its subtree, so the greatest speaks for it."""
    occurrences = seeds.concepts.matcher.match(papers)
    subtrees = seeds.taxonomy.lineage.T.tocsr()
    vectors = vectors.sorted_indices()
    for row, own in enumerate(by_paper(occurrences.paper, len(papers))):
        concepts, values = row_entries(vectors, row)
        parts = values[:, None] * relevance(concepts)
        columns = _best_in_subtrees(parts.sum(axis=0), topics[row], subtrees)
        found, weights = split_among_occurrences(occurrences.concept[own], concepts, parts[:, columns])
        first = occurrences.start[own][found]
        last = first + occurrences.length[own][found] - 1
        yield Contributions(first, last, weights)


def _best_in_subtrees(scores: np.ndarray, roots: np.ndarray, subtrees: sparse.csr_array) -> np.ndarray:
    best = np.empty(len(roots), dtype=np.int64)
    for position, root in enumerate(roots):
        columns, _ = row_entries(subtrees, root)
        best[position] = columns[scores[columns].argmax()]
    return best
