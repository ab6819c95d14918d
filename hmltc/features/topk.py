"""The k greatest entries of each row, of a matrix or of a product; and the exact products of a shortlist.

The rule for ties, for all of hmltc: of equal values, the entry that is stored first wins. In a dense matrix, or
one with sorted indices, that is the lowest column. In a product it is the column that was reached first. So a
row's result never depends on the other rows of its batch. Values are compared as float32.
"""

import numpy as np
from scipy import sparse

from hmltc.core.compiled import kernel, prefetch, read_only
from hmltc.core.simd import LANES, floats_from, lowest_bit
from hmltc.features.csr import from_entries, kernel_arrays, longest_row, take

_AHEAD = 4  # how many rows of the right matrix are on their way from memory
_FILTER_SIZE = 1 << 14
_LEAST = np.int32(-(2**31))
_MOST = np.int32(2**31 - 1)


def top_k(matrix: sparse.csr_array, k: int, *, keep_ties: bool = False) -> sparse.csr_array:
    """The `k` greatest entries of each row, in their order. `keep_ties` adds those that equal the least."""
    if longest_row(matrix) <= k:
        return matrix
    values, _, starts = kernel_arrays(matrix)
    return take(matrix, _top_entries(values, starts, k, keep_ties))


def sorted_top_k(matrix: sparse.csr_array, k: int) -> sparse.csr_array:
    """`top_k(matrix.sorted_indices(), k)`, which sorts only what may be kept."""
    return top_k(top_k(matrix, k, keep_ties=True).sorted_indices(), k)


def dense_top_k(scores: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """The `k` greatest values of each row, or all if there are fewer, and their columns, in rising order of column."""
    rows, width = scores.shape
    k = min(k, width)
    values = read_only(scores.astype(np.float32, copy=False).ravel())
    starts = read_only(np.arange(rows + 1, dtype=np.int32 if len(values) < 2**31 else np.int64) * width)
    kept = _top_entries(values, starts, k, False).reshape(rows, k)
    return values[kept], (kept - starts[:-1, None]).astype(np.int32)


def sparse_matmul_topk(left: sparse.csr_array, right: sparse.csr_array, k: int) -> sparse.csr_array:
    """`top_k(left @ right, k)` without the whole product, and with unsorted indices. Values must be positive."""
    width = right.shape[1]
    return from_entries(*_sparse_matmul_topk(*kernel_arrays(left), *kernel_arrays(right), width, k), width)


def dot_products(left: sparse.csr_array, right: sparse.csr_array, pairs: sparse.csr_array) -> np.ndarray:
    """For each entry (i, j) of `pairs`, the dot product of row i of `left` and row j of `right`."""
    _, columns, starts = kernel_arrays(pairs)
    return _dot_products(*kernel_arrays(left), *kernel_arrays(right), columns, starts, left.shape[1])


@kernel
def _ordered(bits: np.int32) -> np.int32:
    """Between the bits of a float and an integer that sorts as the float does, either way."""
    return np.int32(bits ^ np.int32(bits) >> 31 & 0x7FFFFFFF)


@kernel
def _kth_greatest(values: np.ndarray, k: int) -> np.float32:
    """By bisection, whose passes are vectorised, as those of quickselect are not. It overwrites `values`."""
    for i in range(len(values)):
        values[i] += np.float32(0)  # This turns -0 into 0.
    keys = values.view(np.int32)
    low = _MOST
    high = _LEAST
    for i in range(len(keys)):
        keys[i] = _ordered(keys[i])
        low = min(low, keys[i])
        high = max(high, keys[i])
    while low < high:
        middle = np.int32((np.int64(low) + high + 1) >> 1)
        above = np.int32(0)
        least_above = _MOST
        most_below = _LEAST
        for i in range(len(keys)):
            is_above = keys[i] >= middle
            above = np.int32(above + is_above)
            least_above = min(least_above, keys[i] if is_above else _MOST)
            most_below = max(most_below, _LEAST if is_above else keys[i])
        low = least_above if above >= k else low
        high = most_below if above < k else least_above if above == k else high
    return np.int32(_ordered(low)).view(np.float32)


@kernel
def _top_positions(values: np.ndarray, k: int, keep_ties: bool) -> np.ndarray:
    """The positions of the `k` greatest values, rising."""
    if len(values) <= k or k == 0:
        return np.arange(min(len(values), k))
    # The maxima of disjoint groups bound the cut from below, which leaves few values to select among.
    # Each group is a column of the values laid out in rows, so that the loop is vectorised.
    groups = min(len(values), 3 * k)
    maxima = values[:groups].copy()
    for first in range(groups, len(values) - groups + 1, groups):
        stripe = values[first : first + groups]
        for i in range(groups):
            maxima[i] = stripe[i] if stripe[i] > maxima[i] else maxima[i]
    bound = _kth_greatest(maxima, k)
    positions = _positions_from(values, bound)
    if len(positions) == k:
        return positions

    high = np.empty(len(positions), np.float32)
    for i in range(len(positions)):
        high[i] = values[positions[i]]
    cut = _kth_greatest(high.copy(), k)
    ties = len(high) if keep_ties else k
    for i in range(len(high)):
        ties -= high[i] > cut
    kept = 0
    for i in range(len(high)):
        positions[kept] = positions[i]
        kept += (high[i] > cut) | ((high[i] == cut) & (ties > 0))
        ties -= high[i] == cut
    return positions[:kept]


@kernel
def _positions_from(values: np.ndarray, bound: np.float32) -> np.ndarray:
    """`np.flatnonzero(values >= bound)`, which here passes over `LANES` lower values at a time."""
    positions = np.empty(len(values) + 1, np.int64)
    count = np.uint64(0)
    rest = len(values) - len(values) % LANES
    for first in range(0, rest, LANES):
        bits = floats_from(values, first, bound)
        while True:
            # Most blocks have a few at most. Taking three with no branch spares the mispredictions.
            for _ in range(3):
                positions[count] = first + lowest_bit(bits)
                count += np.uint64(bits != 0)
                bits &= bits - np.uint64(1)
            if not bits:
                break
    for position in range(rest, len(values)):
        positions[count] = position
        count += np.uint64(values[position] >= bound)
    return positions[: np.int64(count)]


@kernel
def _top_entries(values: np.ndarray, starts: np.ndarray, k: int, keep_ties: bool) -> np.ndarray:
    kept = np.empty(len(values) if keep_ties else min(len(values), k * len(starts)), np.int64)
    written = 0
    for row in range(len(starts) - 1):
        for position in _top_positions(values[starts[row] : starts[row + 1]], k, keep_ties):
            kept[written] = starts[row] + position
            written += 1
    return kept[:written]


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
def _sparse_matmul_topk(
    left_values: np.ndarray,
    left_columns: np.ndarray,
    left_starts: np.ndarray,
    right_values: np.ndarray,
    right_columns: np.ndarray,
    right_starts: np.ndarray,
    width: int,
    k: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    rows = len(left_starts) - 1
    values = np.empty(rows * min(k, width), np.float32)
    columns = np.empty(len(values), np.int32)
    starts = np.zeros(rows + 1, np.int32)
    longest = 0
    for row in range(rows):
        size = 0
        for term in left_columns[left_starts[row] : left_starts[row + 1]]:
            size += right_starts[term + 1] - right_starts[term]
        longest = max(longest, size)
    sums = np.zeros(width, np.float32)
    reached = np.empty(longest, np.uint32)
    reached_sums = np.empty(longest, np.float32)
    written = 0
    for row in range(rows):
        # A column is listed each time that it is reached. Listing it once would make each store wait for a load.
        count = np.uint64(0)
        for entry in range(left_starts[row], left_starts[row + 1]):
            _prefetch_row(right_values, right_columns, right_starts, left_columns, entry)
            weight = left_values[entry]
            term = left_columns[entry]
            # Unsigned indices spare Numba's check for negative ones.
            for posting in range(np.uint64(right_starts[term]), np.uint64(right_starts[term + 1])):
                column = np.uint32(right_columns[posting])
                reached[count] = column
                count += np.uint64(1)
                sums[column] += weight * right_values[posting]
        for i in range(count):
            column = reached[i]
            reached_sums[i] = sums[column]
            sums[column] = 0
        for position in _top_positions(reached_sums[:count], k, False):
            if reached_sums[position] > 0:
                values[written] = reached_sums[position]
                columns[written] = reached[position]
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
            for entry in range(np.uint64(right_starts[other]), np.uint64(right_starts[other + 1])):
                column = np.uint32(right_columns[entry])
                may_be_in_row = in_row[column & np.uint32(_FILTER_SIZE - 1)]
                total += dense[column * may_be_in_row] * may_be_in_row * right_values[entry]
            found[pair] = total
        for entry in range(left_starts[row], left_starts[row + 1]):
            dense[left_columns[entry]] = 0
            in_row[left_columns[entry] % _FILTER_SIZE] = 0
    return found
