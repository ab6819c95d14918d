"""The fields that `classify --keep` carries from a record into the index. All are text, but for the year."""

import json
import re
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hmltc.data.papers import SCHEMA
from hmltc.data.text.clean import clean_abstracts, clean_lists, clean_text

YEAR = "year"
KEPT = pa.map_(pa.string(), pa.string())  # A field that a record lacks has a null value.
YEAR_COLUMNS = (
    *("year", "publication year", "pub year", "PY"),
    *("dc.date.issued", "dcterms.issued", "issued", "published", "publication date", "pub date"),
    *("date published", "versions.created", "date", "dc.date"),
)
"""Where a table or a JSON object has the year of publication, best first."""

_SEPARATOR = "; "
_YEAR = re.compile(r"(?<!\d)((?:1[4-9]|20)\d\d)(?:\d{4})?(?!\d)")  # alone, or as in 20190315


def is_own_field(wanted: str) -> bool:
    """Whether this names a field that every reader finds for itself, whatever the file calls it."""
    return wanted in SCHEMA.names


def first_text(name: str, candidates: Iterable[Any]) -> str | None:
    """The first of these values that serves as the field `name`."""
    for value in candidates:
        text = _as_text(value)
        if name == YEAR:
            text = min(_YEAR.findall(text), default="")  # Later dates are of deposit or revision.
        if text:
            return text
    return None


def _as_text(value: Any) -> str:
    if value is None or value != value:  # pandas writes a missing value as NaN,
        return ""
    if isinstance(value, float) and value.is_integer():  # and then the column's integers as floats.
        return str(int(value))
    if isinstance(value, list):
        return _SEPARATOR.join(filter(None, map(_as_text, value)))
    if isinstance(value, bytes):
        return value.decode(errors="replace").strip()
    text = (
        json.dumps(value, ensure_ascii=False, default=str) if isinstance(value, dict | bool) else str(value)
    )
    return text.encode(errors="replace").decode().strip()  # JSON can hold half of a surrogate pair.


def kept_columns(records: pa.RecordBatch, keep: Mapping[str, str]) -> dict[str, pa.StringArray]:
    """Each kept field of these `CHECKED` records."""
    columns = {}
    for number, (name, wanted) in enumerate(keep.items()):
        if is_own_field(wanted):
            column = _own_field(records, wanted)
            if name == YEAR:
                column = pa.array([first_text(name, [text]) for text in column.to_pylist()], pa.string())
        else:
            column = pc.list_element(records["kept"], number)
        if wanted.lower() == "doi":
            column = pc.coalesce(column, records["doi"])
        columns[name] = pc.if_else(pc.equal(column, ""), None, column)
    return columns


def _own_field(records: pa.RecordBatch, field: str) -> pa.StringArray:
    column = records[field]
    if field == "title":
        return clean_text(column.fill_null(""))
    if field == "abstract":
        return clean_abstracts(column.fill_null(""))
    if field == "keywords":
        return pc.binary_join(clean_lists(column.fill_null([])), _SEPARATOR)
    return pc.binary_join(column, _SEPARATOR) if field == "labels" else column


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
