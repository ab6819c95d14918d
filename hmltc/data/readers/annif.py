"""Annif's folder of documents: a .txt file per paper, beside a .tsv or .key file of its subjects."""

import re
from collections.abc import Iterator, Sequence

from hmltc.core.errors import InputError
from hmltc.core.storage import Location
from hmltc.data.files.source import MAX_RECORD_BYTES, TOO_LARGE
from hmltc.data.files.text import head_text, open_text, text_lines
from hmltc.data.readers.base import Format, Part, ReadOptions, Record, Source, in_batches, rejected

NAME = "annif-folder"

_SUBJECT_SUFFIXES = (".tsv", ".key")  # Annif prefers the first.
_SUBJECT_LINE = re.compile(r"<?[a-z]+:[^\s<>]+>?(\t|$)")
DOCUMENTS_PER_PART = 2000
_FIELDS = {"id": "the file's name", "abstract": ".txt", "labels": ".tsv or .key"}


def find_folders(files: Sequence[Location], options: ReadOptions) -> dict[Location, Source]:
    """For each of these files that is a document or holds its subjects, the source that reads it."""
    if options.format not in (None, NAME):
        return {}
    texts: dict[Location, list[Location]] = {}
    for file in files:
        if file.name.endswith(".txt"):
            texts.setdefault(file.parent, []).append(file)
    found: dict[Location, Source] = {}
    for folder, documents in texts.items():
        if options.format == NAME or _has_subject_files(folder, documents):
            source = Source(folder, NAME, options, tuple(documents))
            for document in documents:
                found |= dict.fromkeys([document, *_subject_files(document)], source)
    return found


def _subject_files(document: Location) -> list[Location]:
    stem = document.name.removesuffix(".txt")
    return [document.parent / f"{stem}{suffix}" for suffix in _SUBJECT_SUFFIXES]


def _has_subject_files(folder: Location, documents: Sequence[Location]) -> bool:
    """A table that was saved as both .txt and .tsv is no document, so the .tsv must list subjects."""
    present = set(folder.children())
    beside = [file for document in documents for file in _subject_files(document) if file in present]
    return any(
        file.name.endswith(".key") or _SUBJECT_LINE.match(head_text(file).lstrip()) for file in beside[:20]
    )


def _split(source: Source, size: int) -> list[Part]:
    starts = range(0, len(source.members), DOCUMENTS_PER_PART)
    return [Part(source, start, start + DOCUMENTS_PER_PART) for start in starts]


def _records(part: Part) -> Iterator[Record]:
    source = part.source
    if not source.members:
        raise InputError(f"{source.file} is neither a .txt file nor the .tsv or .key file beside one.")
    for field, name in source.options.fields.items():
        if name.strip():
            raise InputError(f"{source.file} is a folder of texts, and has no {name!r} to take as {field}.")
    for number, document in enumerate(source.members[part.start : part.stop], 1):
        record = _record(number, document, source.options.encoding)
        yield {field: value for field, value in record.items() if field not in source.options.fields}


def _record(number: int, document: Location, encoding: str | None) -> Record:
    """A file's name is unique only in its folder, so the id is a local one."""
    id_ = document.name.removesuffix(".txt")
    with open_text(document, encoding) as opened:
        text = opened.read(MAX_RECORD_BYTES + 1)
    if len(text) > MAX_RECORD_BYTES:
        return rejected(number, f"{document.name}: {TOO_LARGE}", text, id_, local_id=True)
    subjects = next((file for file in _subject_files(document) if file.exists()), None)
    lines = text_lines(subjects, encoding) if subjects else ()
    labels = [line.strip().split("\t")[0].strip() for line in lines if line.strip()]
    return {"line": number, "id": id_, "local_id": True, "abstract": text, "labels": labels}


ANNIF_FOLDER = Format(
    lambda head: False,  # It is known by its files' names: see `find_folders`.
    lambda part: in_batches(_records(part)),
    _split,
    lambda part: len(part.source.members[part.start : part.stop]),
    lambda source: {field: name for field, name in _FIELDS.items() if field not in source.options.fields},
)
