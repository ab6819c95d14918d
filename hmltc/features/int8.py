"""Products with tables of one byte a weight, which are read where they lie and never widened."""

from collections.abc import Callable

import numpy as np

from hmltc.core.compiled import prefetch, read_only, simd_kernel
from hmltc.features.quantised import QuantisedTable

_BLOCK_ROWS = 8192
_AHEAD = 6  # how many rows of the table are on their way from memory


def row_dots(
    left: np.ndarray, left_rows: np.ndarray, table: QuantisedTable, table_rows: np.ndarray
) -> np.ndarray:
    """The dot product of `left[left_rows[i]]` and the table's row `table_rows[i]`, for each i."""
    left_rows = read_only(left_rows.astype(np.int32, copy=False))
    table_rows = read_only(table_rows.astype(np.int32, copy=False))
    return _row_dots(read_only(left), left_rows, read_only(table.rows), table_rows) * table.scales[table_rows]


def quantise_in_blocks(floats: Callable[[slice], np.ndarray], rows: int) -> QuantisedTable:
    """A table from a function that gives any of its rows, so that they are never all held as floats."""
    spans = (slice(first, min(first + _BLOCK_ROWS, rows)) for first in range(0, rows, _BLOCK_ROWS))
    blocks = [QuantisedTable.quantise(floats(span)) for span in spans]
    scales = np.concatenate([block.scales for block in blocks])
    return QuantisedTable(np.concatenate([block.rows for block in blocks]), scales)


@simd_kernel
def _prefetch_row(table: np.ndarray, rows: np.ndarray, at: int) -> None:
    start = rows[min(at + _AHEAD, len(rows) - 1)] * table.shape[1]
    for offset in range(0, table.shape[1], 64):
        prefetch(table, start + offset)


@simd_kernel
def _row_dots(
    left: np.ndarray, left_rows: np.ndarray, right: np.ndarray, right_rows: np.ndarray
) -> np.ndarray:
    dots = np.empty(len(left_rows), np.float32)
    for pair in range(len(dots)):
        _prefetch_row(right, right_rows, pair)
        floats = left[left_rows[pair]]
        integers = right[right_rows[pair]]
        total = np.float32(0)
        for i in range(len(floats)):
            total += floats[i] * np.float32(integers[i])
        dots[pair] = total
    return dots
