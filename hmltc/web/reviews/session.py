"""A run of `review`: its journal, and the version of the index that it is on."""

import logging
import threading
from collections.abc import Callable
from typing import TypedDict

from hmltc.core.errors import HmltcError
from hmltc.core.folders import fingerprint
from hmltc.core.storage import Location
from hmltc.index.index_versions import Version
from hmltc.web.reviews.journal import Journal, ReviewDecision
from hmltc.web.reviews.precision import PrecisionEstimate, sampled_precision
from hmltc.web.reviews.workspace import Workspace
from hmltc.web.views import TopicLabel

log = logging.getLogger(__name__)


class ReviewStatus(TypedDict):
    index: str
    key: str  # tells the index from others that were served at this address, for the browser's drafts
    version: int
    reviewer: str  # the name that the page offers
    waiting: dict[str, int]
    topic: TopicLabel | None  # of the queue of one topic
    precision: PrecisionEstimate | None
    promised: float | None  # by `classify --precision`
    notes: list[str]


class ReviewSession:
    """Threads may share it. When a nightly run publishes a new version, it moves on to that in the background."""

    def __init__(
        self, index: Location, open_version: Callable[[Version, Journal], Workspace], reviewer: str = ""
    ) -> None:
        version = Version.current(index)
        self._index = index
        self._open_version = open_version
        self._reviewer = reviewer
        self._journal = Journal(index)
        self._workspace = open_version(version, self._journal)
        self._newest_tried = version.stamp
        self._following = threading.Lock()
        self._standing: set[str] = set()  # the ids of this session's decisions that were not undone

    @property
    def decisions_made(self) -> int:
        return len(self._standing)

    def workspace(self) -> Workspace:
        """With what other processes have decided by now."""
        self._journal.refresh()
        return self._workspace

    def status(self, topic: str | None = None) -> ReviewStatus:
        workspace = self.workspace()
        version = workspace.version
        return ReviewStatus(
            index=self._index.name,
            key=fingerprint(str(self._index.resolved())),
            version=version.number,
            reviewer=self._reviewer,
            waiting=workspace.waiting(topic),
            topic=None if topic is None else workspace.topics.label(topic),
            precision=sampled_precision(version, self._journal),
            promised=version.manifest["settings"].get("precision"),
            notes=workspace.notes(),
        )

    def decide(self, decision: ReviewDecision, seen: str | None = None) -> None:
        """Raises `Conflict` unless `seen` is the id of the paper's latest decision, or empty if it has none."""
        self._journal.decide(self.workspace().completed(decision), seen)
        self._standing.add(decision.id)

    def withdraw(self, paper: str, decision: str, reviewer: str = "") -> None:
        self._journal.withdraw(self.workspace().journal_id(paper), decision, reviewer)
        self._standing.discard(decision)

    def follow_index(self) -> None:
        """Open the index's current version if it is new. If that fails, the review goes on with the old one."""
        if not self._following.acquire(blocking=False):
            return
        try:
            version = Version.current(self._index)
            if version.stamp != self._newest_tried:
                self._newest_tried = version.stamp
                self._workspace = self._open_version(version, self._journal)
                log.info("Now reviewing version %d.", version.number)
        except (HmltcError, OSError) as error:
            log.warning("Staying with version %d: %s", self._workspace.version.number, error)
        finally:
            self._following.release()
