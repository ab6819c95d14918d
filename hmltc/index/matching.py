"""Matching tonight's records with the index's entries, and choosing what to do with each paper."""

from collections import Counter
from dataclasses import dataclass, field
from enum import IntEnum, auto

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hmltc.data.ids import comparable_ids, trimmed_ids
from hmltc.index.data_files import TABLES, Table
from hmltc.index.local_keys import SUFFIX_PATTERN, bare_keys
from hmltc.index.record_fields import DERIVED, RecordFields
from hmltc.index.stored_rows import STORED

EXAMPLES = 10
ROW_BITS = 36  # A position is a file's number and a row's within it, so that later ones compare greater.

RECORD = pa.schema(
    [
        ("position", pa.int64()),  # in the scans
        STORED.field("id"),
        *DERIVED,
        *((name, pa.bool_()) for name in ("deleted", "rejected", "local_id")),
        *((name, pa.string()) for name in ("doi", "title")),
    ]
)
EARLIER_STATE = pa.schema(map(STORED.field, ("digest", "estimates_digest", "changed_in")))
ENTRY = pa.schema(
    [
        ("position", pa.int64()),  # in the index's files
        ("table", pa.int8()),  # its number in `TABLES`
        *map(STORED.field, ("id", "text_hash", "kept_hash", "filled_fields")),
        ("has_evidence", pa.bool_()),
        *EARLIER_STATE,
    ]
)
"""What the index has of a paper: a row, or its id among those that are removed or withheld."""


class Action(IntEnum):
    # For a paper with a record:
    SCORE = auto()
    UNCHANGED = auto()
    DELETED = auto()  # Its last record is a tombstone.
    # For one with none:
    CARRIED = auto()  # A delta says nothing of it.
    SPARED = auto()  # A rejected record is, or may be, its own.
    WITHHELD = auto()  # Spared, but with no scores that can be used: it has no row, and is not removed.
    ABSENT = auto()  # A snapshot that was read whole lacks it.
    TRIMMED = auto()  # It was stored with spaces round its id, and now has a record without them.
    LONG_GONE = auto()


KEEP_ROW = (Action.UNCHANGED, Action.CARRIED, Action.SPARED)
LEAVE = (Action.DELETED, Action.ABSENT, Action.TRIMMED)


@dataclass(frozen=True)
class MatchRules:
    delta: bool
    keeps_scores: bool  # whether the last version's scores can be used
    needs_evidence: bool
    proves_absence: bool  # It is a whole snapshot, and every rejected record shows whose it is.
    fields: RecordFields
    kept: tuple[str, ...]  # the names of the kept fields


@dataclass
class FieldLosses:
    """By field, among the indexed papers that have a record tonight."""

    had: Counter[str] = field(default_factory=Counter)
    lost: Counter[str] = field(default_factory=Counter)
    examples: dict[str, list[str]] = field(default_factory=dict)  # the first few ids of those that lost it

    def add(self, other: "FieldLosses") -> None:
        self.had.update(other.had)
        self.lost.update(other.lost)
        for name, ids in other.examples.items():
            self.examples[name] = sorted(self.examples.get(name, []) + ids)[:3]


@dataclass(frozen=True)
class PaperMatches:
    """All its arrays and tables have a row per paper."""

    ids: pa.StringArray
    records: pa.RecordBatch  # its last, or nulls
    entries: pa.RecordBatch  # or nulls
    actions: np.ndarray
    is_unproved: (
        np.ndarray
    )  # It stays only because a rejected record has no id, or the snapshot is not whole.
    duplicates: int  # records that gave way to a later one
    differing: pa.StringArray  # the id of each of those whose text was another

    def has(self, *actions: Action) -> np.ndarray:
        return np.isin(self.actions, actions)

    def is_in(self, *tables: Table) -> np.ndarray:
        return _is_in(self.entries, *tables)


def as_mask(values: pa.BooleanArray) -> np.ndarray:
    """With false for null."""
    return values.fill_null(False).to_numpy(zero_copy_only=False)


def keys_of(ids: pa.StringArray) -> pa.StringArray:
    """The same for all ids that bear on each other: in any spelling, padded, or with the suffix of a shared key."""
    return comparable_ids(bare_keys(trimmed_ids(ids))).fill_null("")


def as_indexed(ids: pa.StringArray, entries: pa.RecordBatch) -> pa.StringArray:
    """The records' ids, with one spelling for each paper: the index's, or else that of the paper's last record.

    An index of an earlier release may have two spellings as two papers, and then each keeps its own.
    """
    indexed = entries["id"].filter(_is_in(entries, "rows", "withheld"))
    removed = entries["id"].filter(_is_in(entries, "removed"))
    spellings = pa.concat_arrays([indexed, removed, ids[::-1]])
    keys = comparable_ids(spellings)
    if keys.equals(spellings):
        return ids
    first = spellings.take(pc.index_in(comparable_ids(ids), keys))
    return pc.if_else(pc.is_in(ids, indexed), ids, first)


def match_papers(
    records: pa.RecordBatch, rejected_ids: pa.StringArray, entries: pa.RecordBatch, rules: MatchRules
) -> PaperMatches:
    """`records` are those that are not rejected, in the input's order. Each key must come with all that it has."""
    encoded = pc.dictionary_encode(pa.concat_arrays([records["id"], entries["id"]]))
    ids = encoded.dictionary
    paper_of_record, paper_of_entry = np.split(encoded.indices.to_numpy(), [len(records)])
    record = _last_of_each(records, paper_of_record, len(ids))
    entry = _last_of_each(entries, paper_of_entry, len(ids))

    has_no_record = as_mask(record["id"].is_null())
    has_row = _is_in(entry, "rows")
    is_usable = has_row & rules.keeps_scores
    is_current = is_usable & as_mask(pc.equal(record["text_hash"], entry["text_hash"]))
    if rules.needs_evidence:
        is_current &= as_mask(entry["has_evidence"])
    is_missing = has_no_record & _is_in(entry, "rows", "withheld")
    is_trimmed, is_named = _relatives(ids, is_missing, records["id"], rejected_ids)
    # Absence must be proved. A rejected record spares the papers that it names, and with no id spares all.
    is_absent = is_missing & ~is_named & rules.proves_absence

    cases = {
        Action.LONG_GONE: has_no_record & ~is_missing,
        Action.TRIMMED: is_trimmed,
        Action.ABSENT: is_absent,
        Action.WITHHELD: is_missing & ~is_usable,
        Action.CARRIED: is_missing & rules.delta,
        Action.SPARED: is_missing,
        Action.DELETED: as_mask(record["deleted"]),
        Action.UNCHANGED: is_current,
    }
    actions = np.select(list(cases.values()), list(cases), Action.SCORE)  # The first that holds is taken.
    is_unproved = is_missing & ~is_trimmed & ~is_named & (not rules.delta and not rules.proves_absence)
    duplicates = len(records) - int((~has_no_record).sum())
    differing = _differing(records, record, paper_of_record)
    return PaperMatches(ids, record, entry, actions, is_unproved, duplicates, differing)


def field_losses(matches: PaperMatches, rules: MatchRules) -> FieldLosses:
    """A record that has none of the model's fields is left out: it has lost its text, which is counted apart."""
    fields = rules.fields
    now = matches.records["filled_fields"].fill_null(0).to_numpy()
    assumed = np.zeros_like(now)
    if rules.keeps_scores and not rules.delta:  # Rows from before format 3 do not say what they had.
        has_new_text = as_mask(pc.not_equal(matches.records["text_hash"], matches.entries["text_hash"]))
        assumed = np.where(has_new_text, fields.bits(["title", "abstract"]), now)
    before = pc.coalesce(matches.entries["filled_fields"], pa.array(assumed)).to_numpy()
    is_compared = matches.has(Action.SCORE, Action.UNCHANGED) & matches.is_in("rows")
    is_compared &= now & fields.bits(fields.scored) > 0

    losses = FieldLosses()
    for name in dict.fromkeys([*fields.scored, *rules.kept]):
        had = is_compared & (before & fields.bits([name]) > 0)
        lost = matches.ids.filter(had & (now & fields.bits([name]) == 0))
        losses.add(
            FieldLosses(Counter({name: int(had.sum())}), Counter({name: len(lost)}), {name: first_ids(lost)})
        )
    return losses


def first_ids(ids: pa.StringArray) -> list[str]:
    return pc.unique(ids).sort()[:EXAMPLES].to_pylist()


def _is_in(entries: pa.RecordBatch, *tables: Table) -> np.ndarray:
    return np.isin(entries["table"].fill_null(-1).to_numpy(), [TABLES.index(table) for table in tables])


def _last_of_each(rows: pa.RecordBatch, papers: np.ndarray, count: int) -> pa.RecordBatch:
    last = np.full(count, -1)
    np.maximum.at(last, papers, np.arange(len(papers)))
    return rows.take(pa.array(last, mask=last < 0))


def _relatives(
    ids: pa.StringArray, is_missing: np.ndarray, recorded: pa.StringArray, rejected: pa.StringArray
) -> tuple[np.ndarray, np.ndarray]:
    """Which missing papers have a record but for the spaces that 0.1.0 kept, and which a reject names."""
    is_trimmed = np.zeros(len(ids), dtype=bool)
    is_named = np.zeros(len(ids), dtype=bool)
    if is_missing.any():
        as_read = trimmed_ids(ids.filter(is_missing))
        is_trimmed[is_missing] = as_mask(pc.is_in(as_read, recorded))
        # A record's own id may have a suffix already, and a bare key may be that of any paper that shares it.
        as_key = pc.replace_substring_regex(as_read, SUFFIX_PATTERN, "")
        for spelling in (as_read, as_key, bare_keys(as_read)):
            is_named[is_missing] |= as_mask(pc.is_in(spelling, rejected))
    return is_trimmed, is_named


def _differing(records: pa.RecordBatch, last: pa.RecordBatch, papers: np.ndarray) -> pa.StringArray:
    winners = last.select(["text_hash", "deleted"]).take(papers)
    has_tombstone = pc.or_(records["deleted"], winners["deleted"])
    return records["id"].filter(
        pc.and_not(pc.not_equal(records["text_hash"], winners["text_hash"]), has_tombstone)
    )
