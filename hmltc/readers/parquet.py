"""Parquet. Columns that already have the right type are passed on untouched."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from hmltc.errors import InputError
from hmltc.files.source import MAX_RECORD_BYTES, open_seekable, too_large
from hmltc.readers.base import BATCH_ROWS, RECORDS, Format, Part, Source, in_batches
from hmltc.readers.fields import Binding, bind
from hmltc.readers.values import code, flag, prose


@contextmanager
def _opened(source: Source) -> Iterator[pq.ParquetFile]:
    with open_seekable(source.file) as file:
        try:
            yield pq.ParquetFile(file)
        except (pa.ArrowException, OSError, UnicodeError) as error:
            raise InputError(f"{source.file} is a damaged Parquet file: {error}") from None


def _split(source: Source, size: int) -> list[Part]:
    starts, held = [0], 0
    with _opened(source) as file:
        for group in range(file.num_row_groups):
            if held >= size:
                starts, held = [*starts, group], 0
            held += file.metadata.row_group(group).total_byte_size
    return [Part(source, start, stop) for start, stop in zip(starts, [*starts[1:], None], strict=True)]


def _groups(file: pq.ParquetFile, part: Part) -> range:
    return range(file.num_row_groups)[part.start : part.stop]


def _lines(part: Part) -> int:
    with _opened(part.source) as file:
        return sum(file.metadata.row_group(group).num_rows for group in _groups(file, part))


def _binding(source: Source) -> Binding:
    with _opened(source) as file:
        return bind(source, file.schema_arrow.names)


def _read(part: Part) -> Iterator[pa.RecordBatch]:
    with _opened(part.source) as file:
        schema, binding = file.schema_arrow, bind(part.source, file.schema_arrow.names)
        ids = binding.rules["id"].columns if "id" in binding.rules else ()
        if any(pa.types.is_floating(schema.field(column.name).type) for column in ids[:1]):
            raise InputError(f"{part.source.file} stores ids as fractions, which alters them. Store text.")
        names = list(dict.fromkeys(column.name for rule in binding.rules.values() for column in rule.columns))
        line, ready = 1, _ready(binding, schema)
        for rows in file.iter_batches(BATCH_ROWS, _groups(file, part), names, use_threads=False):
            _check_sizes(part.source, rows, line)
            if ready:
                yield _renamed(rows, ready, line)
            else:
                yield from in_batches(binding.record(row, n) for n, row in enumerate(rows.to_pylist(), line))
            line += rows.num_rows


def _ready(binding: Binding, schema: pa.Schema) -> dict[str, str] | None:
    """Each field's column, if none of them needs more than a cast."""
    columns = {field: rule.columns[0] for field, rule in binding.rules.items()}
    for field, column in columns.items():
        direct = (
            len(binding.rules[field].columns) == 1 and not column.inner and column.read in (code, prose, flag)
        )
        is_list = len(binding.rules[field].columns) == 1 and pa.types.is_list(RECORDS.field(field).type)
        if not ((direct or is_list) and _fits(schema.field(column.name).type, RECORDS.field(field).type)):
            return None
    return {field: column.name for field, column in columns.items()}


def _check_sizes(source: Source, rows: pa.RecordBatch, line: int) -> None:
    for column in rows.columns:
        if column.nbytes > MAX_RECORD_BYTES and column.type in (pa.string(), pa.large_string()):
            over = pc.greater(pc.binary_length(column), MAX_RECORD_BYTES)
            if over.true_count:
                raise too_large(source.file, line + pc.index(over, True).as_py())


def _fits(found: pa.DataType, wanted: pa.DataType) -> bool:
    if pa.types.is_list(wanted) and (pa.types.is_list(found) or pa.types.is_large_list(found)):
        return _fits(found.value_type, wanted.value_type)
    if wanted == pa.string() and (found == pa.large_string() or pa.types.is_integer(found)):
        return True
    return found in (wanted, pa.null())


def _renamed(rows: pa.RecordBatch, fields: Mapping[str, str], line: int) -> pa.RecordBatch:
    columns = {field.name: pa.nulls(rows.num_rows, field.type) for field in RECORDS}
    columns |= {field: rows[name] for field, name in fields.items()}
    columns["line"] = pa.array(np.arange(line, line + rows.num_rows))
    return pa.record_batch(columns).cast(RECORDS)


PARQUET = Format(
    lambda head: head.startswith("PAR1") and "\0" in head,
    _read,
    _split,
    _lines,
    lambda source: _binding(source).described(),
    lambda source: _binding(source).layout.name,
)
