"""The `prepare` job: exports in, the tables of a corpus out."""

import math
import operator
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from enum import StrEnum
from functools import partial, reduce
from typing import Any, TypedDict

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import Column, DataFrame, Row, SparkSession, Window, WindowSpec
from pyspark.sql import functions as F

from hmltc.core.errors import InputError
from hmltc.core.folders.parts import PartFile
from hmltc.core.storage import Location
from hmltc.data.corpus import SPLITS
from hmltc.data.paper_fields import OPTIONAL_FIELDS, SCHEMA
from hmltc.data.papers import Papers
from hmltc.data.readers.base import Source
from hmltc.data.readers.records import check_rejects
from hmltc.data.taxonomy import Taxonomy
from hmltc.data.taxonomy.labels import LabelResolver
from hmltc.engines.spark.compat import to_arrow
from hmltc.engines.spark.ids import LocalIds, id_conflicts
from hmltc.engines.spark.label_tables import LABELS, apply_label_tables, resolve_labels
from hmltc.engines.spark.parquet import Batches, delete_others, part_name, read_parquet, task_results
from hmltc.engines.spark.reading import Inputs, first_rejects, part_number, persisted
from hmltc.engines.spark.shipping import Shared, share
from hmltc.index.local_keys import KEYS

_PAPERS_PER_FILE = 50_000
_LABELS_EXAMINED = 200
_FLAGS = ("has_text", *(f"has_{name}" for name in OPTIONAL_FIELDS))
_DESCRIBED = pa.schema([*LABELS, *((name, pa.bool_()) for name in _FLAGS), ("text_key", pa.int64())])


class Fate(StrEnum):
    KEPT = "kept"
    DUPLICATE = "duplicate"  # A later record has its id.
    SAME_TEXT = "same_text"  # A record with another id has its text.
    NO_TEXT = "no_text"
    DELETED = "deleted"
    REJECTED = "rejected"


@dataclass(frozen=True)
class PrepareJob:
    sources: Mapping[str, Sequence[Source]]  # by split; and the tables "labels" and "corrections"
    resolver: LabelResolver
    max_rejects: float
    known_keys: Sequence[Location] = ()  # the table `keys` of the index that the corrections come from

    @property
    def splits_given(self) -> bool:
        return "dev" in self.sources or "test" in self.sources


def prepare(spark: SparkSession, job: PrepareJob, out: Location) -> dict[str, Any]:
    """Write `papers`, `dropped`, `unmatched` and `topics.parquet`, and give the fields for the manifest."""
    train, dev, test = (Inputs.of(spark, job.sources.get(split, [])) for split in SPLITS)
    inputs = train + dev + test
    # Each worker unpickles it once, and so builds the resolver's look-up tables once.
    resolver = share(spark, job.resolver)
    with ExitStack() as cleanup:
        records = persisted(_scan(inputs, resolver), cleanup)
        local_ids = _local_ids(records, job, cleanup)
        inputs.check_unchanged()
        if local_ids:
            records = local_ids.applied_to(records)
        tables = {name: job.sources[name] for name in ("labels", "corrections") if name in job.sources}
        records, unmatched = apply_label_tables(records, tables, resolver, out, cleanup)
        split = _given_split(len(train.parts), len(dev.parts)) if job.splits_given else _hashed_split()
        ledger = persisted(_with_fates(records.withColumn("split", split), job.splits_given), cleanup)
        groups = _count(ledger)
        summary = _summarise(ledger, groups, inputs, job, out)
        conflicts = id_conflicts(ledger, sum(group.differs for group in groups), local_ids)
        kept = ledger.where(_has_fate(Fate.KEPT))
        _write_topics(kept, job.resolver.taxonomy, out / "topics.parquet")
        absent = OPTIONAL_FIELDS.keys() - summary["fields"].keys()
        stored = pa.schema(field for field in SCHEMA if field.name not in absent)
        written = _write_papers(inputs, kept, summary["counts"]["kept"], stored, out)
    return {**summary, **unmatched, **written, "id_conflicts": conflicts}


def _has_fate(fate: Fate) -> Column:
    return F.col("fate") == fate.value


def _scan(inputs: Inputs, resolver: Shared[LabelResolver]) -> DataFrame:
    return inputs.scan(lambda records: _describe(resolver.value, records), _DESCRIBED)


def _local_ids(records: DataFrame, job: PrepareJob, cleanup: ExitStack) -> LocalIds | None:
    """Counting them also runs the scan."""
    if not records.where("local_id").count():
        return None
    known = read_parquet(records.sparkSession, list(job.known_keys), KEYS)
    local_ids = LocalIds.assign(records.withColumn("holds_key", F.lit(False)), known, is_complete=False)
    persisted(local_ids.assigned, cleanup)
    return local_ids


def _describe(resolver: LabelResolver, records: pa.RecordBatch) -> dict[str, Any]:
    """All that decides a record's fate. Its text stays behind, and is read again only if it is kept."""
    papers = Papers.cleaned(records)
    flags = {f"has_{name}": papers.has(name) for name in OPTIONAL_FIELDS} | {"has_text": papers.has_text()}
    return resolve_labels(resolver, records) | flags | {"text_key": papers.text_keys()}


def _paper(records: pa.RecordBatch, chosen: pa.RecordBatch) -> dict[str, Any]:
    papers = Papers.cleaned(records)
    columns = {name: papers.column(name) for name in SCHEMA.names}
    return columns | {name: chosen[name] for name in ("labels", "split")}


def _given_split(train_parts: int, dev_parts: int) -> Column:
    part = part_number()
    return F.when(part < train_parts, "train").when(part < train_parts + dev_parts, "dev").otherwise("test")


def _hashed_split() -> Column:
    tenth = F.conv(F.substring(F.sha1("id"), 1, 8), 16, 10).cast("long") % 10
    return F.when(tenth < 8, "train").when(tenth == 8, "dev").otherwise("test")


def _with_fates(ledger: DataFrame, splits_given: bool) -> DataFrame:
    """Of one id the last record wins. Of one text the first does, but a labelled or held-out one before it."""
    same_id = _groups(F.col("problem").isNull(), "id", "string").orderBy(F.desc("position"))
    fate = (
        F.when(F.col("problem").isNotNull(), Fate.REJECTED.value)
        .when(F.row_number().over(same_id) > 1, Fate.DUPLICATE.value)
        .when(F.col("deleted"), Fate.DELETED.value)
        .when(~F.col("has_text"), Fate.NO_TEXT.value)
    )
    text = F.when(~F.col("deleted"), F.col("text_hash"))
    ledger = ledger.withColumns({"fate": fate, "differs": text != F.first(text).over(same_id)})
    held_out = [(F.col("split") != split) for split in reversed(SPLITS)] if splits_given else []
    same_text = _groups(F.col("fate").isNull(), "text_key", "long")
    rank = F.row_number().over(same_text.orderBy(F.size("labels") == 0, *held_out, "position"))
    by_text = F.when(rank > 1, Fate.SAME_TEXT.value).otherwise(Fate.KEPT.value)
    return ledger.withColumn("fate", F.coalesce("fate", by_text))


def _groups(takes_part: Column, key: str, kind: str) -> WindowSpec:
    """Records that take no part stay apart, so that a million empty ones do not meet in one task."""
    return Window.partitionBy(
        F.when(takes_part, F.col(key)).otherwise(F.col("position").cast(kind)), takes_part
    )


def _count(ledger: DataFrame) -> list[Row]:
    """By fate and split, the number of `papers`, and of those with each flag."""
    flags = {
        "labelled": F.size("labels") > 0,
        "unknown": F.size("unknown") > 0,
        "cut": F.col("cut"),
        "made_id": F.col("made_id"),
        "differs": F.col("differs"),
    }
    flags |= {name: F.col(f"has_{name}") for name in OPTIONAL_FIELDS}
    sums = [F.count_if(flag).alias(name) for name, flag in flags.items()]
    return ledger.groupBy("fate", "split").agg(F.count("*").alias("papers"), *sums).collect()


def _summarise(
    ledger: DataFrame, groups: list[Row], inputs: Inputs, job: PrepareJob, out: Location
) -> dict[str, Any]:
    kept = [group for group in groups if group.fate == Fate.KEPT]
    counts = {"read": sum(group.papers for group in groups)}
    counts |= {fate.value: sum(group.papers for group in groups if group.fate == fate) for fate in Fate}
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
        advice = unknown.get("advice", "Is it the right one?")
        raise InputError(f"None of the labels is a topic of this taxonomy (such as {examples}). {advice}")
    fields = {name: papers for name in OPTIONAL_FIELDS if (papers := sum(group[name] for group in kept))}
    return {
        "counts": counts,
        "fields": fields,
        "predicted_schemes": [],
        "splits": splits,
        "rejects": rejects,
        "unknown_labels": unknown,
    }


def _keep_dropped(ledger: DataFrame, inputs: Inputs, out: Location) -> list[str]:
    dropped = ledger.where(~_has_fate(Fate.KEPT)).withColumn("reason", F.coalesce("problem", "fate"))
    table = inputs.write_dropped(dropped, out / "dropped")
    return first_rejects(table.where(~F.col("reason").isin([fate.value for fate in Fate])))


def _unknown_labels(ledger: DataFrame, resolver: LabelResolver) -> dict[str, Any]:
    labels = ledger.where(_has_fate(Fate.KEPT)).select(F.explode("unknown").alias("label"))
    uses = labels.groupBy("label").count()
    total = uses.agg(F.count("*").alias("labels"), F.sum("count").alias("uses")).collect()[0].asDict()
    commonest = [
        row.label for row in uses.orderBy(F.desc("count"), "label").limit(_LABELS_EXAMINED).collect()
    ]
    found = total | {"examples": [resolver.explain(label) for label in commonest[:3]]}
    if resolver.merging_helps(commonest):
        found["advice"] = "Some name several topics that share a name: --merge-names makes those one topic."
    return found


def _write_topics(kept: DataFrame, taxonomy: Taxonomy, out: Location) -> None:
    """For each topic and split, the papers under it, and those that have it as their own label."""
    uses = kept.select("split", "labels", F.explode("topics").alias("topic"))
    own = F.count_if(F.array_contains("labels", F.col("topic"))).alias("own")
    counted = to_arrow(uses.groupBy("split", "topic").agg(F.count("*").alias("papers"), own))
    columns = {"id": taxonomy.id_array}
    for suffix, measure in (("", "papers"), ("_own", "own")):
        for split in SPLITS:
            rows = counted.filter(pc.field("split") == split)
            counts = np.zeros(len(taxonomy), np.int64)
            counts[taxonomy.columns(rows["topic"].combine_chunks())] = rows[measure].to_numpy()
            columns[split + suffix] = counts
    out.write_table(pa.table(columns))


def _write_papers(
    inputs: Inputs, kept: DataFrame, count: int, stored: pa.Schema, out: Location
) -> dict[str, Any]:
    """Write the papers in an order that is random and yet the same for the same papers.

    Gives a digest of their `content`, and the size of each of the `files`.
    """
    schema = stored.append(pa.field("split", pa.string()))
    papers = inputs.fetch(kept.select("position", "record_hash", "labels", "split"), _paper, schema)
    shuffled = papers.repartition(math.ceil(count / _PAPERS_PER_FILE), "id")
    ordered = shuffled.sortWithinPartitions("split", F.xxhash64("id"), "id")
    written = task_results(
        ordered.withColumn("hash", F.xxhash64(*schema.names)), partial(_write_splits, out, stored)
    )
    files = {name: (out / name).info().size for task in written for name in task["files"]}
    delete_others(out / "papers", [out / name for name in files])
    digest = reduce(operator.xor, (task["digest"] for task in written))
    return {"content": f"{digest % 2**64:016x}", "files": dict(sorted(files.items()))}


class _WrittenPapers(TypedDict):
    files: list[str]
    digest: int


def _write_splits(out: Location, stored: pa.Schema, batches: Batches) -> _WrittenPapers:
    digest = 0
    with ExitStack() as stack:
        parts = {split: PartFile(out / f"papers/split={split}/{part_name()}", stack) for split in SPLITS}
        for batch in batches:
            digest ^= int(np.bitwise_xor.reduce(batch["hash"].to_numpy()))
            papers = batch.select(stored.names).cast(stored)
            for split, part in parts.items():
                part.add(papers.filter(pc.equal(batch["split"], split)))
        files = [name for part in parts.values() for name in part.finish(out)]
    return _WrittenPapers(files=files, digest=digest)
