"""Topics whose names or synonyms stand in the text, weighed by how often such matches were right."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import ClassVar, Self

import numpy as np
from scipy import sparse

from hmltc.core.compiled import read_only
from hmltc.features.analysis import StemmedTexts
from hmltc.features.csr import from_entries, row_maxima, row_numbers, values_at, with_values
from hmltc.features.stem_vectors import Batch
from hmltc.features.topk import sorted_top_k
from hmltc.models.counting import KeyedRows
from hmltc.models.wide.name_index import Matches, NameIndex
from hmltc.models.wide.name_kernels import KINDS, WHOLE, describe_matches, log_chances_of_error, sum_matches
from hmltc.models.wide.sources.base import (
    Attributions,
    Candidates,
    CandidateSource,
    KeyedTally,
    LabelledBatch,
    SearchResult,
    SourceData,
    distinct_cells,
    log_scale,
)

_PROPOSALS = 30
_USELESS_MATCHES = 60  # for each that is right

# Before any match is seen, the share of each kind that is right; and how many matches that guess counts as.
_PRIOR_PRECISION = np.array([0.3, 0.1, 0.1, 0.06, 0.02, 0.02], np.float32)
_PRIOR_MATCHES = np.array([1, 2, 2, 3, 5, 5], np.float32)


@dataclass(frozen=True)
class _MatchSums:
    """A batch's matches, summed for each paper and topic that has any."""

    cells: sparse.csr_array  # papers × topics, with unsorted indices
    cell_of_match: np.ndarray
    counts: np.ndarray  # cells × kinds

    @classmethod
    def of(cls, matches: Matches, words: StemmedTexts, topic_of_form: np.ndarray, topics: int) -> Self:
        starts = read_only(words.starts.astype(np.int64, copy=False))
        columns, cell_starts, *rest = sum_matches(
            matches.token, matches.way, topic_of_form[matches.form], starts, topics
        )
        return cls(from_entries(np.ones(len(columns), np.float32), columns, cell_starts, topics), *rest)


@dataclass(frozen=True)
class Names(CandidateSource):
    features: ClassVar = (
        "in_title",
        "begins_title_word",
        "ends_title_word",
        "in_abstract",
        "begins_abstract_word",
        "ends_abstract_word",
        "chance",
        "log_chance",
        "title_precision",
        "stands_alone",
        "is_own_name",
        "words",
        "rivals",
        "earliness",
        "commonness",
        "recall",
        "best_chance",
    )

    index: NameIndex
    matched: np.ndarray  # topics × kinds: how many training papers have such a match
    right: np.ndarray  # and how many of those have the topic

    @classmethod
    def tallies(cls) -> dict[str, KeyedTally]:
        return {"names": KeyedTally(_MatchCounter(), 2 * KINDS)}

    @classmethod
    def fit(cls, data: SourceData) -> Self:
        counts = data.sums("names", 2 * KINDS).by_number(data.topics).toarray()
        index = data.name_index
        if data.shards:
            index = index.without_compounds(_is_useless_in_compounds(counts))
        return cls(index, counts[:, :KINDS].copy(), counts[:, KINDS:].copy())

    def search(self, batch: Batch, earlier: Sequence[SearchResult]) -> SearchResult:
        matches = self.index.match(batch.words)
        sums = _MatchSums.of(matches, batch.words, self.index.topic, len(self.matched))
        chance = -np.expm1(log_chances_of_error(sums.cells.indices, sums.counts, self._log_misses))
        describe = partial(self._describe, batch.words, matches, sums, chance)
        chances = with_values(sums.cells, chance)
        proposals = sorted_top_k(chances, _PROPOSALS)
        return SearchResult(
            proposals,
            describe,
            with_values(proposals, proposals.data / 2),
            lambda found: log_scale(found.values_in(chances), 0.003),
        )

    def _describe(
        self,
        words: StemmedTexts,
        matches: Matches,
        sums: _MatchSums,
        chance: np.ndarray,
        candidates: Candidates,
    ) -> list[np.ndarray]:
        numbers = with_values(candidates.pairs, np.arange(1, candidates.pairs.nnz + 1, dtype=np.float32))
        candidate_of_cell = (
            values_at(numbers, row_numbers(sums.cells), sums.cells.indices).astype(np.int32) - 1
        )
        counts, own_chance, title_precision, alone, unnested, is_own_name, length, unrivalled, position = (
            describe_matches(
                tuple(matches),
                read_only(words.starts.astype(np.int64, copy=False)),
                read_only(self.index.is_synonym),
                (sums.cell_of_match, sums.cells.indices, sums.counts, chance),
                candidate_of_cell,
                self._precision,
                candidates.pairs.nnz,
            )
        )
        return [
            *log_scale(counts, 1),
            own_chance,
            log_scale(own_chance, 0.003),
            title_precision,
            log_scale(alone, 1) + 0.3 * unnested,
            is_own_name,
            log_scale(length, 1),
            unrivalled,
            1 / np.log2(2 + position / 4),
            self._commonness[candidates.topic],
            self._recall[candidates.topic],
            row_maxima(sums.cells, chance)[candidates.paper],
        ]

    def attribute(self, batch: Batch, asked: sparse.csr_array) -> Attributions:
        """A match counts as much as such matches of its topic were right in training."""
        matches = self.index.match(batch.words)
        topic = self.index.topic[matches.form]
        paper, is_abstract = np.divmod(batch.words.text_of_token[matches.token], 2)
        wanted = np.flatnonzero(values_at(asked, paper, topic))
        kind = (matches.way + 3 * is_abstract)[wanted]
        weight = self._precision[topic[wanted], kind]
        first = matches.token[wanted]
        return Attributions(first, first + matches.length[wanted] - 1, topic[wanted], weight)

    def named_topics(self, words: StemmedTexts) -> sparse.csr_array:
        """Texts × topics: ones where a text has a name as words of their own, and not within a longer name."""
        matches = self.index.match(words)
        alone = np.flatnonzero((matches.way == WHOLE) & ~matches.is_nested)
        texts = words.text_of_token[matches.token[alone]]
        return distinct_cells(texts, self.index.topic[matches.form[alone]], (len(words), len(self.matched)))[
            0
        ]

    def found_names(self, batch: Batch, asked: sparse.csr_array) -> dict[tuple[int, int], list[str]]:
        """By paper and topic, the names and synonyms that matched."""
        matches = self.index.match(batch.words)
        topic = self.index.topic[matches.form]
        paper = batch.words.text_of_token[matches.token] // 2
        wanted = np.flatnonzero(values_at(asked, paper, topic))
        texts = self.index.texts.take(matches.form[wanted]).to_pylist()
        found: dict[tuple[int, int], list[str]] = {}
        for match, text in zip(wanted, texts, strict=True):
            names = found.setdefault((int(paper[match]), int(topic[match])), [])
            if text not in names:
                names.append(text)
        return found

    @cached_property
    def _precision(self) -> np.ndarray:
        """Topics × kinds: the share of such matches that were right, pulled toward the prior."""
        return (self.right + _PRIOR_MATCHES * _PRIOR_PRECISION) / (self.matched + _PRIOR_MATCHES)

    @cached_property
    def _log_misses(self) -> np.ndarray:
        return np.log1p(-self._precision)

    @cached_property
    def _commonness(self) -> np.ndarray:
        return np.log1p(self.matched.sum(axis=1))

    @cached_property
    def _recall(self) -> np.ndarray:
        return np.log1p(self.right.max(axis=1))


class _MatchCounter:
    """Counts the matches of each kind, and then those that are right. It stops looking for the useless ones."""

    def __init__(self) -> None:
        self._totals: np.ndarray | None = None

    def __call__(self, given: LabelledBatch) -> KeyedRows:
        index = given.name_index
        topics = given.labels.shape[1]
        if self._totals is None:
            self._totals = np.zeros((topics, 2 * KINDS), np.float32)
        else:
            index = index.without_compounds(_is_useless_in_compounds(self._totals))
        words = given.batch.words
        sums = _MatchSums.of(index.match(words), words, index.topic, topics)
        is_label = values_at(given.labels, row_numbers(sums.cells), sums.cells.indices) > 0
        cell, kind = np.nonzero(sums.counts)
        places = sums.cells.indices[cell].astype(np.int64) * 2 * KINDS + kind
        places, counts = np.unique(np.append(places, places[is_label[cell]] + KINDS), return_counts=True)
        self._totals.ravel()[places] += counts
        by_topic = sparse.csr_array(
            (counts.astype(np.float32), np.divmod(places, 2 * KINDS)), self._totals.shape
        )
        return KeyedRows.of(by_topic)


def _is_useless_in_compounds(counts: np.ndarray) -> np.ndarray:
    """The topics whose names are a common ending or beginning of words, and so make most of all matches."""
    in_compounds = (np.arange(KINDS) % 3 != WHOLE).astype(np.float32)
    return counts[:, :KINDS] @ in_compounds > _USELESS_MATCHES * (1 + 3 * (counts[:, KINDS:] @ in_compounds))
