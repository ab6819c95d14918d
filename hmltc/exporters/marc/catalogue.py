"""One pass over a library's records, which merges the subjects of one or more indexes into them.

The papers and the finished records wait in a temporary SQLite file, so memory does not grow with the catalogue.
A record can only be written once the pass is over, since a later file may hold a newer state of it.
"""

import json
import logging
import sqlite3
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import chain, repeat
from typing import BinaryIO, NamedTuple, TypedDict

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hmltc.core.errors import ClusterError, InputError
from hmltc.core.storage import Location
from hmltc.data.files.marc import DamagedRecord
from hmltc.data.files.marc_codes import MarcKey
from hmltc.data.ids import comparable_ids
from hmltc.exporters.delivery import Delivery
from hmltc.exporters.marc.merge import PaperSubjects, merge
from hmltc.exporters.marc.partial import coder_for, date_of
from hmltc.exporters.marc.records import FoundRecord, IdField, read_records
from hmltc.exporters.marc.writing import RecordWriter, SourceRecord, UnwritableRecord
from hmltc.exporters.rows import Rows
from hmltc.exporters.selection import ExportSelection, IdSet, is_held_back

log = logging.getLogger(__name__)

_TABLES = """
CREATE TABLE papers (
    source INTEGER,  -- which of the indexes
    key TEXT, id TEXT, is_removed INTEGER, subjects TEXT,
    held_back TEXT,  -- the reason, if its topics are
    agency_key TEXT,  -- such as (DLC)123, if the index knows whose control number the id is
    record INTEGER,  -- the last that matched
    has_agency INTEGER,  -- whether that one had a 003
    PRIMARY KEY (source, key)
) WITHOUT ROWID;
CREATE TABLE records (
    number INTEGER PRIMARY KEY,
    oai_identifier TEXT UNIQUE, key TEXT UNIQUE,  -- A later record with either takes the place of this one.
    koha_number TEXT, outcome TEXT, added INTEGER, removed INTEGER, content BLOB
);
"""
_TOTALS = (
    """
    SELECT count(*) AS distinct_records, count(content) AS written, total(outcome = 'changed') AS changed,
        total(outcome = 'skipped') AS already_indexed, total(outcome = 'deleted') AS deleted,
        total(added) AS headings_added, total(removed) AS headings_removed
    FROM records
    """,
    """
    SELECT total(NOT is_removed AND outcome NOT IN ('unwritable', 'ambiguous', 'deleted')) AS papers,
        total(is_removed AND outcome NOT IN ('unwritable', 'ambiguous', 'deleted')) AS removed,
        total(NOT is_removed AND outcome IS NULL) AS missing
    FROM papers LEFT JOIN records ON record = number
    """,
)
_NEED_NO_TOPICS = """
    SELECT held_back, count(*) FROM papers JOIN records ON record = number
    WHERE source = ? AND held_back != '' AND outcome IN ('skipped', 'deleted') GROUP BY held_back
"""
_MOST_NAMED = 5


class MergedRecordCounts(TypedDict):
    read: int
    written: int
    changed: int
    already_indexed: int  # which `skip_indexed` left alone
    deleted: int
    superseded: int  # by a later record with the same key
    missing: int  # papers that have no record; they are still due


class _Match(NamedTuple):
    source: int
    key: str
    subjects: PaperSubjects
    has_agency: bool


class _Outcome(NamedTuple):
    name: str
    added: int = 0  # headings
    removed: int = 0
    content: bytes | None = None  # None if the record is not written


def _record_key(keys: Sequence[list[MarcKey]], matches: Sequence[_Match], koha_number: str) -> str | None:
    """The same for two states of one record. It names the index, since each may know records by another field."""
    if matches:
        return json.dumps([matches[0].source, matches[0].key])
    for source, own in enumerate(keys):
        if own:
            return json.dumps([source, own[0].qualified, koha_number])
    return None


class CatalogueMerge:
    def __init__(
        self, database: sqlite3.Connection, deliveries: Sequence[Delivery], write: RecordWriter
    ) -> None:
        self.counts: Counter[str] = Counter()
        self._database = database
        self._deliveries = deliveries
        self._write = write
        self._coders = [coder_for(delivery.version, delivery.options) for delivery in deliveries]
        self._dates = [date_of(delivery.version) for delivery in deliveries]
        self._id_fields = [IdField.of(delivery.version, delivery.options.match_on) for delivery in deliveries]
        self._are_changes = deliveries[0].start is not None
        self._is_first = all(delivery.is_first for delivery in deliveries)
        self._example_key: str | None = None

    @classmethod
    @contextmanager
    def open(cls, deliveries: Sequence[Delivery], write: RecordWriter) -> Iterator["CatalogueMerge"]:
        with closing(sqlite3.connect("")) as database:
            try:
                database.executescript(_TABLES)
                yield cls(database, deliveries, write)
            except sqlite3.OperationalError as error:
                raise ClusterError(
                    f"The merge needs room for the records in the temporary folder ({error}). Free some, or set TMPDIR."
                ) from None

    def merge(self, files: Sequence[Location], encoding: str | None) -> None:
        self._load_papers()
        for number, found in enumerate(read_records(files, encoding), start=1):
            self._take(number, found)
        self._count()
        for source, delivery in enumerate(self._deliveries):
            self._check_matched(source)
            delivery.due = self._due(source)
            # Nobody need review a paper that people have indexed, or whose record is gone.
            delivery.selection.counts.subtract(dict(self._database.execute(_NEED_NO_TOPICS, [source])))
        query = "SELECT id FROM papers LEFT JOIN records ON record = number WHERE NOT is_removed AND number IS NULL"
        for (id_,) in self._database.execute(f"{query} LIMIT 1"):
            log.warning("Some papers have no record in --into, such as %.60r.", id_)

    def record_counts(self) -> MergedRecordCounts:
        counts = self.counts
        return MergedRecordCounts(
            read=counts["read"],
            written=counts["written"],
            changed=counts["changed"],
            already_indexed=counts["already_indexed"],
            deleted=counts["deleted"],
            superseded=counts["read"] - counts["damaged"] - counts["distinct_records"],
            missing=counts["missing"],
        )

    def write(self, sink: BinaryIO) -> None:
        query = "SELECT content FROM records WHERE content IS NOT NULL ORDER BY number"
        for (content,) in self._database.execute(query):
            sink.write(content)

    def _due(self, source: int) -> pa.StringArray:
        """The papers of one index that no record has taken."""
        query = """
            SELECT id FROM papers LEFT JOIN records ON record = number
            WHERE source = ? AND (outcome IS NULL OR outcome IN ('unwritable', 'ambiguous'))
        """
        return pa.array((id_ for (id_,) in self._database.execute(query, [source])), pa.string())

    def _load_papers(self) -> None:
        selections = [delivery.selection for delivery in self._deliveries]
        if self._are_changes and len(selections) > 1:
            # A record is overlaid whole, so it must hold the current subjects of every index.
            owed = IdSet(chain.from_iterable(selection.ids() for selection in selections))
            selections = [selection.with_due(owed) for selection in selections]
        for source, selection in enumerate(selections):
            for rows in selection.rows(as_updates=True):
                self._insert_papers(source, rows)
            self._add_agencies(source, selection)

    def _insert_papers(self, source: int, rows: Rows) -> None:
        columns = rows.batch.select(["direct", "direct_scores", "corrected", "model"]).to_pydict()
        subjects = map(json.dumps, zip(*columns.values(), strict=True))
        keys = comparable_ids(rows["id"]).to_pylist()
        reasons = np.full(len(rows), "", dtype=object)
        for reason in reversed(rows.options.held_back):
            reasons[is_held_back(rows.batch, [reason])] = reason
        ids = rows["id"].to_pylist()
        values = zip(repeat(source), keys, ids, repeat(rows.are_removed), subjects, reasons)
        self._database.executemany("INSERT OR IGNORE INTO papers VALUES (?,?,?,?,?,?,NULL,NULL,NULL)", values)

    def _add_agencies(self, source: int, selection: ExportSelection) -> None:
        """The index keeps a control number with its agency where other formats' keys have their DOI."""
        selected = IdSet(selection.ids())
        for keys in selection.version.batches("keys", ["id", "doi"]):
            own = keys.filter(selected.contains(keys["id"]))
            own = own.filter(pc.starts_with(own["doi"], "("))
            values = zip(own["doi"].to_pylist(), repeat(source), comparable_ids(own["id"]).to_pylist())
            self._database.executemany("UPDATE papers SET agency_key=? WHERE source=? AND key=?", values)

    def _take(self, number: int, found: FoundRecord) -> None:
        self.counts["read"] += 1
        keys = [id_field.keys(found) for id_field in self._id_fields]
        matches = [match for source, own in enumerate(keys) if (match := self._match(source, own))]
        self._example_key = self._example_key or next((own[0].qualified for own in keys if own), None)
        is_parsed = bool(matches) or not self._are_changes or found.original is None
        if is_parsed and isinstance(found.content, DamagedRecord):
            self.counts["damaged"] += 1
            self._leave_out(found, found.content.problem)
            return

        koha_number = found.koha_number if is_parsed else ""
        key = _record_key(keys, matches, koha_number)
        if not is_parsed:
            outcome = _Outcome("not owed")
        elif self._is_sole_owner(key, found):
            outcome = self._merged(found, matches)
        else:
            outcome = _Outcome("ambiguous")
        values = (number, found.oai_identifier, key, koha_number, *outcome)
        self._database.execute("INSERT OR REPLACE INTO records VALUES (?,?,?,?,?,?,?,?)", values)
        for match in matches:
            self._database.execute(
                "UPDATE papers SET record=?, has_agency=? WHERE source=? AND key=?",
                (number, match.has_agency, match.source, match.key),
            )

    def _is_sole_owner(self, key: str | None, found: FoundRecord) -> bool:
        """If an earlier record with this key is another one, nothing tells which of the two was classified."""
        earlier = self._database.execute(
            "SELECT koha_number, outcome FROM records WHERE key=?", [key]
        ).fetchone()
        if earlier is None or not (earlier[0] and found.koha_number):
            return True
        if earlier[0] == found.koha_number and earlier[1] != "ambiguous":
            return True
        self._leave_out(
            found, "another record has its key, and is left out too. Classify with --field 'id=999$c'"
        )
        return False

    def _merged(self, found: FoundRecord, matches: Sequence[_Match]) -> _Outcome:
        source = found.content
        if not isinstance(source, SourceRecord) or found.is_deleted:
            return _Outcome("deleted")
        papers = [match.subjects for match in matches]
        merged = merge(source.record, papers, skip_indexed=self._deliveries[0].options.skip_indexed)
        name = "changed" if merged.is_changed else "skipped" if merged.is_skipped else "same"
        # A changed paper's record may look right only because it was dumped before the last export was loaded.
        may_be_stale = name == "same" and not self._is_first
        if self._are_changes and not merged.is_changed and not may_be_stale:
            return _Outcome(name)
        try:
            return _Outcome(name, merged.added, merged.removed, self._write(source, merged.fields))
        except UnwritableRecord as error:
            self._leave_out(found, str(error))
            return _Outcome("unwritable")

    def _match(self, source: int, keys: Sequence[MarcKey]) -> _Match | None:
        query = "SELECT subjects, agency_key, has_agency FROM papers WHERE source=? AND key=?"
        for key in keys:
            for spelling in dict.fromkeys((key.qualified, key.id)):
                found = self._database.execute(query, (source, spelling)).fetchone()
                if found is None:
                    continue
                stored, agency_key, is_taken = found
                # Some systems drop the 003. Such a record matches only until one with the right agency has.
                if agency_key is None or agency_key == key.qualified or not (key.agency or is_taken):
                    ids, scores, is_corrected, model = json.loads(stored)
                    scores = None if is_corrected else scores
                    subjects = PaperSubjects(self._coders[source], ids, scores, model, self._dates[source])
                    return _Match(source, spelling, subjects, bool(key.agency))
        return None

    def _leave_out(self, found: FoundRecord, reason: str) -> None:
        self.counts["left_out"] += 1
        if self.counts["left_out"] <= _MOST_NAMED:
            log.warning("Leaving out %s: %s.", found.place, reason)

    def _count(self) -> None:
        for query in _TOTALS:
            cursor = self._database.execute(query)
            names = [column[0] for column in cursor.description]
            self.counts.update(dict(zip(names, map(int, cursor.fetchone()), strict=True)))

    def _check_matched(self, source: int) -> None:
        """Of a whole index, some paper must have a record. Else the ids are not the records' keys."""
        delivery = self._deliveries[source]
        query = "SELECT count(record), min(id) FROM papers WHERE source = ?"
        matched, example = self._database.execute(query, [source]).fetchone()
        if matched or example is None or not self.counts["read"] or not delivery.is_first:
            return
        theirs = f"such as {self._example_key!r:.80}" if self._example_key else "which they lack"
        raise InputError(
            f"No record matches a paper of {delivery.version.index}. Its ids are like {example!r:.80}, and the records "
            f"were matched on {self._id_fields[source]}, {theirs}. Give the records that were classified, or name "
            "the field that holds these ids with --match-on, or classify again with --field id=001."
        )
