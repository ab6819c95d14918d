"""A corpus's tables of papers: writing them, and passes over them in which each task reads its own."""

import math
import operator
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from functools import partial, reduce
from typing import Any, TypedDict

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from hmltc.core.folders.parts import PartFile
from hmltc.core.storage import Location
from hmltc.data.class_numbers import without_schemes
from hmltc.data.corpus import SPLITS, Selection
from hmltc.data.papers import SCHEMA, Papers, rebatch
from hmltc.engines.spark.parquet import Batches, delete_others, part_name, scan_files, task_results
from hmltc.engines.spark.reading import Inputs

_BATCH_PAPERS = 2048
_PAPERS_PER_FILE = 50_000
_FULL_TEXTS_PER_FILE = 2000


class _WrittenPapers(TypedDict):
    files: list[str]
    digest: int


def write_papers(
    inputs: Inputs, kept: DataFrame, count: int, stored: pa.Schema, schemes: Sequence[str], out: Location
) -> tuple[str, dict[str, int]]:
    """Write the `stored` fields of the kept records, in an order that is random and yet the same for the same papers.

    The class numbers of these `schemes` are left out. Gives a digest of the papers, and the size of each file.
    """
    schema = stored.append(pa.field("split", pa.string()))

    def cleaned(records: pa.RecordBatch) -> dict[str, Any]:
        papers = without_schemes(Papers.cleaned(records), schemes)
        return {name: papers.column(name) for name in stored.names} | {"split": records["split"]}

    papers = inputs.fetch(kept.select("position", "record_hash", "id", "labels", "split"), cleaned, schema)
    per_file = _FULL_TEXTS_PER_FILE if "body" in stored.names else _PAPERS_PER_FILE
    shuffled = papers.repartition(math.ceil(count / per_file), "id")
    ordered = shuffled.sortWithinPartitions("split", F.xxhash64("id"), "id")
    hashed = ordered.withColumn("hash", F.xxhash64(*schema.names))
    written = task_results(hashed, partial(_write_splits, out, stored))
    files = {name: (out / name).info().size for task in written for name in task["files"]}
    delete_others(out / "papers", [out / name for name in files])
    digest = reduce(operator.xor, (task["digest"] for task in written))
    return f"{digest % 2**64:016x}", dict(sorted(files.items()))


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
