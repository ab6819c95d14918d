"""What differs between the sessions that hmltc runs in: Spark 3.5 and later, classic or through Spark Connect."""

import re
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyspark
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_schema, to_arrow_schema

_TAKES_ARROW = not pyspark.__version__.startswith("3.")
_MAX_CORES = 1 << 16
_HASH_SEED = 42  # Spark's, for partitioning


def is_connect(spark: SparkSession) -> bool:
    """Such a session has no `sparkContext`, and so no broadcasts and no JVM."""
    return any(kind.__module__.startswith("pyspark.sql.connect.") for kind in type(spark).__mro__)


def is_local(spark: SparkSession) -> bool:
    """Whether tasks are known to run on this machine."""
    return not is_connect(spark) and is_local_master(str(spark.sparkContext.master))


def is_local_master(master: str) -> bool:
    return re.match(r"local(\[|$)", master) is not None


def parallelism(spark: SparkSession) -> int:
    """How many tasks can run at once."""
    if not is_connect(spark):
        return spark.sparkContext.defaultParallelism
    # By default, the server cuts a range into that many partitions.
    partitions = spark.range(_MAX_CORES).select(F.spark_partition_id().alias("number"))
    return partitions.agg(F.max("number")).collect()[0][0] + 1


def to_arrow(rows: DataFrame) -> pa.Table:
    if _TAKES_ARROW:
        return rows.toArrow()

    def serialised(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for batch in batches:
            stream = pa.BufferOutputStream()
            with pa.ipc.new_stream(stream, batch.schema) as writer:
                writer.write_batch(batch)
            yield pa.record_batch({"stream": [stream.getvalue().to_pybytes()]})

    schema = to_arrow_schema(rows.schema)
    streams = rows.mapInArrow(serialised, "stream binary").collect()
    tables = (pa.ipc.open_stream(bytes(row.stream)).read_all().cast(schema) for row in streams)
    return pa.concat_tables([schema.empty_table(), *tables])


def from_arrow(spark: SparkSession, table: pa.Table) -> DataFrame:
    if _TAKES_ARROW:
        return spark.createDataFrame(table)
    return spark.createDataFrame(table.to_pylist(), from_arrow_schema(table.schema))


def repartition_round_robin(rows: DataFrame, number: Column, tasks: int) -> DataFrame:
    """Each row in the partition `number % tasks`, which `repartitionById` does only from Spark 4.1.

    Hashing the number itself would give some tasks three numbers and others none.
    """
    keys = F.expr(f"array({', '.join(map(str, _partition_keys(tasks)))})")
    return rows.repartition(tasks, F.element_at(keys, (number % tasks + 1).cast("int")))


def _partition_keys(tasks: int) -> np.ndarray:
    """For each partition, the least integer that Spark hashes to it."""
    count = 16 * tasks
    while True:
        partitions, keys = np.unique(_murmur3(np.arange(count, dtype=np.uint32)) % tasks, return_index=True)
        if len(partitions) == tasks:
            return keys
        count *= 2


def _murmur3(keys: np.ndarray) -> np.ndarray:
    """MurmurHash3 (x86, 32 bits) of four bytes. scikit-learn has it, but takes a second to import."""
    block = _rotated(keys * 0xCC9E2D51, 15) * 0x1B873593
    state = (_rotated(block ^ _HASH_SEED, 13) * 5 + 0xE6546B64) ^ 4
    state = (state ^ state >> 16) * 0x85EBCA6B
    state = (state ^ state >> 13) * 0xC2B2AE35
    return (state ^ state >> 16).view(np.int32)


def _rotated(words: np.ndarray, bits: int) -> np.ndarray:
    return words << bits | words >> (32 - bits)
