"""Why a model gives a paper its topics: which topics to explain, and whose evidence each one shows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, Self

import numpy as np
import pyarrow as pa

from hmltc.core.errors import UsageError, choices_hint
from hmltc.data.papers import Papers
from hmltc.data.taxonomy import Taxonomy
from hmltc.data.text.tokens import TOKENISER
from hmltc.features.csr import Matrix, as_entries, best_first, row_entries, select, values_at, with_values
from hmltc.scoring.decisions import Decider, Scores, with_ancestors
from hmltc.scoring.explanations.contributions import Contributions, Explains
from hmltc.scoring.explanations.occlusion import Occlusion
from hmltc.scoring.explanations.phrases import Evidence, Phrases
from hmltc.scoring.explanations.reasons import Reason, has_reasons
from hmltc.scoring.explanations.wording import Wording, word_ranges

TopicIds = Sequence[str] | Sequence[Sequence[str]]
"""Ids for all the papers, or a list of ids for each."""


class ExplainableModel(Protocol):
    """What explanations need of a classifier."""

    @property
    def taxonomy(self) -> Taxonomy: ...

    @property
    def scorer(self) -> object: ...

    @property
    def decider(self) -> Decider: ...

    @property
    def batch_size(self) -> int: ...

    def raw_scores(self, papers: Papers) -> Matrix: ...

    def calibrated_scores(self, papers: Papers) -> Matrix: ...

    def with_places(self, probabilities: Matrix, has_text: np.ndarray) -> Scores: ...


@dataclass(frozen=True)
class ScoredBatch:
    """Papers that are scored once and can then be explained. `topics` are some columns for each paper."""

    model: ExplainableModel
    papers: Papers
    calibrated: Matrix  # before any parent is raised to the score of its child

    @classmethod
    def of(cls, model: ExplainableModel, papers: Papers) -> Self:
        return cls(model, papers, model.calibrated_scores(papers))

    def scores(self) -> Scores:
        return self.model.with_places(self.calibrated, self.papers.has_text())

    def given_topics(self) -> list[np.ndarray]:
        """Each paper's assigned topics, or the first of its ranking if it has none."""
        decisions = self.model.decider.decide(self.scores(), limit=1)
        topics = []
        for row, first in enumerate(decisions.ranking):
            assigned, _ = row_entries(decisions.topics, row)
            topics.append(assigned if len(assigned) else first[first >= 0])
        return topics

    def phrases(self, topics: Sequence[np.ndarray]) -> Iterator[Phrases]:
        """Each paper's phrases, with a column of weights for each of its topics."""
        return map(Phrases, Wording.each(self.papers), self.contributions(topics))

    def contributions(self, topics: Sequence[np.ndarray]) -> Iterator[Contributions]:
        """With the words numbered as in `Wording`, whichever tokeniser the scorer has."""
        scorer = self.model.scorer
        if not isinstance(scorer, Explains):
            scorer = Occlusion(self.model.raw_scores, self.model.batch_size)
        sources = self._sources(topics)
        ranges = word_ranges(self.papers, getattr(scorer, "tokeniser", 1), TOKENISER)
        for row, parts in enumerate(scorer.contributions(self.papers, sources)):
            scores = values_at(self.calibrated, np.full(len(sources[row]), row), sources[row])
            parts.weights[:, scores == 0] = 0  # Nothing speaks for a topic that the model cannot give.
            firsts, lasts = next(ranges)
            yield Contributions(firsts[parts.first], lasts[parts.last], parts.weights)

    def reasons(self, topics: Sequence[np.ndarray]) -> Iterator[list[Reason]]:
        """Only for a scorer that `has_reasons`."""
        scorer = self.model.scorer
        assert has_reasons(scorer)
        return scorer.reasons(self.papers, self._sources(topics))

    def _sources(self, topics: Sequence[np.ndarray]) -> list[np.ndarray]:
        """The topics from which these have their scores: each one itself, or its best descendant."""
        counts = [len(columns) for columns in topics]
        rows = np.repeat(np.arange(len(topics)), counts)
        asked = np.concatenate([np.zeros(0, np.int64), *topics])
        sources = _best_in_subtrees(self.calibrated, rows, asked, self.model.taxonomy)
        decider = self.model.decider
        if decider.own_labels:
            # An own label stands for itself, unless it is there only as the ancestor of another.
            is_direct = values_at(self.calibrated, rows, asked) >= decider.thresholds[asked]
            is_implied = values_at(self.calibrated, rows, sources) >= decider.thresholds[sources]
            sources = np.where(is_implied & ~is_direct, sources, asked)
        return np.split(sources, np.cumsum(counts))[:-1]


def _best_in_subtrees(scores: Matrix, rows: np.ndarray, roots: np.ndarray, taxonomy: Taxonomy) -> np.ndarray:
    """For each cell, the topic that scores best of the root and all below it. In a tie, the highest."""
    entries = as_entries(scores)
    entries = select(entries, entries.data > 0)
    order = best_first(entries)
    # Number each row's entries from its worst, at 1. The greatest number in a subtree then names its best.
    numbers = np.empty(entries.nnz, np.float32)
    numbers[order] = np.repeat(entries.indptr[1:], np.diff(entries.indptr)) - np.arange(entries.nnz)
    best = values_at(with_ancestors(with_values(entries, numbers), taxonomy), rows, roots).astype(np.int64)
    is_scored = best > 0
    sources = roots.copy()
    sources[is_scored] = entries.indices[order[(entries.indptr[rows + 1] - best)[is_scored]]]
    return sources


def explain(
    model: ExplainableModel, papers: Papers, topics: TopicIds | None
) -> list[dict[str, list[Evidence]]]:
    found = []
    for batch, columns in _batches_with_topics(model, papers, topics):
        for own_columns, phrases in zip(columns, batch.phrases(columns), strict=True):
            ids = model.taxonomy.id_array.take(own_columns).to_pylist()
            found.append({id_: phrases.evidence(position) for position, id_ in enumerate(ids)})
    return found


def find_reasons(model: ExplainableModel, papers: Papers, topics: TopicIds | None) -> list[dict[str, Reason]]:
    if not has_reasons(model.scorer):
        return [{} for _ in range(len(papers))]
    found = []
    for batch, columns in _batches_with_topics(model, papers, topics):
        for own_columns, reasons in zip(columns, batch.reasons(columns), strict=True):
            ids = model.taxonomy.id_array.take(own_columns).to_pylist()
            found.append(dict(zip(ids, reasons, strict=True)))
    return found


def _batches_with_topics(
    model: ExplainableModel, papers: Papers, topics: TopicIds | None
) -> Iterator[tuple[ScoredBatch, list[np.ndarray]]]:
    asked = None if topics is None else topic_columns(topics, len(papers), model.taxonomy)
    start = 0
    for part in papers.batches(model.batch_size):
        batch = ScoredBatch.of(model, part)
        yield batch, batch.given_topics() if asked is None else asked[start : start + len(part)]
        start += len(part)


def topic_columns(topics: TopicIds, papers: int, taxonomy: Taxonomy) -> list[np.ndarray]:
    """The columns to explain for each of this many papers."""
    if all(isinstance(topic, str) for topic in topics):
        return [_columns(_as_list(topics), taxonomy)] * papers
    if len(topics) != papers:
        raise UsageError(
            f"There are {len(topics):,} lists of topics for {papers:,} papers. Give one for each."
        )
    lists = [_as_list(ids) for ids in topics]
    columns = _columns([id_ for ids in lists for id_ in ids], taxonomy)
    return np.split(columns, np.cumsum([len(ids) for ids in lists]))[:-1]


def _as_list(ids: Any) -> list[str]:
    return [ids] if isinstance(ids, str) else [str(id_) for id_ in ids]


def _columns(ids: list[str], taxonomy: Taxonomy) -> np.ndarray:
    columns = taxonomy.columns(pa.array(ids, pa.string())).astype(np.int64)
    if (columns < 0).any():
        unknown = ids[columns.argmin()]
        raise UsageError(
            f"There is no topic {unknown!r} to explain. {choices_hint(unknown, taxonomy.ids, 8)}"
        )
    return columns
