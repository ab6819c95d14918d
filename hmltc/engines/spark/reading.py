"""Input files as a DataFrame: each task runs the same readers as a notebook would."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import xxhash
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_schema

from hmltc.core.storage import Location
from hmltc.data.files.source import stamp
from hmltc.data.ids import comparable_ids
from hmltc.data.paper_fields import TEXT_COLUMNS
from hmltc.data.papers import rebatch
from hmltc.data.readers.base import BATCH_ROWS, Part, Source
from hmltc.data.readers.records import (
    CHECKED,
    changed_error,
    lines_before,
    local_identities,
    read_part,
    record_notes,
    reject_text,
    split_sources,
    text_hashes,
)
from hmltc.engines.spark.compat import from_arrow, parallelism, repartition_round_robin
from hmltc.engines.spark.parquet import write_parquet
from hmltc.engines.spark.shipping import Shared, limit_threads, share

PART_BYTES = 32 << 20
_ROW_BITS = 36
_HASHED = (*TEXT_COLUMNS, "body")

_AS_READ = ("id", "deleted", "made_id", "local_id", "cut", "line", "problem", "excerpt")
_BOOKKEEPING = [
    # The part's number and the record's within it, so that later records compare greater.
    ("position", pa.int64()),
    *map(CHECKED.field, _AS_READ),
    ("key", pa.string()),  # the id as it is compared
    ("notes", pa.list_(pa.string())),  # those of a whole batch, in its first row
    ("text_hash", pa.int64()),
    ("record_hash", pa.int64()),  # of the id and the text, by which a second reading knows the record
    ("doi", pa.string()),  # These two are null unless the id is a local key.
    ("title", pa.string()),
]
Derive = Callable[[pa.RecordBatch], Mapping[str, Any]]


def part_number() -> Column:
    return F.shiftright("position", _ROW_BITS)


def persisted(rows: DataFrame, cleanup: ExitStack) -> DataFrame:
    cleanup.callback(rows.unpersist)
    return rows.persist()


@dataclass(frozen=True)
class Inputs:
    """Sources cut into parts, numbered in input order."""

    spark: SparkSession
    parts: list[Part]
    stamps: Mapping[Location, str]  # of each file, before it was cut

    @classmethod
    def of(cls, spark: SparkSession, sources: Sequence[Source]) -> "Inputs":
        stamps = {source.file: stamp([source.file]) for source in sources}
        return cls(spark, split_sources(sources, PART_BYTES), stamps)

    def __add__(self, later: "Inputs") -> "Inputs":
        return Inputs(self.spark, self.parts + later.parts, {**later.stamps, **self.stamps})

    def check_unchanged(self) -> None:
        """Call once a scan has run. Tasks that read two states of one file may each have missed a record."""
        for file, before in self.stamps.items():
            if stamp([file]) != before:
                raise changed_error(file)

    def scan(self, derive: Derive, derived: pa.Schema) -> DataFrame:
        """Every record's bookkeeping, with the columns that `derive` makes of it."""
        schema = pa.schema([*_BOOKKEEPING, *derived])
        parts = self._shared_parts

        def read(numbers: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            limit_threads()
            for number in (number for batch in numbers for number in batch["id"].to_pylist()):
                for positions, records in _positioned(parts.value[number], number):
                    columns = {"position": positions, **_bookkeeping(records), **derive(records)}
                    yield pa.record_batch(columns, schema=schema)

        numbers = self.spark.range(0, len(self.parts), numPartitions=self._tasks)
        return numbers.mapInArrow(read, from_arrow_schema(schema))

    def fetch(self, wanted: DataFrame, derive: Derive, schema: pa.Schema) -> DataFrame:
        """Read again the records at the `position` of each wanted row, which costs less than moving every text.

        The rows need their `record_hash` too. `derive` is given the records, with the rows' columns laid over them.
        """
        parts = self._shared_parts

        def read(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            limit_threads()
            # Where few records of a part are wanted, its pieces are tiny, and every batch has a fixed cost.
            for table in rebatch(_matched(parts.value, batches), BATCH_ROWS, PART_BYTES):
                for records in table.to_batches():
                    yield pa.record_batch(dict(derive(records)), schema=schema)

        by_part = repartition_round_robin(wanted, part_number(), self._tasks)
        return by_part.sortWithinPartitions("position").mapInArrow(read, from_arrow_schema(schema))

    @cached_property
    def _shared_parts(self) -> Shared[list[Part]]:
        return share(self.spark, self.parts)

    @cached_property
    def _tasks(self) -> int:
        """A task per part, but small files share one."""
        files = {part.source.file for part in self.parts if not part.start and part.stop is None}
        small = sum(file.info().size < PART_BYTES // 32 for file in files)
        cores = parallelism(self.spark)
        return max(1, len(self.parts) - small + min(small, max(cores, small // 32)))

    def write_dropped(self, dropped: DataFrame, out: Location) -> DataFrame:
        """Keep records, each with a `reason`, as a table that says where they stood."""
        dropped = dropped.withColumn("part", part_number())
        affected = {row.part for row in dropped.select("part").distinct().collect()}
        before = lines_before(self.parts, affected)
        files = {
            "part": pa.array(sorted(affected), pa.int64()),
            "file": pa.array([str(self.parts[n].source.file) for n in sorted(affected)], pa.string()),
            "before": pa.array([before[n] for n in sorted(affected)], pa.int64()),
        }
        located = dropped.join(F.broadcast(from_arrow(self.spark, pa.table(files))), "part", "inner")
        table = located.orderBy("position").select(
            "file", (F.col("line") + F.col("before")).alias("line"), "id", "reason", "excerpt"
        )
        write_parquet(table, out)
        return table


def _bookkeeping(records: pa.RecordBatch) -> dict[str, Any]:
    hashes = text_hashes(records, _HASHED)
    columns = {name: records[name] for name in _AS_READ}
    columns |= {"text_hash": hashes, "record_hash": _record_hashes(records, hashes)}
    notes = pa.array([record_notes(records)] + [None] * (len(records) - 1), pa.list_(pa.string()))
    columns |= {"key": comparable_ids(records["id"]), "notes": notes[: len(records)]}
    return columns | local_identities(records)


def _record_hashes(records: pa.RecordBatch, hashes_of_texts: np.ndarray) -> np.ndarray:
    ids = records["id"].fill_null("").cast(pa.binary()).to_pylist()
    hashes_of_ids = np.fromiter(map(xxhash.xxh3_64_intdigest, ids), np.uint64, len(ids))
    return hashes_of_texts ^ hashes_of_ids.view(np.int64)


def _positioned(part: Part, number: int) -> Iterator[tuple[np.ndarray, pa.RecordBatch]]:
    position = number << _ROW_BITS
    for records in read_part(part):
        yield np.arange(position, position + len(records)), records
        position += len(records)


def _matched(parts: Sequence[Part], wanted: Iterator[pa.RecordBatch]) -> Iterator[pa.Table]:
    """Merge wanted rows, which come in order, with the records of their parts. Each part is read once."""
    number = -1
    for rows in wanted:
        while len(rows):
            asked = rows["position"].to_numpy()
            if asked[0] >> _ROW_BITS != number:
                number = int(asked[0] >> _ROW_BITS)
                reader = _positioned(parts[number], number)
                positions = np.empty(0)
            while not len(positions) or positions[-1] < asked[0]:
                if (following := next(reader, None)) is None:
                    raise changed_error(parts[number].source.file)
                positions, records = following
            count = int(np.searchsorted(asked, positions[-1], "right"))
            found = records.take(asked[:count] - positions[0])
            answered = rows.slice(0, count)
            if not np.array_equal(
                _record_hashes(found, text_hashes(found, _HASHED)), answered["record_hash"]
            ):
                raise changed_error(parts[number].source.file)
            columns = {name: batch[name] for batch in (found, answered) for name in batch.schema.names}
            yield pa.table(columns)
            rows = rows.slice(count)


def first_rejects(table: DataFrame) -> list[str]:
    return [reject_text(row.file, row.line, row.reason) for row in table.limit(3).collect()]
