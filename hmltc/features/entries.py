"""Operations on a batch's papers × topics matrix whose cost follows its stored entries.

An *entry* is a position in the matrix's `data` and `indices`. Indices are sorted, and stored zeros are kept.
"""

from typing import TypeAlias

import numpy as np
from scipy import sparse

Matrix: TypeAlias = np.ndarray | sparse.csr_array


def from_entries(
    values: np.ndarray, columns: np.ndarray, starts: np.ndarray, topics: int
) -> sparse.csr_array:
    """A matrix with 32-bit indices, so that each kernel is compiled for one type only."""
    parts = (values, columns.astype(np.int32, copy=False), starts.astype(np.int32, copy=False))
    return sparse.csr_array(parts, shape=(len(starts) - 1, topics))


def as_entries(matrix: Matrix) -> sparse.csr_array:
    """A sparse matrix as it is, and a dense one with an entry for every cell."""
    if not isinstance(matrix, np.ndarray):
        return matrix
    papers, topics = matrix.shape
    columns = np.tile(np.arange(topics, dtype=np.int32), papers)
    return from_entries(matrix.ravel(), columns, np.arange(papers + 1) * topics, topics)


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


def best_first(matrix: sparse.csr_array) -> np.ndarray:
    """The entries by row, then by falling value, then by column. Values must not be negative."""
    # Non-negative floats sort as their bit patterns do, and one integer sort is far quicker than lexsort.
    bits = matrix.data.astype(np.float32, copy=False).view(np.int32)
    return np.argsort((row_numbers(matrix) << 32) - bits, kind="stable")


def ranks_in_rows(matrix: sparse.csr_array) -> np.ndarray:
    """For each entry, how many of its row come before it in `best_first`."""
    ranks = np.empty(matrix.nnz, np.int64)
    ranks[best_first(matrix)] = np.arange(matrix.nnz) - matrix.indptr[row_numbers(matrix)]
    return ranks


def keep_best(matrix: sparse.csr_array, count: int) -> sparse.csr_array:
    """At most `count` entries of each row."""
    if longest_row(matrix) <= count:
        return matrix
    return select(matrix, ranks_in_rows(matrix) < count)


def values_at(matrix: Matrix, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """The values of these cells, with 0 where there is no entry."""
    if not len(rows):  # scipy answers an empty selection with a sparse matrix.
        return np.zeros(0, matrix.dtype)
    return matrix[rows, columns]
