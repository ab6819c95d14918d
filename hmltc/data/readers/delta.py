"""A Delta table: the Parquet files that its log lists, with their partition columns and without deleted rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from hmltc.core.errors import InputError
from hmltc.core.storage import Location
from hmltc.data.readers import parquet
from hmltc.data.readers.base import BATCH_ROWS, Format, Part, ReadOptions, Source, Survey
from hmltc.data.readers.delta_log import DataFile, TableState, read_log
from hmltc.data.readers.fields import Binding, bind

NAME = "delta"


@dataclass(frozen=True, kw_only=True)
class DeltaSource(Source):
    """`file` is the table's folder. A part's `start` and `stop` count data files."""

    state: TableState

    def details(self) -> Any:
        files = [(repr(data.partition), data.deleted.tolist()) for data in self.state.files]
        return [super().details(), self.state.schema.to_string(truncate_metadata=False), files]


def open_table(folder: Location, options: ReadOptions) -> DeltaSource:
    state = read_log(folder)
    return DeltaSource(folder, NAME, options, tuple(data.file for data in state.files), state=state)


def _state(source: Source) -> TableState:
    if not isinstance(source, DeltaSource):
        raise InputError(f"{source.file} is no Delta table: that is a folder with a _delta_log in it.")
    return source.state


def _binding(source: Source) -> Binding:
    return bind(source, _state(source).schema.names)


def _split(source: Source, size: int) -> list[Part]:
    files = _state(source).files
    starts = [0]
    held = 0
    for number, data in enumerate(files):
        if held >= size:
            starts.append(number)
            held = 0
        held += data.size
    return [Part(source, start, stop) for start, stop in zip(starts, [*starts[1:], len(files)], strict=True)]


def _files(part: Part) -> list[DataFile]:
    return _state(part.source).files[part.start : part.stop]


def _lines(part: Part) -> int:
    total = 0
    for data in _files(part):
        with parquet.opened(data.file) as file:
            total += file.metadata.num_rows - len(data.deleted)
    return total


def _rows(part: Part, names: Sequence[str]) -> Iterator[pa.RecordBatch]:
    table_schema = _state(part.source).schema
    schema = pa.schema([table_schema.field(name) for name in names])
    for data in _files(part):
        with parquet.opened(data.file) as file:
            stored = [name for name in names if name in file.schema_arrow.names]
            is_kept = np.ones(file.metadata.num_rows, dtype=bool)
            is_kept[data.deleted] = False
            offset = 0
            for batch in file.iter_batches(BATCH_ROWS, columns=stored, use_threads=False):
                rows = pa.record_batch([_column(batch, data, field) for field in schema], schema=schema)
                kept = is_kept[offset : offset + len(batch)]
                offset += len(batch)
                if kept.any():
                    yield rows if kept.all() else rows.filter(kept)


def _column(batch: pa.RecordBatch, data: DataFile, field: pa.Field) -> pa.Array:
    """A column that was added to the table after the file was written is null."""
    if field.name in data.partition or field.name not in batch.schema.names:
        return pa.repeat(pa.scalar(data.partition.get(field.name), field.type), len(batch))
    return batch[field.name].cast(field.type, safe=False)


def _read(part: Part) -> Iterator[pa.RecordBatch]:
    return parquet.as_records(part.source, _state(part.source).schema, lambda names: _rows(part, names))


def _survey(source: Source) -> Survey:
    names = _state(source).schema.names
    return parquet.survey_rows(_binding(source), next(_rows(Part(source), names), None))


DELTA = Format(
    lambda head: False,  # It is known by its log: see `files.lakehouse`.
    _read,
    _split,
    _lines,
    lambda source: _binding(source).described(),
    lambda source: _binding(source).layout.name,
    _survey,
)
