"""The `prepare` job: exports in, the tables of a corpus out."""

from contextlib import ExitStack
from enum import StrEnum
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import Column, DataFrame, Row, SparkSession, Window, WindowSpec
from pyspark.sql import functions as F

from hmltc.core.errors import InputError
from hmltc.core.folders.corpus_manifest import CorpusSummary, SplitCounts, UnknownLabels
from hmltc.core.storage import Location
from hmltc.data.class_numbers import predicted_schemes
from hmltc.data.corpus import SPLITS
from hmltc.data.paper_fields import METADATA_FIELDS, OPTIONAL_FIELDS, SCHEMA, TEXT_COLUMNS
from hmltc.data.papers import Papers
from hmltc.data.readers.records import check_rejects
from hmltc.data.taxonomy import Taxonomy
from hmltc.data.taxonomy.labels import LabelResolver
from hmltc.engines.spark.compat import to_arrow
from hmltc.engines.spark.corpus import write_papers
from hmltc.engines.spark.ids import LocalIds, id_conflicts
from hmltc.engines.spark.label_tables import LABELS, apply_label_tables, resolve_labels
from hmltc.engines.spark.parquet import read_parquet
from hmltc.engines.spark.prepare_job import Prepared, PrepareJob, RecordNotes
from hmltc.engines.spark.reading import Inputs, first_rejects, part_number, persisted
from hmltc.engines.spark.shipping import share
from hmltc.index.local_keys import KEYS

_LABELS_EXAMINED = 200
_PAPERS_COMPARED = 20_000
_BODY_CHARACTERS_COMPARED = 10_000
_DESCRIBED = pa.schema(
    [
        *LABELS,
        SCHEMA.field("classes"),
        ("text_key", pa.int64()),
        *((f"has_{name}", pa.bool_()) for name in ("text", *OPTIONAL_FIELDS)),
    ]
)


class Fate(StrEnum):
    KEPT = "kept"
    DUPLICATE = "duplicate"  # A later record has its id.
    SAME_TEXT = "same_text"  # A record with another id has its text.
    NO_TEXT = "no_text"
    DELETED = "deleted"
    REJECTED = "rejected"


def prepare(spark: SparkSession, job: PrepareJob, out: Location) -> Prepared:
    """Write `papers`, `dropped`, `unmatched` and `topics.parquet`."""
    train, dev, test = (Inputs.of(spark, job.sources.get(split, [])) for split in SPLITS)
    inputs = train + dev + test
    # Each worker unpickles it once, and so builds the resolver's look-up tables once.
    resolver = share(spark, job.resolver)
    with ExitStack() as cleanup:
        records = persisted(inputs.scan(lambda batch: _describe(resolver.value, batch), _DESCRIBED), cleanup)
        has_local_ids, notes = _run_scan(records, inputs)
        local_ids = _local_ids(records, job, cleanup) if has_local_ids else None
        records = local_ids.applied_to(records) if local_ids else records
        records, unmatched = apply_label_tables(records.drop("notes"), job, resolver, out, cleanup)
        split = _given_split(len(train.parts), len(dev.parts)) if job.splits_given else _hashed_split()
        records = persisted(_with_fates(records.withColumn("split", split), job.splits_given), cleanup)
        kept = records.where(_has_fate(Fate.KEPT))

        groups = _count(records)
        counts = _counts_by_fate(groups)
        rejects = _write_dropped(records, inputs, out) if counts["kept"] < counts["read"] else []
        check_rejects(counts["read"], counts["rejected"], rejects, job.max_rejects)
        unknown = _unknown_labels(kept, job.resolver) if _sum_kept(groups, "unknown") else UnknownLabels()
        _check_usable(counts, unknown)
        fields = {name: _sum_kept(groups, name) for name in OPTIONAL_FIELDS}
        schemes = _predicted_schemes(kept, job.resolver.taxonomy) if fields["classes"] else []
        if schemes:
            fields["classes"] = kept.where(
                F.exists("classes", lambda entry: ~_scheme(entry).isin(schemes))
            ).count()

        _write_topics(kept, job.resolver.taxonomy, out / "topics.parquet")
        stored = pa.schema(field for field in SCHEMA if fields.get(field.name, True))
        content, files = write_papers(inputs, kept, counts["kept"], stored, schemes, out)
        summary = CorpusSummary(
            files=files,
            splits={split: _split_counts(groups, split) for split in SPLITS},
            counts=counts,
            fields={name: papers for name, papers in fields.items() if papers},
            predicted_schemes=schemes,
            rejects=rejects,
            unknown_labels=unknown,
            id_conflicts=id_conflicts(records, sum(group.differs for group in groups), local_ids),
            **unmatched,
        )
    return Prepared(summary, content, notes)


def _has_fate(fate: Fate) -> Column:
    return F.col("fate") == fate.value


def _describe(resolver: LabelResolver, records: pa.RecordBatch) -> dict[str, Any]:
    """All that decides a record's fate. Its text stays behind, and is read again only if it is kept."""
    # The start of a body tells papers apart, so the rest is cleaned only once.
    leads = pc.utf8_slice_codeunits(records["body"], 0, _BODY_CHARACTERS_COMPARED)
    texts = Papers.cleaned(records.select(TEXT_COLUMNS).append_column("body", leads))
    raw = Papers.of(records)
    columns = {f"has_{name}": raw.has(name) for name in METADATA_FIELDS} | {"has_body": texts.has("body")}
    columns |= {"has_text": texts.has_text(), "text_key": texts.text_keys(), "classes": raw.column("classes")}
    return columns | resolve_labels(resolver, records)


def _run_scan(records: DataFrame, inputs: Inputs) -> tuple[bool, RecordNotes]:
    """Whether any id is a local key, and what the readers passed over."""
    noted = F.when(F.size("notes") > 0, F.struct(part_number().alias("part"), "notes"))
    [found] = records.agg(
        F.count_if("local_id").alias("local"), F.collect_set(noted).alias("noted")
    ).collect()
    inputs.check_unchanged()
    return bool(found.local), [(inputs.parts[part].source, notes) for part, notes in sorted(found.noted)]


def _local_ids(records: DataFrame, job: PrepareJob, cleanup: ExitStack) -> LocalIds:
    known = read_parquet(records.sparkSession, list(job.known_keys), KEYS)
    local_ids = LocalIds.assign(records.withColumn("holds_key", F.lit(False)), known, is_complete=False)
    persisted(local_ids.assigned, cleanup)
    return local_ids


def _given_split(train_parts: int, dev_parts: int) -> Column:
    part = part_number()
    return F.when(part < train_parts, "train").when(part < train_parts + dev_parts, "dev").otherwise("test")


def _hashed_split() -> Column:
    tenth = F.conv(F.substring(F.sha1("id"), 1, 8), 16, 10).cast("long") % 10
    return F.when(tenth < 8, "train").when(tenth == 8, "dev").otherwise("test")


def _with_fates(records: DataFrame, splits_given: bool) -> DataFrame:
    """Of one id the last record wins. Of one text a corrected one does, then a labelled, a held-out, the first."""
    same_id = _groups(F.col("problem").isNull(), "key", "string").orderBy(F.desc("position"))
    fate = (
        F.when(F.col("problem").isNotNull(), Fate.REJECTED.value)
        .when(F.row_number().over(same_id) > 1, Fate.DUPLICATE.value)
        .when(F.col("deleted"), Fate.DELETED.value)
        .when(~F.col("has_text"), Fate.NO_TEXT.value)
    )
    text = F.when(~F.col("deleted"), F.col("text_hash"))
    records = records.withColumns({"fate": fate, "differs": text != F.first(text).over(same_id)})
    held_out = [(F.col("split") != split) for split in reversed(SPLITS)] if splits_given else []
    same_text = _groups(F.col("fate").isNull(), "text_key", "long")
    best_first = same_text.orderBy(~F.col("corrected"), F.size("labels") == 0, *held_out, "position")
    by_text = F.when(F.row_number().over(best_first) > 1, Fate.SAME_TEXT.value).otherwise(Fate.KEPT.value)
    return records.withColumn("fate", F.coalesce("fate", by_text))


def _groups(takes_part: Column, key: str, kind: str) -> WindowSpec:
    """Records that take no part stay apart, so that a million empty ones do not meet in one task."""
    return Window.partitionBy(
        F.when(takes_part, F.col(key)).otherwise(F.col("position").cast(kind)), takes_part
    )


def _count(records: DataFrame) -> list[Row]:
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
    return records.groupBy("fate", "split").agg(F.count("*").alias("papers"), *sums).collect()


def _sum_kept(groups: list[Row], flag: str) -> int:
    return sum(group[flag] for group in groups if group.fate == Fate.KEPT)


def _counts_by_fate(groups: list[Row]) -> dict[str, int]:
    counts = {"read": sum(group.papers for group in groups)}
    counts |= {fate.value: sum(group.papers for group in groups if group.fate == fate) for fate in Fate}
    return counts | {flag: _sum_kept(groups, flag) for flag in ("labelled", "cut", "made_id")}


def _split_counts(groups: list[Row], split: str) -> SplitCounts:
    own = [group for group in groups if group.split == split]
    return SplitCounts(papers=_sum_kept(own, "papers"), labelled=_sum_kept(own, "labelled"))


def _check_usable(counts: dict[str, int], unknown: UnknownLabels) -> None:
    if not counts["kept"]:
        raise InputError(
            f"None of the {counts['read']:,} records is a paper with a title, an abstract, keywords or a full text."
        )
    if unknown and not counts["labelled"]:
        examples = ", ".join(unknown["examples"])
        advice = unknown.get("advice", "Is it the right one? To leave the labels out, add --field labels=")
        raise InputError(f"None of the labels is a topic of this taxonomy (such as {examples}). {advice}")


def _write_dropped(records: DataFrame, inputs: Inputs, out: Location) -> list[str]:
    """Gives the first rejects, in words."""
    dropped = records.where(~_has_fate(Fate.KEPT)).withColumn("reason", F.coalesce("problem", "fate"))
    table = inputs.write_dropped(dropped, out / "dropped")
    return first_rejects(table.where(~F.col("reason").isin([fate.value for fate in Fate])))


def _unknown_labels(kept: DataFrame, resolver: LabelResolver) -> UnknownLabels:
    uses = kept.select(F.explode("unknown").alias("label")).groupBy("label").count()
    [total] = uses.agg(F.count("*").alias("labels"), F.sum("count").alias("uses")).collect()
    commonest = [
        row.label for row in uses.orderBy(F.desc("count"), "label").limit(_LABELS_EXAMINED).collect()
    ]
    examples = [resolver.explain(label) for label in commonest[:3]]
    found = UnknownLabels(labels=total.labels, uses=total.uses, examples=examples)
    if resolver.merging_helps(commonest):
        found["advice"] = "Some name several topics that share a name: --merge-names makes those one topic."
    return found


def _predicted_schemes(kept: DataFrame, taxonomy: Taxonomy) -> list[str]:
    """Judged by the labels that the papers end up with, so it does not matter where those came from."""
    with_both = kept.where((F.size("classes") > 0) & (F.size("topics") > 0))
    sample = with_both.orderBy(F.xxhash64("id")).limit(_PAPERS_COMPARED).select("classes", "topics").collect()
    return predicted_schemes([row.classes for row in sample], [row.topics for row in sample], taxonomy)


def _scheme(entry: Column) -> Column:
    return F.regexp_extract(entry, "^([^:]*):", 1)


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
