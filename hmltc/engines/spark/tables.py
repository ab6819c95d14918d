"""DataFrames in and out: a table of papers as input files, and an index as a DataFrame.

Jobs read their input twice, by position. A DataFrame may give other rows, or another order, each time that
it is evaluated. So it is evaluated once, into Parquet files, and those are read like any others.
"""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial

import pyarrow as pa
from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import types as T

from hmltc.core.errors import InputError, UsageError
from hmltc.core.folders.parts import PartFile
from hmltc.core.storage import Location
from hmltc.data.readers.base import SURVEYED_RECORDS, ReadOptions, Source
from hmltc.data.readers.fields import bind
from hmltc.engines.spark.parquet import Batches, part_name, scan_items, task_results
from hmltc.engines.spark.session import spark_job
from hmltc.index.data_files import IndexFile
from hmltc.index.index_versions import Version
from hmltc.index.stored_rows import read_file_rows, row_schema


@dataclass(frozen=True)
class CopiedTable:
    sources: list[Source]  # none, if it has no rows
    sample: list[Source]  # its first rows, with the columns that are not used too


@dataclass(frozen=True)
class _Copy(Location):
    """A file that messages call by the name of its table, which is what the user knows."""

    label: str = field(kw_only=True)

    def __str__(self) -> str:
        return self.label


def copy_table(
    table: DataFrame | str, label: str, options: ReadOptions, keep: Mapping[str, str], folder: Location
) -> CopiedTable:
    """Copy the columns that hold a paper's fields, from a DataFrame or the catalogue's table of that name."""

    def source(file: Location, label: str) -> Source:
        return Source(
            _Copy(**vars(file), label=label), "parquet", ReadOptions(fields=options.fields), keep=keep
        )

    with spark_job(
        f"Reading {label}", session=None if isinstance(table, str) else table.sparkSession
    ) as spark:
        rows = _catalogue_table(spark, table) if isinstance(table, str) else table
        if rows.isStreaming:
            raise UsageError(f"{label} is a stream. Pass each of its batches instead, from foreachBatch.")
        binding = bind(source(folder, label), rows.columns)
        used = {
            binding.doi,
            *binding.kept_names,
            *(column.name for rule in binding.rules.values() for column in rule.columns),
        }
        used |= {name for name in rows.columns if name.lower() == "direct"}  # as in hmltc's own CSV export
        files = _copy(rows, used, folder)
        shown = used | {column.name for column in rows.schema if _is_plain(column.dataType)}
        sample = _copy(rows.limit(SURVEYED_RECORDS), shown, folder) if files else []
    labels = [label] if len(files) == 1 else [f"{label} (part {n + 1})" for n in range(len(files))]
    return CopiedTable(list(map(source, files, labels)), [source(file, label) for file in sample])


def _catalogue_table(spark: SparkSession, name: str) -> DataFrame:
    try:
        rows = spark.table(name)
        _ = rows.schema  # Through Connect, nothing is looked up until now.
    except AnalysisException as error:
        said = str(error).strip().splitlines()[0][:300]
        raise InputError(f"Spark cannot open the table {name!r}. Is its catalogue set up? ({said})") from None
    return rows


def _is_plain(kind: T.DataType) -> bool:
    """Whether the notes could suggest such a column as a field."""
    if isinstance(kind, T.ArrayType):
        return _is_plain(kind.elementType)
    if isinstance(kind, T.StructType):
        return all(_is_plain(member.dataType) for member in kind)
    return isinstance(kind, T.StringType | T.IntegralType)


def _copy(rows: DataFrame, wanted: set[str | None], folder: Location) -> list[Location]:
    names = rows.columns
    # By number, since a name may hold dots or backquotes, or differ from another only in case.
    numbered = rows.toDF(*(f"c{n}" for n in range(len(names))))
    chosen = numbered.select(*(f"c{n}" for n, name in enumerate(names) if name in wanted))
    written = task_results(chosen, partial(_write_copy, names, folder))
    return [folder / name for task in written for name in task]


def _write_copy(names: Sequence[str], folder: Location, batches: Batches) -> list[str]:
    """The other columns stay, empty: all the names together tell which system a table comes from."""
    with ExitStack() as stack:
        part = PartFile(folder / part_name(), stack)
        for batch in batches:
            present = dict(zip(batch.schema.names, batch.columns, strict=True))
            columns = [present.get(f"c{n}", pa.nulls(len(batch))) for n in range(len(names))]
            part.add(pa.record_batch(columns, names=names))
        return part.finish(folder)


def index_rows(spark: SparkSession, version: Version, columns: Sequence[str]) -> DataFrame:
    files = version.table("rows")

    def read(own: list[IndexFile]) -> Batches:
        return (rows for data in own for rows in read_file_rows(version, data, columns))

    size = sum(data.entry["size"] for data in files)
    return scan_items(spark, files, size, read, row_schema(version, columns))
