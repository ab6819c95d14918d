"""The fields that `classify --keep` carries from a record into the index. All are text, but for the year."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hmltc.data.metadata import as_text, parse_year
from hmltc.data.paper_fields import FIELDS, OPTIONAL_FIELDS
from hmltc.data.papers import Papers

YEAR = "year"
KEPT = pa.map_(pa.string(), pa.string())  # A field that a record lacks has a null value.


def is_own_field(wanted: str) -> bool:
    """Whether this names a field that every reader finds for itself, whatever the file calls it.

    Of the other optional fields, such as `authors`, a column of that very name is kept as the file has it.
    """
    return wanted == YEAR or (wanted in FIELDS and wanted not in OPTIONAL_FIELDS)


def first_text(name: str, candidates: Iterable[Any]) -> str | None:
    """The first of these values that serves as the field `name`."""
    for value in candidates:
        if text := as_text(parse_year(value) if name == YEAR else value):
            return text
    return None


def kept_columns(records: pa.RecordBatch, keep: Mapping[str, str]) -> dict[str, pa.StringArray]:
    """Each kept field of these `CHECKED` records."""
    columns = {}
    for number, (name, wanted) in enumerate(keep.items()):
        if is_own_field(wanted):
            column = _own_field(records, wanted)
            if name == YEAR and wanted != YEAR:
                column = pa.array([first_text(name, [text]) for text in column.to_pylist()], pa.string())
        else:
            column = pc.list_element(records["kept"], number)
            if wanted in FIELDS:
                column = pc.coalesce(column, _own_field(records, wanted))
        if wanted.lower() == "doi":
            column = pc.coalesce(column, records["doi"])
        columns[name] = pc.if_else(pc.equal(column, ""), None, column)
    return columns


def _own_field(records: pa.RecordBatch, field: str) -> pa.StringArray:
    column = Papers.cleaned(records.select([field])).column(field)
    return pc.binary_join(column, "; ") if pa.types.is_list(column.type) else column.cast(pa.string())


def as_map(columns: Mapping[str, pa.StringArray], rows: int) -> pa.MapArray:
    if not columns:
        return pa.nulls(rows, KEPT)
    field_numbers = np.tile(np.arange(len(columns)), rows)
    row_numbers = np.repeat(np.arange(rows), len(columns))
    values = pa.concat_arrays(list(columns.values())).take(field_numbers * rows + row_numbers)
    starts = np.arange(rows + 1, dtype=np.int32) * len(columns)
    return pa.MapArray.from_arrays(starts, pa.array(list(columns)).take(field_numbers), values)


def kept_field(name: str) -> pa.Field:
    return pa.field(name, pa.int32() if name == YEAR else pa.string())


def from_map(kept: pa.MapArray, name: str) -> pa.Array:
    return pc.map_lookup(kept, pa.scalar(name), "first").cast(kept_field(name).type)
