"""All that `review` derives from one version of an index, and the journal's decisions in its terms."""

import threading
import time
from collections.abc import Collection, Mapping, Sequence
from typing import TypedDict

import numpy as np

from hmltc.index.corrections import CORRECTIONS
from hmltc.models.classifier import Classifier
from hmltc.scoring.decisions import successors
from hmltc.web.reviews.collection import IndexedPapers
from hmltc.web.reviews.corrections import file_times
from hmltc.web.reviews.journal import ReviewDecision
from hmltc.web.reviews.precision import PrecisionEstimate, estimate_precision
from hmltc.web.reviews.queues import QueueName, Queues
from hmltc.web.reviews.topic_search import TopicSearch
from hmltc.web.views import ShownText, ShownTopic, TopicLabel, shown_text, shown_topics, topic_label

_LEASE_SECONDS = 600
_FOUND_TOPICS = 12


class PastDecision(TypedDict):
    id: str
    reviewer: str
    time: str
    topics: list[str]  # their names


class PaperView(ShownText):
    id: str
    topics: list[ShownTopic]
    history: list[PastDecision]  # oldest first
    corrected: bool
    unfamiliar: bool
    text_changed: bool  # since it was scored


class FoundTopic(TopicLabel):
    matched: str  # the name, synonym or id


class Workspace:
    """`decisions` are always those that count, by paper. Threads may share it."""

    def __init__(self, papers: IndexedPapers, classifier: Classifier | None) -> None:
        self.papers = papers
        self.classifier = classifier
        self._queues = Queues(papers)
        uses = np.bincount(papers.direct.indices, minlength=len(papers.taxonomy))
        self._search = TopicSearch(papers.taxonomy, uses)
        self._file_times = file_times((papers.version.folder / CORRECTIONS).read_table())
        self._rows: dict[str, int] = {}  # of the papers with a decision; -1 if one has left the index
        self._leases: dict[int, tuple[str, float]] = {}  # by row, the tab that was last given it, and when
        self._queue_lock = threading.Lock()
        self._model_lock = threading.Lock()

    def next_row(
        self,
        queue: QueueName,
        topic: str | None,
        decisions: Mapping[str, ReviewDecision],
        tab: str,
        passed: Collection[str],
    ) -> int | None:
        """The queue's first paper but those `passed`. Those that other tabs were given come last."""
        decided = self._decided_rows(decisions)
        is_waiting = self._queues.members(queue, topic, self._mask(decided))
        is_waiting &= ~self._mask(self.papers.numbers(passed))
        if queue == "reviewed":
            return self._queues.first(queue, is_waiting, decided)
        with self._queue_lock:
            now = time.monotonic()
            self._leases = {
                row: lease for row, lease in self._leases.items() if now - lease[1] < _LEASE_SECONDS
            }
            is_free = is_waiting & ~self._mask(
                [row for row, lease in self._leases.items() if lease[0] != tab]
            )
            row = self._queues.first(queue, is_free if is_free.any() else is_waiting, decided)
            if row is not None:
                self._leases[row] = (tab, now)
            return row

    def waiting(self, topic: str | None, decisions: Mapping[str, ReviewDecision]) -> dict[QueueName, int]:
        """The number of papers in each queue. That of a topic is there only if one is given."""
        is_decided = self._mask(self._decided_rows(decisions))
        names: list[QueueName] = ["uncertain", "unfamiliar", "random", "reviewed"]
        if topic is not None:
            names.append("topic")
        return {name: int(self._queues.members(name, topic, is_decided).sum()) for name in names}

    def view(self, number: int, history: Sequence[ReviewDecision]) -> PaperView:
        row = self.papers.row(number)
        paper = self.papers.papers([number])
        decided = history[-1].topics if history and self._outranks_files(history[-1]) else None
        with self._model_lock:
            topics = shown_topics(row, paper, decided, self.papers.taxonomy, self.classifier)
        return PaperView(
            **shown_text(paper),
            id=row["id"],
            topics=topics,
            history=[self._past(decision) for decision in history],
            corrected=row["corrected"],
            unfamiliar=bool(self.papers.is_unfamiliar[number]),
            text_changed=bool(self.papers.is_text_changed[number]),
        )

    def find_topics(self, query: str) -> list[FoundTopic]:
        taxonomy = self.papers.taxonomy
        return [
            FoundTopic(**topic_label(taxonomy, taxonomy.ids[match.column]), matched=match.text)
            for match in self._search.find(query, _FOUND_TOPICS)
        ]

    def precision(self, sampled: Sequence[tuple[ReviewDecision, ReviewDecision]]) -> PrecisionEstimate | None:
        """From pairs of a paper's decision in the random queue and its latest one.

        A given topic is right if the paper keeps it, be it only as the ancestor of a narrower one.
        """
        right = []
        given = []
        source = (self.papers.model, self.papers.policy)
        for drawn, latest in sampled:
            if (drawn.model, drawn.policy) == source:
                kept = self._with_ancestors(latest.topics) | set(latest.topics)
                right.append(len(kept.intersection(drawn.assigned)))
                given.append(len(drawn.assigned))
        return estimate_precision(right, given)

    def _with_ancestors(self, ids: Sequence[str]) -> set[str]:
        taxonomy = self.papers.taxonomy
        found: set[str] = set()
        waiting = [new for id_ in ids for new in successors(id_, taxonomy)]
        while waiting:
            if (id_ := waiting.pop()) not in found:
                found.add(id_)
                waiting += taxonomy[id_].parents
        return found

    def _outranks_files(self, decision: ReviewDecision) -> bool:
        return decision.paper not in self._file_times or decision.time > self._file_times[decision.paper]

    def _past(self, decision: ReviewDecision) -> PastDecision:
        taxonomy = self.papers.taxonomy
        names = [taxonomy[id_].name if id_ in taxonomy else id_ for id_ in decision.topics]
        return PastDecision(
            id=decision.id, reviewer=decision.reviewer, time=decision.time.isoformat(), topics=names
        )

    def _decided_rows(self, decisions: Mapping[str, ReviewDecision]) -> np.ndarray:
        """From the oldest decision to the latest."""
        new = [id_ for id_ in decisions if id_ not in self._rows]
        self._rows.update(zip(new, self.papers.numbers(new).tolist(), strict=True))
        in_order = sorted(decisions.values(), key=lambda decision: decision.time)
        rows = np.array([self._rows[decision.paper] for decision in in_order], np.int64)
        return rows[rows >= 0]

    def _mask(self, rows: Sequence[int] | np.ndarray) -> np.ndarray:
        numbers = np.asarray(rows, np.int64)
        mask = np.zeros(len(self.papers), dtype=bool)
        mask[numbers[numbers >= 0]] = True
        return mask
