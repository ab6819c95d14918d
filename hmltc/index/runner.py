"""Where the tasks of a night run, how they get the model, and how rows are spread over them."""

import math
from collections.abc import Callable
from functools import cache, partial
from typing import Protocol, TypeAlias

import numpy as np
import pyarrow as pa
import xxhash

from hmltc.core.errors import InputError
from hmltc.core.storage import Location
from hmltc.core.tasks import GROUP, Grouped, InProcessTasks, Tasks
from hmltc.models.classifier import Classifier

ModelLoader: TypeAlias = Callable[[], Classifier]
RunnerFor: TypeAlias = Callable[[bool], "TaskRunner"]
"""Is told whether some work is small, and gives the runner for it."""

BUCKET_ROWS = 200_000
_LEAST_BUCKET_ROWS = 50_000  # for which another core is worth a task


class TaskRunner(Tasks, Protocol):
    def model(self, folder: Location, fingerprint: str) -> ModelLoader:
        """A function that gives the model within a task."""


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


class InProcessRunner(InProcessTasks):
    def model(self, folder: Location, fingerprint: str) -> ModelLoader:
        self._threads = 1  # A scorer need not be safe for threads.
        return cache(partial(load_model, folder, fingerprint, folder))
