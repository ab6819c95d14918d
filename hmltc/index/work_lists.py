"""What a bucket's matches call for: the records to score, and the stored rows to drop or to decide anew."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hmltc.core.folders.index_manifest import SnapshotOutcome
from hmltc.core.folders.schemas import IdConflicts
from hmltc.core.storage import Location
from hmltc.data.ids import comparable_ids
from hmltc.index.data_files import Table, new_file
from hmltc.index.matching import (
    EARLIER_STATE,
    EXAMPLES,
    KEEP_ROW,
    LEAVE,
    ROW_BITS,
    Action,
    FieldLosses,
    PaperMatches,
    as_mask,
    first_ids,
    keys_of,
)
from hmltc.index.stored_rows import SCHEMAS, STORED
from hmltc.index.writer import Destination, TableWriter, WrittenFile

UNPUBLISHED = pa.schema(
    [
        ("position", pa.int64()),
        *map(STORED.field, ("id", "text_hash", "kept_hash")),
        ("is_resumed", pa.bool_()),
    ]
)
"""A row that is scored and not yet published. One that a dead run has left may be decided by other rules."""
RECORD_VALUES = ("kept", "kept_hash", "filled_fields")
EDIT = pa.schema([("position", pa.int64()), *map(STORED.field, ("id", *RECORD_VALUES)), *EARLIER_STATE])
"""A stored row is dropped if `id` is null, and else decided anew. Its `RECORD_VALUES` stay if they are null."""


@dataclass
class KeyChanges:
    renamed: dict[int, str] = field(default_factory=dict)  # by position, the ids of records that share a key
    outdated: list[int] = field(default_factory=list)  # positions in the table `keys`
    added: list[dict[str, str]] = field(default_factory=list)


@dataclass
class WorkList:
    """Of one bucket, or of all."""

    to_score: list[Location] = field(default_factory=list)  # scratch files of the records to score
    edits: list[Location] = field(default_factory=list)  # scratch files of `EDIT`
    written: list[WrittenFile] = field(default_factory=list)  # additions to the other tables
    to_score_by_scan: Counter[int] = field(default_factory=Counter)
    dropped_by_file: Counter[int] = field(default_factory=Counter)
    revised_by_file: Counter[int] = field(default_factory=Counter)
    counts: Counter[str] = field(default_factory=Counter)
    differing_ids: list[str] = field(default_factory=list)  # the first few
    shared_key_ids: list[str] = field(default_factory=list)  # likewise
    unmatched_tombstones: list[str] = field(default_factory=list)  # likewise
    corrected_here: set[str] = field(default_factory=set)  # keys of corrections whose paper is in the index
    corrected_gone: set[str] = field(
        default_factory=set
    )  # and of those whose paper left it on an earlier night
    field_losses: FieldLosses = field(default_factory=FieldLosses)

    def add(self, other: "WorkList") -> None:
        self.to_score += other.to_score
        self.edits += other.edits
        self.written += other.written
        self.to_score_by_scan.update(other.to_score_by_scan)
        self.dropped_by_file.update(other.dropped_by_file)
        self.revised_by_file.update(other.revised_by_file)
        self.counts.update(other.counts)
        self.differing_ids = sorted(self.differing_ids + other.differing_ids)[:EXAMPLES]
        self.shared_key_ids = sorted(self.shared_key_ids + other.shared_key_ids)[:EXAMPLES]
        self.unmatched_tombstones = sorted(self.unmatched_tombstones + other.unmatched_tombstones)[:EXAMPLES]
        self.field_losses.add(other.field_losses)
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
        """What the same snapshot would find once this work is done."""
        counts = {
            name: self.counts[name]
            for name in ("duplicate", "deleted", "unmatched_tombstones", "spared", "unproved")
        }
        counts["unchanged"] = self.counts["unchanged"] + self.counts["wanted"]
        return SnapshotOutcome(
            contents=contents, explained=explained, counts=counts, id_conflicts=self.id_conflicts()
        )


@dataclass(frozen=True)
class WorkPlanner:
    destination: Destination
    scratch: Location
    corrected: pa.StringArray  # the keys of all corrections
    recorrected: pa.StringArray  # those whose correction is new, changed or withdrawn

    def plan(self, matches: PaperMatches, keys: KeyChanges, unpublished: pa.RecordBatch) -> WorkList:
        needs_scores = np.flatnonzero(matches.has(Action.SCORE))
        scored_rows = _rows_with_scores(matches, needs_scores, unpublished)
        wanted = _wanted(matches, needs_scores[scored_rows < 0])
        edits = pa.concat_batches(
            [
                _drops(matches.entries["position"].filter(_is_outdated(matches))),
                _drops(pa.array(keys.outdated, pa.int64())),
                self._revisions(matches),
                *_unpublished_edits(
                    matches, needs_scores[scored_rows >= 0], unpublished, scored_rows[scored_rows >= 0]
                ),
            ]
        )
        is_drop = edits["id"].is_null()
        own_ids = sorted(set(keys.renamed.values()))
        counts = _counts(matches)
        counts["shared_key_papers"] = len(own_ids)
        counts["resumed"] = unpublished["is_resumed"].take(scored_rows[scored_rows >= 0]).true_count
        paper_keys = comparable_ids(matches.ids)
        is_corrected = as_mask(pc.is_in(paper_keys, self.corrected))
        is_here = matches.has(Action.SCORE, Action.WITHHELD, *KEEP_ROW)
        return WorkList(
            to_score=self._to_scratch(wanted),
            edits=self._to_scratch(edits),
            written=self._additions(matches, keys),
            to_score_by_scan=_by_file(wanted["position"]),
            dropped_by_file=_by_file(edits["position"].filter(is_drop)),
            revised_by_file=_by_file(edits["position"].filter(pc.invert(is_drop))),
            counts=counts,
            differing_ids=first_ids(matches.differing),
            shared_key_ids=own_ids[:EXAMPLES],
            unmatched_tombstones=first_ids(matches.ids.filter(_is_unmatched_tombstone(matches))),
            corrected_here=set(paper_keys.filter(is_corrected & is_here).to_pylist()),
            corrected_gone=set(paper_keys.filter(is_corrected & matches.is_in("removed")).to_pylist()),
        )

    def _revisions(self, matches: PaperMatches) -> pa.RecordBatch:
        """A row whose kept values or whose correction changed needs no new scores."""
        has_other_values = as_mask(pc.not_equal(matches.records["kept_hash"], matches.entries["kept_hash"]))
        # A row from before format 3 learns here which fields it has.
        has_other_values |= as_mask(
            pc.not_equal(matches.records["filled_fields"], matches.entries["filled_fields"].fill_null(-1))
        )
        is_recorrected = as_mask(pc.is_in(comparable_ids(matches.ids), self.recorrected))
        papers = np.flatnonzero(matches.has(*KEEP_ROW) & (has_other_values | is_recorrected))
        return _revised(matches, papers, matches.entries["position"].take(papers))

    def _additions(self, matches: PaperMatches, keys: KeyChanges) -> list[WrittenFile]:
        removed = matches.ids.filter(matches.has(*LEAVE) & matches.is_in("rows", "withheld"))
        tonight = pa.repeat(pa.scalar(self.destination.number, pa.int32()), len(removed))
        withheld = matches.ids.filter(matches.has(Action.WITHHELD) & matches.is_in("rows"))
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
        file = new_file(self.scratch, "work")
        file.write_table(pa.table(rows))
        return [file]


def _counts(matches: PaperMatches) -> Counter[str]:
    is_indexed = matches.is_in("rows", "withheld")
    masks = {
        "wanted": matches.has(Action.SCORE),
        "unchanged": matches.has(Action.UNCHANGED),
        "deleted": matches.has(Action.DELETED),
        "spared": matches.has(Action.SPARED),
        "unproved": matches.is_unproved,
        "unmatched_tombstones": _is_unmatched_tombstone(matches),
        "added": matches.has(Action.SCORE) & ~is_indexed,
        "lacking": matches.has(Action.ABSENT, Action.DELETED) & is_indexed,
        "removed_by_tombstone": matches.has(Action.DELETED) & is_indexed,
        "removed_as_absent": matches.has(Action.ABSENT, Action.TRIMMED),
    }
    counts = Counter({name: int(mask.sum()) for name, mask in masks.items()})
    counts.update(duplicate=matches.duplicates, differing_duplicates=len(matches.differing))
    return counts


def _is_unmatched_tombstone(matches: PaperMatches) -> np.ndarray:
    """One for a paper that has left already is only a repeat."""
    return matches.has(Action.DELETED) & ~matches.is_in("rows", "withheld", "removed")


def _is_outdated(matches: PaperMatches) -> np.ndarray:
    """Whether a paper's entry no longer belongs in its table."""
    return (
        (matches.is_in("rows") & ~matches.has(*KEEP_ROW))
        | (matches.is_in("withheld") & ~matches.has(Action.WITHHELD))
        | (matches.is_in("removed") & matches.has(Action.SCORE))
    )


def _wanted(matches: PaperMatches, papers: np.ndarray) -> pa.RecordBatch:
    columns = {name: matches.records[name] for name in ("position", "id", "text_hash")}
    return pa.record_batch(columns | {name: matches.entries[name] for name in EARLIER_STATE.names}).take(
        papers
    )


def _drops(positions: pa.Int64Array) -> pa.RecordBatch:
    nulls = (pa.nulls(len(positions), column.type) for column in EDIT.remove(0))
    return pa.record_batch([positions, *nulls], schema=EDIT)


def _revised(matches: PaperMatches, papers: np.ndarray, positions: pa.Int64Array) -> pa.RecordBatch:
    records = matches.records.select(RECORD_VALUES).take(papers)
    earlier = matches.entries.select(EARLIER_STATE.names).take(papers)
    return pa.record_batch(
        [positions, matches.ids.take(papers), *records.columns, *earlier.columns], schema=EDIT
    )


def _rows_with_scores(matches: PaperMatches, papers: np.ndarray, unpublished: pa.RecordBatch) -> np.ndarray:
    """For each of these papers, an unpublished row that was scored on its text, or -1. No row serves two."""
    if not len(unpublished):
        return np.full(len(papers), -1)
    keys = pc.dictionary_encode(keys_of(pa.concat_arrays([matches.ids.take(papers), unpublished["id"]])))
    hashes = np.concatenate([matches.records["text_hash"].take(papers), unpublished["text_hash"]])
    wanted, offered = np.split(hashes + keys.indices.to_numpy(), [len(papers)])
    found = pc.index_in(wanted, pa.array(offered)).fill_null(-1).to_numpy()
    rows = np.full(len(papers), -1)
    distinct, first = np.unique(found, return_index=True)
    rows[first] = distinct
    return rows


def _unpublished_edits(
    matches: PaperMatches, papers: np.ndarray, unpublished: pa.RecordBatch, rows: np.ndarray
) -> list[pa.RecordBatch]:
    """These unpublished rows serve these papers. The others lost to a later record, or their text has changed."""
    is_unused = np.ones(len(unpublished), dtype=bool)
    is_unused[rows] = False
    used = unpublished.take(rows)
    has_other_id = as_mask(pc.not_equal(used["id"], matches.ids.take(papers)))
    has_other_values = as_mask(pc.not_equal(used["kept_hash"], matches.records["kept_hash"].take(papers)))
    differs = as_mask(used["is_resumed"]) | has_other_id | has_other_values
    return [
        _drops(unpublished["position"].filter(is_unused)),
        _revised(matches, papers[differs], used["position"].filter(differs)),
    ]


def _by_file(positions: pa.Int64Array) -> Counter[int]:
    numbers, counts = np.unique(positions.to_numpy() >> ROW_BITS, return_counts=True)
    return Counter(dict(zip(numbers.tolist(), counts.tolist(), strict=True)))
