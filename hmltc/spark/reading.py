"""Input files as a DataFrame: each task runs the same readers as a notebook would."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_schema

from hmltc.errors import InputError
from hmltc.readers.base import BATCH_ROWS, Part, Source
from hmltc.readers.records import lines_before, read_part, split_sources
from hmltc.spark.shipping import hadoop_path, limit_threads
from hmltc.storage import Location

_PART_BYTES = 32 << 20
_ROW_BITS = 36

BOOKKEEPING = [
    # The part's number and the record's within it, so that later records compare greater.
    ("position", pa.int64()),
    ("id", pa.string()),
    ("deleted", pa.bool_()),
    ("made_id", pa.bool_()),
    ("cut", pa.bool_()),
    ("line", pa.int64()),
    ("problem", pa.string()),
    ("excerpt", pa.string()),
]
Matched = tuple[pa.RecordBatch, pa.RecordBatch]  # records, and the rows that asked for them
Derive = Callable[[pa.RecordBatch, pa.RecordBatch], Mapping[str, Any]]


def part_number() -> Column:
    return F.shiftright("position", _ROW_BITS)


@dataclass(frozen=True)
class Inputs:
    """Sources cut into parts, numbered in input order."""

    spark: SparkSession
    parts: list[Part]

    @classmethod
    def of(cls, spark: SparkSession, sources: Sequence[Source]) -> "Inputs":
        return cls(spark, split_sources(sources, _PART_BYTES))

    def scan(self, derive: Callable[[pa.RecordBatch], Mapping[str, Any]], derived: pa.Schema) -> DataFrame:
        """Every record's bookkeeping, with the columns that `derive` makes of it."""
        schema, parts = pa.schema([*BOOKKEEPING, *derived]), self.spark.sparkContext.broadcast(self.parts)

        def read(numbers: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            limit_threads()
            for number in (number for batch in numbers for number in batch["id"].to_pylist()):
                for positions, records in _positioned(parts.value[number], number):
                    kept = {name: records[name] for name, _ in BOOKKEEPING[1:]}
                    yield pa.record_batch({"position": positions, **kept, **derive(records)}, schema=schema)

        numbers = self.spark.range(0, len(self.parts), numPartitions=self._tasks())
        return numbers.mapInArrow(read, from_arrow_schema(schema))

    def fetch(self, wanted: DataFrame, derive: Derive, schema: pa.Schema) -> DataFrame:
        """Read again the records at the `position` of each wanted row, which costs less than moving every text.

        `derive` is given the records, and the wanted rows that go with them.
        """
        reread = self.rereader()

        def read(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            limit_threads()
            for records, rows in reread(batches):
                yield pa.record_batch(dict(derive(records, rows)), schema=schema)

        return self.in_reading_order(wanted).mapInArrow(read, from_arrow_schema(schema))

    def in_reading_order(self, wanted: DataFrame) -> DataFrame:
        tasks = wanted.repartitionById(self._tasks(), part_number().cast("int"))
        return tasks.sortWithinPartitions("position")

    def rereader(self) -> Callable[[Iterator[pa.RecordBatch]], Iterator[Matched]]:
        """For a task whose rows are in reading order: the records at their positions, with those rows."""
        parts = self.spark.sparkContext.broadcast(self.parts)
        return lambda wanted: _in_full_batches(_matched(parts.value, wanted))

    def _tasks(self) -> int:
        """A task per part, but small files share one."""
        files = {part.source.file for part in self.parts if not part.start and part.stop is None}
        small = sum(file.info().size < _PART_BYTES // 32 for file in files)
        cores = self.spark.sparkContext.defaultParallelism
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
        located = dropped.join(F.broadcast(self.spark.createDataFrame(pa.table(files))), "part", "inner")
        table = located.orderBy("position").select(
            "file", (F.col("line") + F.col("before")).alias("line"), "id", "reason", "excerpt"
        )
        table.write.mode("overwrite").parquet(hadoop_path(out))
        return table


def _positioned(part: Part, number: int) -> Iterator[tuple[np.ndarray, pa.RecordBatch]]:
    position = number << _ROW_BITS
    for records in read_part(part):
        yield np.arange(position, position + len(records)), records
        position += len(records)


def _matched(parts: Sequence[Part], wanted: Iterator[pa.RecordBatch]) -> Iterator[Matched]:
    """Merge wanted rows, which come in order, with the records of their parts. Each part is read once."""
    number = -1
    for rows in wanted:
        while len(rows):
            places = rows["position"].to_numpy()
            if places[0] >> _ROW_BITS != number:
                number, positions = int(places[0] >> _ROW_BITS), np.empty(0)
                reader = _positioned(parts[number], number)
            while not len(positions) or positions[-1] < places[0]:
                if (following := next(reader, None)) is None:
                    raise InputError(
                        f"{parts[number].source.file} changed while it was being read. Run again."
                    )
                positions, records = following
            count = int(np.searchsorted(places, positions[-1], "right"))
            yield records.take(places[:count] - positions[0]), rows.slice(0, count)
            rows = rows.slice(count)


def _in_full_batches(pieces: Iterator[Matched]) -> Iterator[Matched]:
    """Where few records of a part are wanted, its pieces are tiny, and every batch has a fixed cost."""
    held, rows, size = list[Matched](), 0, 0
    for piece in chain(pieces, [None]):
        if piece:
            held.append(piece)
            rows, size = rows + len(piece[0]), size + piece[0].nbytes
        if held and (not piece or rows >= BATCH_ROWS // 2 or size >= _PART_BYTES):
            yield pa.concat_batches([pair[0] for pair in held]), pa.concat_batches([pair[1] for pair in held])
            held, rows, size = [], 0, 0


def first_rejects(table: DataFrame) -> list[str]:
    return [f"{row.file}, line {row.line}: {row.reason}" for row in table.limit(3).collect()]


def check_rejects(read: int, rejected: int, examples: list[str], most: float) -> None:
    """A single reject never stops a job, unless it is all there is."""
    if rejected > max(most * read, 1 if most and read > 1 else 0):
        raise InputError(
            f"{rejected:,} of {read:,} records are rejected, over the limit of {most:.0%}. "
            f"Mend the input, or raise --max-rejects. The first:\n  " + "\n  ".join(examples)
        )
