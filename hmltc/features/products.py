"""Products of sparse matrices that compute only what a retrieval needs: the best entries, or given ones."""

import numpy as np
from scipy import sparse

from hmltc.core.compiled import kernel, prefetch, read_only
from hmltc.features.csr import from_entries, row_numbers

_AHEAD = 4  # how many rows of the right matrix are on their way from memory
_FILTER_SIZE = 1 << 14


def matrix(values: np.ndarray, columns: np.ndarray, starts: np.ndarray, width: int) -> sparse.csr_array:
    """Always float32, so that each kernel is compiled once."""
    return from_entries(values.astype(np.float32, copy=False), columns, starts, width)


def parts(rows: sparse.csr_array) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A matrix as kernels take it: read-only, like an array that is mapped from disk."""
    plain = matrix(rows.data, rows.indices, rows.indptr, rows.shape[1])
    return read_only(plain.data), read_only(plain.indices), read_only(plain.indptr)


def contains(rows: sparse.csr_array, row: np.ndarray, column: np.ndarray) -> np.ndarray:
    """Whether the matrix has an entry at each of these places."""
    entries = row_numbers(rows).astype(np.int64) << 32 | rows.indices
    return np.isin(row.astype(np.int64) << 32 | column, entries)


def with_values(rows: sparse.csr_array, values: np.ndarray) -> sparse.csr_array:
    return matrix(values, rows.indices, rows.indptr, rows.shape[1])


def row_sums(rows: sparse.csr_array, values: np.ndarray) -> np.ndarray:
    """The sum of `values`, one for each entry, over each row."""
    return np.bincount(row_numbers(rows), values, rows.shape[0]).astype(np.float32)


def row_maxima(rows: sparse.csr_array, values: np.ndarray) -> np.ndarray:
    """The greatest of `values`, one for each entry, in each row. An empty row gets 0."""
    maxima = np.zeros(rows.shape[0], np.float32)
    filled = np.diff(rows.indptr) > 0
    maxima[filled] = np.maximum.reduceat(values, rows.indptr[:-1][filled])
    return maxima


def unit_rows(rows: sparse.csr_array) -> sparse.csr_array:
    lengths = np.sqrt(row_sums(rows, rows.data * rows.data))
    return with_values(rows, rows.data / np.repeat(np.maximum(lengths, 1e-12), np.diff(rows.indptr)))


def top_entries(rows: sparse.csr_array, count: int) -> sparse.csr_array:
    """The `count` greatest entries of each row, in their order. Of equal ones, the first."""
    values, _, starts = parts(rows)
    kept = _mark_greatest(values, starts, count)
    sizes = np.minimum(np.diff(starts), count)
    return matrix(values[kept], rows.indices[kept], np.append(0, sizes.cumsum()), rows.shape[1])


def top_columns(scores: np.ndarray, columns: np.ndarray, width: int, count: int) -> sparse.csr_array:
    """The `count` greatest of each row of dense scores for some `columns` of a matrix `width` wide."""
    count = min(count, len(columns))
    kept = np.flatnonzero(_mark_greatest(read_only(scores.ravel()), _even_starts(*scores.shape), count))
    return matrix(scores.ravel()[kept], columns[kept % len(columns)], _even_starts(len(scores), count), width)


def _even_starts(rows: int, size: int) -> np.ndarray:
    return read_only(np.arange(rows + 1, dtype=np.int32) * size)


def product(left: sparse.csr_array, right: sparse.csr_array, count: int) -> sparse.csr_array:
    """The `count` greatest entries in each row of `left @ right`. All values must be positive."""
    return matrix(*_best_products(*parts(left), *parts(right), right.shape[1], count), right.shape[1])


def dot_products(left: sparse.csr_array, right: sparse.csr_array, pairs: sparse.csr_array) -> np.ndarray:
    """For each entry (i, j) of `pairs`, the dot product of row i of `left` and row j of `right`."""
    return _dot_products(*parts(left), *parts(right), *parts(pairs)[1:], left.shape[1])


def values_at(rows: sparse.csr_array, pairs: sparse.csr_array) -> np.ndarray:
    """For each entry of `pairs`, the value that `rows` has there, or 0. Repeated entries add up."""
    return _values_at(*parts(rows), *parts(pairs)[1:], rows.shape[1])


@kernel
def _kth_greatest(values: np.ndarray, count: int) -> float:
    """Hoare's quickselect, which reorders `values`. It compiles far quicker than Numba's np.partition."""
    low = 0
    high = len(values) - 1
    while low < high:
        pivot = values[(low + high) // 2]
        i = low
        j = high
        while i <= j:
            while values[i] > pivot:
                i += 1
            while values[j] < pivot:
                j -= 1
            if i <= j:
                values[i], values[j] = values[j], values[i]
                i += 1
                j -= 1
        if count - 1 <= j:
            high = j
        elif count - 1 >= i:
            low = i
        else:
            break
    return values[count - 1]


@kernel
def _cut(values: np.ndarray, count: int) -> tuple[float, int]:
    """The least value among the `count` greatest, and how many entries of that value are among them."""
    if len(values) <= count:
        return -np.inf, 0
    # The maxima of disjoint groups bound the cut from below, which leaves few values to select among.
    # Each group is a column of the values laid out in rows, so that the loop is vectorised.
    groups = min(len(values), 3 * count)
    maxima = values[:groups].copy()
    for first in range(groups, len(values) - groups + 1, groups):
        stripe = values[first : first + groups]
        for i in range(groups):
            maxima[i] = stripe[i] if stripe[i] > maxima[i] else maxima[i]
    bound = _kth_greatest(maxima, count)
    high = np.empty(len(values), np.float32)
    size = 0
    for i in range(len(values)):
        if values[i] >= bound:
            high[size] = values[i]
            size += 1
    cut = _kth_greatest(high[:size], count)
    ties = count
    for i in range(count):
        ties -= high[i] > cut
    return cut, ties


@kernel
def _mark_greatest(values: np.ndarray, starts: np.ndarray, count: int) -> np.ndarray:
    kept = np.zeros(len(values), np.bool_)
    for row in range(len(starts) - 1):
        own = values[starts[row] : starts[row + 1]]
        cut, ties = _cut(own, count)
        for i in range(len(own)):
            if own[i] >= cut and (own[i] > cut or ties > 0):
                kept[starts[row] + i] = True
                ties -= own[i] == cut
    return kept


@kernel
def _prefetch_row(
    values: np.ndarray, columns: np.ndarray, starts: np.ndarray, rows: np.ndarray, at: int
) -> None:
    """Fetch the opening of a row that is soon to be read, and where a later one starts."""
    prefetch(starts, rows[min(at + 2 * _AHEAD, len(rows) - 1)])
    row = rows[min(at + _AHEAD, len(rows) - 1)]
    for entry in range(starts[row], min(starts[row + 1] + 15, starts[row] + 128), 16):
        prefetch(values, entry)
        prefetch(columns, entry)


@kernel
def _best_products(
    left_values: np.ndarray,
    left_columns: np.ndarray,
    left_starts: np.ndarray,
    right_values: np.ndarray,
    right_columns: np.ndarray,
    right_starts: np.ndarray,
    width: int,
    count: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    rows = len(left_starts) - 1
    values = np.empty(rows * min(count, width), np.float32)
    columns = np.empty(len(values), np.int32)
    starts = np.zeros(rows + 1, np.int32)
    sums = np.zeros(width, np.float32)
    touched = np.empty(width + 1, np.uint32)
    touched_sums = np.empty(width, np.float32)
    written = 0
    for row in range(rows):
        size = 0
        for entry in range(left_starts[row], left_starts[row + 1]):
            _prefetch_row(right_values, right_columns, right_starts, left_columns, entry)
            weight = left_values[entry]
            term = left_columns[entry]
            # Unsigned indices spare Numba's check for negative ones, and there is no branch to mispredict.
            for posting in range(np.uint32(right_starts[term]), np.uint32(right_starts[term + 1])):
                column = np.uint32(right_columns[posting])
                earlier = sums[column]
                touched[np.uint32(size)] = column
                size = min(size + (earlier == 0), width)
                sums[column] = earlier + weight * right_values[posting]
        for i in range(size):
            touched_sums[i] = sums[touched[i]]
            sums[touched[i]] = 0
        cut, ties = _cut(touched_sums[:size], count)
        for i in range(size):
            value = touched_sums[i]
            if value >= cut and (value > cut or ties > 0):
                ties -= value == cut
                values[written] = value
                columns[written] = touched[i]
                written += 1
        starts[row + 1] = written
    return values[:written].copy(), columns[:written].copy(), starts


@kernel
def _dot_products(
    left_values: np.ndarray,
    left_columns: np.ndarray,
    left_starts: np.ndarray,
    right_values: np.ndarray,
    right_columns: np.ndarray,
    right_starts: np.ndarray,
    pair_columns: np.ndarray,
    pair_starts: np.ndarray,
    width: int,
) -> np.ndarray:
    found = np.empty(len(pair_columns), np.float32)
    dense = np.zeros(width, np.float32)
    # A filter that fits the first-level cache sends most look-ups to entry 0, in place of a cache miss.
    in_row = np.zeros(_FILTER_SIZE, np.uint8)
    for row in range(len(pair_starts) - 1):
        for entry in range(left_starts[row], left_starts[row + 1]):
            dense[left_columns[entry]] += left_values[entry]
            in_row[left_columns[entry] % _FILTER_SIZE] = 1
        for pair in range(pair_starts[row], pair_starts[row + 1]):
            _prefetch_row(right_values, right_columns, right_starts, pair_columns, pair)
            other = pair_columns[pair]
            total = np.float32(0)
            for entry in range(np.uint32(right_starts[other]), np.uint32(right_starts[other + 1])):
                column = np.uint32(right_columns[entry])
                may_be_in_row = in_row[column & np.uint32(_FILTER_SIZE - 1)]
                total += dense[column * may_be_in_row] * may_be_in_row * right_values[entry]
            found[pair] = total
        for entry in range(left_starts[row], left_starts[row + 1]):
            dense[left_columns[entry]] = 0
            in_row[left_columns[entry] % _FILTER_SIZE] = 0
    return found


@kernel
def _values_at(
    values: np.ndarray,
    columns: np.ndarray,
    starts: np.ndarray,
    pair_columns: np.ndarray,
    pair_starts: np.ndarray,
    width: int,
) -> np.ndarray:
    found = np.empty(len(pair_columns), np.float32)
    dense = np.zeros(width, np.float32)
    for row in range(len(pair_starts) - 1):
        for entry in range(starts[row], starts[row + 1]):
            dense[columns[entry]] += values[entry]
        for pair in range(pair_starts[row], pair_starts[row + 1]):
            found[pair] = dense[pair_columns[pair]]
        for entry in range(starts[row], starts[row + 1]):
            dense[columns[entry]] = 0
    return found
