"""The recipes' preprocessing on Spark: words counted, and papers turned into shards."""

from collections.abc import Iterator
from contextlib import contextmanager

import pyarrow as pa
from pyspark import TaskContext
from pyspark.sql import functions as F

from hmltc.core.storage import Location
from hmltc.core.tasks import Tasks
from hmltc.data.corpus import Selection
from hmltc.data.papers import Papers, rebatch
from hmltc.engines.spark.compat import to_arrow
from hmltc.engines.spark.corpus import scan_corpus, scan_corpus_tasks
from hmltc.engines.spark.runner import SparkRunner
from hmltc.engines.spark.session import spark_job
from hmltc.models.base import Transform

_FILES = pa.schema([("file", pa.string())])
_WORDS = pa.schema([("word", pa.string())])


def count(papers: Selection, words: Transform, least: int) -> dict[str, int]:
    with spark_job("Counting words") as spark:
        counts = scan_corpus(spark, papers, words, _WORDS).groupBy("word").count()
        frequent = to_arrow(counts.where(F.col("count") >= least))
        return dict(zip(frequent["word"].to_pylist(), frequent["count"].to_pylist(), strict=True))


@contextmanager
def tasks(name: str) -> Iterator[Tasks]:
    with spark_job(name) as spark:
        yield SparkRunner(spark)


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
