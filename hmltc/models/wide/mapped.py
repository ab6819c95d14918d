"""A dataclass of arrays as a folder of files that are mapped from disk, so that a node's workers share one copy."""

import io
from dataclasses import fields, is_dataclass
from typing import Any, TypeVar, get_type_hints

import numpy as np
import pyarrow as pa
from scipy import sparse

from hmltc.core.storage import Location
from hmltc.features.csr import from_entries, kernel_arrays

Record = TypeVar("Record")
_SPARSE_PARTS = ("values", "columns", "starts")


def save_mapped(folder: Location, record: Any) -> None:
    """A field is an array, a sparse matrix, Arrow texts, or another such dataclass."""
    for field in fields(record):
        value = getattr(record, field.name)
        if is_dataclass(value):
            save_mapped(folder / field.name, value)
        elif isinstance(value, sparse.csr_array):
            for name, part in zip(_SPARSE_PARTS, kernel_arrays(value), strict=True):
                _save_array(folder / f"{field.name}/{name}.npy", part)
            _save_array(folder / f"{field.name}/shape.npy", np.array(value.shape))
        elif isinstance(value, pa.Array):
            rows = pa.record_batch({"text": value})
            with (
                (folder / f"{field.name}.arrow").create() as sink,
                pa.ipc.new_file(sink, rows.schema) as file,
            ):
                file.write(rows)
        else:
            _save_array(folder / f"{field.name}.npy", value)


def load_mapped(folder: Location, kind: type[Record]) -> Record:
    types = get_type_hints(kind)
    return kind(**{field.name: _load_field(folder, field.name, types[field.name]) for field in fields(kind)})  # type: ignore[arg-type]


def _load_field(folder: Location, name: str, kind: Any) -> Any:
    if isinstance(kind, type) and is_dataclass(kind):
        return load_mapped(folder / name, kind)
    if kind is sparse.csr_array:
        values, columns, starts = (_load_array(folder / f"{name}/{part}.npy") for part in _SPARSE_PARTS)
        return from_entries(values, columns, starts, int(_load_array(folder / f"{name}/shape.npy")[1]))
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
