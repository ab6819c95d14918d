"""Named arrays in safetensors files, on any store, and sparse matrices as such arrays."""

import hashlib
from collections.abc import Iterable, Mapping

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load, save
from scipy import sparse

from hmltc.core.errors import InputError
from hmltc.core.storage import Location
from hmltc.core.versioning import check_format_version


def save_arrays(file: Location, arrays: Mapping[str, np.ndarray]) -> None:
    contiguous = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    file.write_bytes(save(contiguous))


def load_arrays(file: Location) -> dict[str, np.ndarray]:
    try:
        return load(file.read_bytes())
    except SafetensorError as error:
        raise InputError(f"{file} is damaged: {error}") from None


def save_versioned(file: Location, version: int, arrays: Mapping[str, np.ndarray]) -> None:
    save_arrays(file, {"format_version": np.asarray(version), **arrays})


def load_versioned(file: Location, version: int) -> dict[str, np.ndarray]:
    """The arrays of a file whose format version is at most `version`."""
    arrays = load_arrays(file)
    if "format_version" not in arrays:
        raise InputError(f"{file} is damaged: it has no format version.")
    check_format_version(file, arrays.pop("format_version").item(), version)
    return arrays


def sparse_arrays(matrix: sparse.csr_array, prefix: str = "") -> dict[str, np.ndarray]:
    """A matrix as named arrays. A prefix lets one file hold several matrices."""
    return {
        f"{prefix}data": matrix.data,
        f"{prefix}indices": matrix.indices,
        f"{prefix}indptr": matrix.indptr,
        f"{prefix}shape": np.array(matrix.shape),
    }


def sparse_from(arrays: Mapping[str, np.ndarray], prefix: str = "") -> sparse.csr_array:
    """The inverse of `sparse_arrays`."""
    parts = (arrays[f"{prefix}data"], arrays[f"{prefix}indices"], arrays[f"{prefix}indptr"])
    return sparse.csr_array(parts, shape=tuple(arrays[f"{prefix}shape"]))


def fingerprint_arrays(arrays: Iterable[np.ndarray]) -> str:
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(f"{array.dtype}{array.shape}".encode() + array.tobytes())
    return digest.hexdigest()[:16]
