"""Whatever a caller passes to `predict`, as papers."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import pyarrow as pa

from hmltc.core.errors import InputError
from hmltc.data.paper_fields import OPTIONAL_FIELDS, SCHEMA, TEXT_COLUMNS
from hmltc.data.papers import Papers, as_column, parsed_column


def as_papers(given: Any) -> Papers:
    """Take `Papers`, a text, a dict, several of either, a pandas data frame or an Arrow table.

    A paper without an id gets its position.
    """
    if isinstance(given, Papers):
        return given
    if isinstance(given, str | Mapping):
        given = [given]
    if isinstance(given, pa.Table | pa.RecordBatch):
        return _from_columns({name: given[name] for name in given.schema.names}, given.num_rows)
    if hasattr(given, "columns"):
        return _from_columns({name: given[name] for name in given.columns}, len(given))
    if not isinstance(given, Iterable):
        raise InputError(f"Cannot classify a {type(given).__name__}. Pass texts, dicts or a data frame.")
    rows = [_as_row(row) for row in given]
    names = {name for row in rows for name in row} or {"title"}
    return _from_columns({name: [row.get(name) for row in rows] for name in names}, len(rows))


def _as_row(row: Any) -> Mapping[str, Any]:
    if isinstance(row, Mapping):
        return _with_standard_names(row)
    if isinstance(row, str) or _is_missing(row):
        return {"abstract": row}
    raise InputError(f"Cannot classify a {type(row).__name__}. A paper is a text or a dict.")


def _with_standard_names(given: Mapping[Any, Any]) -> dict[str, Any]:
    found = {str(name).lower(): value for name, value in given.items()}
    if "text" in found and found.get("abstract") is None:
        found["abstract"] = found.pop("text")
    return found


def _from_columns(given: Mapping[Any, Any], count: int) -> Papers:
    found = _with_standard_names(given)
    if found.keys() - {"id"} and not found.keys() & {*TEXT_COLUMNS, "body"}:
        raise InputError(
            f"The papers have no title, abstract, keywords or body. They have: {', '.join(found)}."
        )
    names = ("id", *TEXT_COLUMNS, *OPTIONAL_FIELDS)
    columns = {name: _column(name, found[name]) for name in names if name in found}
    if "id" not in columns or columns["id"].null_count:
        positions = pa.array(range(count), pa.int64()).cast(pa.string())
        columns["id"] = columns["id"].fill_null(positions) if "id" in columns else positions
    batches = pa.table(columns).to_batches(8192)
    return Papers.concat(map(Papers.cleaned, batches))


def _column(name: str, values: Any) -> pa.Array | pa.ChunkedArray:
    kind = SCHEMA.field(name).type
    if name in OPTIONAL_FIELDS and hasattr(values, "dtype") and values.dtype.kind in "iuf":
        values = pa.array(values, from_pandas=True)
    is_arrow = isinstance(values, pa.Array | pa.ChunkedArray)
    if is_arrow and values.type == kind and name != "year":
        return values
    if is_arrow and name in OPTIONAL_FIELDS:
        return parsed_column(name, values)
    cells = values.to_pylist() if is_arrow else list(values)
    if name in OPTIONAL_FIELDS:
        return as_column(name, cells)
    if name == "keywords":
        cells = [cell.split(";") if isinstance(cell, str) else cell for cell in cells]
    elif name == "id":
        cells = [str(cell) if hasattr(cell, "__index__") else cell for cell in cells]
    try:
        return pa.array(cells, kind, from_pandas=True)
    except (pa.ArrowException, UnicodeError) as error:
        raise InputError(f"The papers' {name} must be text: {error}") from None


def _is_missing(value: Any) -> bool:
    return value is None or (isinstance(value, float) and math.isnan(value))
