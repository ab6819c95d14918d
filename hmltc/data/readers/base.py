"""What a reader is, and the records that it gives."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa

from hmltc.core.errors import UsageError, choices_hint
from hmltc.core.storage import Location
from hmltc.data.files.text import can_split, check_encoding, text_lines
from hmltc.data.paper_fields import METADATA_FIELDS, SCHEMA

Record = dict[str, Any]  # a row of `RECORDS`

FIELDS = (*SCHEMA.names, "deleted")  # that `--field` can name
BATCH_ROWS = 4096
SURVEYED_RECORDS = 200
_FIRST_ROWS = 16
BATCH_BYTES = 32 << 20

RECORDS = pa.schema(
    [
        *SCHEMA,  # as the file has them: not cleaned, and null where absent
        ("deleted", pa.bool_()),
        ("local_id", pa.bool_()),  # The id is unique only within its file or library, as a citation key is.
        ("agency", pa.string()),  # whose number a local id is: MARC's 003
        ("doi", pa.string()),  # any text that holds the paper's DOI
        ("line", pa.int64()),  # counted from the start of the part; the row number in a binary table
        ("problem", pa.string()),  # why the record is rejected; null if it is not
        ("excerpt", pa.string()),  # the start of a rejected record
        ("notes", pa.list_(pa.string())),  # on what was passed over in it; each continues "some records"
        ("kept", pa.list_(pa.string())),  # a value or null for each field of the source's `keep`
    ]
)


@dataclass(frozen=True)
class ReadOptions:
    """What the user says about the inputs, where detection is not to decide."""

    format: str | None = None
    encoding: str | None = None
    fields: Mapping[str, str] = field(default_factory=dict)  # a paper's field -> the file's name for it
    koha_ids: bool = (
        True  # An index from before 0.3.0 has ids made from the text where Koha's 999$c would serve.
    )

    @classmethod
    def of(cls, format: str | None, encoding: str | None, fields: Mapping[str, str] | None) -> "ReadOptions":
        """From the three arguments of a public function."""
        return cls(format, encoding, fields or {})

    def __post_init__(self) -> None:
        if self.encoding is not None:
            check_encoding(self.encoding)
        for name in self.fields:
            if name not in FIELDS:
                raise UsageError(f"A paper has no field {name!r}. {choices_hint(name, FIELDS)}")


@dataclass(frozen=True)
class Source:
    """A file whose format is known."""

    file: Location
    format: str
    options: ReadOptions
    members: tuple[Location, ...] = ()  # Where each paper is a file, `file` is their folder.
    keep: Mapping[str, str] = field(default_factory=dict)  # a field to carry -> the file's name for it

    skipped: frozenset[str] = frozenset()  # fields that nobody needs; metadata among them is not read
    label_scheme: str = ""  # If set, the class numbers of this scheme are the papers' labels.
    subject_scheme: str = ""  # If set, a heading that declares another scheme is no label.
    is_whole: bool = True  # False if the file says that there are more records, which were not given

    @property
    def chosen(self) -> dict[str, str]:
        """The file's name for each field that detection is not to decide. An empty name leaves a field empty."""
        unwanted = self.skipped.intersection(METADATA_FIELDS).difference(self.keep.values())
        return {**self.options.fields, **dict.fromkeys(sorted(unwanted), "")}

    def details(self) -> Any:
        """As JSON values, what decides the records besides the options and the files' bytes."""
        return [[member.relative_to(self.file) for member in self.members], self.chosen, self.label_scheme]


@dataclass(frozen=True)
class Part:
    """A piece of a file that one task can read. `start` and `stop` are in the format's own unit."""

    source: Source
    start: int = 0
    stop: int | None = None


def whole(source: Source, size: int) -> list[Part]:
    return [Part(source)]


def split_lines(source: Source, size: int) -> list[Part]:
    """For a file in which each line stands alone."""
    total = source.file.info().size
    if total <= size or not can_split(source.file, source.options.encoding):
        return whole(source, size)
    return [Part(source, start, start + size) for start in range(0, total, size)]


def lines_of(part: Part) -> Iterator[str]:
    return text_lines(part.source.file, part.source.options.encoding, part.start, part.stop)


def count_lines(part: Part) -> int:
    return sum(1 for _ in lines_of(part))


@dataclass(frozen=True)
class Sampled:
    """A paper as it was read, beside what the file has for it."""

    record: Record
    values: Callable[[str], list[str]]  # the texts under one of the file's names


@dataclass(frozen=True)
class Survey:
    """What a file's first papers show of the names that it has. `notes.py` puts it into words."""

    papers: Sequence[Sampled]
    fields: Mapping[str, str]  # a paper's field -> the names that gave it
    unused: Sequence[str] = ()  # as `--field` would take them
    alternatives: Mapping[str, Sequence[str]] = field(
        default_factory=dict
    )  # per field, names known to fit it
    is_known_layout: bool = True  # If not, the fields were found by their names alone.
    remarks: Sequence[str] = ()  # on what else was passed over
    names: Sequence[str] = ()  # all the headings or keys of a table's or JSON's rows, of empty columns too


@dataclass(frozen=True)
class Format:
    """A reader. Only the first two are needed, and `formats.py` gives it its name."""

    recognises: Callable[[str], bool]  # given the decoded start of a file
    read: Callable[[Part], Iterator[pa.RecordBatch]]  # batches of RECORDS
    split: Callable[[Source, int], list[Part]] = whole  # into parts of about so many bytes
    lines: Callable[[Part], int] = lambda part: 0  # how many lines a part of a split file has
    fields: Callable[[Source], Mapping[str, str]] = lambda source: {}  # which of the file's became what
    layout: Callable[[Source], str] = lambda source: ""  # the system whose columns or keys the file has
    survey: Callable[[Source], Survey] | None = None  # Without one, the notes cannot name what is unused.
    # Of these fields, those whose name by `--field` no record has, each with the complaint. A table checks its own.
    lacks: Callable[[Source, Collection[str]], Mapping[str, str]] = lambda source, fields: {}
    is_document: bool = (
        False  # Each file is one paper, so a file that cannot be read is only a rejected record.
    )


def rejected(line: int, problem: str, excerpt: str, id: str | None = None, local_id: bool = False) -> Record:
    """A record that cannot be read.

    Give `id` only if it is certain, and the record cannot hide a second paper: an index deletes the papers
    that a snapshot lacks only if it knows whose every rejected record is.
    """
    return {"line": line, "problem": problem, "excerpt": excerpt[:1000], "id": id, "local_id": local_id}


def about_some(notes: Iterable[str]) -> list[str]:
    """Records' notes as remarks on their file."""
    return [f"some records {note}" for note in notes]


def in_batches(records: Iterable[Record]) -> Iterator[pa.RecordBatch]:
    """The first batch is small, so that a look at the start of a file costs little."""
    batch: list[Record] = []
    characters = 0
    rows = _FIRST_ROWS
    for record in records:
        batch.append(record)
        for name in ("title", "abstract", "body"):
            characters += len(record.get(name) or "")
        if len(batch) == rows or characters > BATCH_BYTES:
            yield _as_batch(batch)
            batch = []
            characters = 0
            rows = BATCH_ROWS
    if batch:
        yield _as_batch(batch)


def _as_batch(records: list[Record]) -> pa.RecordBatch:
    """A column that no record has costs nothing, which `from_pylist` cannot do."""
    present = set().union(*records)
    columns = [
        pa.array([record.get(column.name) for record in records], column.type)
        if column.name in present
        else pa.nulls(len(records), column.type)
        for column in RECORDS
    ]
    return pa.record_batch(columns, schema=RECORDS)
