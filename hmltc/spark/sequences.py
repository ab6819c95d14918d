"""The preprocessing job of the neural recipes: words counted, and papers turned into shards of token ids."""

from collections.abc import Iterator

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_schema

from hmltc.corpus import Selection
from hmltc.models.base import Transform
from hmltc.papers import SCHEMA, Papers
from hmltc.spark.session import spark_job
from hmltc.spark.shipping import hadoop_path, limit_threads, read_parquet
from hmltc.storage import Location

_WORDS = pa.schema([("word", pa.string())])


def count(papers: Selection, words: Transform, least: int) -> dict[str, int]:
    with spark_job("Counting words") as spark:
        counts = _scan(spark, papers, words, _WORDS).groupBy("word").count()
        return dict(zip(*counts.where(F.col("count") >= least).toArrow().to_pydict().values(), strict=True))


def write(papers: Selection, rows: Transform, schema: pa.Schema, out: Location, size: int) -> None:
    with spark_job("Tokenising") as spark:
        _scan(spark, papers, rows, schema).write.option("maxRecordsPerFile", size).parquet(hadoop_path(out))


def _scan(spark: SparkSession, papers: Selection, transform: Transform, schema: pa.Schema) -> DataFrame:
    def on_partition(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        limit_threads()
        for batch in batches:
            yield from transform(Papers.of(batch)).to_batches()

    rows = read_parquet(spark, papers.files(), SCHEMA)
    chosen = rows.where(F.size("labels") > 0) if papers.labelled_only else rows
    return chosen.mapInArrow(on_partition, from_arrow_schema(schema))
