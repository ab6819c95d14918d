"""hmltc's own Parquet files as DataFrames. Tasks open them through Arrow, so no store needs a Hadoop connector."""

import json
import math
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from typing import TypeVar

import pyarrow as pa
from pyspark import TaskContext
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_schema

from hmltc.core.folders.parts import PartFile, read_shard
from hmltc.core.storage import Location
from hmltc.engines.spark.compat import is_local, parallelism
from hmltc.engines.spark.shipping import limit_threads

Batches = Iterator[pa.RecordBatch]
Item = TypeVar("Item")
Result = TypeVar("Result")

_SHARD_BYTES = 4 << 20
_MIN_TASK_BYTES = 1 << 20
_MAX_TASK_BYTES = 64 << 20
_RANGE_ROW_BYTES = 8


def read_parquet(spark: SparkSession, files: Sequence[Location], schema: pa.Schema) -> DataFrame:
    """Ask only for the columns that are needed: Spark cannot drop the others from what Arrow reads."""
    if not files:
        nulls = (F.lit(None).cast(field.dataType).alias(field.name) for field in from_arrow_schema(schema))
        return spark.range(0).select(*nulls).limit(0)  # The limit lets the optimiser drop every join with it.
    if is_local(spark) and all(file.is_local for file in files):
        # This needs no connector either, and saves a Python worker per core. Names are not patterns.
        reader = spark.read.schema(from_arrow_schema(schema)).option("__globPaths__", "false")
        return reader.parquet(*(f"file:{file.path}" for file in files))
    return scan_files(spark, files, schema, lambda batches: batches, schema)


def scan_files(
    spark: SparkSession,
    files: Sequence[Location],
    columns: pa.Schema,
    work: Callable[[Batches], Batches],
    schema: pa.Schema,
) -> DataFrame:
    """What `work` makes of these columns, which never pass through the JVM. It is called once per task."""
    sizes = [file.info().size or 1 for file in files]
    counts = [math.ceil(size / _SHARD_BYTES) for size in sizes]
    shards = [(file, n, count) for file, count in zip(files, counts, strict=True) for n in range(count)]

    def read(own: list[tuple[Location, int, int]]) -> Batches:
        return work(rows for file, n, count in own for rows in read_shard(file, columns, n, count))

    return scan_items(spark, shards, sum(sizes), read, schema)


def scan_items(
    spark: SparkSession,
    items: Sequence[Item],
    size: int,
    read: Callable[[list[Item]], Batches],
    schema: pa.Schema,
) -> DataFrame:
    """The rows of items that hold `size` bytes in all. `read` is called once per task, with the task's items."""
    tasks = max(min(parallelism(spark), size // _MIN_TASK_BYTES), size // _MAX_TASK_BYTES)
    # Spark takes the result to be as large as the range that it is made from, and would broadcast a whole
    # index in a join if that range had only a number per item. So the range is as large as the files.
    stride = max(1, size // max(1, len(items)) // _RANGE_ROW_BYTES)
    numbers = spark.range(0, len(items) * stride, numPartitions=max(1, min(tasks, len(items))))

    def run(batches: Batches) -> Batches:
        limit_threads()
        yield from read([items[number // stride] for batch in batches for number in batch["id"].to_pylist()])

    return numbers.where(F.col("id") % stride == 0).mapInArrow(run, from_arrow_schema(schema))


def task_results(rows: DataFrame, work: Callable[[Batches], Result]) -> list[Result]:
    """What `work` gives for each partition, in order, as JSON values.

    Spark accepts one attempt of each task. So files that are listed in this way lose or double no row,
    whatever a failed or speculative attempt has left beside them.
    """

    def run(batches: Batches) -> Batches:
        limit_threads()
        yield pa.record_batch({"result": [json.dumps(work(batches))]})

    return [json.loads(row.result) for row in rows.mapInArrow(run, "result string").collect()]


def part_name() -> str:
    """Within a task, a name that no other attempt has. Names sort in the order of the partitions."""
    context = TaskContext.get()
    return f"part-{context.partitionId() if context else 0:07d}-{uuid.uuid4().hex[:16]}.parquet"


def write_parquet(rows: DataFrame, folder: Location) -> list[Location]:
    """Make these rows the only content of a folder, with a file per partition that has any."""

    def write(batches: Batches) -> list[str]:
        with ExitStack() as stack:
            part = PartFile(folder / part_name(), stack)
            for batch in batches:
                part.add(batch)
            return part.finish(folder)

    files = [folder / name for names in task_results(rows, write) for name in names]
    delete_others(folder, files)
    return files


def delete_others(folder: Location, accepted: Sequence[Location]) -> None:
    """Clear what failed attempts left, for the sake of people who read the whole folder."""
    for file in set(folder.files()) - set(accepted):
        file.delete()
