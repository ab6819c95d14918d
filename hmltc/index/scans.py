"""Scans: all that decides the fate of each record, without its text. An index keeps those of its last snapshot."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import groupby, pairwise
from operator import itemgetter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hmltc.core.folders.index_manifest import ScannedPart, StoredScan
from hmltc.core.folders.parts import PartFile
from hmltc.core.storage import Location
from hmltc.data.readers.base import BATCH_ROWS, Part, Source
from hmltc.data.readers.formats import FORMATS
from hmltc.data.readers.kept import kept_columns
from hmltc.data.readers.records import (
    CHECKED,
    changed_error,
    local_identities,
    read_part,
    record_notes,
    reject_text,
)
from hmltc.index.data_files import new_file, stored_file
from hmltc.index.inputs import FileGroup, ReadingTask
from hmltc.index.record_fields import DERIVED, RecordFields

_AS_READ = ("id", "deleted", "local_id", "line", "problem", "excerpt")
SCANNED = pa.schema([*map(CHECKED.field, (*_AS_READ, "doi", "title")), *DERIVED])
"""`doi` and `title` are null unless the id is a local key."""

_REJECTS = pa.schema(
    [
        ("file", pa.string()),
        ("line", pa.int64()),
        *((name, pa.string()) for name in ("id", "reason", "excerpt")),
    ]
)
_EXAMPLES = 3


@dataclass(frozen=True)
class Scan:
    file: Location
    stored: StoredScan
    parts: list[Part]  # of tonight's files
    is_reused: bool = False

    @classmethod
    def reused(cls, index: Location, stored: StoredScan, group: FileGroup) -> "Scan":
        parts = [Part(group.sources[part["source"]], part["start"], part["stop"]) for part in stored["parts"]]
        return cls(index / stored["name"], stored, parts, is_reused=True)

    def notes(self) -> list[tuple[Source, list[str]]]:
        pairs = zip(self.parts, self.stored["parts"], strict=True)
        return [(part.source, scanned["notes"]) for part, scanned in pairs if scanned["notes"]]

    def reread(self, rows: np.ndarray, hashes: np.ndarray, fields: RecordFields) -> Iterator[pa.RecordBatch]:
        """The records with these numbers, which rise. Each must still have its text's hash."""
        first = 0
        for part, scanned in zip(self.parts, self.stored["parts"], strict=True):
            own = slice(*np.searchsorted(rows, [first, first + scanned["records"]]))
            yield from _reread(part, rows[own] - first, hashes[own], fields)
            first += scanned["records"]


def _reread(
    part: Part, rows: np.ndarray, hashes: np.ndarray, fields: RecordFields
) -> Iterator[pa.RecordBatch]:
    batches = read_part(part)
    offset = 0
    done = 0
    while done < len(rows):
        records = next(batches, None)
        if records is None:
            raise changed_error(part.source.file)
        end = int(np.searchsorted(rows, offset + len(records)))
        if end > done:
            found = records.take(rows[done:end] - offset)
            derived = fields.derived(found, kept_columns(found, part.source.keep))
            if not np.array_equal(derived["text_hash"], hashes[done:end]):
                raise changed_error(part.source.file)
            yield fields.to_score(found, derived)
        offset += len(records)
        done = end


class Scanner:
    """Reads a task's parts once. `texts` must be used up before `scan` is asked for."""

    def __init__(self, task: ReadingTask, fields: RecordFields, index: Location, folder: Location) -> None:
        self._fields = fields
        self._task = task
        self._index = index
        self._file = new_file(folder, "scan")
        self._parts: list[ScannedPart] = []
        self._counts = Counter[str]()
        self._kept = Counter[str]()

    def texts(self) -> Iterator[pa.RecordBatch]:
        """The records that are neither rejected nor tombstones, as they go to be scored."""
        with ExitStack() as stack:
            writer = PartFile(self._file, stack, use_dictionary=["kept.key_value.key"])
            for part, source in zip(self._task.parts, self._task.source_numbers, strict=True):
                before = self._counts.copy()
                notes: dict[str, None] = {}
                for records in read_part(part):
                    kept = kept_columns(records, part.source.keep)
                    derived = self._fields.derived(records, kept)
                    columns = {name: records[name] for name in _AS_READ} | local_identities(records) | derived
                    writer.add(pa.record_batch(columns, schema=SCANNED))
                    self._count(records, kept)
                    notes |= dict.fromkeys(record_notes(records))
                    is_paper = pc.and_not(records["problem"].is_null(), records["deleted"])
                    texts = self._fields.to_score(records, derived)
                    yield texts.filter(is_paper) if is_paper.false_count else texts
                own = self._counts - before
                self._parts.append(
                    ScannedPart(
                        source=source,
                        start=part.start,
                        stop=part.stop,
                        records=own["read"],
                        rejected=own["rejected"],
                        notes=list(notes),
                        lines_before=None if part.start else 0,
                    )
                )
            if not writer.finish(self._index):
                self._file.write_table(SCANNED.empty_table())

    def _count(self, records: pa.RecordBatch, kept: Mapping[str, pa.StringArray]) -> None:
        is_rejected = records["problem"].is_valid()
        self._counts.update(
            read=len(records),
            rejected=is_rejected.true_count,
            nameless=pc.and_(is_rejected, records["id"].is_null()).true_count,
            cut=records["cut"].true_count,
            made_id=records["made_id"].true_count,
        )
        self._kept.update({name: len(values) - values.null_count for name, values in kept.items()})

    def scan(self) -> Scan:
        stored = StoredScan(
            **stored_file(self._index, self._file),
            content=self._task.content,
            parts=self._parts,
            counts=dict(self._counts),
            kept=dict(self._kept),
        )
        return Scan(self._file, stored, self._task.parts)


def scan_parts(fields: RecordFields, index: Location, folder: Location, task: ReadingTask) -> Scan:
    scanner = Scanner(task, fields, index, folder)
    for _ in scanner.texts():
        pass
    return scanner.scan()


def group_scans(scans: Sequence[StoredScan]) -> dict[str, list[StoredScan]]:
    """By the content that they are of."""
    return {content: list(own) for content, own in groupby(scans, itemgetter("content"))}


def write_rejects(scans: Sequence[Scan], folder: Location) -> list[str]:
    """Keep the rejected records as a table that says where they stood, and give the first few in words."""
    _count_lines(scans)
    examples: list[str] = []
    with ExitStack() as stack:
        table = PartFile(folder / "part-0.parquet", stack)
        for scan in scans:
            for rejects in _rejects(scan) if scan.stored["counts"].get("rejected") else ():
                table.add(rejects)
                first = rejects.slice(0, _EXAMPLES - len(examples)).to_pylist()
                examples += [reject_text(row["file"], row["line"], row["reason"]) for row in first]
        table.finish(folder)
    return examples


def _count_lines(scans: Sequence[Scan]) -> None:
    """Fill in `lines_before` wherever a reject needs it. Counting reads the file, so the scans keep the result."""
    parts = [pair for scan in scans for pair in zip(scan.parts, scan.stored["parts"], strict=True)]
    for number, (_, scanned) in enumerate(parts):
        if not scanned["rejected"]:
            continue
        known = next(n for n in range(number, -1, -1) if parts[n][1]["lines_before"] is not None)
        for (part, earlier), (_, later) in pairwise(parts[known : number + 1]):
            later["lines_before"] = (earlier["lines_before"] or 0) + FORMATS[part.source.format].lines(part)


def _rejects(scan: Scan) -> Iterator[pa.RecordBatch]:
    ends = np.cumsum([part["records"] for part in scan.stored["parts"]])
    before = np.array([part["lines_before"] or 0 for part in scan.stored["parts"]])
    files = pa.array([str(part.source.file) for part in scan.parts])
    offset = 0
    for records in scan.file.read_batches(BATCH_ROWS, ["line", "id", "problem", "excerpt"]):
        rows = np.flatnonzero(records["problem"].is_valid())
        parts = np.searchsorted(ends, offset + rows, "right")
        found = records.take(rows)
        columns = [files.take(parts), pc.add(found["line"], before[parts]), found["id"], found["problem"]]
        yield pa.record_batch([*columns, found["excerpt"]], schema=_REJECTS)
        offset += len(records)
