"""The nearest rows of a table of vectors, and the votes of nearest training papers for their topics."""

import numpy as np
from scipy import sparse

from hmltc.features.csr import row_entries
from hmltc.features.quantised import QuantisedTable
from hmltc.features.topk import dense_top_k
from hmltc.features.weighting import row_softmax

_QUERIES_AT_ONCE = 256
_FLOATS_AT_ONCE = 8_000_000  # of the table


def nearest_rows(
    queries: np.ndarray, table: np.ndarray | QuantisedTable, k: int, *, exclude_self: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """An exact search: each query's `k` greatest dot products with the table's rows, and those rows, rising.

    A small table gives fewer. With `exclude_self`, the queries are the table, and none finds itself.
    """
    size, width = table.shape
    k = max(0, min(k, size - exclude_self))
    products = np.zeros((len(queries), k), np.float32)
    rows = np.zeros((len(queries), k), np.int32)
    step = max(k + 1, _FLOATS_AT_ONCE // width)
    for first_row in range(0, size, step):
        block = table[first_row : first_row + step]
        for first in range(0, len(queries), _QUERIES_AT_ONCE):
            own = slice(first, first + _QUERIES_AT_ONCE)
            scores = queries[own].astype(np.float32, copy=False) @ block.T
            if exclude_self:
                shift = first - first_row
                np.fill_diagonal(scores[max(0, -shift) :, max(0, shift) :], -np.inf)
            best, columns = dense_top_k(scores, k)
            if first_row:
                best, kept = dense_top_k(np.hstack([products[own], best]), k)
                columns = np.take_along_axis(np.hstack([rows[own], first_row + columns]), kept, axis=1)
            products[own] = best
            rows[own] = columns
    return products, rows


def knn_votes(nearest: sparse.csr_array, labels: sparse.csr_array, sharpness: float) -> sparse.csr_array:
    """Papers × topics: each topic's share of the votes, which are a softmax of the neighbours' similarities.

    `nearest` is papers × training papers, and `labels` is training papers × topics.
    """
    return row_softmax(nearest, sharpness) @ labels


def neighbours_by_topic(
    nearest: sparse.csr_array, labels: sparse.csr_array, paper: int, topics: np.ndarray
) -> list[np.ndarray]:
    """For each of these topics, the paper's neighbours that have it, nearest first."""
    rows, similarities = row_entries(nearest, paper)
    rows = rows[np.argsort(-similarities, kind="stable")]
    has_topic = labels[rows][:, topics].toarray() >= 0.5
    return [rows[mask] for mask in has_topic.T]
