"""The `concepts` job: three passes over a corpus, each of which leaves a table as large as the vocabulary."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession, Window
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_schema

from hmltc.concepts import candidates, context
from hmltc.concepts.matcher import Matcher
from hmltc.concepts.settings import ConceptSettings
from hmltc.concepts.vocabulary import Seeds, choose_concepts
from hmltc.corpus import Selection
from hmltc.papers import SCHEMA, TEXT_COLUMNS, Papers
from hmltc.spark.shipping import limit_threads, read_parquet

_BATCH = 2048


def mine(spark: SparkSession, papers: Selection, settings: ConceptSettings) -> tuple[pa.Table, pa.Table]:
    """The concepts, and the number of papers for pairs of their row numbers."""
    texts = read_parquet(spark, papers.files(), SCHEMA).select(*TEXT_COLUMNS)
    seeds = Seeds.of(papers.corpus.taxonomy)
    frequent = _frequent_phrases(texts, settings.support(len(papers)), settings.max_candidates)
    evidence = _evidence(texts, np.union1d(frequent, seeds.wanted))
    vocabulary = choose_concepts(evidence, seeds, len(papers), settings)
    lists = _key_concepts(texts, vocabulary, settings.concepts_per_paper)
    pairs = count_pairs(lists, settings.pair_support(len(papers)), settings.pairs_per_concept)
    return vocabulary, pairs.toArrow()


def _frequent_phrases(texts: DataFrame, support: int, limit: int) -> np.ndarray:
    counts = _scan(texts, candidates.count_phrases, candidates.COUNTS_SCHEMA)
    frequent = counts.groupBy("key").agg(F.sum("papers").alias("papers")).where(F.col("papers") >= support)
    return frequent.orderBy(F.desc("papers"), "key").limit(limit).toArrow()["key"].to_numpy()


def _evidence(texts: DataFrame, keys: np.ndarray) -> pa.Table:
    rows = _scan(texts, partial(candidates.gather_evidence, candidates=keys), candidates.EVIDENCE_SCHEMA)
    sums = (F.sum(name).alias(name) for name in candidates.EVIDENCE)
    return rows.groupBy(*candidates.EVIDENCE_KEYS.names).agg(*sums).toArrow()


def _key_concepts(texts: DataFrame, vocabulary: pa.Table, limit: int) -> DataFrame:
    matcher = Matcher(vocabulary["name"].combine_chunks())
    weights = vocabulary["idf"].to_numpy() * (1 + vocabulary["quality"].to_numpy())
    choose = partial(context.key_concepts, matcher=matcher, weights=weights, limit=limit)
    return _scan(texts, choose, context.KEY_CONCEPTS_SCHEMA)


def count_pairs(lists: DataFrame, support: int, per_concept: int) -> DataFrame:
    """For each concept `a`, the concepts `b` that the most lists share with it."""
    # A list moves once for each of its concepts, and a pair never: all of a concept's pairs meet in one task.
    tasks = 8 * lists.sparkSession.sparkContext.defaultParallelism
    heads = lists.select(F.explode("concepts").alias("a"), "concepts").repartition(tasks, "a")
    pairs = heads.select("a", F.explode("concepts").alias("b")).where("a != b")
    counts = pairs.groupBy("a", "b").agg(F.count("*").alias("papers")).where(F.col("papers") >= support)
    rank = F.row_number().over(Window.partitionBy("a").orderBy(F.desc("papers"), "b"))
    return counts.withColumn("rank", rank).where(F.col("rank") <= per_concept).select("a", "b", "papers")


def _scan(texts: DataFrame, work: Callable[[Papers], pa.Table], schema: pa.Schema) -> DataFrame:
    def on_partition(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        limit_threads()
        for batch in batches:
            for papers in Papers.of(batch).batches(_BATCH):
                yield from work(papers).to_batches()

    return texts.mapInArrow(on_partition, from_arrow_schema(schema))
