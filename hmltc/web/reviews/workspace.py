"""All that the page of `review` can ask of one version of an index."""

from collections.abc import Collection, Sequence
from typing import NotRequired, TypedDict

import numpy as np
from pydantic import AwareDatetime, BaseModel

from hmltc.core.errors import UsageError
from hmltc.data.readers.base import Source
from hmltc.index.index_settings import policy_of
from hmltc.index.index_versions import Version
from hmltc.models.classifier import Classifier
from hmltc.web.reviews.collection import IndexedPapers
from hmltc.web.reviews.history import Change, change, current_ids
from hmltc.web.reviews.journal import Journal, ReviewDecision
from hmltc.web.reviews.marc_records import MarcRecords
from hmltc.web.reviews.paper_decisions import PaperDecisions
from hmltc.web.reviews.paper_search import PaperSearch
from hmltc.web.reviews.paper_view import PaperView, PaperViewer
from hmltc.web.reviews.precision import policy_fingerprint
from hmltc.web.reviews.queues import QueueName, Queues
from hmltc.web.reviews.topic_search import TopicSearch
from hmltc.web.views import Heading, MarcCoding, TopicLabel

_FOUND_TOPICS = 12
_LISTED_TITLE = 200


class FoundTopic(TopicLabel):
    matched: str  # the name, synonym or id


class ListedPaper(TypedDict):
    id: str
    title: str
    decision: Change | None  # the latest, against the model's topics


class PaperList(TypedDict):
    total: int
    papers: list[ListedPaper]  # the part that was asked for
    reviewers: NotRequired[list[str]]  # These two come with a list of decisions, for its filters.
    topic: NotRequired[TopicLabel | None]


class MarcView(TypedDict):
    lines: list[str]
    note: str


class DecisionFilter(BaseModel):
    reviewer: str | None = None
    since: AwareDatetime | None = None
    before: AwareDatetime | None = None
    topic: str | None = None  # that was kept, added or rejected; or one below it


class Workspace:
    """Threads may share it."""

    def __init__(
        self,
        version: Version,
        sources: Sequence[Source],
        journal: Journal,
        classifier: Classifier | None,
        coding: MarcCoding,
    ) -> None:
        self.version = version
        self._has_model = classifier is not None
        policy = policy_of(version, classifier.decider) if classifier else None
        self._papers = IndexedPapers(version, sources, policy)
        self._decisions = PaperDecisions(self._papers, journal)
        self._viewer = PaperViewer(self._papers, self._decisions, classifier)
        self.topics = self._viewer.topics
        self._queues = Queues(self._papers)
        self._paper_search = PaperSearch(self._papers)
        uses = np.bincount(self._papers.direct_scores.indices, minlength=len(version.taxonomy))
        self._topic_search = TopicSearch(version.taxonomy, uses)
        self._marc = MarcRecords(version, sources, coding)
        # This compiles the kernels and imports what they need, before any thread can race another to it.
        self._viewer.view(int(self._papers.is_in_inputs.argmax()))

    def notes(self) -> list[str]:
        papers = self._papers
        notes = []
        if lacking := int((~papers.is_in_inputs).sum()):
            notes.append(
                f"The inputs have no text for {lacking:,} of the index's {len(papers):,} papers, "
                "so those are in no queue."
            )
        if not self._has_model and not self.version.manifest["evidence"]:
            notes.append(
                "No evidence is marked, since the index's model was not found. Name it with --model."
            )
        return notes

    def waiting(self, topic: str | None) -> dict[str, int]:
        """The number of papers in each queue that the index has, and of those that are `reviewed`."""
        names: list[QueueName] = ["uncertain", "random"]
        if self.version.manifest["settings"].get("precision"):
            names.append("unaccepted")
        if self._papers.knows_familiar:
            names.append("unfamiliar")
        if topic is not None:
            self.topics.check([topic])
            names.append("topic")
        labelled = self._decisions.labelled()
        counts: dict[str, int] = {
            name: int(self._queues.members(name, topic, labelled).sum()) for name in names
        }
        return {**counts, "reviewed": len(self._decided())}

    def next_paper(
        self, queue: QueueName, topic: str | None = None, tab: str = "", passed: Collection[str] = ()
    ) -> PaperView | None:
        """None if the queue is empty, but for the papers that this tab has `passed`."""
        if queue == "topic":
            self.topics.check([topic or ""])
        labelled = self._decisions.labelled()
        is_waiting = self._queues.members(queue, topic, labelled)
        passed_rows = self._papers.numbers(passed)
        is_waiting[passed_rows[passed_rows >= 0]] = False
        row = self._queues.lease(queue, topic, is_waiting, labelled, tab)
        return None if row is None else self._viewer.view(row, topic if queue == "topic" else None)

    def paper(self, id_: str, topic: str | None = None) -> PaperView:
        self.topics.check([] if topic is None else [topic])
        return self._viewer.view(self._row_of(id_), topic)

    def added_headings(self, id_: str, topics: Sequence[str]) -> list[Heading]:
        return self._viewer.added_headings(self._row_of(id_), topics)

    def marc(self, id_: str, topics: Sequence[str]) -> MarcView:
        """The record with these topics: as the model's if nobody has changed or decided on them."""
        self.topics.check(topics)
        number = self._row_of(id_)
        row = self._papers.row(number)
        is_labelled = self._decisions.last(number) or self._decisions.from_file(number)
        record = self._marc.own_record(self._papers.marc_key(number))
        note = (
            "The library's record, as export --into would write it."
            if record
            else "The fields that an export adds."
        )
        if is_labelled or set(topics) != set(row["direct"]) or (row["corrected"] and not self._has_model):
            return MarcView(lines=self._marc.lines(record, topics, None), note=note)
        note += " Once you save, each 883 says that a person gave the heading."
        if self._papers.is_unfamiliar[number]:
            note += " Until then, an export leaves these headings out."
        return MarcView(lines=self._marc.lines(record, row["direct"], row["direct_scores"]), note=note)

    def find_topics(self, query: str) -> list[FoundTopic]:
        ids = self.version.taxonomy.ids
        matches = self._topic_search.find(query, _FOUND_TOPICS)
        return [FoundTopic(**self.topics.label(ids[match.column]), matched=match.text) for match in matches]

    def find_papers(self, query: str, part: slice) -> PaperList:
        rows = self._paper_search.find(query)
        return PaperList(total=len(rows), papers=self._listed(rows[part].tolist()))

    def find_decisions(self, wanted: DecisionFilter, part: slice) -> PaperList:
        """The papers whose latest decision passes the filter, the latest first."""
        self.topics.check([] if wanted.topic is None else [wanted.topic])
        decided = self._decided()
        rows = [
            row
            for row, decision in reversed(decided.items())
            if wanted.reviewer in (None, decision.reviewer)
            and (wanted.since is None or decision.time >= wanted.since)
            and (wanted.before is None or decision.time < wanted.before)
        ]
        if wanted.topic is not None:
            taxonomy = self.version.taxonomy
            under = set(taxonomy.id_array.filter(self._papers.subtree(wanted.topic)).to_pylist())
            concerned = {
                row: current_ids([*decided[row].topics, *decided[row].rejected], taxonomy) for row in rows
            }
            rows = [row for row in rows if not under.isdisjoint(concerned[row])]
        return PaperList(
            total=len(rows),
            papers=self._listed(rows[part]),
            reviewers=sorted({decision.reviewer for decision in decided.values()} - {""}, key=str.casefold),
            topic=None if wanted.topic is None else self.topics.label(wanted.topic),
        )

    def journal_id(self, id_: str) -> str:
        return self._decisions.journal_id(self._row_of(id_))

    def completed(self, decision: ReviewDecision) -> ReviewDecision:
        """The decision with what the model had said of its paper."""
        self.topics.check(decision.topics)
        number = self._row_of(decision.paper)
        row = self._papers.row(number)
        given = self._viewer.given(number, row)
        facts = {
            "paper": self._decisions.journal_id(number),
            "topics": tuple(dict.fromkeys(decision.topics)),
            "rejected": tuple(id_ for id_ in given if id_ not in decision.topics),
            "assigned": tuple(given),
            "accepted": row["accepted"],
            "model": self.version.manifest["model"],
            "policy": policy_fingerprint(self.version),
        }
        return decision.model_copy(update=facts)

    def _decided(self) -> dict[int, ReviewDecision]:
        is_in_inputs = self._papers.is_in_inputs
        return {row: decision for row, decision in self._decisions.latest().items() if is_in_inputs[row]}

    def _listed(self, rows: list[int]) -> list[ListedPaper]:
        listed = []
        stored_rows = self._papers.rows(rows).select(["id", "direct", "corrected"]).to_pylist()
        for number, row, paper in zip(rows, stored_rows, self._papers.texts(rows), strict=True):
            difference = None
            if decision := self._decisions.last(number):
                before = decision.assigned or self._viewer.given(number, row)
                difference = change(decision, before, decision.topics, self.topics)
            title = paper["title"] or paper["abstract"][:_LISTED_TITLE]
            listed.append(ListedPaper(id=row["id"], title=title, decision=difference))
        return listed

    def _row_of(self, id_: str) -> int:
        (row,) = self._papers.numbers([id_])
        if row < 0:
            raise UsageError(f"The index has no paper {id_!r}.")
        if not self._papers.is_in_inputs[row]:
            raise UsageError(f"The inputs have no text for the paper {id_!r}.")
        return int(row)
