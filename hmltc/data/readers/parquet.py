"""Parquet. Columns that already have the right type are passed on untouched."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from hmltc.core.errors import InputError
from hmltc.core.storage import Location
from hmltc.data.files.source import MAX_RECORD_BYTES, open_seekable, too_large
from hmltc.data.metadata import parse_full_text, parse_name
from hmltc.data.paper_fields import OPTIONAL_FIELDS
from hmltc.data.readers.base import (
    BATCH_BYTES,
    BATCH_ROWS,
    RECORDS,
    SURVEYED_RECORDS,
    Format,
    Part,
    Source,
    Survey,
    in_batches,
)
from hmltc.data.readers.columns import Column, Rule
from hmltc.data.readers.fields import Binding, bind, survey
from hmltc.data.readers.values import code, flag, prose, registered_id, sections


@contextmanager
def opened(location: Location) -> Iterator[pq.ParquetFile]:
    with open_seekable(location) as file:
        try:
            yield pq.ParquetFile(file)
        except (pa.ArrowException, OSError, UnicodeError) as error:
            raise InputError(f"{location} is a damaged Parquet file: {error}") from None


def _split(source: Source, size: int) -> list[Part]:
    starts = [0]
    held = 0
    with opened(source.file) as file:
        for group in range(file.num_row_groups):
            if held >= size:
                starts.append(group)
                held = 0
            held += file.metadata.row_group(group).total_byte_size
    return [Part(source, start, stop) for start, stop in zip(starts, [*starts[1:], None], strict=True)]


def _groups(file: pq.ParquetFile, part: Part) -> range:
    return range(file.num_row_groups)[part.start : part.stop]


def _lines(part: Part) -> int:
    with opened(part.source.file) as file:
        return sum(file.metadata.row_group(group).num_rows for group in _groups(file, part))


def _binding(source: Source) -> Binding:
    with opened(source.file) as file:
        return bind(source, file.schema_arrow.names)


def _survey(source: Source) -> Survey:
    with opened(source.file) as file:
        first = next(file.iter_batches(SURVEYED_RECORDS, use_threads=False), None)
        return survey_rows(bind(source, file.schema_arrow.names), first)


def survey_rows(binding: Binding, batch: pa.RecordBatch | None) -> Survey:
    first = batch.slice(0, SURVEYED_RECORDS) if batch else None
    try:
        rows = first.to_pylist() if first else []
    except (ValueError, OverflowError):  # An unused column may hold dates that Python cannot.
        rows = first.select(_names_used(binding)).to_pylist() if first else []
    return survey(((binding, row) for row in rows), binding.described())


def _names_used(binding: Binding) -> list[str]:
    names = [column.name for rule in binding.rules.values() for column in rule.columns]
    return list(dict.fromkeys([*names, *filter(None, [binding.doi]), *binding.kept_names]))


def _read(part: Part) -> Iterator[pa.RecordBatch]:
    with opened(part.source.file) as file:
        groups = _groups(file, part)
        size = _batch_rows(file)
        yield from as_records(
            part.source,
            file.schema_arrow,
            lambda names: file.iter_batches(size, groups, names, use_threads=False),
        )


def _batch_rows(file: pq.ParquetFile) -> int:
    """Fewer where rows are long, as full texts are."""
    size = sum(file.metadata.row_group(group).total_byte_size for group in range(file.num_row_groups))
    return max(1, min(BATCH_ROWS, BATCH_BYTES * file.metadata.num_rows // max(size, 1)))


def as_records(
    source: Source, schema: pa.Schema, read_columns: Callable[[list[str]], Iterator[pa.RecordBatch]]
) -> Iterator[pa.RecordBatch]:
    """The rows of any typed table as records. `read_columns` is asked only for the columns that are used."""
    binding = bind(source, schema.names)
    ids = binding.rules["id"].columns if "id" in binding.rules else ()
    if any(pa.types.is_floating(schema.field(column.name).type) for column in ids[:1]):
        raise InputError(f"{source.file} stores ids as fractions, which alters them. Store text.")
    castable = _castable_columns(binding, schema)
    line = 1
    for rows in read_columns(_names_used(binding)):
        _check_sizes(source, rows, line)
        if castable and (not ids or _are_whole_ids(rows[ids[0].name], ids)):
            yield _renamed(rows, castable, line, binding)
        else:
            yield from in_batches(binding.record(row, n) for n, row in enumerate(rows.to_pylist(), line))
        line += rows.num_rows


def _castable_columns(binding: Binding, schema: pa.Schema) -> dict[str, str] | None:
    """The column of each field that needs no more than a cast. None unless all the main fields are among them."""
    names = {}
    for field, rule in binding.rules.items():
        column = rule.columns[0]
        wanted = RECORDS.field(field).type
        is_alone = len(rule.columns) == 1 or (field == "id" and not rule.joined)
        is_plain = column.read in (code, registered_id, prose, sections, flag, parse_name, parse_full_text)
        if pa.types.is_list(wanted):  # Only `classes` has numbers with their schemes.
            is_plain = field != "classes" or column.name == "classes"
        if is_alone and is_plain and not column.inner and _fits(schema.field(column.name).type, wanted):
            names[field] = column.name
        elif field not in OPTIONAL_FIELDS:
            return None
    if binding.doi and _fits(schema.field(binding.doi).type, pa.string()):
        names["doi"] = binding.doi
    return names


def _are_whole_ids(first: pa.Array, columns: Sequence[Column]) -> bool:
    """Whether the first column of ids serves every row as it is, so that no other is looked at."""
    if len(columns) == 1 and columns[0].read is code:
        return True
    missing = pc.match_substring_regex(first.cast(pa.string()), r"(?i)^\s*(#?n/?a|nan|none|null|-)?\s*$")
    return not missing.fill_null(True).true_count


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


def _renamed(rows: pa.RecordBatch, fields: Mapping[str, str], line: int, binding: Binding) -> pa.RecordBatch:
    columns = {field.name: pa.nulls(rows.num_rows, field.type) for field in RECORDS}
    columns |= {field: rows[name] for field, name in fields.items()}
    for field in binding.rules.keys() - fields.keys():
        columns[field] = _converted(rows, binding.rules[field], RECORDS.field(field).type)
    columns["line"] = pa.array(np.arange(line, line + rows.num_rows))
    if binding.kept_names:
        kept = map(binding.kept, rows.select(binding.kept_names).to_pylist())
        columns["kept"] = pa.array(kept, RECORDS.field("kept").type)
    return pa.record_batch(columns).cast(RECORDS)


def _converted(rows: pa.RecordBatch, rule: Rule, kind: pa.DataType) -> pa.Array:
    """One optional field, value by value. Years and dates repeat, so each distinct one is parsed once."""
    names = list(dict.fromkeys(column.name for column in rule.columns))
    first = rows[names[0]]
    if len(names) > 1 or not pa.types.is_primitive(first.type):
        return pa.array(map(rule.value, rows.select(names).to_pylist()), kind)
    coded = first.cast(pa.string()).dictionary_encode()  # Python cannot hold every date that Arrow can.
    parsed = [rule.value({names[0]: text}) for text in coded.dictionary.to_pylist()]
    return pa.array(parsed, kind).take(coded.indices)


PARQUET = Format(
    lambda head: head.startswith("PAR1") and "\0" in head,
    _read,
    _split,
    _lines,
    lambda source: _binding(source).described(),
    lambda source: _binding(source).layout.name,
    _survey,
)
