"""What the page of `review` can ask for and do."""

import logging
import threading
from collections.abc import Callable, Collection, Sequence
from typing import TypedDict

from hmltc.core.errors import HmltcError, UsageError
from hmltc.core.storage import Location
from hmltc.index.index_versions import Version
from hmltc.web.reviews.journal import Journal, ReviewDecision
from hmltc.web.reviews.precision import PrecisionEstimate
from hmltc.web.reviews.queues import QueueName
from hmltc.web.reviews.workspace import FoundTopic, PaperView, Workspace
from hmltc.web.views import TopicLabel, topic_label

log = logging.getLogger(__name__)


class ReviewStatus(TypedDict):
    index: str
    version: int
    papers: int
    reviewer: str  # the name that the page offers
    waiting: dict[QueueName, int]
    topic: TopicLabel | None  # of the queue of one topic
    knows_familiar: bool
    precision: PrecisionEstimate | None
    notes: list[str]


class ReviewSession:
    """Threads may share it. When a nightly run publishes a new version, it moves on to that in the background."""

    def __init__(
        self, index: Location, open_version: Callable[[Version], Workspace], reviewer: str = ""
    ) -> None:
        self._index = index
        self._open_version = open_version
        self._reviewer = reviewer
        self._journal = Journal(index)
        self._workspace = open_version(Version.current(index))
        self._newest_tried = self._workspace.papers.version.stamp
        self._following = threading.Lock()
        self._standing: set[str] = set()  # the ids of this session's decisions that were not undone

    @property
    def decisions_made(self) -> int:
        return len(self._standing)

    def status(self, topic: str | None = None) -> ReviewStatus:
        threading.Thread(target=self.follow_index, daemon=True).start()
        workspace = self._workspace
        papers = workspace.papers
        _check_topics([topic] if topic is not None else [], workspace)
        self._journal.refresh()
        return ReviewStatus(
            index=self._index.name,
            version=papers.version.number,
            papers=len(papers),
            reviewer=self._reviewer,
            waiting=workspace.waiting(topic, self._journal.latest()),
            topic=None if topic is None else topic_label(papers.taxonomy, topic),
            knows_familiar=papers.knows_familiar,
            precision=workspace.precision(self._journal.made_in("random")),
            notes=_notes(workspace),
        )

    def next_paper(
        self, queue: QueueName, topic: str | None = None, tab: str = "", passed: Collection[str] = ()
    ) -> PaperView | None:
        """None if the queue is empty, but for the papers that this tab has `passed`."""
        workspace = self._workspace
        if queue == "topic":
            _check_topics([topic or ""], workspace)
        self._journal.refresh()
        row = workspace.next_row(queue, topic, self._journal.latest(), tab, passed)
        if row is None:
            return None
        return workspace.view(row, self._journal.history(workspace.papers.row(row)["id"]))

    def paper(self, id_: str) -> PaperView:
        workspace = self._workspace
        self._journal.refresh()
        return workspace.view(_row_of(id_, workspace), self._journal.history(id_))

    def find_topics(self, query: str) -> list[FoundTopic]:
        return self._workspace.find_topics(query)

    def decide(self, decision: ReviewDecision) -> list[ReviewDecision]:
        """Save a decision, with what the index said of the paper. Gives the paper's other decisions."""
        workspace = self._workspace
        papers = workspace.papers
        row = papers.row(_row_of(decision.paper, workspace))
        _check_topics(decision.topics, workspace)
        facts = {
            "topics": tuple(dict.fromkeys(decision.topics)),
            "rejected": tuple(id_ for id_ in row["direct"] if id_ not in decision.topics),
            "assigned": () if row["corrected"] else tuple(row["direct"]),
            "model": papers.model,
            "policy": papers.policy,
        }
        self._journal.decide(decision.model_copy(update=facts))
        self._standing.add(decision.id)
        return [other for other in self._journal.history(decision.paper) if other.id != decision.id]

    def withdraw(self, paper: str, decision: str, reviewer: str) -> None:
        self._journal.withdraw(paper, decision, reviewer)
        self._standing.discard(decision)

    def follow_index(self) -> None:
        """Open the index's current version if it is new. If that fails, the review goes on with the old one."""
        if not self._following.acquire(blocking=False):
            return
        try:
            version = Version.current(self._index)
            if version.stamp != self._newest_tried:
                self._newest_tried = version.stamp
                self._workspace = self._open_version(version)
                log.info("Now reviewing version %d.", version.number)
        except (HmltcError, OSError) as error:
            log.warning("Staying with version %d: %s", self._workspace.papers.version.number, error)
        finally:
            self._following.release()


def _row_of(id_: str, workspace: Workspace) -> int:
    (row,) = workspace.papers.numbers([id_])
    if row < 0:
        raise UsageError(f"The index has no paper {id_!r}.")
    if not workspace.papers.is_in_inputs[row]:
        raise UsageError(f"The inputs have no text for the paper {id_!r}.")
    return int(row)


def _check_topics(ids: Sequence[str], workspace: Workspace) -> None:
    for id_ in ids:
        if id_ not in workspace.papers.taxonomy:
            raise UsageError(f"The index's taxonomy has no topic {id_!r}.")


def _notes(workspace: Workspace) -> list[str]:
    papers = workspace.papers
    notes = []
    if lacking := int((~papers.is_in_inputs).sum()):
        notes.append(
            f"The inputs have no text for {lacking:,} of the index's {len(papers):,} papers, so those are in no queue."
        )
    if workspace.classifier is None and not papers.version.manifest["evidence"]:
        notes.append("No evidence is marked, since the index's model was not found. Name it with --model.")
    return notes
