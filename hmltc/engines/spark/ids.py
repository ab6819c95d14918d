"""Ids in DataFrames: parting papers that share a key, and naming ids that match none."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby, islice
from operator import itemgetter
from typing import Any

import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_schema

from hmltc.core.folders.schemas import IdConflicts
from hmltc.data.readers.base import BATCH_ROWS
from hmltc.index.local_keys import KEYS, Identity, assign_to_records
from hmltc.index.near_ids import LOOSENING

_EXAMPLES = 10
_ASSIGNED = pa.schema([*KEYS, ("position", pa.int64())])
_Row = dict[str, Any]


@dataclass(frozen=True)
class LocalIds:
    """The outcome for records with local keys. Persist `assigned`, since it is read several times."""

    assigned: DataFrame  # a row per paper to remember, and a row with a `position` per record to rename

    @classmethod
    def assign(cls, records: DataFrame, known: DataFrame, *, is_complete: bool) -> "LocalIds":
        """`known` has the columns of `KEYS`. A record that `holds_key` has the text of the key's row in an index."""
        tonight = records.where("local_id and id is not null").select(
            F.col("id").alias("key"),
            "doi",
            "title",
            "position",
            "holds_key",
            F.col("problem").isNotNull().alias("rejected"),
        )
        by_key = tonight.unionByName(known, allowMissingColumns=True).repartition("key")

        def assign(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            rows = (row for batch in batches for row in batch.to_pylist())
            groups = groupby(rows, itemgetter("key"))
            results = (result for key, group in groups for result in _assigned(key, list(group), is_complete))
            while chunk := list(islice(results, BATCH_ROWS)):
                yield pa.RecordBatch.from_pylist(chunk, schema=_ASSIGNED)

        return cls(by_key.sortWithinPartitions("key").mapInArrow(assign, from_arrow_schema(_ASSIGNED)))

    @property
    def renamed(self) -> DataFrame:
        return self.assigned.where("position is not null").select("position", F.col("id").alias("own_id"))

    def applied_to(self, records: DataFrame) -> DataFrame:
        joined = records.join(self.renamed, "position", "left")
        return joined.withColumns({name: F.coalesce("own_id", name) for name in ("id", "key")}).drop("own_id")


def _assigned(key: str, rows: list[_Row], is_complete: bool) -> Iterator[_Row]:
    known = {row["id"]: Identity(row["doi"], row["title"]) for row in rows if row["position"] is None}
    records = [row for row in rows if row["position"] is not None]
    remembered, renamed = assign_to_records(key, records, known, is_complete=is_complete)
    for id_, identity in remembered.items():
        yield {"key": key, "id": id_, "doi": identity.doi, "title": identity.title}
    for position, id_ in renamed.items():
        yield {"id": id_, "position": position}


def id_conflicts(records: DataFrame, differing: int, local: LocalIds | None) -> IdConflicts:
    """`differing` is the number of the records in which `differs` is true."""
    own_ids = local.renamed.select(F.col("own_id").alias("id")).distinct() if local else None
    shared = own_ids.count() if own_ids else 0
    return IdConflicts(
        differing_duplicates=differing,
        differing_ids=_first_ids(records.where("differs").select("id").distinct()) if differing else [],
        shared_key_papers=shared,
        shared_key_ids=_first_ids(own_ids) if own_ids and shared else [],
    )


def _first_ids(ids: DataFrame) -> list[str]:
    return [row.id for row in ids.orderBy("id").limit(_EXAMPLES).collect()]


def with_near_ids(unmatched: DataFrame, papers: DataFrame) -> DataFrame:
    """Each unmatched `id`, with a paper's id that is `near` it, or null."""
    candidates = papers.select(F.col("id").alias("near"), _loose(F.col("id")).alias("loose"))
    joined = unmatched.select("id", _loose(F.col("id")).alias("loose")).join(candidates, "loose", "left")
    return joined.groupBy("id").agg(F.min("near").alias("near"))


def _loose(ids: Column) -> Column:
    ids = F.lower(ids)
    for pattern, replacement in LOOSENING:
        ids = F.regexp_replace(ids, pattern, replacement.replace("\\", "$"))  # Java writes a group as $1.
    return ids
