"""From a bucket's ledger to orders: the records to score, and the stored rows to drop or to decide anew."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hmltc.core.folders.index_manifest import SnapshotOutcome
from hmltc.core.folders.schemas import IdConflicts
from hmltc.core.storage import Location
from hmltc.index.data_files import Table, new_file
from hmltc.index.ledger import EARLIER_STATE, KEEP_ROW, LEAVE, ROW_BITS, Action, Ledger, flags, keys_of
from hmltc.index.stored_rows import SCHEMAS, STORED
from hmltc.index.writer import Destination, TableWriter, WrittenFile

POOLED = pa.schema(
    [("position", pa.int64()), *map(STORED.field, ("id", "text_hash", "kept_hash")), ("is_left", pa.bool_())]
)
"""A row that is scored and not yet published. One that a dead run has left may be decided by other rules."""
EDIT = pa.schema([("position", pa.int64()), *map(STORED.field, ("id", "kept", "kept_hash")), *EARLIER_STATE])
"""A stored row is dropped if `id` is null, and else decided anew. Its kept values stay if `kept_hash` is null."""

EXAMPLES = 10


@dataclass
class KeyChanges:
    renamed: dict[int, str] = field(default_factory=dict)  # by position, the ids of records that share a key
    outdated: list[int] = field(default_factory=list)  # positions in the table `keys`
    added: list[dict[str, str]] = field(default_factory=list)


@dataclass
class Orders:
    """Of one bucket, or of all."""

    wanted: list[Location] = field(default_factory=list)  # scratch files of the records to score
    edits: list[Location] = field(default_factory=list)  # scratch files of `EDIT`
    written: list[WrittenFile] = field(default_factory=list)  # additions to the other tables
    wanted_by_scan: Counter[int] = field(default_factory=Counter)
    dropped_by_file: Counter[int] = field(default_factory=Counter)
    revised_by_file: Counter[int] = field(default_factory=Counter)
    counts: Counter[str] = field(default_factory=Counter)
    differing_ids: list[str] = field(default_factory=list)  # the first few
    shared_key_ids: list[str] = field(default_factory=list)  # likewise
    corrected_here: set[str] = field(default_factory=set)  # ids of corrections whose paper is in the index
    corrected_gone: set[str] = field(default_factory=set)  # and of those whose paper has left it

    def add(self, other: "Orders") -> None:
        self.wanted += other.wanted
        self.edits += other.edits
        self.written += other.written
        self.wanted_by_scan.update(other.wanted_by_scan)
        self.dropped_by_file.update(other.dropped_by_file)
        self.revised_by_file.update(other.revised_by_file)
        self.counts.update(other.counts)
        self.differing_ids = sorted(self.differing_ids + other.differing_ids)[:EXAMPLES]
        self.shared_key_ids = sorted(self.shared_key_ids + other.shared_key_ids)[:EXAMPLES]
        self.corrected_here |= other.corrected_here
        self.corrected_gone |= other.corrected_gone

    def id_conflicts(self) -> IdConflicts:
        return IdConflicts(
            differing_duplicates=self.counts["differing_duplicates"],
            differing_ids=self.differing_ids,
            shared_key_papers=self.counts["shared_key_papers"],
            shared_key_ids=self.shared_key_ids,
        )

    def if_repeated(self, contents: list[str], explained: bool) -> SnapshotOutcome:
        """What the same snapshot would find once these orders are carried out."""
        counts = {name: self.counts[name] for name in ("duplicate", "deleted", "spared", "unproved")}
        counts["unchanged"] = self.counts["unchanged"] + self.counts["wanted"]
        return SnapshotOutcome(
            contents=contents, explained=explained, counts=counts, id_conflicts=self.id_conflicts()
        )


@dataclass(frozen=True)
class OrderWriter:
    destination: Destination
    scratch: Location
    corrected: pa.StringArray  # the ids of all corrections
    recorrected: pa.StringArray  # those whose correction is new, changed or withdrawn

    def write(self, ledger: Ledger, keys: KeyChanges, pooled: pa.RecordBatch) -> Orders:
        needs_scores = np.flatnonzero(ledger.has(Action.SCORE))
        pool_rows = _pool_rows(ledger, needs_scores, pooled)
        wanted = _wanted(ledger, needs_scores[pool_rows < 0])
        edits = pa.concat_batches(
            [
                _drops(ledger.entries["position"].filter(_is_outdated(ledger))),
                _drops(pa.array(keys.outdated, pa.int64())),
                self._revisions(ledger),
                *_pool_edits(ledger, needs_scores[pool_rows >= 0], pooled, pool_rows[pool_rows >= 0]),
            ]
        )
        is_drop = edits["id"].is_null()
        own_ids = sorted(set(keys.renamed.values()))
        counts = _counts(ledger)
        counts["shared_key_papers"] = len(own_ids)
        counts["resumed"] = pooled["is_left"].take(pool_rows[pool_rows >= 0]).true_count
        is_corrected = flags(pc.is_in(ledger.ids, self.corrected))
        is_here = ledger.has(Action.SCORE, Action.WITHHELD, *KEEP_ROW)
        return Orders(
            wanted=self._to_scratch(wanted),
            edits=self._to_scratch(edits),
            written=self._additions(ledger, keys),
            wanted_by_scan=_by_file(wanted["position"]),
            dropped_by_file=_by_file(edits["position"].filter(is_drop)),
            revised_by_file=_by_file(edits["position"].filter(pc.invert(is_drop))),
            counts=counts,
            differing_ids=pc.unique(ledger.differing).sort()[:EXAMPLES].to_pylist(),
            shared_key_ids=own_ids[:EXAMPLES],
            corrected_here=set(ledger.ids.filter(is_corrected & is_here).to_pylist()),
            corrected_gone=set(ledger.ids.filter(is_corrected & ~is_here).to_pylist()),
        )

    def _revisions(self, ledger: Ledger) -> pa.RecordBatch:
        """A row whose kept values or whose correction changed needs no new scores."""
        has_other_values = flags(pc.not_equal(ledger.records["kept_hash"], ledger.entries["kept_hash"]))
        is_recorrected = flags(pc.is_in(ledger.ids, self.recorrected))
        papers = np.flatnonzero(ledger.has(*KEEP_ROW) & (has_other_values | is_recorrected))
        return _revised(ledger, papers, ledger.entries["position"].take(papers))

    def _additions(self, ledger: Ledger, keys: KeyChanges) -> list[WrittenFile]:
        removed = ledger.ids.filter(ledger.has(*LEAVE) & ledger.is_in("rows", "withheld"))
        tonight = pa.repeat(pa.scalar(self.destination.number, pa.int32()), len(removed))
        withheld = ledger.ids.filter(ledger.has(Action.WITHHELD) & ledger.is_in("rows"))
        tables: dict[Table, pa.RecordBatch] = {
            "removed": pa.record_batch([removed, tonight], schema=SCHEMAS["removed"]),
            "withheld": pa.record_batch([withheld], schema=SCHEMAS["withheld"]),
            "keys": pa.RecordBatch.from_pylist(keys.added, SCHEMAS["keys"]),
        }
        written = []
        for table, rows in tables.items():
            with TableWriter(self.destination, table) as writer:
                writer.add(rows)
            written += writer.written
        return written

    def _to_scratch(self, rows: pa.RecordBatch) -> list[Location]:
        if not len(rows):
            return []
        file = new_file(self.scratch, "orders")
        file.write_table(pa.table(rows))
        return [file]


def _counts(ledger: Ledger) -> Counter[str]:
    masks = {
        "wanted": ledger.has(Action.SCORE),
        "unchanged": ledger.has(Action.UNCHANGED),
        "deleted": ledger.has(Action.DELETED),
        "spared": ledger.has(Action.SPARED),
        "unproved": ledger.is_unproved,
        "lacking": ledger.has(Action.ABSENT, Action.DELETED) & ledger.is_in("rows", "withheld"),
        "trimmed": ledger.has(Action.TRIMMED),
    }
    counts = Counter({name: int(mask.sum()) for name, mask in masks.items()})
    counts.update(duplicate=ledger.duplicates, differing_duplicates=len(ledger.differing))
    return counts


def _is_outdated(ledger: Ledger) -> np.ndarray:
    """Whether a paper's entry no longer belongs in its table."""
    return (
        (ledger.is_in("rows") & ~ledger.has(*KEEP_ROW))
        | (ledger.is_in("withheld") & ~ledger.has(Action.WITHHELD))
        | (ledger.is_in("removed") & ledger.has(Action.SCORE))
    )


def _wanted(ledger: Ledger, papers: np.ndarray) -> pa.RecordBatch:
    columns = {name: ledger.records[name] for name in ("position", "id", "text_hash")}
    return pa.record_batch(columns | {name: ledger.entries[name] for name in EARLIER_STATE.names}).take(
        papers
    )


def _drops(positions: pa.Int64Array) -> pa.RecordBatch:
    nulls = (pa.nulls(len(positions), column.type) for column in EDIT.remove(0))
    return pa.record_batch([positions, *nulls], schema=EDIT)


def _revised(ledger: Ledger, papers: np.ndarray, positions: pa.Int64Array) -> pa.RecordBatch:
    records = ledger.records.select(["kept", "kept_hash"]).take(papers)
    earlier = ledger.entries.select(EARLIER_STATE.names).take(papers)
    return pa.record_batch(
        [positions, ledger.ids.take(papers), *records.columns, *earlier.columns], schema=EDIT
    )


def _pool_rows(ledger: Ledger, papers: np.ndarray, pooled: pa.RecordBatch) -> np.ndarray:
    """For each of these papers, a row of the pool that was scored on its text, or -1. No row serves two."""
    if not len(pooled):
        return np.full(len(papers), -1)
    keys = pc.dictionary_encode(keys_of(pa.concat_arrays([ledger.ids.take(papers), pooled["id"]])))
    hashes = np.concatenate([ledger.records["text_hash"].take(papers), pooled["text_hash"]])
    wanted, offered = np.split(hashes + keys.indices.to_numpy(), [len(papers)])
    found = pc.index_in(wanted, pa.array(offered)).fill_null(-1).to_numpy()
    rows = np.full(len(papers), -1)
    distinct, first = np.unique(found, return_index=True)
    rows[first] = distinct
    return rows


def _pool_edits(
    ledger: Ledger, papers: np.ndarray, pooled: pa.RecordBatch, rows: np.ndarray
) -> list[pa.RecordBatch]:
    """These rows of the pool serve these papers. The others lost to a later record, or their text has changed."""
    is_unused = np.ones(len(pooled), dtype=bool)
    is_unused[rows] = False
    used = pooled.take(rows)
    has_other_id = flags(pc.not_equal(used["id"], ledger.ids.take(papers)))
    has_other_values = flags(pc.not_equal(used["kept_hash"], ledger.records["kept_hash"].take(papers)))
    differs = flags(used["is_left"]) | has_other_id | has_other_values
    return [
        _drops(pooled["position"].filter(is_unused)),
        _revised(ledger, papers[differs], used["position"].filter(differs)),
    ]


def _by_file(positions: pa.Int64Array) -> Counter[int]:
    numbers, counts = np.unique(positions.to_numpy() >> ROW_BITS, return_counts=True)
    return Counter(dict(zip(numbers.tolist(), counts.tolist(), strict=True)))
