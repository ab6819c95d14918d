"""Writing the files of a version: from scores to stored rows, and what the rows add up to."""

from collections import Counter
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hmltc.core.folders.index_manifest import TableFile
from hmltc.core.folders.parts import PartFile
from hmltc.core.storage import Location
from hmltc.index.corrections import Corrections
from hmltc.index.data_files import Table, new_file, stored_file
from hmltc.index.digests import RowDigests, changed_in
from hmltc.index.index_versions import version_folder
from hmltc.index.shared_files import CHANGES
from hmltc.index.stored_rows import STORED, stored_scores, with_columns
from hmltc.scoring.decisions import Policy, Scores, to_rows
from hmltc.scoring.drift import DriftSums, Signals

ROWS_PER_FILE = 100_000
TALLIED = ["status", "corrected", "familiar", "accepted", "direct", "topics.list.element.id"]

_DICTIONARY_COLUMNS = [
    "status",
    "model",
    "topics.list.element.id",
    "topics.list.element.name",
    "ranking.list.element",
    "direct.list.element",
    "candidates.list.element.id",
    "evidence.list.element.id",
    "kept.key_value.key",
]
# These are added to a digest, to which a correction adds 1.
_UNFAMILIAR = 2
_ACCEPTED = 4
_NOT_ACCEPTED = 8


@dataclass
class RowTally:
    """What some rows add up to."""

    totals: Counter[str] = field(default_factory=Counter)  # as a manifest has them
    topics: Counter[str] = field(default_factory=Counter)
    tonight: Counter[str] = field(default_factory=Counter)  # those `changed`, and figures of the newly scored
    drift: DriftSums = field(default_factory=DriftSums)

    def count(self, rows: pa.RecordBatch) -> None:
        """The rows need only the columns `TALLIED`."""
        self.totals.update(value_counts(rows["status"]))
        self.totals["corrected"] += rows["corrected"].true_count
        self.totals["accepted"] += rows["accepted"].true_count
        self.totals["unfamiliar"] += pc.or_(rows["familiar"], rows["corrected"]).false_count
        self.totals["headings"] += len(rows["direct"].flatten())
        self.topics.update(value_counts(rows["topics"].flatten().field("id")))

    def count_written(self, rows: pa.RecordBatch, number: int) -> None:
        self.count(rows)
        self.tonight["changed"] += pc.equal(rows["changed_in"], number).true_count
        scored = rows.select(["status", "signals", "accepted", "direct_scores"]).filter(
            rows["signals"].is_valid()
        )
        if len(scored):
            self.tonight.update(value_counts(scored["status"]))
            self.drift += DriftSums.of(Signals.unpack(scored["signals"]))
            scores = scored["direct_scores"].filter(scored["accepted"]).flatten().to_numpy()
            self.tonight.update(accepted_headings=len(scores), expected_right=round(scores.sum()))

    def add(self, other: "RowTally") -> None:
        self.totals.update(other.totals)
        self.topics.update(other.topics)
        self.tonight.update(other.tonight)
        self.drift += other.drift


def value_counts(values: pa.StringArray) -> Counter[str]:
    counted = pc.value_counts(values)
    return Counter(
        dict(zip(counted.field("values").to_pylist(), counted.field("counts").to_pylist(), strict=True))
    )


@dataclass(frozen=True)
class WrittenFile:
    table: Table
    entry: TableFile
    tally: RowTally  # empty but for the table `rows`


@dataclass(frozen=True)
class Destination:
    """Where a version's new files go."""

    index: Location
    number: int
    is_whole: bool  # whether it shares no table's file with the version before

    @property
    def folder(self) -> Location:
        return version_folder(self.index, self.number)

    def folder_of(self, table: Table) -> Location:
        """A folder named `rows` always holds a row per paper, so it cannot mislead those who read it."""
        return self.folder / (table if self.is_whole else CHANGES)


class TableWriter:
    """Files of one table. Each stands once it is full, and the last when the block ends without an error."""

    _changed_in: int  # These two are of the file that is being written.
    _tally: RowTally

    def __init__(self, destination: Destination, table: Table, prefix: str | None = None) -> None:
        self.written: list[WrittenFile] = []
        self._destination = destination
        self._table = table
        self._prefix = prefix or table
        self._start_file()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: Any) -> None:
        if error[0] is None:
            self._finish_file()
        else:
            self._stack.__exit__(*error)

    def add(self, rows: pa.RecordBatch) -> None:
        if not len(rows):
            return
        self._part.add(rows)
        self._rows += len(rows)
        if "changed_in" in rows.schema.names:
            self._changed_in = max(self._changed_in, pc.max(rows["changed_in"]).as_py())
        if self._table == "rows":
            self._tally.count_written(rows, self._destination.number)
        if self._rows >= ROWS_PER_FILE:
            self._finish_file()
            self._start_file()

    def _start_file(self) -> None:
        self._stack = ExitStack()
        self._file = new_file(self._destination.folder_of(self._table), self._prefix)
        self._part = PartFile(self._file, self._stack, use_dictionary=_DICTIONARY_COLUMNS)
        self._rows = 0
        self._changed_in = 0
        self._tally = RowTally()

    def _finish_file(self) -> None:
        with self._stack:
            self._part.finish(self._destination.index)
        if self._rows:
            stored = stored_file(self._destination.index, self._file)
            entry = TableFile(
                **stored, rows=self._rows, changed_in=self._changed_in, deleted=0, deletions=None
            )
            self.written.append(WrittenFile(self._table, entry, self._tally))


@dataclass(frozen=True)
class RowMaker:
    """Decides each paper's topics from its scores."""

    number: int
    model: str
    policy: Policy
    corrections: Corrections
    recoded: pa.StringArray  # A paper with one of these topics has changed, whatever its digests say.

    def rows(self, entries: pa.RecordBatch, scores: Scores) -> pa.RecordBatch:
        """`entries` have the columns of `STORED` that are not decided, with the earlier digests and `changed_in`."""
        familiar = entries["familiar"]
        decisions, is_corrected = self.corrections.apply(entries["id"], self.policy.decide(scores, familiar))
        shown = to_rows(entries["id"], decisions, self.policy.taxonomy, self.model, familiar)

        kept_hashes = entries["kept_hash"].fill_null(0)
        digests = self._digests.of(decisions, is_corrected) + kept_hashes.to_numpy()
        digests += _UNFAMILIAR * ~familiar.fill_null(True).to_numpy(zero_copy_only=False)
        if decisions.accepted is not None:
            digests += np.where(decisions.accepted, _ACCEPTED, _NOT_ACCEPTED)
        decided = {
            **dict(zip(shown.schema.names, shown.columns, strict=True)),
            "corrected": is_corrected,
            "digest": digests,
            "estimates_digest": self._digests.of_estimates(decisions),
            "kept_hash": kept_hashes,
        }
        rows = with_columns(entries, decided)
        rows = with_columns(rows, {"changed_in": changed_in(rows, entries, self.number, self.recoded)})
        return rows.select(STORED.names).cast(STORED)

    def redecided(self, entries: pa.RecordBatch) -> pa.RecordBatch:
        """The same for stored rows, from the scores that they keep."""
        return self.rows(entries, stored_scores(entries, self.policy.model.taxonomy))

    @cached_property
    def _digests(self) -> RowDigests:
        return RowDigests(self.policy.taxonomy, self.model, self.policy.model.own_labels)
