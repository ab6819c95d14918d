"""Setting a night's records against the index. Keys are hashed into buckets, and each is matched apart."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from operator import itemgetter
from typing import Any, Literal, TypeAlias, cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hmltc.core.storage import Location
from hmltc.core.tasks import Emitted, Grouped
from hmltc.index.data_files import TABLES, IndexFile, Table
from hmltc.index.local_keys import KEYS, Identity, assign_to_records
from hmltc.index.matching import (
    ENTRY,
    RECORD,
    ROW_BITS,
    MatchRules,
    as_indexed,
    as_mask,
    field_losses,
    keys_of,
    match_papers,
)
from hmltc.index.runner import in_buckets, one_batch
from hmltc.index.scans import SCANNED
from hmltc.index.stored_rows import STORED, with_columns
from hmltc.index.work_lists import UNPUBLISHED, KeyChanges, WorkList, WorkPlanner

Origin: TypeAlias = Table | Literal["scored", "resumed"]
"""A table of the last version; or rows that are not yet published, of this run or of one that died."""

_KNOWN_KEY = pa.schema([("position", pa.int64()), *KEYS])
_STATE = pa.schema(column for column in ENTRY if column.name in STORED.names)
_SCAN_BATCH_ROWS = 65_536


@dataclass(frozen=True)
class KnownFile:
    origin: Origin
    data: IndexFile

    @property
    def table(self) -> Table:
        return table_of(self.origin)


def table_of(origin: Origin) -> Table:
    return cast(Table, origin) if origin in TABLES else "rows"


@dataclass(frozen=True)
class Bucketing:
    """The tasks that send each record and each of the index's entries to the bucket of its key."""

    scans: Sequence[Location]
    files: Sequence[KnownFile]
    buckets: int
    only: pa.StringArray | None  # the keys that matter tonight, if not all do
    needs_evidence: bool

    @property
    def items(self) -> range:
        return range(len(self.scans) + len(self.files))

    def emit(self, item: int) -> Iterator[Emitted]:
        found = self._records(item) if item < len(self.scans) else self._entries(item - len(self.scans))
        for kind, rows in found:
            yield kind, in_buckets(rows, keys_of(rows["id"]), self.buckets)

    def _records(self, number: int) -> Iterator[tuple[str, pa.RecordBatch]]:
        position = number << ROW_BITS
        columns = [name for name in SCANNED.names if name in (*RECORD.names, "problem")]
        for scanned in self.scans[number].read_batches(_SCAN_BATCH_ROWS, columns):
            positions = pa.array(np.arange(position, position + len(scanned)))
            position += len(scanned)
            records = with_columns(
                scanned, {"position": positions, "rejected": scanned["problem"].is_valid()}
            )
            records = records.select(RECORD.names).cast(RECORD)
            yield "records", records.filter(records["id"].is_valid()) if records["id"].null_count else records

    def _entries(self, number: int) -> Iterator[tuple[str, pa.RecordBatch]]:
        known = self.files[number]
        mask = known.data.live_mask()
        if self.only is not None and known.origin in TABLES:
            ids = pa.concat_arrays([rows["id"] for rows in known.data.batches(["id"], np.ones_like(mask))])
            mask &= pc.is_in(keys_of(ids), self.only).to_numpy(zero_copy_only=False)
        positions = (number << ROW_BITS) + np.flatnonzero(mask)
        done = 0
        for rows in known.data.typed_batches(self._columns(known.origin), mask):
            placed = with_columns(rows, {"position": pa.array(positions[done : done + len(rows)])})
            done += len(rows)
            if known.origin == "keys":
                yield "keys", placed.select(_KNOWN_KEY.names)
            elif known.origin in ("scored", "resumed"):
                is_resumed = pa.repeat(known.origin == "resumed", len(rows))
                yield (
                    "unpublished",
                    with_columns(placed, {"is_resumed": is_resumed}).select(UNPUBLISHED.names),
                )
            else:
                yield "entries", _as_entries(placed, known.origin)

    def _columns(self, origin: Origin) -> pa.Schema:
        if origin == "keys":
            return KEYS
        if origin in ("scored", "resumed"):
            return pa.schema(map(STORED.field, ("id", "text_hash", "kept_hash")))
        return _STATE.append(STORED.field("evidence")) if self.needs_evidence else _STATE


def _as_entries(rows: pa.RecordBatch, table: Table) -> pa.RecordBatch:
    is_explained = "evidence" in rows.schema.names
    columns = {
        "table": pa.repeat(pa.scalar(TABLES.index(table), pa.int8()), len(rows)),
        "kept_hash": rows["kept_hash"].fill_null(0),
        "has_evidence": rows["evidence"].is_valid() if is_explained else pa.nulls(len(rows), pa.bool_()),
    }
    return with_columns(rows, columns).select(ENTRY.names)


def compare_bucket(rules: MatchRules, planner: WorkPlanner, _bucket: int, rows: Grouped) -> WorkList:
    records = one_batch(rows, "records", RECORD).sort_by("position")
    entries = one_batch(rows, "entries", ENTRY)
    records = with_columns(records, {"id": as_indexed(records["id"], entries)})
    keys = _assign_local_ids(records, entries, one_batch(rows, "keys", _KNOWN_KEY), rules.proves_absence)

    usable = records.filter(pc.invert(records["rejected"]))
    if keys.renamed:
        own_ids = pa.array(keys.renamed.values()).take(
            pc.index_in(usable["position"], pa.array(keys.renamed))
        )
        usable = with_columns(usable, {"id": pc.coalesce(own_ids, usable["id"])})
    matches = match_papers(usable, records["id"].filter(records["rejected"]), entries, rules)
    todo = planner.plan(matches, keys, one_batch(rows, "unpublished", UNPUBLISHED))
    todo.field_losses = field_losses(matches, rules)
    return todo


def _is_settled(records: pa.RecordBatch, known: pa.RecordBatch) -> np.ndarray:
    """Whether every record of a record's key is, by its DOI, the paper that has the key as its id.

    So it is with nearly all of a MARC catalogue, which is thus spared the work in Python.
    """
    holders = known.filter(pc.and_(pc.equal(known["id"], known["key"]), pc.not_equal(known["doi"], "")))
    is_holder = pc.equal(records["doi"], holders["doi"].take(pc.index_in(records["id"], holders["id"])))
    return ~as_mask(pc.is_in(records["id"], records["id"].filter(~as_mask(is_holder))))


def _assign_local_ids(
    records: pa.RecordBatch, entries: pa.RecordBatch, known: pa.RecordBatch, is_complete: bool
) -> KeyChanges:
    changes = KeyChanges()
    local = records.filter(records["local_id"])
    if not len(local):
        return changes
    local = local.filter(~_is_settled(local, known)).sort_by("id")
    known = known.filter(pc.is_in(known["key"], local["id"]))
    row_hashes = entries["text_hash"].take(pc.index_in(local["id"], entries["id"]))
    local = with_columns(local, {"holds_key": pc.equal(local["text_hash"], row_hashes)})
    tonight = local.select(["id", "position", "doi", "title", "rejected", "holds_key"]).to_pylist()
    stored_by_key: dict[str, list[dict[str, Any]]] = {}
    for row in known.to_pylist():
        stored_by_key.setdefault(row["key"], []).append(row)

    for key, own in groupby(tonight, itemgetter("id")):
        stored = stored_by_key.get(key, [])
        before = {row["id"]: Identity(row["doi"], row["title"]) for row in stored}
        remembered, renamed = assign_to_records(key, list(own), before, is_complete=is_complete)
        changes.renamed |= renamed
        if remembered != before:
            changes.outdated += [row["position"] for row in stored]
            changes.added += [{"key": key, "id": id_, **vars(paper)} for id_, paper in remembered.items()]
    return changes
