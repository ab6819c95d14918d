"""A dataclass of arrays as a folder of files that are mapped from disk, so that a node's workers share one copy."""

import io
from dataclasses import fields, is_dataclass
from typing import Any, TypeVar, get_args, get_type_hints

import numpy as np
import pyarrow as pa
from scipy import sparse

from hmltc.core.storage import Location
from hmltc.features.csr import from_entries, kernel_arrays, with_values

Record = TypeVar("Record")
_SMALL_MATRIX = 2_000_000  # entries, of which each worker can afford a copy
_OPTIONAL = "optional.json"
_SPARSE_PARTS = ("values", "columns", "starts")


def rounded(matrix: sparse.csr_array) -> sparse.csr_array:
    """With its values rounded to half precision, in which a small matrix is then stored."""
    return with_values(matrix, matrix.data.astype(np.float16).astype(np.float32))


def save_mapped(folder: Location, record: Any) -> None:
    """A field is an array, a sparse matrix, Arrow texts, or another such dataclass.

    A field whose default is None may be None. So a field that is added in that way leaves old folders readable.
    """
    values = {field.name: getattr(record, field.name) for field in fields(record)}
    if given := [
        field.name for field in fields(record) if field.default is None and values[field.name] is not None
    ]:
        (folder / _OPTIONAL).write_json(given)
    for name, value in values.items():
        if value is not None:
            _save_field(folder, name, value)


def load_mapped(folder: Location, kind: type[Record]) -> Record:
    types = get_type_hints(kind)
    required = [field.name for field in fields(kind) if field.default is not None]  # type: ignore[arg-type]
    values = {name: _load_field(folder, name, types[name]) for name in required}
    if (folder / _OPTIONAL).exists():
        for name in (folder / _OPTIONAL).read_json():
            values[name] = _load_field(folder, name, get_args(types[name])[0])
    return kind(**values)


def _save_field(folder: Location, name: str, value: Any) -> None:
    if is_dataclass(value):
        save_mapped(folder / name, value)
    elif isinstance(value, sparse.csr_array):
        values, columns, starts = kernel_arrays(value)
        if len(values) <= _SMALL_MATRIX and np.array_equal(values, values.astype(np.float16)):
            values = values.astype(np.float16)
        for part, array in zip(_SPARSE_PARTS, (values, columns, starts), strict=True):
            _save_array(folder / f"{name}/{part}.npy", array)
        _save_array(folder / f"{name}/shape.npy", np.array(value.shape))
    elif isinstance(value, pa.Array):
        rows = pa.record_batch({"text": value})
        with (folder / f"{name}.arrow").create() as sink, pa.ipc.new_file(sink, rows.schema) as file:
            file.write(rows)
    else:
        _save_array(folder / f"{name}.npy", value)


def _load_field(folder: Location, name: str, kind: Any) -> Any:
    if isinstance(kind, type) and is_dataclass(kind):
        return load_mapped(folder / name, kind)
    if kind is sparse.csr_array:
        values, columns, starts = (_load_array(folder / f"{name}/{part}.npy") for part in _SPARSE_PARTS)
        return from_entries(
            values.astype(np.float32, copy=False),
            columns,
            starts,
            int(_load_array(folder / f"{name}/shape.npy")[1]),
        )
    if kind is pa.Array:
        file = folder / f"{name}.arrow"
        source = pa.memory_map(file.path) if file.is_local else pa.py_buffer(file.read_bytes())
        return pa.ipc.open_file(source).get_batch(0)["text"]
    return _load_array(folder / f"{name}.npy")


def _save_array(file: Location, array: np.ndarray) -> None:
    with file.create() as sink:
        np.lib.format.write_array(sink, np.ascontiguousarray(array), allow_pickle=False)


def _load_array(file: Location) -> np.ndarray:
    if file.is_local:
        return np.asarray(np.load(file.path, mmap_mode="r", allow_pickle=False))
    return np.load(io.BytesIO(file.read_bytes()), allow_pickle=False)
