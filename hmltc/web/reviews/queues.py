"""The queues of `review`: which papers each one holds, and in what order."""

import threading
import time
from typing import Literal, TypeAlias

import numpy as np

from hmltc.web.reviews.collection import IndexedPapers
from hmltc.web.reviews.selection import POOL_SIZE, most_worth_labelling

QueueName: TypeAlias = Literal["uncertain", "unaccepted", "topic", "unfamiliar", "random"]

_CHOSEN_AT_ONCE = 250
_LEASE_SECONDS = 600


class Queues:
    """Of one version of an index. The masks that the methods take have an item for each row."""

    def __init__(self, papers: IndexedPapers) -> None:
        self._papers = papers
        # By a hash of the id, so that the sample goes on in the same order after a restart or a new version.
        self._shuffled = np.argsort(papers.id_keys)
        self._by_uncertainty = self._shuffled[np.argsort(-papers.uncertainty[self._shuffled], kind="stable")]
        self._chosen: list[int] = []  # the start of the uncertain queue, as far as it has been worked out
        self._leases: dict[int, tuple[str, float]] = {}  # by row, the tab that was last given it, and when
        self._lock = threading.Lock()

    def members(self, name: QueueName, topic: str | None, labelled: np.ndarray) -> np.ndarray:
        """Whether each paper waits in this queue. `labelled` has the rows that people gave topics, oldest first."""
        papers = self._papers
        is_open = papers.is_in_inputs.copy()
        is_open[labelled] = False
        if name == "unfamiliar":
            return is_open & papers.is_unfamiliar
        if name == "unaccepted":
            return is_open & papers.is_unaccepted
        if name == "topic" and topic is not None:
            return is_open & (papers.scores_under(topic) > 0)
        return is_open

    def lease(
        self, name: QueueName, topic: str | None, is_waiting: np.ndarray, labelled: np.ndarray, tab: str
    ) -> int | None:
        """The first of the waiting papers for this tab. Those that other tabs were given come last."""
        with self._lock:
            now = time.monotonic()
            self._leases = {
                row: lease for row, lease in self._leases.items() if now - lease[1] < _LEASE_SECONDS
            }
            is_free = is_waiting.copy()
            is_free[[row for row, (holder, _) in self._leases.items() if holder != tab]] = False
            row = self.first(name, is_free if is_free.any() else is_waiting, labelled, topic)
            if row is not None:
                self._leases[row] = (tab, now)
            return row

    def first(
        self, name: QueueName, is_waiting: np.ndarray, labelled: np.ndarray, topic: str | None = None
    ) -> int | None:
        if not is_waiting.any():
            return None
        if name == "uncertain":
            return self._first_worth_labelling(is_waiting, labelled)
        if name == "topic" and topic is not None:
            return int(np.where(is_waiting, self._papers.scores_under(topic), np.inf).argmin())
        order = self._shuffled if name == "random" else self._by_uncertainty
        return int(order[is_waiting[order].argmax()])

    def _first_worth_labelling(self, is_waiting: np.ndarray, labelled: np.ndarray) -> int:
        for row in self._chosen:
            if is_waiting[row]:
                return row
        papers = self._papers
        pool = self._by_uncertainty[is_waiting[self._by_uncertainty]][:POOL_SIZE]
        latest = labelled[papers.is_in_inputs[labelled]][-POOL_SIZE:]
        order = most_worth_labelling(
            papers.texts(pool), papers.uncertainty[pool], papers.texts(latest), _CHOSEN_AT_ONCE
        )
        chosen = pool[order].tolist()
        self._chosen += chosen
        return chosen[0]
