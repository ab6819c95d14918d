"""A paper as the page of `review` shows it: its record, the headings to decide on, and its history."""

import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from hmltc.data.papers import Papers
from hmltc.data.taxonomy.identifiers import split_identifiers
from hmltc.data.taxonomy.labels import LabelResolver
from hmltc.models.classifier import Classifier
from hmltc.scoring.decisions import FLOOR, read_candidates, successors
from hmltc.scoring.decisions.scores import SCORE_DECIMALS
from hmltc.scoring.explanations.phrases import Evidence
from hmltc.scoring.explanations.wording import Span
from hmltc.web.evidence import Explanation, explanations, explanations_from, occurrences
from hmltc.web.reviews.collection import IndexedPapers
from hmltc.web.reviews.history import HistoryEntry, current_ids, paper_history
from hmltc.web.reviews.paper_decisions import PaperDecisions
from hmltc.web.views import MARKED_FIELDS, Group, Heading, PaperText, TopicViews, paper_text

_RUNNERS_UP = 10


class PaperView(PaperText):
    id: str
    doi: str
    subjects: list[str]  # that the record has already
    remarks: list[str]
    headings: list[Heading]
    ticks: list[str]  # the ids of those that count
    start: str | None  # the id of the heading to open on
    calibrated: bool  # whether its scores are probabilities
    decision: str  # the id of the latest, or empty
    history: list[HistoryEntry]  # oldest first


@dataclass(frozen=True)
class _Paper:
    number: int
    row: dict[str, Any]
    record: Papers
    doi: str
    given: list[str]  # by the model, the best first
    scores: dict[str, float]  # of every topic that it considered, the best first
    in_record: list[str]
    other_subjects: list[str]  # of the record, that name no topic


class PaperViewer:
    """Threads may share it."""

    def __init__(
        self, papers: IndexedPapers, decisions: PaperDecisions, classifier: Classifier | None
    ) -> None:
        taxonomy = papers.taxonomy
        self.topics = TopicViews(taxonomy, taxonomy.name_array)
        self._papers = papers
        self._decisions = decisions
        self._classifier = classifier
        self._resolver = LabelResolver(taxonomy)
        self._is_blocked = np.zeros(len(taxonomy), dtype=bool)
        for id_ in current_ids(papers.version.manifest["settings"].get("block") or [], taxonomy):
            self._is_blocked |= papers.subtree(id_)
        self._lock = threading.Lock()  # Scorers need not be safe for threads.

    def view(self, number: int, topic: str | None = None) -> PaperView:
        """With `topic`, it opens on the best heading that is that topic or lies below it."""
        paper = self._load(number)
        from_file = self._decisions.from_file(number)
        undecided = paper.given if from_file is None else from_file.labels or []
        counting = self._decisions.counting(number)
        last = self._decisions.last(number)
        ticks = current_ids(counting.topics if counting else undecided, self.topics.taxonomy)
        groups: dict[str, Group] = dict.fromkeys(paper.given, "given")
        groups |= dict.fromkeys(self._runners_up(paper), "runner-up")
        groups |= {id_: "record" for id_ in paper.in_record if id_ not in groups}
        groups |= {id_: "added" for id_ in ticks if id_ not in groups}
        is_calibrated = self._classifier is None or self._classifier.manifest["calibrated"]
        return PaperView(
            **paper_text(paper.record),
            id=paper.row["id"],
            doi=paper.doi,
            subjects=[*map(self.topics.name, paper.in_record), *paper.other_subjects],
            remarks=list(self._remarks(paper, is_decided=counting is not None)),
            headings=self._headings(paper, groups),
            ticks=ticks,
            start=None if topic is None else self._first_under(topic, [*paper.given, *ticks]),
            calibrated=is_calibrated and not self._papers.is_unfamiliar[number],
            decision=last.id if last else "",
            history=paper_history(self._decisions.entries(number), undecided, counting, self.topics),
        )

    def added_headings(self, number: int, ids: Sequence[str]) -> list[Heading]:
        known = [id_ for id_ in ids if id_ in self.topics.taxonomy]
        return self._headings(self._load(number), dict.fromkeys(known, "added"))

    def given(self, number: int, row: dict[str, Any]) -> list[str]:
        """The model's direct topics. A corrected row has them only if the model is at hand."""
        if self._classifier or not row["corrected"]:
            return row["direct"]
        noted = (getattr(entry, "assigned", ()) for entry in reversed(self._decisions.entries(number)))
        return current_ids(next(filter(None, noted), ()), self.topics.taxonomy)

    def _load(self, number: int) -> _Paper:
        stored = self._papers.rows([number])
        (row,) = stored.to_pylist()
        record, doi = self._papers.record(number)
        scores = self._candidate_scores(stored["candidates"].combine_chunks())
        if self._classifier or not row["corrected"]:
            scores |= zip(row["direct"], row["direct_scores"], strict=True)
        with self._lock:
            known, unknown = self._resolver.resolve(record.labels)
        others = [split_identifiers(label)[0] for label in unknown[0].as_py()]
        return _Paper(number, row, record, doi, self.given(number, row), scores, known[0].as_py(), others)

    def _candidate_scores(self, candidates: pa.ListArray) -> dict[str, float]:
        entries = candidates.flatten()
        if self._classifier:
            values = self._classifier.decider.direct_scores(
                read_candidates(candidates, self._classifier.taxonomy)
            )
        else:
            values = entries.field("place").to_numpy().clip(min=0)
        scores: dict[str, float] = {}
        ids = entries.field("id").to_pylist()
        for entry in np.argsort(-values, kind="stable"):
            for id_ in successors(ids[entry], self.topics.taxonomy) if values[entry] > 0 else ():
                scores.setdefault(id_, round(float(values[entry]), SCORE_DECIMALS))
        return scores

    def _runners_up(self, paper: _Paper) -> list[str]:
        ranking = paper.row["ranking"]
        column = self.topics.taxonomy.column
        near = [
            id_
            for id_, score in paper.scores.items()
            if id_ not in paper.given
            and (score >= FLOOR or id_ in ranking)
            and not self._is_blocked[column[id_]]
        ]
        return near[: max(_RUNNERS_UP, len(ranking) - len(paper.given))]

    def _first_under(self, topic: str, ids: list[str]) -> str | None:
        is_under = self._papers.subtree(topic)
        return next((id_ for id_ in ids if is_under[self.topics.taxonomy.column[id_]]), None)

    def _headings(self, paper: _Paper, groups: dict[str, Group]) -> list[Heading]:
        explained = self._explanations(paper, list(groups))
        return [
            Heading(
                **self.topics.label(id_),
                **explained[id_],
                group=group,
                score=paper.scores.get(id_),
                in_record=id_ in paper.in_record,
            )
            for id_, group in groups.items()
        ]

    def _explanations(self, paper: _Paper, ids: list[str]) -> dict[str, Explanation]:
        if self._classifier:
            with self._lock:
                return explanations(self._classifier, paper.record, ids)
        # `classify --explain` stores the words, best first, but neither their weights nor where they stand.
        text = paper_text(paper.record)
        stored = {topic["id"]: topic["words"] for topic in paper.row["evidence"] or []}
        evidence = {id_: [_located(words, text) for words in stored.get(id_, [])] for id_ in ids}
        return explanations_from(paper.record, evidence, {})

    def _remarks(self, paper: _Paper, *, is_decided: bool) -> Iterator[str]:
        if self._decisions.from_file(paper.number) and not is_decided:
            yield "The ticks come from a file of corrections."
        elif self._papers.is_unaccepted[paper.number] and not is_decided:
            yield "Not accepted, so it may not go into the catalogue unseen."
        if self._papers.is_unfamiliar[paper.number]:
            yield "The model cannot judge this paper: it learned from none like it. Do not trust the scores."
        if self._papers.is_text_changed[paper.number]:
            yield "The record has changed since it was scored."


def _located(words: str, text: PaperText) -> Evidence:
    spans = [
        Span(field=field, **found) for field in MARKED_FIELDS for found in occurrences(words, text[field])
    ]
    return Evidence(text=words, weight=1.0, spans=spans)
