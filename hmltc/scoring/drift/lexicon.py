"""The words of a model's training papers, each weighed against its frequency in everyday language.

A word's weight is the log of the ratio of its two probabilities. By the training papers alone, a cooking recipe
is no less likely than a paper on a rare subject, since both are made of words that few papers have.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from hmltc.core.compiled import read_only
from hmltc.data.papers import Papers
from hmltc.data.text.tokens import TOKENISER
from hmltc.features.terms import Terms, is_first_in_run, is_pair
from hmltc.scoring.drift import kernels
from hmltc.scoring.drift.everyday import everyday_words

_MOST_WORDS = 300_000
_DISCOUNT = 0.75  # taken off each count, as in absolute discounting
_UNLISTED = 3e-7  # the everyday probability of a typical word that is too rare for the lists
_TITLE_SHARE = 0.5  # of a word's probability that comes from titles, whose words say most about the field
# The probability that is set aside for unseen words goes by their everyday probability, up to this much. So
# an everyday word that no paper has counts against a text more than a new technical term does.
_MOST_BACKED_OFF = 3e-5
_WEIGHT_STEP = 1 / 512  # Weights differ by less than 32, so twice their steps fit an int16.


class WordFigures(NamedTuple):
    """For each paper. Stop words do not count."""

    words: np.ndarray
    unknown: np.ndarray  # the words that no training paper has
    typicality: np.ndarray  # the mean weight of its words

    def among(self, is_chosen: np.ndarray) -> "WordFigures":
        return WordFigures(*(column[is_chosen] for column in self))


@dataclass(frozen=True)
class WordCounts:
    """In how many of some papers each word occurs, commonest first."""

    keys: np.ndarray
    counts: np.ndarray
    title_counts: np.ndarray
    papers: int

    @classmethod
    def of(cls, batches: Iterable[Papers]) -> Self:
        keys = np.zeros(0, np.uint64)
        counts = np.zeros(0, np.int64)
        title_counts = np.zeros(0, np.int64)
        papers = 0
        for batch in batches:
            new_keys, is_in_title = _distinct_words(Terms.of(batch, TOKENISER))
            keys, inverse = np.unique(np.append(keys, new_keys), return_inverse=True)
            counts = np.bincount(inverse, np.append(counts, np.ones(len(new_keys)))).astype(np.int64)
            title_counts = np.bincount(inverse, np.append(title_counts, is_in_title)).astype(np.int64)
            papers += len(batch)
        order = np.argsort(-counts, kind="stable")
        return cls(keys[order], counts[order], title_counts[order], papers)


def _distinct_words(terms: Terms) -> tuple[np.ndarray, np.ndarray]:
    """The keys of each paper's distinct words, and whether each is in its title, which is its first text."""
    is_counted = is_first_in_run(terms.keys, terms.paper_starts) & ~is_pair(terms.keys)
    is_title = np.zeros(len(terms.text_starts) - 1, dtype=bool)
    is_title[terms.first_texts[:-1]] = True
    return terms.keys[is_counted], np.repeat(is_title, np.diff(terms.text_starts))[is_counted]


@dataclass(frozen=True)
class Lexicon:
    keys: np.ndarray  # the training papers' words, commonest first, and then other everyday words
    weights: np.ndarray  # of each key, and last of any other word
    counts: np.ndarray  # the papers that have each of the training papers' words
    papers: int
    tokeniser: int = TOKENISER  # the version of the rules that made the keys

    @classmethod
    def of(cls, counted: WordCounts, languages: Sequence[str], *, leave_one_out: bool = False) -> Self:
        """With `leave_one_out`, the lexicon weighs any one of the counted papers as if it were new."""
        total = max(counted.counts.sum(), 1)
        unseen_mass = max((counted.counts == 1).sum(), 1) / total  # Good-Turing's estimate
        counts = counted.counts[:_MOST_WORDS] - leave_one_out
        counts = counts[counts > 0]
        seen = counted.keys[: len(counts)]

        listed, probabilities = everyday_words(tuple(languages))
        keys = np.append(seen, np.setdiff1d(listed[probabilities > _MOST_BACKED_OFF], seen))
        everyday = np.full(len(keys) + 1, _UNLISTED)
        _, in_keys, in_listed = np.intersect1d(keys, listed, assume_unique=True, return_indices=True)
        everyday[in_keys] += probabilities[in_listed]

        in_papers = unseen_mass * np.minimum(everyday, _MOST_BACKED_OFF)
        in_papers[: len(counts)] += (counts - _DISCOUNT) / total
        if title_total := counted.title_counts.sum():
            title_counts = counted.title_counts[: len(counts)] - leave_one_out
            in_papers *= 1 - _TITLE_SHARE
            in_papers[: len(counts)] += _TITLE_SHARE * (title_counts - _DISCOUNT).clip(min=0) / title_total
        weights = np.log(in_papers / everyday).astype(np.float32)
        return cls(keys, weights, counts.astype(np.int32), counted.papers)

    def measure_papers(self, papers: Papers) -> WordFigures:
        return self.measure(Terms.of(papers, self.tokeniser))

    def measure(self, terms: Terms) -> WordFigures:
        papers = len(terms.first_texts) - 1
        words = np.empty(papers, np.int32)
        known = np.empty(papers, np.int32)
        totals = np.empty(papers, np.int64)
        kernels.sum_words(terms.keys, terms.text_starts, terms.first_texts, self._cells, words, known, totals)
        mean_steps = (totals - known) / 2 / words.clip(min=1)
        return WordFigures(words, words - known, self.weights[-1] + _WEIGHT_STEP * mean_steps)

    def papers_with(self, keys: np.ndarray) -> np.ndarray:
        """How many of the training papers have each of these distinct words."""
        counts = np.zeros(len(keys), np.int64)
        seen = self.keys[: len(self.counts)]
        _, asked, found = np.intersect1d(keys, seen, assume_unique=True, return_indices=True)
        counts[asked] = self.counts[found]
        return counts

    @cached_property
    def _cells(self) -> np.ndarray:
        """A word's value is its weight above that of an absent word, in even steps, plus 1 if it is known."""
        steps = np.rint((self.weights[:-1] - self.weights[-1]) / _WEIGHT_STEP).astype(np.int16)
        values = 2 * steps + (np.arange(len(steps)) < len(self.counts))
        cells = np.zeros(2 << len(self.keys).bit_length(), np.uint32)
        # The commonest words go in first, so they are found at the first probe.
        kernels.fill_cells(read_only(self.keys), values, cells)
        return cells
