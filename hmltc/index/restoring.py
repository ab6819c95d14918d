"""Writing an earlier version's rows again as a new version, marked so that an export of changes repairs a catalogue."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from hmltc.core.tasks import Emitted, Grouped
from hmltc.data.ids import comparable_ids
from hmltc.index.data_files import IndexFile, Table
from hmltc.index.digests import changed_in
from hmltc.index.index_versions import Version
from hmltc.index.matching import EARLIER_STATE
from hmltc.index.outcome import VersionContents
from hmltc.index.runner import TaskRunner, bucket_count, in_buckets, one_batch
from hmltc.index.stored_rows import SCHEMAS, STORED, read_file_rows, with_columns
from hmltc.index.writer import Destination, RowMaker, TableWriter, WrittenFile
from hmltc.scoring.decisions import Scores

_STATE = pa.schema([STORED.field("id"), *EARLIER_STATE])
_SCHEMAS: dict[str, pa.Schema] = {"rows now": _STATE, "withheld now": SCHEMAS["withheld"]}
_SCHEMAS.update(SCHEMAS.items())
_ROW_WEIGHT = 4  # A whole row takes several times the memory of one that is only compared.


@dataclass
class _RestoredBucket:
    written: list[WrittenFile] = field(default_factory=list)
    counts: Counter[str] = field(default_factory=Counter)


@dataclass(frozen=True)
class Restoration:
    """The rows are copied, so the earlier version's model is not needed."""

    earlier: Version
    current: Version
    destination: Destination
    maker: RowMaker  # for the papers whose correction is not the one that they had then
    recorrected: pa.StringArray  # their keys
    has_model: bool  # If not, `maker` can only apply a correction, and not take one back.

    def run(self, runner: TaskRunner) -> tuple[VersionContents, Counter[str]]:
        """The new version's files, and the numbers of papers `added` and `removed`."""
        tables: dict[str, tuple[Version, Table]] = {
            "rows": (self.earlier, "rows"),
            "withheld": (self.earlier, "withheld"),
            "rows now": (self.current, "rows"),
            "withheld now": (self.current, "withheld"),
            "removed": (self.current, "removed"),
            "keys": (self.current, "keys"),  # An id that was given out is never given to another paper.
        }
        buckets = bucket_count(_ROW_WEIGHT * self.earlier.manifest["papers"], runner)
        items = [
            (kind, data, buckets)
            for kind, (version, table) in tables.items()
            for data in version.table(table)
        ]
        contents = VersionContents.starting_from(None)
        counts = Counter[str]()
        for restored in runner.regroup(self._emit, items, self._restore, buckets):
            counts.update(restored.counts)
            for file in restored.written:
                contents.add(file.table, file.entry, file.tally)
        return contents, counts

    def _emit(self, item: tuple[str, IndexFile, int]) -> Iterator[Emitted]:
        kind, data, buckets = item
        if kind == "rows":
            batches = read_file_rows(self.earlier, data, STORED.names)
        else:
            batches = data.typed_batches(_SCHEMAS[kind])
        for rows in batches:
            yield kind, in_buckets(rows, rows["id"], buckets)

    def _restore(self, _bucket: int, grouped: Grouped) -> _RestoredBucket:
        def batch(kind: str) -> pa.RecordBatch:
            return one_batch(grouped, kind, _SCHEMAS[kind])

        rows = self._restored_rows(batch("rows"), batch("rows now"))
        indexed_now = pa.concat_arrays([batch("rows now")["id"], batch("withheld now")["id"]])
        withheld = batch("withheld").filter(pc.is_in(batch("withheld")["id"], indexed_now))
        indexed_then = pa.concat_arrays([rows["id"], withheld["id"]])
        leaving = indexed_now.filter(pc.invert(pc.is_in(indexed_now, indexed_then)))
        tonight = pa.repeat(pa.scalar(self.destination.number, pa.int32()), len(leaving))
        still_removed = batch("removed").filter(pc.invert(pc.is_in(batch("removed")["id"], indexed_then)))
        removed = pa.concat_batches(
            [still_removed, pa.record_batch([leaving, tonight], schema=SCHEMAS["removed"])]
        )

        restored = _RestoredBucket()
        restored.counts.update(added=pc.is_in(rows["id"], indexed_now).false_count, removed=len(leaving))
        tables: dict[Table, pa.RecordBatch] = {
            "rows": rows,
            "withheld": withheld,
            "removed": removed,
            "keys": batch("keys"),
        }
        for table, own in tables.items():
            with TableWriter(self.destination, table) as writer:
                writer.add(own)
            restored.written += writer.written
        return restored

    def _restored_rows(self, rows: pa.RecordBatch, now: pa.RecordBatch) -> pa.RecordBatch:
        rows = with_columns(rows, {"signals": pa.nulls(len(rows), pa.binary())})
        is_recorrected = pc.is_in(comparable_ids(rows["id"]), self.recorrected)
        if is_recorrected.true_count:
            rows = pa.concat_batches(
                [rows.filter(pc.invert(is_recorrected)), self._corrected(rows.filter(is_recorrected))]
            )
        state = now.take(pc.index_in(rows["id"], now["id"]))
        return with_columns(
            rows, {"changed_in": changed_in(rows, state, self.destination.number, self.maker.recoded)}
        )

    def _corrected(self, rows: pa.RecordBatch) -> pa.RecordBatch:
        if self.has_model:
            return self.maker.redecided(rows)
        no_scores = sparse.csr_array((len(rows), len(self.maker.policy.taxonomy)), dtype=np.float32)
        has_text = pc.list_value_length(rows["candidates"]).fill_null(0).to_numpy() > 0
        return self.maker.rows(rows, Scores.of_own_labels(no_scores, has_text))
