"""The papers that a fit learns from, as batches: token ids for a network, or stored features for a top."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor

from hmltc.core.arrays import load_arrays
from hmltc.core.storage import Location
from hmltc.models.plan import FitContext
from hmltc.models.scihtc.data import TrainingData
from hmltc.models.scihtc.shards import TokenShards, targets
from hmltc.models.scihtc.tokens import NO_TAG, InputLayout, padded

_DEV_BATCH_FEATURES = 4096


@dataclass(frozen=True)
class TensorBatch:
    inputs: tuple[Tensor, ...]  # the arguments of the network's `forward`
    targets: Tensor
    tags: Tensor | None = None  # for each token, whether it is part of a keyword


class Dataset(Protocol):
    """One worker's papers."""

    outputs: int
    steps: int  # in an epoch; the same on every worker
    has_dev: bool

    def train(self, rng: np.random.Generator) -> Iterator[tuple[TensorBatch | None, int]]:
        """For each step, this worker's papers if it has any, and how many all workers have together."""

    def dev(self) -> Iterator[TensorBatch]: ...


def step_sizes(papers: list[int], batch_size: int) -> np.ndarray:
    """Workers × steps: each worker spreads its papers, however many, over the same number of steps."""
    steps = math.ceil(sum(papers) / batch_size)
    boundaries = np.outer(papers, np.arange(steps + 1)) // steps
    return np.diff(boundaries, axis=1)


class TextDataset:
    """Token ids, streamed from this worker's shards."""

    def __init__(self, data: TrainingData, columns: list[int], batch_size: int, context: FitContext) -> None:
        papers_per_worker = [
            len(data.train.for_worker(rank, context.workers)) for rank in range(context.workers)
        ]
        sizes = step_sizes(papers_per_worker, batch_size)
        self._data = data
        self._columns = columns
        self._batch_size = batch_size
        self._train = data.train.for_worker(context.rank, context.workers)
        self._dev = data.dev.for_worker(context.rank, context.workers)
        self._own_sizes = sizes[context.rank].tolist()
        self._total_sizes = sizes.sum(axis=0).tolist()
        self.outputs = len(columns)
        self.steps = len(self._own_sizes)
        self.has_dev = len(data.dev) > 0

    def train(self, rng: np.random.Generator) -> Iterator[tuple[TensorBatch | None, int]]:
        tables = self._train.shuffled(self._own_sizes, rng)
        for table, total in zip(tables, self._total_sizes, strict=True):
            batch = self._batch(table, self._data.training_layout) if len(table) else None
            yield batch, total

    def dev(self) -> Iterator[TensorBatch]:
        for table in self._dev.tables():
            for start in range(0, len(table), self._batch_size):
                yield self._batch(table.slice(start, self._batch_size), self._data.layout)

    def _batch(self, table: pa.Table, layout: InputLayout) -> TensorBatch:
        rows = layout.arrange(table)
        ids, mask = padded([row.ids for row in rows])
        tags, _ = padded([row.tags for row in rows], NO_TAG)
        truth = targets(table, self._data.taxonomy)[:, self._columns].toarray()
        return TensorBatch(
            inputs=(torch.from_numpy(ids), torch.from_numpy(mask)),
            targets=torch.from_numpy(truth).float(),
            tags=torch.from_numpy(tags),
        )


@dataclass(frozen=True)
class _TrunkOutputs:
    features: Tensor
    logits: Tensor  # for one topic
    truth: Tensor

    def __len__(self) -> int:
        return len(self.truth)

    def batch(self, rows: Tensor) -> TensorBatch:
        return TensorBatch((self.features[rows], self.logits[rows]), self.truth[rows])


class FeatureDataset:
    """What the trunk gave for every paper, in memory, with the targets of one topic."""

    def __init__(self, data: TrainingData, folder: Location, column: int, batch_size: int) -> None:
        output = data.columns.index(column)
        self._train = _read_features(folder, data.train, output)
        self._dev = _read_features(folder, data.dev, output) if len(data.dev) else None
        self.width = self._train.features.shape[1]
        self.outputs = 1
        self.steps = math.ceil(len(data.train) / batch_size)
        self.has_dev = self._dev is not None

    def train(self, rng: np.random.Generator) -> Iterator[tuple[TensorBatch | None, int]]:
        order = torch.from_numpy(rng.permutation(len(self._train)))
        for rows in order.tensor_split(self.steps):
            yield self._train.batch(rows), len(rows)

    def dev(self) -> Iterator[TensorBatch]:
        if self._dev is not None:
            for rows in torch.arange(len(self._dev)).split(_DEV_BATCH_FEATURES):
                yield self._dev.batch(rows)


def features_file(folder: Location, shards: TokenShards, name: str) -> Location:
    return folder / shards.folder.name / f"{name}.safetensors"


def _read_features(folder: Location, shards: TokenShards, output: int) -> _TrunkOutputs:
    features = []
    logits = []
    truth = []
    for name in shards.sizes:
        stored = load_arrays(features_file(folder, shards, name))
        features.append(stored["features"])
        logits.append(stored["logits"][:, output].copy())  # A view would keep all topics' logits alive.
        truth.append(stored["truth"][:, [output]].astype(np.float32))
    return _TrunkOutputs(
        features=torch.from_numpy(np.concatenate(features)),
        logits=torch.from_numpy(np.concatenate(logits)),
        truth=torch.from_numpy(np.concatenate(truth)),
    )
