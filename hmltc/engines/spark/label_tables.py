"""Tables of ids and labels, put in place of the labels that papers came with."""

from contextlib import ExitStack
from functools import reduce
from typing import Any, TypedDict

import pyarrow as pa
from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from hmltc.core.errors import InputError
from hmltc.core.folders.schemas import UnmatchedId
from hmltc.core.storage import Location
from hmltc.data.papers import Papers
from hmltc.data.taxonomy.labels import LabelResolver
from hmltc.engines.spark.ids import with_near_ids
from hmltc.engines.spark.parquet import write_parquet
from hmltc.engines.spark.prepare_job import PrepareJob
from hmltc.engines.spark.reading import Inputs, first_rejects, persisted
from hmltc.engines.spark.shipping import Shared

LABELS = pa.schema(
    [
        ("labels", pa.list_(pa.string())),  # as topic ids
        ("unknown", pa.list_(pa.string())),  # the labels that name no topic
        ("topics", pa.list_(pa.string())),  # `labels` with their ancestors
    ]
)
_UNMATCHED_LISTED = 1000


class Unmatched(TypedDict):
    labelled_ids_not_found: int
    unmatched_labels: list[UnmatchedId]


def resolve_labels(resolver: LabelResolver, records: pa.RecordBatch) -> dict[str, Any]:
    """The columns of `LABELS`."""
    taxonomy = resolver.taxonomy
    labels, unknown = resolver.resolve(Papers.of(records.select(["labels"])).labels)
    closed = taxonomy.closed(taxonomy.matrix(labels))
    topics = pa.ListArray.from_arrays(closed.indptr.astype("int32"), taxonomy.id_array.take(closed.indices))
    return {"labels": labels, "unknown": unknown, "topics": topics}


def apply_label_tables(
    records: DataFrame, job: PrepareJob, resolver: Shared[LabelResolver], out: Location, cleanup: ExitStack
) -> tuple[DataFrame, Unmatched]:
    """The records with the tables' labels, and with a column that says which are `corrected`.

    The ids that match no paper are written to `unmatched`.
    """
    papers = records.where("problem is null").select("id", "key")
    records = records.withColumn("corrected", F.lit(False))
    unmatched = []
    for name, sources in (("labels", job.labels), ("corrections", job.corrections)):
        if not sources:
            continue
        inputs = Inputs.of(records.sparkSession, sources)
        rows = persisted(inputs.scan(lambda batch: resolve_labels(resolver.value, batch), LABELS), cleanup)
        _check_rows(rows, inputs, out)
        table = _by_key(rows)
        missing = persisted(
            with_near_ids(table.join(papers.select("key"), "key", "left_anti"), papers), cleanup
        )
        if name == "labels" or job.needs_corrected:
            _check_some_match(table, missing, name)
        inputs.check_unchanged()
        unmatched.append(missing.withColumn("table", F.lit(name)))
        records = _relabelled(records, table, are_corrections=name == "corrections")
    if not unmatched:
        return records, Unmatched(labelled_ids_not_found=0, unmatched_labels=[])
    all_unmatched = reduce(lambda first, second: first.unionByName(second), unmatched)
    return records, _write_unmatched(all_unmatched, out / "unmatched")


def _check_rows(rows: DataFrame, inputs: Inputs, out: Location) -> None:
    faulty = rows.where("problem is not null").withColumn("reason", F.col("problem"))
    if not faulty.isEmpty():
        examples = first_rejects(inputs.write_dropped(faulty, out / "dropped"))
        raise InputError("A table of labels has faulty rows. The first:\n  " + "\n  ".join(examples))


def _by_key(rows: DataFrame) -> DataFrame:
    """A row per paper, with the labels of all its rows. One that is `deleted` takes back those before it."""
    last_deletion = F.max(F.when(F.col("deleted"), F.col("position"))).over(Window.partitionBy("key"))
    standing = rows.withColumn("since", F.coalesce(last_deletion, F.lit(-1))).where("position > since")
    merged = [F.array_distinct(F.flatten(F.sort_array(F.collect_list(c)))).alias(c) for c in LABELS.names]
    return standing.groupBy("key").agg(F.min("id").alias("id"), *merged)


def _check_some_match(table: DataFrame, unmatched: DataFrame, name: str) -> None:
    count = unmatched.count()
    if count and count == table.count():
        example = _first(unmatched, 1)[0]
        hint = f" Did you mean {example['near']!r}?" if example["near"] else ""
        raise InputError(
            f"None of the {count:,} ids in the table of {name} is a paper's, such as {example['id']!r}.{hint}"
        )


def _write_unmatched(unmatched: DataFrame, out: Location) -> Unmatched:
    count = unmatched.count()
    if not count:
        return Unmatched(labelled_ids_not_found=0, unmatched_labels=[])
    write_parquet(unmatched, out)
    return Unmatched(labelled_ids_not_found=count, unmatched_labels=_first(unmatched, _UNMATCHED_LISTED))


def _first(unmatched: DataFrame, count: int) -> list[UnmatchedId]:
    """Those with a near match come first, since they are the likely mistakes."""
    rows = unmatched.orderBy(F.col("near").isNull(), "id").limit(count).collect()
    return [UnmatchedId(id=row.id, near=row.near) for row in rows]


def _relabelled(records: DataFrame, table: DataFrame, *, are_corrections: bool) -> DataFrame:
    """Corrections leave the other papers' labels as they are. Any other table leaves those papers without."""
    given = table.drop("id").withColumnsRenamed({name: f"given_{name}" for name in LABELS.names})
    none = F.array().cast("array<string>")
    columns = {
        name: F.coalesce(f"given_{name}", F.col(name) if are_corrections else none) for name in LABELS.names
    }
    if are_corrections:
        columns["corrected"] = F.col("given_labels").isNotNull()
    return records.join(given, "key", "left").withColumns(columns).select(*records.columns)
