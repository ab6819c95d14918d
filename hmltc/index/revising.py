"""Carrying out a night's edits on stored files, and compacting them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hmltc.core.folders.index_manifest import TableFile
from hmltc.core.storage import Location
from hmltc.core.tasks import GROUP, Emitted, Grouped
from hmltc.index.comparing import KnownFile, Origin, table_of
from hmltc.index.data_files import TABLES
from hmltc.index.matching import ROW_BITS
from hmltc.index.shared_files import CHANGES
from hmltc.index.stored_rows import SCHEMAS, STORED, with_columns
from hmltc.index.work_lists import EDIT, RECORD_VALUES, WorkList
from hmltc.index.writer import (
    ROWS_PER_FILE,
    TALLIED,
    Destination,
    RowMaker,
    RowTally,
    TableWriter,
    WrittenFile,
)

# The rule of compaction.
MOST_DELETED = 1 / 3  # of a file's rows; with more, it is written again without them
SMALL_FILE_ROWS = 10_000
MOST_SMALL_FILES = 16  # in a table; with more, they are all merged

_MARKED_PER_TASK = 16


@dataclass(frozen=True)
class RevisionTask:
    origin: Origin
    files: list[int]  # their numbers
    rewrites: bool  # or else it marks their rows as deleted


@dataclass(frozen=True)
class RevisionPlan:
    tasks: list[RevisionTask]
    untouched: list[int]  # the numbers of the files that stay as they are
    rewritten_rows: int


def plan_revision(files: Sequence[KnownFile], todo: WorkList, *, is_whole: bool) -> RevisionPlan:
    """A file that is in no task and not untouched has no rows left, and is simply let go."""
    left = [
        todo.revised_by_file[number]
        if known.origin == "resumed"
        else len(known.data) - todo.dropped_by_file[number]
        for number, known in enumerate(files)
    ]
    small = Counter(
        known.origin for known, rows in zip(files, left, strict=True) if 0 < rows < SMALL_FILE_ROWS
    )
    tasks: list[RevisionTask] = []
    open_tasks: dict[tuple[Origin, bool], RevisionTask] = {}
    untouched = []
    for number, known in enumerate(files):
        edits = todo.dropped_by_file[number] + todo.revised_by_file[number]
        is_published = known.origin in TABLES
        is_counted = is_published and not is_whole  # Its rows must be taken off the totals.
        if not left[number] and not is_counted:
            continue
        # Only published rows are shared. `prepare` reads the files of `keys` as they are.
        most_deleted = MOST_DELETED if is_published and known.origin != "keys" else 0
        rewrites = (
            (is_published and is_whole)
            or known.data.entry["deleted"] + edits > most_deleted * known.data.entry["rows"]
            or (left[number] < SMALL_FILE_ROWS and small[known.origin] > MOST_SMALL_FILES)
        )
        if not rewrites and not edits:
            untouched.append(number)
            continue
        task = open_tasks.get((known.origin, rewrites))
        if task is None or _is_full(task, left):
            task = RevisionTask(known.origin, [], rewrites)
            open_tasks[known.origin, rewrites] = task
            tasks.append(task)
        task.files.append(number)
    rewritten = sum(left[number] for task in tasks if task.rewrites for number in task.files)
    return RevisionPlan(tasks, untouched, rewritten + todo.revised_by_file.total())


def _is_full(task: RevisionTask, rows_left: Sequence[int]) -> bool:
    if task.rewrites and sum(rows_left[number] for number in task.files) >= ROWS_PER_FILE // 2:
        return True
    return len(task.files) >= (ROWS_PER_FILE // 100 if task.rewrites else _MARKED_PER_TASK)


def edits_by_task(tasks: np.ndarray, file: Location) -> Iterator[Emitted]:
    """`tasks` has the task for each file's number, or -1."""
    edits = file.read_table().cast(EDIT)
    groups = tasks[edits["position"].to_numpy() >> ROW_BITS]
    yield "edits", edits.append_column(GROUP, pa.array(groups)).filter(groups >= 0)


@dataclass
class Revised:
    written: list[WrittenFile] = field(default_factory=list)
    marked: dict[int, TableFile] = field(default_factory=dict)  # by number, files with more rows deleted
    dropped: RowTally = field(default_factory=RowTally)  # of the rows that left the last version's files


@dataclass(frozen=True)
class Reviser:
    files: Sequence[KnownFile]
    tasks: Sequence[RevisionTask]
    maker: RowMaker
    destination: Destination
    scored_prefix: str  # Under it, the next run finds new scores if this one dies.

    def run(self, group: int, rows: Grouped) -> Revised:
        task = self.tasks[group]
        edits = rows.get("edits", EDIT.empty_table()).sort_by("position")
        numbers = edits["position"].to_numpy() >> ROW_BITS
        prefix = None if task.origin in TABLES else self.scored_prefix
        revised = Revised()
        with TableWriter(self.destination, table_of(task.origin), prefix) as writer:
            for number in task.files:
                start, end = np.searchsorted(numbers, [number, number + 1])
                self._revise(number, edits.slice(start, end - start), task.rewrites, writer, revised)
        revised.written = writer.written
        return revised

    def _revise(
        self, number: int, edits: pa.Table, rewrites: bool, writer: TableWriter, result: Revised
    ) -> None:
        origin = self.files[number].origin
        data = self.files[number].data
        was_live = data.live_mask()
        is_untouched = was_live.copy()
        is_untouched[_row_numbers(edits)] = False
        if origin == "rows" and not self.destination.is_whole:
            for rows in data.batches(TALLIED, was_live if rewrites else was_live & ~is_untouched):
                result.dropped.count(rows)

        if rewrites:
            for rows in data.typed_batches(SCHEMAS[table_of(origin)], is_untouched):
                writer.add(self._carried(rows) if origin == "rows" else rows)
        else:
            result.marked[number] = data.with_deletions(is_untouched, self.destination.folder / CHANGES)

        revisions = edits.filter(edits["id"].is_valid())
        is_revised = np.zeros_like(was_live)
        is_revised[_row_numbers(revisions)] = True
        done = 0
        for rows in data.typed_batches(STORED, is_revised):
            own = pa.concat_batches(revisions.slice(done, len(rows)).to_batches())
            done += len(rows)
            entries = _edited(_without_signals(rows) if origin == "rows" else rows, own)
            writer.add(self.maker.redecided(entries))

    def _carried(self, rows: pa.RecordBatch) -> pa.RecordBatch:
        """A whole version decides every row anew, and compaction only copies them."""
        rows = _without_signals(rows)
        return self.maker.redecided(rows) if self.destination.is_whole else rows


def _row_numbers(edits: pa.Table) -> np.ndarray:
    return edits["position"].to_numpy() & ((1 << ROW_BITS) - 1)


def _without_signals(rows: pa.RecordBatch) -> pa.RecordBatch:
    """Else they would count as scored tonight."""
    return with_columns(rows, {"signals": pa.nulls(len(rows), pa.binary())})


def _edited(rows: pa.RecordBatch, edits: pa.RecordBatch) -> pa.RecordBatch:
    has_values = edits["kept_hash"].is_valid()
    columns = {name: edits[name] for name in EDIT.names}
    columns |= {name: pc.if_else(has_values, edits[name], rows[name]) for name in RECORD_VALUES}
    return with_columns(rows, columns)
