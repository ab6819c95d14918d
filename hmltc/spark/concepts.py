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
_PAIRS_PER_TASK = 500_000  # A small hash table is a fast one, and never spills.


def mine(spark: SparkSession, papers: Selection, settings: ConceptSettings) -> tuple[pa.Table, pa.Table]:
    """The concepts, and the number of papers for pairs of their row numbers."""
    rows, seeds = read_parquet(spark, papers.files(), SCHEMA), Seeds.of(papers.corpus.taxonomy)
    texts, frequent = rows.select(*TEXT_COLUMNS), frequent_phrases(rows, len(papers), settings)
    evidence = _evidence(texts, np.union1d(frequent, seeds.wanted))
    vocabulary = choose_concepts(evidence, seeds, len(papers), settings)
    lists = _key_concepts(texts, vocabulary, settings.concepts_per_paper)
    tasks = len(papers) * settings.concepts_per_paper**2 // 2 // _PAIRS_PER_TASK + 1
    counts = count_pairs(lists, tasks)
    pairs = strongest_pairs(counts, settings.pair_support(len(papers)), settings.pairs_per_concept)
    return vocabulary, pairs.toArrow()


def frequent_phrases(rows: DataFrame, papers: int, settings: ConceptSettings) -> np.ndarray:
    """The keys of the candidates. A sample shows which phrases are frequent, and the next pass counts them in full."""
    every, support = -(-papers // settings.sampled_papers), settings.support(papers)
    if every > 1:
        rows, support = rows.where(F.xxhash64("id") % every == 0), max(2, support // (2 * every))
    counts = _scan(rows.select(*TEXT_COLUMNS), candidates.count_phrases, candidates.COUNTS_SCHEMA)
    frequent = counts.groupBy("key").agg(F.sum("papers").alias("papers")).where(F.col("papers") >= support)
    best = frequent.orderBy(F.desc("papers"), "key").limit(settings.max_candidates)
    return best.toArrow()["key"].to_numpy()


def _evidence(texts: DataFrame, keys: np.ndarray) -> pa.Table:
    rows = _scan(texts, partial(candidates.gather_evidence, candidates=keys), candidates.EVIDENCE_SCHEMA)
    sums = (F.sum(name).alias(name) for name in candidates.EVIDENCE)
    return rows.groupBy(*candidates.EVIDENCE_KEYS.names).agg(*sums).toArrow()


def _key_concepts(texts: DataFrame, vocabulary: pa.Table, limit: int) -> DataFrame:
    matcher = Matcher(vocabulary["name"].combine_chunks())
    weights = vocabulary["idf"].to_numpy() * (1 + vocabulary["quality"].to_numpy())
    choose = partial(context.key_concepts, matcher=matcher, weights=weights, limit=limit)
    return _scan(texts, choose, context.KEY_CONCEPTS_SCHEMA)


def count_pairs(lists: DataFrame, tasks: int) -> DataFrame:
    """How many lists, each in rising order, have both `a` and `b`, for `a` below `b`."""
    heads = lists.select(F.posexplode("concepts").alias("place", "a"), "concepts")
    tails = heads.select("a", F.slice("concepts", F.col("place") + 2, F.size("concepts")).alias("later"))
    # Shuffled as packed lists, a concept's pairs all meet in one task before they become rows.
    pairs = tails.repartition(tasks, "a").select("a", F.explode("later").alias("b"))
    return pairs.groupBy("a", "b").agg(F.count("*").alias("papers"))


def strongest_pairs(counts: DataFrame, support: int, per_concept: int) -> DataFrame:
    """For each concept `a`, its commonest partners `b`."""
    both_ways = F.array(*(F.struct(F.col(a).alias("a"), F.col(b).alias("b")) for a, b in ("ab", "ba")))
    pairs = counts.where(F.col("papers") >= support).select(F.inline(both_ways), "papers")
    rank = F.row_number().over(Window.partitionBy("a").orderBy(F.desc("papers"), "b"))
    return pairs.withColumn("rank", rank).where(F.col("rank") <= per_concept).select("a", "b", "papers")


def _scan(texts: DataFrame, work: Callable[[Papers], pa.Table], schema: pa.Schema) -> DataFrame:
    def on_partition(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        limit_threads()
        for batch in batches:
            for papers in Papers.of(batch).batches(_BATCH):
                yield from work(papers).to_batches()

    return texts.mapInArrow(on_partition, from_arrow_schema(schema))
