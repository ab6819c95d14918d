"""Tasks as plain functions on Arrow tables, which are the same in this process and on Spark."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from typing import Protocol, TypeAlias, TypeVar

import numpy as np
import pyarrow as pa

from hmltc.core import machine

Item = TypeVar("Item")
Result = TypeVar("Result")

GROUP = "group"
Emitted: TypeAlias = tuple[str, pa.Table]
"""A name for a kind of row, and some such rows. Their column `GROUP` says where each goes."""
Grouped: TypeAlias = Mapping[str, pa.Table]
"""A group's rows by their kind, in no set order. A kind of which it got none is left out."""

_ROWS_HELD = 200_000
_BYTES_HELD = 32 << 20


class Tasks(Protocol):
    """Functions and items must pickle. A task may run twice, and only one of its results is taken."""

    @property
    def cores(self) -> int: ...

    def map(self, work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
        """A task for each item."""

    def regroup(
        self,
        emit: Callable[[Item], Iterable[Emitted]],
        items: Sequence[Item],
        work: Callable[[int, Grouped], Result],
        groups: int,
    ) -> list[Result]:
        """A shuffle: `work` is called for each group's number, with the rows that the items gave that group."""


def in_groups(emitted: Iterable[Emitted]) -> Iterator[tuple[int, str, pa.Table]]:
    """The rows of each group and kind, in pieces. Rows gather first, or the pieces of many groups would be tiny."""
    held: dict[str, list[pa.Table]] = {}
    for kind, rows in emitted:
        tables = held.setdefault(kind, [])
        tables.append(rows)
        if sum(map(len, tables)) >= _ROWS_HELD or sum(table.nbytes for table in tables) >= _BYTES_HELD:
            yield from _pieces(kind, held.pop(kind))
    for kind, tables in held.items():
        yield from _pieces(kind, tables)


def _pieces(kind: str, tables: list[pa.Table]) -> Iterator[tuple[int, str, pa.Table]]:
    rows = pa.concat_tables(tables)
    numbers = rows[GROUP].to_numpy()
    order = np.argsort(numbers, kind="stable")
    rows = rows.drop_columns(GROUP).take(order)
    groups, starts, counts = np.unique(numbers[order], return_index=True, return_counts=True)
    for group, start, count in zip(groups.tolist(), starts, counts, strict=True):
        yield group, kind, rows.slice(start, count)


def joined(pieces: Iterable[tuple[str, pa.Table]]) -> Grouped:
    by_kind: dict[str, list[pa.Table]] = {}
    for kind, rows in pieces:
        by_kind.setdefault(kind, []).append(rows)
    return {kind: pa.concat_tables(tables).combine_chunks() for kind, tables in by_kind.items()}


class InProcessTasks:
    """For work that takes less time than starting Spark would. Arrow and hashing release the GIL, so threads help."""

    cores = 1  # It never spreads work that is in one piece.

    def __init__(self, threads: int | None = None) -> None:
        self._threads = threads or machine.cores()

    def map(self, work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
        if self._threads == 1 or len(items) < 3:
            return [work(item) for item in items]
        # The first item makes the lazy imports, which two threads cannot safely make at once.
        first = work(items[0])
        with ThreadPoolExecutor(self._threads) as pool:
            return [first, *pool.map(work, items[1:])]

    def regroup(
        self,
        emit: Callable[[Item], Iterable[Emitted]],
        items: Sequence[Item],
        work: Callable[[int, Grouped], Result],
        groups: int,
    ) -> list[Result]:
        pieces: list[list[tuple[str, pa.Table]]] = [[] for _ in range(groups)]
        for group, kind, rows in chain.from_iterable(
            self.map(lambda item: list(in_groups(emit(item))), items)
        ):
            pieces[group].append((kind, rows))
        return self.map(lambda group: work(group, joined(pieces[group])), range(groups))
