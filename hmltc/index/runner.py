"""Where the tasks of a night run. They are plain functions on Arrow tables, the same here and on Spark."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from itertools import chain
from typing import Protocol, TypeAlias, TypeVar

import numpy as np
import pyarrow as pa
import xxhash

from hmltc.core import machine
from hmltc.core.errors import InputError
from hmltc.core.storage import Location
from hmltc.models.classifier import Classifier

Item = TypeVar("Item")
Result = TypeVar("Result")

GROUP = "group"
Emitted: TypeAlias = tuple[str, pa.Table]
"""A name for a kind of row, and some such rows. Their column `GROUP` says where each goes."""
Grouped: TypeAlias = Mapping[str, pa.Table]
"""A group's rows by their kind, in no set order. A kind of which it got none is left out."""
ModelLoader: TypeAlias = Callable[[], Classifier]
RunnerFor: TypeAlias = Callable[[bool], "TaskRunner"]
"""Is told whether some work is small, and gives the runner for it."""

BUCKET_ROWS = 200_000
_LEAST_BUCKET_ROWS = 50_000  # for which another core is worth a task
_ROWS_HELD = 200_000


class TaskRunner(Protocol):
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

    def model(self, folder: Location, fingerprint: str) -> ModelLoader:
        """A function that gives the model within a task."""


def in_groups(emitted: Iterable[Emitted]) -> Iterator[tuple[int, str, pa.Table]]:
    """The rows of each group and kind, in pieces. Rows gather first, or the pieces of many groups would be tiny."""
    held: dict[str, list[pa.Table]] = {}
    for kind, rows in emitted:
        held.setdefault(kind, []).append(rows)
        if sum(map(len, held[kind])) >= _ROWS_HELD:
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


def bucket_count(rows: int, runner: TaskRunner) -> int:
    return max(1, math.ceil(rows / BUCKET_ROWS), min(runner.cores, rows // _LEAST_BUCKET_ROWS))


def in_buckets(rows: pa.RecordBatch, keys: pa.StringArray, buckets: int) -> pa.Table:
    """The rows, each in the group that a hash of its key chooses."""
    groups = np.zeros(len(rows), np.int32)
    if buckets > 1:
        hashes = map(xxhash.xxh3_64_intdigest, keys.cast(pa.binary()).to_pylist())
        groups = (np.fromiter(hashes, np.uint64, len(keys)) % np.uint64(buckets)).astype(np.int32)
    return pa.table(rows).append_column(GROUP, pa.array(groups))


def one_batch(rows: Grouped, kind: str, schema: pa.Schema) -> pa.RecordBatch:
    """A group's rows of one kind, be there any or none."""
    batches = rows[kind].to_batches() if kind in rows else []
    return pa.concat_batches(batches) if batches else pa.RecordBatch.from_pylist([], schema)


def load_model(folder: Location, fingerprint: str, known_as: Location) -> Classifier:
    classifier = Classifier.load(folder)
    if classifier.fingerprint != fingerprint:
        raise InputError(f"{known_as} was replaced while the job ran. Run it again.")
    return classifier


class InProcessRunner:
    """For work that takes less time than starting Spark would. Arrow and hashing release the GIL, so threads help."""

    cores = 1  # It never spreads work that is in one piece.

    def __init__(self) -> None:
        self._threads = machine.cores()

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
        emitted = self.map(lambda item: list(emit(item)), items)
        for group, kind, rows in in_groups(chain.from_iterable(emitted)):
            pieces[group].append((kind, rows))
        return self.map(lambda group: work(group, joined(pieces[group])), range(groups))

    def model(self, folder: Location, fingerprint: str) -> ModelLoader:
        self._threads = 1  # A scorer need not be safe for threads.
        return cache(partial(load_model, folder, fingerprint, folder))
