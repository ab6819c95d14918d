"""Sums over a whole corpus. Tasks sum their own papers, and a shuffle by key brings their sums together."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
from scipy import sparse

from hmltc.core.arrays import load_arrays, save_arrays, sparse_arrays
from hmltc.core.storage import Location
from hmltc.core.tasks import GROUP, Emitted, Grouped, Item, Tasks
from hmltc.features.csr import from_entries, from_lists, row_maxima, to_lists
from hmltc.features.topk import sparse_matmul_topk

ENTRY_BYTES = 8  # of a sparse matrix
KEY_BYTES = 32  # of a key, with its slots in a hash table
_WORDS_PER_GROUP = 5_000_000
_KEYS_HELD = 4_000_000


def group_count(words: float) -> int:
    """Into how many groups to shuffle what so many words give, so that each is small."""
    return max(1, math.ceil(words / _WORDS_PER_GROUP))


class KeyCounts(NamedTuple):
    """The commonest keys first, and of equally common ones the lowest."""

    keys: np.ndarray
    counts: np.ndarray

    @classmethod
    def commonest(cls, keys: np.ndarray, counts: np.ndarray, most: int) -> Self:
        order = np.lexsort((keys, -counts))[:most]
        return cls(keys[order], counts[order])


def count_keys(
    tasks: Tasks,
    parts: Sequence[Item],
    keys_of: Callable[[Item], Iterable[tuple[str, np.ndarray]]],
    groups: int,
    least: int,
    most: int,
) -> Callable[[str], KeyCounts]:
    """For each kind of key, the `most` commonest of those that occur `least` times. The keys are hashes.

    `keys_of` gives a part's keys a batch at a time, each array with its kind.
    """
    # Hashes spread evenly, so each group holds little more than its share of the commonest keys.
    most_per_group = int(1.1 * most / groups) + 1000
    emit = partial(_emit_counts, keys_of, groups)
    results = tasks.regroup(emit, parts, partial(_add_counts, least, most_per_group), groups)

    def of_kind(kind: str) -> KeyCounts:
        nothing = KeyCounts(np.zeros(0, np.uint64), np.zeros(0, np.int64))
        found = zip(*(result.get(kind, nothing) for result in results), strict=True)
        keys, counts = map(np.concatenate, found)
        return KeyCounts.commonest(keys, counts, most)

    return of_kind


def _emit_counts(
    keys_of: Callable[[Item], Iterable[tuple[str, np.ndarray]]], groups: int, part: Item
) -> Iterator[Emitted]:
    held: dict[str, list[np.ndarray]] = {}

    def counted(kind: str) -> Emitted:
        keys, counts = np.unique(np.concatenate(held.pop(kind)), return_counts=True)
        return kind, pa.table({"key": keys, "count": counts.astype(np.int32), GROUP: _group(keys, groups)})

    for kind, keys in keys_of(part):
        held.setdefault(kind, []).append(keys)
        if sum(map(len, held[kind])) >= _KEYS_HELD:
            yield counted(kind)
    yield from map(counted, list(held))


def _add_counts(least: int, most: int, group: int, grouped: Grouped) -> Mapping[str, KeyCounts]:
    found = {}
    for kind, rows in grouped.items():
        sums = rows.group_by("key", use_threads=False).aggregate([("count", "sum")])
        counts = sums["count_sum"].to_numpy()
        is_common = counts >= least
        found[kind] = KeyCounts.commonest(sums["key"].to_numpy()[is_common], counts[is_common], most)
    return found


def _group(keys: np.ndarray, groups: int) -> np.ndarray:
    """The lowest bit of a key may tell a word from a pair, so it has no say. NumPy sorts short integers by radix."""
    return ((keys >> np.uint64(1)) % np.uint64(groups)).astype(np.min_scalar_type(groups))


class KeyedRows(NamedTuple):
    """Rows of positive numbers, each under a key, such as a topic's number or an author's hash."""

    keys: np.ndarray
    rows: sparse.csr_array

    @classmethod
    def of(cls, matrix: sparse.csr_array) -> Self:
        """The rows that are not empty, under their numbers."""
        filled = np.flatnonzero(np.diff(matrix.indptr))
        starts = np.append(matrix.indptr[filled], matrix.nnz)
        return cls(
            filled.astype(np.uint64), from_entries(matrix.data, matrix.indices, starts, matrix.shape[1])
        )

    @classmethod
    def empty(cls, width: int) -> Self:
        return cls.of(sparse.csr_array((0, width), dtype=np.float32))

    @classmethod
    def load(cls, file: Location, width: int) -> Self:
        stored = load_arrays(file)
        return cls(stored["keys"], from_entries(stored["data"], stored["indices"], stored["indptr"], width))

    def save(self, file: Location) -> None:
        save_arrays(file, {"keys": self.keys} | sparse_arrays(self.rows))

    @classmethod
    def concat(cls, parts: Sequence[Self]) -> Self:
        keys, rows = zip(*parts, strict=True)
        return cls(np.concatenate(keys), sparse.vstack(rows, "csr"))

    @classmethod
    def from_table(cls, table: pa.Table, width: int | None = None) -> Self:
        return cls(table["key"].to_numpy(), from_lists(table["values"], table["columns"], width))

    def to_table(self, groups: int = 1) -> pa.Table:
        values, columns = to_lists(self.rows)
        return pa.table(
            {"key": self.keys, "values": values, "columns": columns, GROUP: _group(self.keys, groups)}
        )

    def by_number(self, height: int) -> sparse.csr_array:
        """The inverse of `of`."""
        order = np.argsort(self.keys)
        rows = self.rows[order]
        starts = rows.indptr[np.searchsorted(self.keys[order], np.arange(height + 1, dtype=np.uint64))]
        return from_entries(rows.data, rows.indices, starts, rows.shape[1])

    def summed(self, per_row: int, is_used: np.ndarray | None = None) -> Self:
        """A row for each key: the greatest entries of the sum of its rows, or of those that `is_used` marks."""
        used = np.arange(len(self.keys)) if is_used is None else np.flatnonzero(is_used)
        used = used[np.argsort(self.keys[used], kind="stable")]
        keys, starts = np.unique(self.keys[used], return_index=True)
        adding = from_entries(np.ones(len(used)), used, np.append(starts, len(used)), len(self.keys))
        return type(self)(keys, sparse_matmul_topk(adding, self.rows, per_row))

    def commonest(self, max_bytes: float) -> Self:
        """The rows with the greatest entries first, and only as many as have room."""
        order = np.lexsort((self.keys, -row_maxima(self.rows, self.rows.data)))
        sizes = KEY_BYTES + ENTRY_BYTES * np.diff(self.rows.indptr)[order].astype(np.int64)
        kept = order[: np.searchsorted(sizes.cumsum(), max_bytes)]
        return type(self)(self.keys[kept], self.rows[kept])
