"""The `concepts` job: three passes over a corpus, each of which leaves a table as large as the vocabulary."""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np
import pyarrow as pa
import xxhash
from pyspark.sql import DataFrame, SparkSession, Window
from pyspark.sql import functions as F

from hmltc.data.corpus import Selection
from hmltc.data.papers import TEXT_COLUMNS, Papers, rebatch
from hmltc.engines.spark.compat import to_arrow
from hmltc.engines.spark.corpus import scan_corpus, scan_corpus_tasks
from hmltc.features.concepts import candidates, context, statistics
from hmltc.features.concepts.matcher import Matcher
from hmltc.features.concepts.settings import ConceptSettings
from hmltc.features.concepts.vocabulary import TaxonomyPhrases, choose_concepts
from hmltc.features.key_index import KeyIndex

_SAMPLING_SEED = 42
_BATCH_PAPERS = 4096  # Much of the work is done once for each distinct word of a batch.
# A small hash table is a fast one, and never spills.
_PHRASE_PAPERS_PER_TASK = 8_000
_PAIRS_PER_TASK = 500_000


def mine(spark: SparkSession, papers: Selection, settings: ConceptSettings) -> tuple[pa.Table, pa.Table]:
    """The concepts, and the number of papers for pairs of their row numbers."""
    phrases = TaxonomyPhrases.of(papers.corpus.taxonomy)
    frequent = frequent_phrases(spark, papers, settings)
    counted = _statistics(spark, papers, np.union1d(frequent, phrases.wanted))
    vocabulary = choose_concepts(counted, phrases, len(papers), settings)

    lists = _key_concepts(spark, papers, vocabulary, settings.concepts_per_paper)
    max_pairs = len(papers) * settings.concepts_per_paper**2 // 2
    counts = count_pairs(lists, tasks=max_pairs // _PAIRS_PER_TASK + 1)
    pairs = strongest_pairs(counts, settings.pair_support(len(papers)), settings.pairs_per_concept)
    return vocabulary, to_arrow(pairs)


def frequent_phrases(spark: SparkSession, papers: Selection, settings: ConceptSettings) -> np.ndarray:
    """The keys of the candidates. A sample shows which phrases are frequent, and the next pass counts them in full."""
    support = settings.support(len(papers))
    stride = math.ceil(len(papers) / settings.sampled_papers)
    if stride > 1:
        support = max(2, support // (2 * stride))  # half of what is expected, to allow for chance
    parts = math.ceil(len(papers) / stride / _PHRASE_PAPERS_PER_TASK)
    count = partial(_count_in_sample, stride=stride, parts=parts)
    packed = scan_corpus_tasks(spark, papers, count, candidates.COUNTS_SCHEMA, ("id", *TEXT_COLUMNS))
    counts = packed.repartition(parts, "part").select(
        "part", F.posexplode("keys").alias("index", "key"), F.col("papers").alias("counts")
    )
    totals = counts.groupBy("part", "key").agg(F.sum(F.col("counts")[F.col("index")]).alias("papers"))
    frequent = totals.where(F.col("papers") >= support)
    best = frequent.orderBy(F.desc("papers"), "key").limit(settings.max_candidates)
    return to_arrow(best)["key"].to_numpy()


def _count_in_sample(batches: Iterator[Papers], stride: int, parts: int) -> Iterator[pa.Table]:
    samples = (_sample(papers, stride) for papers in batches) if stride > 1 else batches
    return candidates.count_phrases(rebatch(samples, _BATCH_PAPERS), parts)


def _sample(papers: Papers, stride: int) -> Papers:
    hashes = (xxhash.xxh64_intdigest(id_.encode(), _SAMPLING_SEED) for id_ in papers.ids.to_pylist())
    return papers.take(np.fromiter(hashes, np.uint64, len(papers)).view(np.int64) % stride == 0)


def _statistics(spark: SparkSession, papers: Selection, keys: np.ndarray) -> pa.Table:
    table = KeyIndex(keys)

    def measure(batches: Iterator[Papers]) -> Iterator[pa.Table]:
        return statistics.phrase_statistics(rebatch(batches, _BATCH_PAPERS), table)

    rows = scan_corpus_tasks(spark, papers, measure, statistics.STATISTICS_SCHEMA, TEXT_COLUMNS)
    sums = (F.sum(name).alias(name) for name in statistics.STATISTICS)
    return to_arrow(rows.groupBy(*statistics.STATISTICS_KEYS.names).agg(*sums))


def _key_concepts(spark: SparkSession, papers: Selection, vocabulary: pa.Table, limit: int) -> DataFrame:
    matcher = Matcher(vocabulary["name"].combine_chunks())
    weights = vocabulary["idf"].to_numpy() * (1 + vocabulary["quality"].to_numpy())
    choose = partial(context.key_concepts, matcher=matcher, weights=weights, limit=limit)
    return scan_corpus(spark, papers, choose, context.KEY_CONCEPTS_SCHEMA, TEXT_COLUMNS)


def count_pairs(lists: DataFrame, tasks: int) -> DataFrame:
    """How many lists, each in rising order, have both `a` and `b`, for `a` below `b`."""
    heads = lists.select(F.posexplode("concepts").alias("index", "a"), "concepts")
    later = F.slice("concepts", F.col("index") + 2, F.size("concepts"))  # `slice` counts from 1.
    tails = heads.select("a", later.alias("later"))
    # Shuffled as packed lists, a concept's pairs all meet in one task before they become rows.
    pairs = tails.repartition(tasks, "a").select("a", F.explode("later").alias("b"))
    return pairs.groupBy("a", "b").agg(F.count("*").alias("papers"))


def strongest_pairs(counts: DataFrame, support: int, per_concept: int) -> DataFrame:
    """For each concept `a`, its commonest partners `b`."""
    swapped = F.struct(F.col("b").alias("a"), F.col("a").alias("b"))
    both_ways = F.array(F.struct("a", "b"), swapped)
    pairs = counts.where(F.col("papers") >= support).select(F.inline(both_ways), "papers")
    rank = F.row_number().over(Window.partitionBy("a").orderBy(F.desc("papers"), "b"))
    return pairs.withColumn("rank", rank).where(F.col("rank") <= per_concept).select("a", "b", "papers")
