"""The queues of `review`: which papers each one holds, and in what order."""

from typing import Literal, TypeAlias

import numpy as np

from hmltc.web.reviews.collection import IndexedPapers
from hmltc.web.reviews.selection import POOL_SIZE, most_worth_labelling

QueueName: TypeAlias = Literal["uncertain", "topic", "unfamiliar", "random", "reviewed"]

_CHOSEN_AT_ONCE = 250


class Queues:
    """Of one version of an index. The masks that the methods take have an item for each row."""

    def __init__(self, papers: IndexedPapers) -> None:
        self._papers = papers
        # By a hash of the id, so that the sample goes on in the same order after a restart or a new version.
        self._shuffled = np.argsort(papers.id_keys)
        self._by_uncertainty = self._shuffled[np.argsort(-papers.uncertainty[self._shuffled], kind="stable")]
        self._chosen: list[int] = []  # the start of the uncertain queue, as far as it has been worked out

    def members(self, name: QueueName, topic: str | None, is_decided: np.ndarray) -> np.ndarray:
        """Whether each paper waits in this queue."""
        papers = self._papers
        if name == "reviewed":
            return papers.is_in_inputs & is_decided
        is_open = papers.is_in_inputs & ~is_decided & ~papers.is_corrected
        if name == "unfamiliar":
            return is_open & papers.is_unfamiliar
        if name == "topic" and topic is not None:
            return is_open & papers.under(topic)
        return is_open

    def first(self, name: QueueName, is_waiting: np.ndarray, decided: np.ndarray) -> int | None:
        """The first of these papers. `decided` has the rows with a decision, from the oldest to the latest."""
        if not is_waiting.any():
            return None
        if name == "uncertain":
            return self._first_worth_labelling(is_waiting, decided)
        order = {"random": self._shuffled, "reviewed": decided[::-1]}.get(name, self._by_uncertainty)
        return int(order[is_waiting[order].argmax()])

    def _first_worth_labelling(self, is_waiting: np.ndarray, decided: np.ndarray) -> int:
        for row in self._chosen:
            if is_waiting[row]:
                return row
        papers = self._papers
        pool = self._by_uncertainty[is_waiting[self._by_uncertainty]][:POOL_SIZE]
        labelled = np.concatenate([np.flatnonzero(papers.is_corrected), decided])
        labelled = labelled[papers.is_in_inputs[labelled]][-POOL_SIZE:]
        order = most_worth_labelling(
            papers.papers(pool), papers.uncertainty[pool], papers.papers(labelled), _CHOSEN_AT_ONCE
        )
        chosen = pool[order].tolist()
        self._chosen += chosen
        return chosen[0]
