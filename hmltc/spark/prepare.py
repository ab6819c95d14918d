"""The `prepare` job: exports in, the tables of a corpus out."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import pyarrow as pa
from pyspark.sql import Column, DataFrame, Observation, SparkSession, Window, WindowSpec
from pyspark.sql import functions as F

from hmltc.corpus import SPLITS
from hmltc.errors import InputError
from hmltc.papers import SCHEMA, Papers
from hmltc.readers.base import Source
from hmltc.spark.reading import Inputs, check_rejects, first_rejects, part_number
from hmltc.spark.shipping import hadoop_path
from hmltc.storage import Location
from hmltc.taxonomy.labels import LabelResolver

FATES = ("kept", "duplicate", "same_text", "no_text", "deleted", "rejected")
_PAPERS_PER_FILE = 50_000
_LABELS = pa.schema(
    [("labels", pa.list_(pa.string())), ("unknown", pa.list_(pa.string())), ("topics", pa.list_(pa.string()))]
)
_DESCRIBED = pa.schema([*_LABELS, ("has_text", pa.bool_()), ("text_key", pa.int64())])
_PAPERS = pa.schema([*SCHEMA, ("split", pa.string())])


@dataclass(frozen=True)
class Preparation:
    sources: Mapping[str, Sequence[Source]]  # by split; and the tables "labels" and "corrections"
    resolver: LabelResolver
    max_rejects: float

    @property
    def splits_given(self) -> bool:
        return "dev" in self.sources or "test" in self.sources


def prepare(spark: SparkSession, job: Preparation, out: Location) -> dict[str, Any]:
    """Write `papers`, `dropped` and `topics.parquet`, and give the counts for the manifest."""
    by_split = [Inputs.of(spark, job.sources.get(split, [])).parts for split in SPLITS]
    inputs = Inputs(spark, [part for parts in by_split for part in parts])
    ledger, unmatched = inputs.scan(partial(_describe, job.resolver), _DESCRIBED), 0
    for name in (name for name in ("labels", "corrections") if name in job.sources):
        table = _label_table(Inputs.of(spark, job.sources[name]), job.resolver, out)
        unmatched += _count_unmatched(table, ledger, name)
        ledger = _relabelled(ledger, table, keep_others=name == "corrections")
    split = _given_split(len(by_split[0]), len(by_split[1])) if job.splits_given else _hashed_split()
    ledger = _with_fates(ledger.withColumn("split", split), job.splits_given).persist()
    try:
        summary = _summarise(ledger, inputs, job, out)
        summary["labelled_ids_not_found"] = unmatched
        kept = ledger.where("fate = 'kept'")
        _write_topics(kept, job.resolver.taxonomy.ids, out / "topics.parquet")
        return summary | {"content": _write_papers(inputs, kept, summary["counts"]["kept"], out / "papers")}
    finally:
        ledger.unpersist()


def _describe(resolver: LabelResolver, records: pa.RecordBatch) -> dict[str, Any]:
    """All that decides a record's fate. Its text stays behind, and is read again only if it is kept."""
    papers = Papers.cleaned(records)
    return _resolve(resolver, records) | {"has_text": papers.has_text(), "text_key": papers.text_keys()}


def _paper(records: pa.RecordBatch, chosen: pa.RecordBatch) -> dict[str, Any]:
    papers = Papers.cleaned(records)
    text = {
        "id": papers.ids,
        "title": papers.titles,
        "abstract": papers.abstracts,
        "keywords": papers.keywords,
    }
    return text | {name: chosen[name] for name in ("labels", "split")}


def _resolve(resolver: LabelResolver, records: pa.RecordBatch) -> dict[str, Any]:
    labels, unknown = resolver.resolve(Papers.of(records).labels)
    closed = resolver.taxonomy.closed(resolver.taxonomy.matrix(labels))
    topics = pa.ListArray.from_arrays(
        closed.indptr.astype("int32"), resolver.taxonomy.id_array.take(closed.indices)
    )
    return {"labels": labels, "unknown": unknown, "topics": topics}


def _label_table(inputs: Inputs, resolver: LabelResolver, out: Location) -> DataFrame:
    """A row per id, with the labels of all its rows."""
    rows = inputs.scan(partial(_resolve, resolver), _LABELS)
    if not (bad := rows.where("problem is not null").withColumn("reason", F.col("problem"))).isEmpty():
        examples = first_rejects(inputs.write_dropped(bad, out / "dropped"))
        raise InputError("A table of labels has faulty rows. The first:\n  " + "\n  ".join(examples))
    merged = [F.array_distinct(F.flatten(F.sort_array(F.collect_list(c)))).alias(c) for c in _LABELS.names]
    return rows.where(~F.col("deleted")).groupBy("id").agg(*merged)


def _count_unmatched(table: DataFrame, ledger: DataFrame, name: str) -> int:
    matched = table.join(ledger.select("id", F.lit(True).alias("found")).distinct(), "id", "left")
    total, found, example = matched.agg(F.count("*"), F.count("found"), F.min("id")).collect()[0]
    if total and not found:
        raise InputError(
            f"None of the {total:,} ids in the table of {name} is a paper's, such as {example!r}."
        )
    return total - found


def _relabelled(ledger: DataFrame, table: DataFrame, *, keep_others: bool) -> DataFrame:
    given = table.withColumnsRenamed({name: f"given_{name}" for name in _LABELS.names})
    none = F.array().cast("array<string>")
    columns = {
        name: F.coalesce(f"given_{name}", F.col(name) if keep_others else none) for name in _LABELS.names
    }
    return ledger.join(given, "id", "left").withColumns(columns).select(*ledger.columns)


def _given_split(train_parts: int, dev_parts: int) -> Column:
    part = part_number()
    return F.when(part < train_parts, "train").when(part < train_parts + dev_parts, "dev").otherwise("test")


def _hashed_split() -> Column:
    tenth = F.conv(F.substring(F.sha1("id"), 1, 8), 16, 10).cast("long") % 10
    return F.when(tenth < 8, "train").when(tenth == 8, "dev").otherwise("test")


def _with_fates(ledger: DataFrame, splits_given: bool) -> DataFrame:
    """Of one id the last record wins. Of one text the first does, but a labelled or held-out one before it."""
    by_id = _groups(F.col("problem").isNull(), "id", "string").orderBy(F.desc("position"))
    ledger = ledger.withColumn(
        "fate",
        F.when(F.col("problem").isNotNull(), "rejected")
        .when(F.row_number().over(by_id) > 1, "duplicate")
        .when(F.col("deleted"), "deleted")
        .when(~F.col("has_text"), "no_text"),
    )
    held_out = [F.array_position(F.lit(list(SPLITS)), F.col("split")).desc()] if splits_given else []
    by_text = _groups(F.col("fate").isNull(), "text_key", "long")
    rank = F.row_number().over(by_text.orderBy(F.size("labels") == 0, *held_out, "position"))
    return ledger.withColumn("fate", F.coalesce("fate", F.when(rank > 1, "same_text").otherwise("kept")))


def _groups(takes_part: Column, key: str, kind: str) -> WindowSpec:
    """Records that take no part stay apart, so that a million empty ones do not meet in one task."""
    return Window.partitionBy(
        F.when(takes_part, F.col(key)).otherwise(F.col("position").cast(kind)), takes_part
    )


def _summarise(ledger: DataFrame, inputs: Inputs, job: Preparation, out: Location) -> dict[str, Any]:
    flags = {
        "labelled": F.size("labels") > 0,
        "unknown": F.size("unknown") > 0,
        "cut": F.col("cut"),
        "made_id": F.col("made_id"),
    }
    sums = [F.count_if(flag).alias(name) for name, flag in flags.items()]
    groups = ledger.groupBy("fate", "split").agg(F.count("*").alias("papers"), *sums).collect()
    kept = [group for group in groups if group.fate == "kept"]
    counts = {"read": sum(group.papers for group in groups)}
    counts |= {fate: sum(group.papers for group in groups if group.fate == fate) for fate in FATES}
    counts |= {name: sum(group[name] for group in kept) for name in ("labelled", "cut", "made_id")}
    splits = {
        s: {key: sum(g[key] for g in kept if g.split == s) for key in ("papers", "labelled")} for s in SPLITS
    }
    rejects = _keep_dropped(ledger, inputs, out) if counts["kept"] < counts["read"] else []
    check_rejects(counts["read"], counts["rejected"], rejects, job.max_rejects)
    if not counts["kept"]:
        raise InputError(
            f"None of the {counts['read']:,} records is a paper with a title, an abstract or keywords."
        )
    unknown = _unknown_labels(ledger, job.resolver) if any(group.unknown for group in kept) else {}
    if unknown and not counts["labelled"]:
        examples = ", ".join(unknown["examples"])
        raise InputError(
            f"None of the labels is a topic of this taxonomy (such as {examples}). Is it the right one?"
        )
    return {"counts": counts, "splits": splits, "rejects": rejects, "unknown_labels": unknown}


def _keep_dropped(ledger: DataFrame, inputs: Inputs, out: Location) -> list[str]:
    dropped = ledger.where("fate != 'kept'").withColumn("reason", F.coalesce("problem", "fate"))
    return first_rejects(inputs.write_dropped(dropped, out / "dropped").where(~F.col("reason").isin(*FATES)))


def _unknown_labels(ledger: DataFrame, resolver: LabelResolver) -> dict[str, Any]:
    uses = ledger.where("fate = 'kept'").select(F.explode("unknown").alias("label")).groupBy("label").count()
    total = uses.agg(F.count("*").alias("labels"), F.sum("count").alias("uses")).collect()[0].asDict()
    commonest = uses.orderBy(F.desc("count"), "label").limit(3).collect()
    return total | {"examples": [resolver.explain(row.label) for row in commonest]}


def _write_topics(kept: DataFrame, ids: Sequence[str], out: Location) -> None:
    uses = kept.select("split", "labels", F.explode("topics").alias("topic"))
    own = F.count_if(F.array_contains("labels", F.col("topic"))).alias("own")
    counts = Counter[tuple[str, str]]()
    for row in uses.groupBy("split", "topic").agg(F.count("*").alias("papers"), own).collect():
        counts[row.split, row.topic], counts[f"{row.split}_own", row.topic] = row.papers, row.own
    names = [*SPLITS, *(f"{split}_own" for split in SPLITS)]
    out.write_table(pa.table({"id": ids} | {name: [counts[name, id_] for id_ in ids] for name in names}))


def _write_papers(inputs: Inputs, kept: DataFrame, count: int, out: Location) -> str:
    """Write the papers in an order that is random and yet the same for the same papers. Gives their digest."""
    papers = inputs.fetch(kept.select("position", "labels", "split"), _paper, _PAPERS)
    shuffled = papers.repartition(math.ceil(count / _PAPERS_PER_FILE), "id")
    observation, digest = Observation(), F.bit_xor(F.xxhash64(*_PAPERS.names)).alias("digest")
    ordered = shuffled.sortWithinPartitions("split", F.xxhash64("id"), "id").observe(observation, digest)
    options = {
        "parquet.block.size": str(16 << 20),
        "parquet.enable.dictionary": "false",
        "parquet.compression.codec.zstd.level": "1",
    }
    ordered.write.options(**options).partitionBy("split").parquet(hadoop_path(out))
    return f"{observation.get['digest'] % 2**64:016x}"
