"""The recipes' preprocessing on Spark: words and terms counted, and papers turned into shards of token ids."""

from collections.abc import Iterator

import pyarrow as pa
from pyspark import TaskContext
from pyspark.sql import functions as F

from hmltc.core.storage import Location
from hmltc.data.corpus import Selection
from hmltc.data.papers import Papers, rebatch
from hmltc.engines.spark.compat import to_arrow
from hmltc.engines.spark.corpus import scan_corpus, scan_corpus_tasks
from hmltc.engines.spark.session import spark_job
from hmltc.models.base import Transform

_PAPERS_PER_TASK = 10_000
_FILES = pa.schema([("file", pa.string())])
_WORDS = pa.schema([("word", pa.string())])


def count(papers: Selection, words: Transform, least: int) -> dict[str, int]:
    with spark_job("Counting words") as spark:
        counts = scan_corpus(spark, papers, words, _WORDS).groupBy("word").count()
        frequent = to_arrow(counts.where(F.col("count") >= least))
        return dict(zip(frequent["word"].to_pylist(), frequent["count"].to_pylist(), strict=True))


def sum_by_key(papers: Selection, rows: Transform, schema: pa.Schema, least: int) -> pa.Table:
    *keys, value = schema.names
    with spark_job("Counting terms") as spark:
        # Most keys are seen once, so summing before the shuffle would only fill a hash table in vain.
        spread = scan_corpus(spark, papers, rows, schema).repartition(
            len(papers) // _PAPERS_PER_TASK + 1, *keys
        )
        sums = spread.groupBy(*keys).agg(F.sum(value).alias(value))
        return to_arrow(sums.where(F.col(value) >= least)).cast(schema)


def write(papers: Selection, rows: Transform, schema: pa.Schema, out: Location, size: int) -> None:
    """A task always makes the same shards under the same names, so a retry only replaces them."""

    def write_shards(batches: Iterator[Papers]) -> Iterator[pa.Table]:
        context = TaskContext.get()
        task = context.partitionId() if context else 0
        for number, shard in enumerate(rebatch((rows(batch).cast(schema) for batch in batches), size)):
            name = f"{task:06}-{number:06}.parquet"
            (out / name).write_table(shard)
            yield pa.table({"file": [name]})

    with spark_job("Tokenising") as spark:
        scan_corpus_tasks(spark, papers, write_shards, _FILES).collect()
