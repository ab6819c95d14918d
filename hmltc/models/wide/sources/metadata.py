"""The labels of the training papers that have the same authors, venue, publisher or class numbers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import ClassVar, Self

import numpy as np
from scipy import sparse

from hmltc.features.csr import from_rows, row_maxima, row_numbers, row_sums, with_values
from hmltc.features.hashing import KeyTable
from hmltc.features.metadata import KEYED_FIELDS, field_values
from hmltc.features.record_keys import RecordKeys
from hmltc.features.stem_vectors import Batch
from hmltc.features.topk import sparse_matmul_topk, top_k
from hmltc.models.counting import KeyedRows
from hmltc.models.wide.sources.base import (
    Candidates,
    CandidateSource,
    KeyedTally,
    LabelledBatch,
    SearchResult,
    SourceData,
    log_scale,
)
from hmltc.scoring.explanations.reasons import MetadataReason, metadata_reasons

# The kinds of evidence that the ranker tells apart: a field, and levels of its keys.
_KINDS = {
    "author": ("authors", (0, 1)),
    "author_initial": ("authors", (2,)),
    "venue": ("venue", (0,)),
    "publisher": ("publisher", (0,)),
    "class": ("classes", (0,)),
    "broad_class": ("classes", (1,)),
}
_SHARE_OF_MODEL = 0.08
_TOPICS_PER_KEY = 80
_SMOOTHING = 2  # papers added to a key's count, so that 4 of 5 say more than 1 of 1
_SCORED = 80
_PROPOSALS = 25
_YEARS_SCALE = 15


@dataclass(frozen=True)
class Metadata(CandidateSource):
    features: ClassVar = (
        *(f"{kind}_{feature}" for kind in _KINDS for feature in ("share", "best_share", "papers")),
        "year_gap",
    )

    keys: KeyTable
    kind: np.ndarray  # of each key, as its place in `_KINDS`
    papers: np.ndarray  # how many have each key
    shares: sparse.csr_array  # keys × topics: the share of the key's papers that have the topic
    years: np.ndarray  # the mean of each topic's papers

    @classmethod
    def tallies(cls) -> dict[str, KeyedTally]:
        return {
            "metadata": KeyedTally(
                _label_counts, 1 + _TOPICS_PER_KEY, 2 * _SHARE_OF_MODEL, is_of_hashes=True
            ),
            "years": KeyedTally(_year_sums, 2),
        }

    @classmethod
    def fit(cls, data: SourceData) -> Self:
        keys, rows = data.sums("metadata", len(_KINDS) + data.topics).commonest(
            _SHARE_OF_MODEL * data.max_bytes
        )
        by_kind = rows[:, : len(_KINDS)].toarray()
        papers = np.rint(by_kind.sum(axis=1) / 2)
        counts = rows[:, len(_KINDS) :]
        shares = with_values(counts, counts.data / (papers + _SMOOTHING)[row_numbers(counts)])

        with_year, year_sums = data.sums("years", 2).by_number(data.topics).toarray().astype(np.float64).T
        years = (year_sums + year_sums.sum() / max(1, with_year.sum())) / (with_year + 1)
        return cls(
            KeyTable.of(keys),
            by_kind.argmax(axis=1).astype(np.int8),
            papers,
            shares,
            years.astype(np.float32),
        )

    def search(self, batch: Batch, earlier: Sequence[SearchResult]) -> SearchResult:
        marks = batch.metadata.marks(batch.metadata.find(self.keys), len(self.keys))
        scores = sparse_matmul_topk(marks, self.shares, _SCORED)

        def quick_scores(candidates: Candidates) -> np.ndarray:
            return log_scale(candidates.values_in(scores), 0.02)

        return SearchResult(
            top_k(scores, _PROPOSALS), partial(self._describe, batch, marks), None, quick_scores
        )

    def _describe(self, batch: Batch, marks: sparse.csr_array, candidates: Candidates) -> list[np.ndarray]:
        paper = candidates.paper
        is_kind = self.kind[marks.indices, None] == np.arange(len(_KINDS))
        sums = candidates.through(marks, self.shares, is_kind)
        best = candidates.through(marks, self.shares, is_kind, greatest=True)
        columns = []
        for kind, is_own in enumerate(is_kind.T):
            mean = sums[kind] / np.maximum(row_sums(marks, is_own), 1)[paper]
            papers = row_maxima(marks, np.log1p(self.papers[marks.indices]) * is_own)
            columns += [log_scale(mean, 0.003), log_scale(best[kind], 0.05), papers[paper]]
        year = batch.papers.column("year").fill_null(0).to_numpy()[paper]
        return [*columns, np.tanh((year - self.years[candidates.topic]) / _YEARS_SCALE) * (year > 0)]

    def reasons(self, batch: Batch, topics: Sequence[np.ndarray]) -> Iterator[list[list[MetadataReason]]]:
        """For each paper and each of its `topics`, the counts behind the strongest of its values."""
        record = batch.metadata
        rows = record.find(self.keys)
        values = [field_values(batch.papers, field) for field in KEYED_FIELDS]
        for paper, columns in enumerate(topics):
            # A value's keys run from the narrowest to the broadest, and the first that is known speaks for it.
            known: dict[tuple[int, int], int] = {}
            for key in range(record.starts[paper], record.starts[paper + 1]):
                is_broad_class = KEYED_FIELDS[record.field[key]] == "classes" and record.level[key] > 0
                if rows[key] >= 0 and not is_broad_class:
                    known.setdefault((record.field[key], record.value[key]), rows[key])
            own = np.array(list(known.values()), np.int64)
            papers = self.papers[own]
            with_topic = np.rint(self.shares[own][:, columns].toarray().T * (papers + _SMOOTHING))
            yield [
                metadata_reasons(
                    (KEYED_FIELDS[field], values[field][value], int(total), int(count))
                    for (field, value), total, count in zip(known, papers, counts, strict=True)
                )
                for counts in with_topic
            ]


def _label_counts(given: LabelledBatch) -> KeyedRows:
    """A row for each key: its papers in the column of its kind, and after those columns its papers with each topic.

    The papers count twice, so that no topic's count can push theirs out of the row.
    """
    record = RecordKeys.of(given.batch.papers, given.fields)
    kind = _kinds(record)
    used = np.flatnonzero(kind >= 0)
    papers = from_rows(np.full((len(used), 1), 2.0), kind[used, None], len(_KINDS))
    labels = given.labels[np.searchsorted(record.starts, used, "right") - 1]
    return KeyedRows(record.keys[used], sparse.hstack([papers, labels], "csr"))


def _year_sums(given: LabelledBatch) -> KeyedRows:
    """For each topic, its papers that have a year, and the sum of those years."""
    year = given.batch.papers.column("year").fill_null(0).to_numpy().clip(min=0)
    return KeyedRows.of(
        sparse.csr_array(given.labels.T @ np.column_stack([year > 0, year]).astype(np.float32))
    )


def _kinds(record: RecordKeys) -> np.ndarray:
    """Each key's place in `_KINDS`, or -1."""
    kinds = np.full(len(record.keys), -1, np.int8)
    for kind, (field, levels) in enumerate(_KINDS.values()):
        kinds[(record.field == KEYED_FIELDS.index(field)) & np.isin(record.level, levels)] = kind
    return kinds
