"""How many headings an export adds to a catalogue, and how many it removes. A heading is a paper's direct topic."""

from collections.abc import Iterator
from typing import TypedDict

import numpy as np
import pyarrow as pa

from hmltc.core.errors import InputError
from hmltc.exporters.bookmark import Position
from hmltc.exporters.delivery import Delivery
from hmltc.exporters.lists import TopicLists
from hmltc.exporters.rows import Rows
from hmltc.exporters.selection import IdSet, hashes, is_held_back


class HeadingCounts(TypedDict):
    headings_added: int | None  # None if `since` names a version that nothing has kept
    headings_removed: int | None


class HeadingCounter:
    """Compares the exported papers with the version that the catalogue was last sent."""

    def __init__(self, delivery: Delivery) -> None:
        changes = delivery.selection.changes
        self._delivery = delivery
        self._sent_before = delivery.sent_before or Position()
        self._due = changes.due if changes else IdSet()
        self._total = 0
        self._ids: list[pa.StringArray] = []
        self._headings = [np.zeros(0, np.uint64)]

    def add(self, rows: Rows) -> None:
        self._total += len(rows["direct"].flatten())
        if self._sent_before.version:
            self._ids.append(rows["id"])
            self._headings.append(_heading_hashes(rows.batch))

    def counts(self) -> HeadingCounts:
        if not self._ids:
            return HeadingCounts(headings_added=self._total, headings_removed=0)
        try:
            earlier = np.concatenate([np.zeros(0, np.uint64), *self._earlier_headings()])
        except InputError:
            return HeadingCounts(headings_added=None, headings_removed=None)
        kept = int(np.isin(np.concatenate(self._headings), earlier, assume_unique=True).sum())
        return HeadingCounts(headings_added=self._total - kept, headings_removed=len(earlier) - kept)

    def _earlier_headings(self) -> Iterator[np.ndarray]:
        exported = IdSet(self._ids)
        for rows in self._delivery.bookmark.headings_at(self._delivery.version, self._sent_before.version):
            own = rows.filter(exported.contains(rows["id"]))
            never_sent = is_held_back(own, self._sent_before.held_back) | self._due.contains(own["id"])
            yield _heading_hashes(own.filter(~never_sent))


def _heading_hashes(rows: pa.RecordBatch) -> np.ndarray:
    """A number for each pair of a paper and a direct topic."""
    direct = TopicLists(rows["direct"])
    topics = direct.ids.dictionary_encode()
    return hashes(rows["id"])[direct.papers] ^ hashes(topics.dictionary, seed=1)[topics.indices.to_numpy()]
