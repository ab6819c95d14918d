"""A pass over a corpus, in which each task reads its own papers."""

from collections.abc import Callable, Iterator, Sequence

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession

from hmltc.data.corpus import Selection
from hmltc.data.papers import SCHEMA, Papers, rebatch
from hmltc.engines.spark.parquet import Batches, scan_files

_BATCH_PAPERS = 2048


def scan_corpus(
    spark: SparkSession,
    papers: Selection,
    transform: Callable[[Papers], pa.Table],
    schema: pa.Schema,
    columns: Sequence[str] = tuple(SCHEMA.names),
) -> DataFrame:
    """The rows that `transform` makes of each batch. Fields that are not among `columns` are empty."""
    return scan_corpus_tasks(spark, papers, lambda batches: map(transform, batches), schema, columns)


def scan_corpus_tasks(
    spark: SparkSession,
    papers: Selection,
    work: Callable[[Iterator[Papers]], Iterator[pa.Table]],
    schema: pa.Schema,
    columns: Sequence[str] = tuple(SCHEMA.names),
) -> DataFrame:
    """Like `scan_corpus`, for `work` that takes all the batches of a task."""
    labelled_only = papers.labelled_only
    names = {*columns, "labels"} if labelled_only else set(columns)

    def chosen(rows: pa.RecordBatch) -> Papers:
        batch = Papers.of(rows)
        return batch.take(batch.has("labels")) if labelled_only else batch

    def in_task(batches: Batches) -> Batches:
        for table in work(rebatch(map(chosen, batches), _BATCH_PAPERS)):
            yield from table.to_batches()

    stored = pa.schema(SCHEMA.field(name) for name in papers.columns if name in names)
    return scan_files(spark, papers.files(), stored, in_task, schema)
