"""Parquet. Columns that already have the right type are passed on untouched."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from hmltc.errors import InputError
from hmltc.readers.base import BATCH_ROWS, RECORDS, Format, Part, Source, in_batches
from hmltc.readers.fields import require_fields, to_record


@contextmanager
def _opened(source: Source) -> Iterator[pq.ParquetFile]:
    with source.file.open() as file:
        try:
            yield pq.ParquetFile(file)
        except (pa.ArrowException, OSError) as error:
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


def _read(part: Part) -> Iterator[pa.RecordBatch]:
    with _opened(part.source) as file:
        fields = require_fields(part.source, file.schema_arrow.names)
        if "id" in fields and pa.types.is_floating(file.schema_arrow.field(fields["id"]).type):
            raise InputError(f"{part.source.file} stores ids as fractions, which alters them. Store text.")
        line, columns = 1, list(dict.fromkeys(fields.values()))
        for rows in file.iter_batches(BATCH_ROWS, _groups(file, part), columns, use_threads=False):
            if all(_fits(rows[name].type, RECORDS.field(field).type) for field, name in fields.items()):
                yield _renamed(rows, fields, line)
            else:
                yield from in_batches(to_record(r, fields, n) for n, r in enumerate(rows.to_pylist(), line))
            line += rows.num_rows


def _fits(found: pa.DataType, wanted: pa.DataType) -> bool:
    if pa.types.is_list(wanted) and (pa.types.is_list(found) or pa.types.is_large_list(found)):
        return _fits(found.value_type, wanted.value_type)
    return found == wanted or (wanted == pa.string() and found == pa.large_string())


def _renamed(rows: pa.RecordBatch, fields: Mapping[str, str], line: int) -> pa.RecordBatch:
    columns = {field.name: pa.nulls(rows.num_rows, field.type) for field in RECORDS}
    columns |= {field: rows[name] for field, name in fields.items()}
    columns["line"] = pa.array(np.arange(line, line + rows.num_rows))
    return pa.record_batch(columns).cast(RECORDS)


PARQUET = Format(lambda head: head.startswith("PAR1"), _read, _split, _lines)
