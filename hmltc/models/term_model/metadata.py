"""A paper's authors, venue, publisher, year and classes as evidence, on top of the logits of its text.

Each value has the share of its training papers under each topic. A small network, which all topics share, reads
those shares and corrects the logits of the topics that the text or the metadata make likely.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import NamedTuple, Self

import numpy as np

from hmltc.core.compiled import read_only, simd_kernel
from hmltc.core.elementary import log, sigmoid
from hmltc.data.paper_fields import METADATA_FIELDS
from hmltc.data.papers import Papers
from hmltc.features.csr import kernel_arrays, values_at
from hmltc.features.label_counts import LabelCounts
from hmltc.features.metadata import FieldKeys, field_keys, field_values
from hmltc.scoring.explanations.reasons import MetadataReason, metadata_reasons

# The network's inputs for a paper and a topic: these, and then the others for each source. A source is one
# level of one field, such as the authors' surnames. Its inputs are 0 if the model knows none of its values.
TEXT_FEATURES = ("logit", "log prior", "log of the paper's summed scores")
SOURCE_FEATURES = ("log lift", "share", "support", "agreement")
SOURCES = {"authors": 2, "venue": 1, "publisher": 1, "year": 1, "classes": 3}

_LEAST_LOGIT = np.float32(-5)  # A topic under this is left alone,
_LEAST_SHARE = np.float32(0.2)  # unless some source gives it this share.
_ZERO = np.float32(0)
_HALF = np.float32(0.5)
_ONE = np.float32(1)


@dataclass(frozen=True)
class Correction:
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


class Candidates(NamedTuple):
    cells: np.ndarray  # in the flattened papers × topics
    features: np.ndarray


@dataclass(frozen=True)
class MetadataStage:
    fields: tuple[str, ...]
    counts: LabelCounts
    prior: np.ndarray  # each topic's share of the training papers
    correction: Correction

    def update(self, logits: np.ndarray, papers: Papers) -> None:
        """Correct the logits in place. Those of a paper with no known value stay as they are."""
        cells, features = self.candidates(logits, papers)
        logits.reshape(-1)[cells] += self.correction(features)

    def candidates(self, logits: np.ndarray, papers: Papers) -> Candidates:
        sources = [source for field in self.fields for source in self._sources(papers, field)]
        rows = np.concatenate([rows for rows, _ in sources])
        firsts = np.cumsum([0, *(len(rows) for rows, _ in sources)])
        starts = np.array([starts for _, starts in sources]) + firsts[:-1, None]
        room = logits.size if len(rows) else 0  # Only the pages that are written take memory.
        cells = np.empty(room, np.int64)
        features = np.empty((room, len(self.correction.linear)), np.float32)
        counts = (*kernel_arrays(self.counts.topics), read_only(self.counts.papers))
        found = _describe(logits, read_only(self.prior), rows, starts, *counts, cells, features)
        return Candidates(cells[:found], features[:found])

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
            fields=tuple(field for field in METADATA_FIELDS if f"field.{field}" in arrays),
            counts=LabelCounts.from_arrays(arrays, "counts."),
            prior=arrays["prior"],
            correction=Correction(*(arrays[field.name] for field in fields(Correction))),
        )


def stage_keys(papers: Papers, field: str) -> FieldKeys:
    """All fields share one table, in which a journal must not be taken for the publisher of the same name."""
    keys, starts = field_keys(papers, field)
    return FieldKeys(keys * np.uint64(3 if field == "publisher" else 1), starts)


@simd_kernel
def _describe(
    logits: np.ndarray,
    prior: np.ndarray,
    rows: np.ndarray,
    starts: np.ndarray,
    counts: np.ndarray,
    count_topics: np.ndarray,
    count_starts: np.ndarray,
    papers_of_row: np.ndarray,
    cells: np.ndarray,
    features: np.ndarray,
) -> int:
    """Fill in the candidates, and count them.

    A value with n papers, of which k have a topic, adds k / (n + 1) to that topic's share, and n / (n + 1) to the
    total. In the agreed share, it also weighs the squared cosine between its counts and the text's scores, so
    that a namesake from another field counts for little.
    """
    sources = len(starts)
    topics = logits.shape[1]
    scores = np.empty(topics, np.float32)
    best_share = np.empty(topics, np.float32)
    shares = np.empty((sources, topics), np.float32)
    agreed_shares = np.empty((sources, topics), np.float32)
    totals = np.empty((sources, 3), np.float32)  # of the shares, the agreed shares, and the papers
    found = 0
    for paper in range(len(logits)):
        is_known = False
        for source in range(sources):
            for value in range(starts[source, paper], starts[source, paper + 1]):
                is_known |= rows[value] >= 0
        if not is_known:
            continue
        score_sum = np.float32(0.01)
        score_squares = np.float32(1e-12)
        for topic in range(topics):
            scores[topic] = sigmoid(logits[paper, topic])
            score_sum += scores[topic]
            score_squares += scores[topic] * scores[topic]
        best_share[:] = 0
        shares[:] = 0
        agreed_shares[:] = 0
        totals[:] = 0
        for source in range(sources):
            for value in range(starts[source, paper], starts[source, paper + 1]):
                row = rows[value]
                if row < 0:
                    continue
                first = np.uint64(count_starts[row])
                end = np.uint64(count_starts[row + 1])
                dot = _ZERO
                squares = np.float32(1e-12)
                for entry in range(first, end):
                    dot += counts[entry] * scores[np.uint32(count_topics[entry])]
                    squares += counts[entry] * counts[entry]
                weight = _ONE / (papers_of_row[row] + _ONE)
                agreed_weight = weight * dot * dot / (squares * score_squares)
                for entry in range(first, end):
                    shares[source, np.uint32(count_topics[entry])] += weight * counts[entry]
                    agreed_shares[source, np.uint32(count_topics[entry])] += agreed_weight * counts[entry]
                totals[source, 0] += weight * papers_of_row[row]
                totals[source, 1] += agreed_weight * papers_of_row[row]
                totals[source, 2] += papers_of_row[row]
            for topic in range(topics):
                best_share[topic] = max(best_share[topic], shares[source, topic])
            totals[source, 2] = log(_ONE + totals[source, 2]) / np.float32(4)

        log_score_sum = log(score_sum)
        for topic in range(topics):
            if (logits[paper, topic] <= _LEAST_LOGIT) & (best_share[topic] <= _LEAST_SHARE):
                continue
            cells[found] = paper * topics + topic
            features[found, 0] = logits[paper, topic] / np.float32(2)
            features[found, 1] = log(prior[topic]) / np.float32(2) + np.float32(2)
            features[found, 2] = log_score_sum
            for source in range(sources):
                total = totals[source, 0]
                agreed = totals[source, 1]
                at = len(TEXT_FEATURES) + len(SOURCE_FEATURES) * source
                features[found, at] = log((shares[source, topic] / prior[topic] + _HALF) / (total + _HALF))
                features[found, at + 1] = 3 * np.sqrt(
                    agreed_shares[source, topic] / (agreed + np.float32(1e-6))
                )
                features[found, at + 2] = totals[source, 2]
                features[found, at + 3] = 3 * agreed / (_ONE + agreed)
            found += 1
    return found
