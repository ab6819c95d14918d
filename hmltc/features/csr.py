"""Operations on the rows of CSR matrices, whose cost follows the stored entries and not the width.

An *entry* is a position in the matrix's `data` and `indices`. Stored zeros are kept.
"""

from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from hmltc.core.compiled import kernel, read_only

Matrix: TypeAlias = np.ndarray | sparse.csr_array


def from_entries(values: np.ndarray, columns: np.ndarray, starts: np.ndarray, width: int) -> sparse.csr_array:
    """A matrix with 32-bit floats and, where they fit, 32-bit indices, so that a kernel is compiled once."""
    if values.dtype == np.float64:
        values = values.astype(np.float32)
    index_type = np.int32 if len(columns) < 2**31 else np.int64
    arrays = (values, columns.astype(index_type, copy=False), starts.astype(index_type, copy=False))
    return sparse.csr_array(arrays, shape=(len(starts) - 1, width))


def from_rows(values: np.ndarray, columns: np.ndarray, width: int) -> sparse.csr_array:
    """A matrix with equally many entries in each row, from two arrays of rows × entries."""
    rows, length = values.shape
    return from_entries(values.ravel(), columns.ravel(), np.arange(rows + 1) * length, width)


def to_lists(matrix: sparse.csr_array) -> tuple[pa.Array, pa.Array]:
    """The values and the columns of each row, as Arrow lists."""
    values, columns, starts = kernel_arrays(matrix)
    return pa.ListArray.from_arrays(starts, values), pa.ListArray.from_arrays(starts, columns)


def from_lists(
    values: pa.ChunkedArray, columns: pa.ChunkedArray, width: int | None = None
) -> sparse.csr_array:
    """The inverse of `to_lists`. By default the matrix is as wide as its entries need."""
    starts = np.append(0, pc.list_value_length(columns).to_numpy().cumsum())
    indices = pc.list_flatten(columns).to_numpy()
    data = pc.list_flatten(values).to_numpy().astype(np.float32, copy=False)
    return from_entries(data, indices, starts, int(indices.max(initial=0)) + 1 if width is None else width)


def as_entries(matrix: Matrix) -> sparse.csr_array:
    """A sparse matrix as it is, and a dense one with an entry for every cell."""
    if not isinstance(matrix, np.ndarray):
        return matrix
    rows, width = matrix.shape
    return from_rows(matrix, np.tile(np.arange(width, dtype=np.int32), rows), width)


def kernel_arrays(matrix: sparse.csr_array) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The float32 values, the columns and the rows' starts, read-only like arrays that are mapped from disk."""
    index_type = np.int32 if matrix.nnz < 2**31 else np.int64
    return (
        read_only(matrix.data.astype(np.float32, copy=False)),
        read_only(matrix.indices.astype(index_type, copy=False)),
        read_only(matrix.indptr.astype(index_type, copy=False)),
    )


def with_values(matrix: sparse.csr_array, values: np.ndarray) -> sparse.csr_array:
    return from_entries(values, matrix.indices, matrix.indptr, matrix.shape[1])


def select(matrix: sparse.csr_array, is_kept: np.ndarray) -> sparse.csr_array:
    """The matrix with only the entries where `is_kept` is true."""
    return take(matrix, np.flatnonzero(is_kept))


def take(matrix: sparse.csr_array, entries: np.ndarray) -> sparse.csr_array:
    """The matrix with only these entries, which are in rising order."""
    starts = np.searchsorted(entries, matrix.indptr)
    return from_entries(matrix.data[entries], matrix.indices[entries], starts, matrix.shape[1])


def row_numbers(matrix: sparse.csr_array) -> np.ndarray:
    """The row of each entry."""
    return np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))


def longest_row(matrix: sparse.csr_array) -> int:
    return int(np.diff(matrix.indptr).max(initial=0))


def row_entries(matrix: sparse.csr_array, row: int) -> tuple[np.ndarray, np.ndarray]:
    """The columns and values of one row."""
    entries = slice(*matrix.indptr[row : row + 2])
    return matrix.indices[entries], matrix.data[entries]


def row_sums(matrix: sparse.csr_array, values: np.ndarray) -> np.ndarray:
    """The sum of `values`, one for each entry, over each row."""
    return _row_sums(read_only(values.astype(np.float32, copy=False)), kernel_arrays(matrix)[2])


def row_maxima(matrix: sparse.csr_array, values: np.ndarray) -> np.ndarray:
    """The greatest of `values`, one for each entry, in each row. An empty row gets 0."""
    maxima = np.zeros(matrix.shape[0], np.float32)
    is_filled = np.diff(matrix.indptr) > 0
    maxima[is_filled] = np.maximum.reduceat(values, matrix.indptr[:-1][is_filled])
    return maxima


def best_first(matrix: sparse.csr_array) -> np.ndarray:
    """The entries by row and then by falling value, with ties as in `topk`. Values must not be negative."""
    # Non-negative floats sort as their bit patterns do, and one integer sort is far quicker than lexsort.
    bits = matrix.data.astype(np.float32, copy=False).view(np.int32)
    return np.argsort((row_numbers(matrix) << 32) - bits, kind="stable")


def ranks_in_rows(matrix: sparse.csr_array) -> np.ndarray:
    """For each entry, how many of its row come before it in `best_first`."""
    ranks = np.empty(matrix.nnz, np.int64)
    ranks[best_first(matrix)] = np.arange(matrix.nnz) - matrix.indptr[row_numbers(matrix)]
    return ranks


def values_at(matrix: Matrix, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """The values of these cells, with 0 where there is no entry. Repeated entries add up.

    It is quickest when the cells of one row stand together.
    """
    if isinstance(matrix, np.ndarray):
        return matrix[rows, columns]
    rows = read_only(rows.astype(np.int64, copy=False))
    columns = read_only(columns.astype(np.int32, copy=False))
    row_values = np.zeros(matrix.shape[1], np.float32)
    return _values_at(*kernel_arrays(matrix), rows, columns, row_values).astype(matrix.dtype, copy=False)


@kernel
def _row_sums(values: np.ndarray, starts: np.ndarray) -> np.ndarray:
    sums = np.empty(len(starts) - 1, np.float32)
    for row in range(len(sums)):
        total = 0.0
        for entry in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            total += values[entry]
        sums[row] = total
    return sums


@kernel
def _values_at(
    values: np.ndarray,
    columns: np.ndarray,
    starts: np.ndarray,
    cell_rows: np.ndarray,
    cell_columns: np.ndarray,
    row_values: np.ndarray,
) -> np.ndarray:
    found = np.empty(len(cell_rows), np.float32)
    cell = 0
    while cell < len(found):
        row = cell_rows[cell]
        for entry in range(starts[row], starts[row + 1]):
            row_values[columns[entry]] += values[entry]
        while cell < len(found) and cell_rows[cell] == row:
            found[cell] = row_values[cell_columns[cell]]
            cell += 1
        for entry in range(starts[row], starts[row + 1]):
            row_values[columns[entry]] = 0
    return found
