"""What a reader is, and the records that it gives."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

import pyarrow as pa

from hmltc.papers import SCHEMA
from hmltc.storage import Location

BATCH_ROWS = 4096

RECORDS = pa.schema(
    [
        *SCHEMA,  # as the file has them: not cleaned, and null where absent
        ("deleted", pa.bool_()),
        ("line", pa.int64()),  # counted from the start of the part; the row number in a binary table
        ("problem", pa.string()),  # why the record is rejected; null if it is not
        ("excerpt", pa.string()),  # the start of a rejected record
    ]
)


@dataclass(frozen=True)
class ReadOptions:
    """What the user says about the inputs, where detection is not to decide."""

    format: str | None = None
    encoding: str | None = None
    fields: Mapping[str, str] = field(default_factory=dict)  # a paper's field -> the file's name for it


@dataclass(frozen=True)
class Source:
    """A file whose format is known."""

    file: Location
    format: str
    options: ReadOptions


@dataclass(frozen=True)
class Part:
    """A piece of a file that one task can read. `start` and `stop` are in the format's own unit."""

    source: Source
    start: int = 0
    stop: int | None = None


@dataclass(frozen=True)
class Format:
    recognises: Callable[[bytes], bool]  # given the start of a file
    read: Callable[[Part], Iterator[pa.RecordBatch]]  # batches of RECORDS
    split: Callable[[Source, int], list[Part]] = lambda source, size: [
        Part(source)
    ]  # into about `size` bytes
    lines: Callable[[Part], int] = lambda part: 0  # how many lines a part of a split file has


def rejected(line: int, problem: str, excerpt: str) -> dict[str, Any]:
    return {"line": line, "problem": problem, "excerpt": excerpt[:1000]}


def in_batches(records: Iterable[Mapping[str, Any]]) -> Iterator[pa.RecordBatch]:
    remaining = iter(records)
    while batch := list(islice(remaining, BATCH_ROWS)):
        yield pa.RecordBatch.from_pylist(batch, schema=RECORDS)
