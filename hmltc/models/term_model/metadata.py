"""A paper's authors, venue, publisher, year and classes as evidence, on top of the logits of its text.

Each value has the share of its training papers under each topic. A small network, which all topics share, reads
those shares and corrects the logits of the topics that the text or the metadata make likely.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import NamedTuple, Self

import numpy as np

from hmltc.core.compiled import read_only
from hmltc.data.papers import Papers
from hmltc.features.csr import kernel_arrays, values_at
from hmltc.features.label_counts import LabelCounts
from hmltc.features.metadata import KEYED_FIELDS, FieldKeys, field_keys, field_values
from hmltc.models.term_model.metadata_kernels import describe_candidates
from hmltc.scoring.explanations.reasons import MetadataReason, metadata_reasons

# A source of evidence is one level of one field, such as the authors' surnames.
SOURCES = dict.fromkeys(KEYED_FIELDS, 1) | {"authors": 2, "classes": 3}
_PAPERS_AT_ONCE = 256


@dataclass(frozen=True)
class LogitCorrection:
    """What to add to a logit: a linear function of the features, plus a layer of ReLU units, which may be empty."""

    linear: np.ndarray
    bias: np.ndarray
    hidden: np.ndarray  # features × units
    hidden_bias: np.ndarray
    output: np.ndarray

    def units(self, features: np.ndarray) -> np.ndarray:
        units = features @ self.hidden
        units += self.hidden_bias
        return np.maximum(units, 0, out=units)

    def __call__(self, features: np.ndarray) -> np.ndarray:
        return features @ self.linear + self.units(features) @ self.output + self.bias


class CandidateCells(NamedTuple):
    cells: np.ndarray  # in the flattened papers × topics
    features: np.ndarray


@dataclass(frozen=True)
class MetadataStage:
    fields: tuple[str, ...]
    counts: LabelCounts
    prior: np.ndarray  # each topic's share of the training papers
    correction: LogitCorrection

    def update(self, logits: np.ndarray, papers: Papers) -> None:
        """Correct the logits in place. Those of a paper with no known value stay as they are."""
        for cells, features in self.candidates(logits, papers):
            logits.reshape(-1)[cells] += self.correction(features)

    def candidates(self, logits: np.ndarray, papers: Papers) -> Iterator[CandidateCells]:
        """For a few papers at a time, so that their features stay in the cache. Each part overwrites the last."""
        sources = [source for field in self.fields for source in self._sources(papers, field)]
        rows = np.concatenate([rows for rows, _ in sources])
        if not len(rows):
            return
        firsts = np.cumsum([0, *(len(rows) for rows, _ in sources)])
        starts = np.array([starts for _, starts in sources]) + firsts[:-1, None]
        counts = (*kernel_arrays(self.counts.topics), read_only(self.counts.papers))
        topics = len(self.prior)
        cells = np.empty(_PAPERS_AT_ONCE * topics, np.int64)
        features = np.empty((len(cells), len(self.correction.linear)), np.float32)
        for first in range(0, len(papers), _PAPERS_AT_ONCE):
            own_logits = logits[first : first + _PAPERS_AT_ONCE]
            own_starts = starts[:, first : first + _PAPERS_AT_ONCE + 1].copy()
            found = describe_candidates(
                own_logits, read_only(self.prior), rows, own_starts, counts, cells, features
            )
            yield CandidateCells(first * topics + cells[:found], features[:found])

    def _sources(self, papers: Papers, field: str) -> list[tuple[np.ndarray, np.ndarray]]:
        """For each source, each value's row in the counts or -1, and where each paper's values start."""
        if not papers.has(field).any():
            return [(np.zeros(0, np.int32), np.zeros(len(papers) + 1, np.int64))] * SOURCES[field]
        keys, starts = stage_keys(papers, field)
        rows = self.counts.find(keys)
        if field == "authors":
            # A known identifier tells namesakes apart, so it stands in for both levels of the name.
            rows = np.where(rows[:, :1] >= 0, rows[:, :1], rows[:, 1:])
        return [(level, starts) for level in rows.T]

    def reasons(self, papers: Papers, topics: Sequence[np.ndarray]) -> Iterator[list[list[MetadataReason]]]:
        """For each paper and each of its topics, the values whose papers have it more often than papers do."""
        known: list[list[tuple[str, str, int]]] = [[] for _ in range(len(papers))]
        for field in self.fields:
            sources = self._sources(papers, field)
            paper = np.repeat(np.arange(len(papers)), np.diff(sources[0][1]))
            for number, value in enumerate(field_values(papers, field)):
                if levels := [rows[number] for rows, _ in sources if rows[number] >= 0]:
                    known[paper[number]].append((field, value, levels[0]))
        for values, columns in zip(known, topics, strict=True):
            found: list[list[tuple[str, str, int, int]]] = [[] for _ in columns]
            for field, value, row in values:
                total = round(self.counts.papers[row])
                with_topic = values_at(self.counts.topics, np.full(len(columns), row), columns)
                for position in np.flatnonzero(with_topic > np.minimum(2 * self.prior[columns], 0.9) * total):
                    found[position].append((field, value, total, round(with_topic[position])))
            yield list(map(metadata_reasons, found))

    def to_arrays(self) -> dict[str, np.ndarray]:
        arrays = {f"field.{field}": np.asarray(True) for field in self.fields}
        return arrays | {"prior": self.prior} | self.counts.to_arrays("counts.") | vars(self.correction)

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        return cls(
            fields=tuple(field for field in KEYED_FIELDS if f"field.{field}" in arrays),
            counts=LabelCounts.from_arrays(arrays, "counts."),
            prior=arrays["prior"],
            correction=LogitCorrection(*(arrays[field.name] for field in fields(LogitCorrection))),
        )


def stage_keys(papers: Papers, field: str) -> FieldKeys:
    """All fields share one table, in which a journal must not be taken for the publisher of the same name."""
    keys, starts = field_keys(papers, field)
    return FieldKeys(keys * np.uint64(3 if field == "publisher" else 1), starts)
