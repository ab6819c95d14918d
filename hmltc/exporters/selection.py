"""Which of an index's papers an export holds, and whose topics it holds back."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import xxhash

from hmltc.exporters.options import ExportOptions, Reason
from hmltc.exporters.rows import Rows, without_topics
from hmltc.index import stored_rows
from hmltc.index.data_files import IndexFile
from hmltc.index.index_versions import Version

FLAGS = ["familiar", "accepted", "corrected"]  # the columns that `is_held_back` reads
_FLAG_OF_REASON: dict[Reason, str] = {"unfamiliar": "familiar", "not_accepted": "accepted"}


def is_held_back(rows: pa.RecordBatch, reasons: Iterable[Reason]) -> np.ndarray:
    """A person's topics hold, however odd the text is."""
    held = np.zeros(len(rows), dtype=bool)
    for reason in reasons:
        passes = pc.or_(rows[_FLAG_OF_REASON[reason]].fill_null(True), rows["corrected"])
        held |= ~passes.to_numpy(zero_copy_only=False)
    return held


def hashes(texts: pa.StringArray, seed: int = 0) -> np.ndarray:
    found = (xxhash.xxh3_64_intdigest(text, seed) for text in texts.cast(pa.binary()).to_pylist())
    return np.fromiter(found, np.uint64, len(texts))


class IdSet:
    """Papers' ids, at 8 bytes each. Arrow's `is_in` would build its table again for every batch."""

    def __init__(self, batches: Iterable[pa.StringArray] = ()) -> None:
        self._hashes = np.unique(np.concatenate([np.zeros(0, np.uint64), *map(hashes, batches)]))

    def __len__(self) -> int:
        return len(self._hashes)

    def contains(self, ids: pa.StringArray) -> np.ndarray:
        if not len(self):
            return np.zeros(len(ids), dtype=bool)
        wanted = hashes(ids)
        return self._hashes.take(np.searchsorted(self._hashes, wanted), mode="clip") == wanted


@dataclass(frozen=True)
class Changes:
    """The papers that a catalogue is owed."""

    since: int  # those that changed after this version
    due: IdSet = field(default_factory=IdSet)  # those that an earlier export could not deliver
    toggled: tuple[Reason, ...] = ()  # those for which one of these reasons has begun or ceased to count

    def of(self, rows: pa.RecordBatch) -> pa.RecordBatch:
        is_owed = (rows["changed_in"].to_numpy() > self.since) | self.due.contains(rows["id"])
        if "corrected" in rows.schema.names:
            is_owed |= is_held_back(rows, self.toggled)
        return rows.filter(is_owed)


@dataclass(frozen=True)
class ExportSelection:
    version: Version
    options: ExportOptions
    changes: Changes | None  # None for the whole index
    counts: Counter[str] = field(default_factory=Counter)  # of the papers held back so far, by reason

    def rows(self, *, as_updates: bool) -> Iterator[Rows]:
        """Papers that left the index come last. A snapshot, which is neither updates nor changes, omits them.

        As updates, a paper that is held back comes with no topics, which clears any that the catalogue has.
        Otherwise it counts as one that left.
        """
        columns = [*stored_rows.SHOWN.names, *self.version.kept]
        for batch in self._read(columns):
            is_held = self._count_held_back(batch)
            shown = without_topics(batch, is_held) if as_updates else batch.filter(~is_held)
            if len(shown):
                yield Rows(shown, self.version, self.options, are_changes=self.changes is not None)
        if as_updates or self.changes is not None:
            schema = stored_rows.row_schema(self.version, columns)
            for ids in self._removed_ids(with_held_back=not as_updates):
                blank = _blank_rows(ids, schema)
                yield Rows(blank, self.version, self.options, self.changes is not None, are_removed=True)

    def ids(self) -> Iterator[pa.StringArray]:
        yield from (batch["id"] for batch in self._read([]))
        yield from self._removed_ids(with_held_back=False)

    def with_due(self, due: IdSet) -> "ExportSelection":
        return replace(self, changes=self.changes and replace(self.changes, due=due))

    def _read(self, columns: list[str]) -> Iterator[pa.RecordBatch]:
        for data in self.version.table("rows"):
            if self._may_hold_changes(data):
                yield from self._read_file(data, columns)

    def _read_file(self, data: IndexFile, columns: list[str]) -> Iterator[pa.RecordBatch]:
        wanted = list(dict.fromkeys(["id", *columns, *FLAGS, "changed_in"]))
        batches = stored_rows.read_file_rows(self.version, data, wanted)
        return filter(len, map(self.changes.of, batches) if self.changes else batches)

    def _may_hold_changes(self, data: IndexFile) -> bool:
        """Most files of a large index have none, and their topics need not be read."""
        if self.changes is None or data.entry["changed_in"] > self.changes.since:
            return True
        return bool(self.changes.due or self.changes.toggled) and any(map(len, self._read_file(data, [])))

    def _count_held_back(self, rows: pa.RecordBatch) -> np.ndarray:
        is_held = np.zeros(len(rows), dtype=bool)
        for reason in self.options.held_back:
            for_this_reason = is_held_back(rows, [reason]) & ~is_held
            self.counts[reason] += int(for_this_reason.sum())
            is_held |= for_this_reason
        return is_held

    def _removed_ids(self, *, with_held_back: bool) -> Iterator[pa.StringArray]:
        changes = self.changes or Changes(since=0)
        for data in self.version.table("removed"):
            if data.entry["changed_in"] > changes.since or changes.due:
                batches = map(changes.of, data.batches(["id", "changed_in"]))
                yield from (batch["id"] for batch in batches if len(batch))
        if with_held_back and self.options.held_back:
            held = (
                batch["id"].filter(is_held_back(batch, self.options.held_back)) for batch in self._read([])
            )
            yield from filter(len, held)


def _blank_rows(ids: pa.StringArray, schema: pa.Schema) -> pa.RecordBatch:
    row = {"topics": [], "direct": [], "direct_scores": [], "ranking": [], "corrected": False}
    blank = pa.RecordBatch.from_pylist([row], schema)
    return blank.take(pa.repeat(0, len(ids))).set_column(0, "id", ids)
