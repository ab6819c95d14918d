"""A harvest's folder: `harvest.json`, which says whether it is complete, and the records.

Each file in `records/` is an OAI-PMH response, so any program that reads those reads the folder. It has one record
to a line, so that replacing a record needs no XML parser. The pages of an unfinished run wait in `.pages/`.
"""

import gzip
import re
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import count, islice
from typing import NamedTuple, TypedDict

from hmltc.core.errors import InputError
from hmltc.core.storage import Location
from hmltc.core.versioning import check_format_version

STATE_FILE = "harvest.json"
FORMAT_VERSION = 1

_RECORDS = "records"
_PAGES = ".pages"
_RECORDS_PER_FILE = 2000  # One changed record means writing its file again.
_FILE_NAME = re.compile(r"(\d+)\.xml\.gz")
_START = b'<OAI-PMH xmlns="http://www.openarchives.org/OAI/2.0/"><ListRecords>'
_END = b"</ListRecords></OAI-PMH>"
# A record's header comes before its metadata, so the first match is the header's.
_IDENTIFIER = re.compile(rb"<(?:[\w.-]+:)?identifier\b[^>]*>([^<]*)")
_DATESTAMP = re.compile(rb"<(?:[\w.-]+:)?datestamp\b[^>]*>([^<]*)")
_HEADER = re.compile(rb"<(?:[\w.-]+:)?header\b[^>]*>")


class HarvestSource(TypedDict):
    url: str  # without its credentials
    metadata_prefix: str
    set: str | None


class UnfinishedRun(TypedDict):
    """A run that has not ended."""

    started: str  # by the repository's clock
    since: str | None  # None if it fetches every record
    token: str | None  # of the next page; None once the last has come
    pages: int
    records: int
    total: int | None  # as the repository announced it


class State(TypedDict):
    kind: str  # "harvest"
    format_version: int
    complete: bool
    source: HarvestSource
    next_since: str | None  # the time from which the next run asks for changes
    unfinished: UnfinishedRun | None


def read_state(folder: Location) -> State | None:
    """None if this is not a harvest's folder."""
    file = folder / STATE_FILE
    if not file.exists():
        return None
    with file.open() as opened:
        if b'"kind": "harvest"' not in opened.read(100):  # Users' own papers may have this file name.
            return None
    state: State = file.read_json()
    check_format_version(file, state.get("format_version"), FORMAT_VERSION)
    return state


def without_harvest_states(files: list[Location]) -> list[Location]:
    """The files that hold papers. A harvest that lacks some records must not pass for the whole collection."""
    folders = {file.parent for file in files if file.name == STATE_FILE}
    folders.update(file.parent.parent for file in files if file.parent.name == _RECORDS)
    states = set()
    for folder in sorted(folders):
        if state := read_state(folder):
            if not state["complete"]:
                raise InputError(
                    f"The harvest in {folder} is not complete. Run hmltc harvest again: it goes on where it stopped."
                )
            states.add(folder / STATE_FILE)
    return [file for file in files if file not in states]


def has_records(folder: Location) -> bool:
    return any(map(_read, _numbered(folder / _RECORDS)))


def save_page(folder: Location, number: int, records: Iterable[bytes]) -> None:
    _write(folder / _PAGES / f"{number:06}.xml.gz", records, level=1)


def delete_pages(folder: Location) -> None:
    (folder / _PAGES).delete()


@dataclass
class MergeCounts:
    """What the pages did to the folder."""

    outcomes: Counter[str] = field(default_factory=Counter)  # added, changed, deleted and unchanged records
    records: int = 0  # in the folder, without tombstones
    newest: str = ""  # the latest of their datestamps

    def keep(self, record: bytes) -> None:
        self.records += not _is_tombstone(record)
        self.newest = max(self.newest, _first(_DATESTAMP, record).decode())


class _Fetched(NamedTuple):
    hash: int  # of the record's line
    is_tombstone: bool


def merge_pages(folder: Location, is_whole: bool) -> MergeCounts:
    """Put each fetched record in the place of the earlier one. If the pages are the whole list, the rest are deleted.

    A merge that was interrupted can be run again, since a record that is already in place stays there.
    """
    fetched = {
        _first(_IDENTIFIER, record): _Fetched(hash(record), _is_tombstone(record))
        for record in _pages(folder)
    }
    merged = MergeCounts()
    replaced = set()  # the identifiers that had a record, and not a tombstone
    files = _numbered(folder / _RECORDS)
    for file in files:
        records = _read(file)
        kept = []
        for record in records:
            identifier = _first(_IDENTIFIER, record)
            new = fetched.get(identifier)
            if new and new.hash == hash(record):
                del fetched[identifier]
                merged.outcomes["unchanged"] += 1
                kept.append(record)
            elif new:
                if not _is_tombstone(record):
                    replaced.add(identifier)
            elif is_whole and not _is_tombstone(record):
                merged.outcomes["deleted"] += 1
                kept.append(_tombstone(record))
            else:
                kept.append(record)
        for record in kept:
            merged.keep(record)
        if not kept:
            file.delete()
        elif kept != records:
            _write(file, kept)

    def newest_records() -> Iterator[bytes]:
        for record in _pages(folder):
            identifier = _first(_IDENTIFIER, record)
            if (new := fetched.get(identifier)) and new.hash == hash(record):
                del fetched[identifier]
                merged.keep(record)
                if identifier in replaced:
                    merged.outcomes["deleted" if new.is_tombstone else "changed"] += 1
                else:
                    merged.outcomes["unchanged" if new.is_tombstone else "added"] += 1
                yield record

    _append(folder, newest_records(), first_number=_number(files[-1]) + 1 if files else 1)
    return merged


def _append(folder: Location, records: Iterator[bytes], first_number: int) -> None:
    for number in count(first_number):
        batch = list(islice(records, _RECORDS_PER_FILE))
        if not batch and _numbered(folder / _RECORDS):  # An empty repository leaves a file with no records.
            return
        _write(folder / _RECORDS / f"{number:06}.xml.gz", batch)


def _pages(folder: Location) -> Iterator[bytes]:
    for page in _numbered(folder / _PAGES):
        yield from _read(page)


def _numbered(folder: Location) -> list[Location]:
    return sorted((file for file in folder.children() if _FILE_NAME.fullmatch(file.name)), key=_number)


def _number(file: Location) -> int:
    return int(file.name.partition(".")[0])


def _write(file: Location, records: Iterable[bytes], level: int = 5) -> None:
    file.write_bytes(gzip.compress(b"\n".join([_START, *records, _END]), level, mtime=0))


def _read(file: Location) -> list[bytes]:
    try:
        lines = gzip.decompress(file.read_bytes()).split(b"\n")
    except (gzip.BadGzipFile, EOFError, zlib.error):
        lines = []
    if lines[:1] + lines[-1:] != [_START, _END]:
        raise InputError(f"{file} is damaged. Delete it, and harvest again with --full.")
    return lines[1:-1]


def _first(element: re.Pattern[bytes], record: bytes) -> bytes:
    found = element.search(record)
    return found[1].replace(b"&#10;", b"").strip() if found else b""


def _is_tombstone(record: bytes) -> bool:
    header = _HEADER.search(record)
    return bool(header and b'status="deleted"' in header[0])


def _tombstone(record: bytes) -> bytes:
    header = b"<identifier>%s</identifier><datestamp>%s</datestamp>"
    return b'<record><header status="deleted">%s</header></record>' % (
        header % (_first(_IDENTIFIER, record), _first(_DATESTAMP, record))
    )
