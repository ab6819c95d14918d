"""Minibatches from shards in storage, of which a worker holds only a few at a time."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Generic, NamedTuple, TypeVar

import numpy as np
from scipy import sparse

from hmltc.core.compiled import kernel, prefetch
from hmltc.core.storage import Location
from hmltc.features.csr import from_entries, kernel_arrays
from hmltc.models.plan import FitContext

Batch = TypeVar("Batch")

MOST_ENTRIES_HELD = 24_000_000  # Shards with no more are read once.
_WINDOW_ENTRIES = 8_000_000  # Each shard is a random sample, so papers need shuffling only among a few.
_LEAST_STEPS_PER_EPOCH = 128  # when more workers make a step larger


@dataclass(frozen=True)
class Shard:
    file: Location
    papers: int
    entries: int  # of its sparse matrices

    @classmethod
    def listed(cls, folder: Location, stored: Sequence[tuple[str, int, int]]) -> list["Shard"]:
        """From the name, the papers and the entries of each, as a summary in JSON has them."""
        return [cls(folder / name, papers, entries) for name, papers, entries in stored]


Window = Callable[[np.ndarray, np.random.Generator], Batch]
"""Some shards in memory. It gives the batch of these rows of theirs."""


class FitStep(NamedTuple):
    number: int
    steps: int
    rng: np.random.Generator  # of this step and worker alone, so that a fit resumes as it would have gone on

    @property
    def remaining(self) -> float:
        """The fraction of the fit that is still to come, with this step."""
        return 1 - self.number / self.steps


@dataclass(frozen=True)
class Minibatches(Generic[Batch]):
    """Each worker of a fit draws its own. Together they see every paper about once an epoch."""

    shards: Sequence[Shard]
    read: Callable[[Sequence[Shard]], Window[Batch]]
    size: int  # of a batch, for a worker that is alone
    steps: int  # likewise
    seed: int
    context: FitContext

    def __call__(self, done: float = 0) -> Iterator[tuple[FitStep, Batch]]:
        """The steps after this fraction of the fit."""
        workers = self.context.workers
        papers = sum(shard.papers for shard in self.shards)
        # Workers split a step between them, unless the papers are enough for larger steps.
        step_papers = int(np.clip(papers // _LEAST_STEPS_PER_EPOCH, self.size, self.size * workers))
        steps = math.ceil(self.steps * self.size / step_papers)
        first = round(done * steps)

        number = 0
        held: Sequence[Shard] = ()
        window = None
        for shards, batches in self._windows(step_papers):
            for rows in batches:
                if number == steps:
                    return
                if number >= first:
                    if window is None or shards is not held:
                        window = None  # So the last is freed before the next is read.
                        window = self.read(shards)
                        held = shards
                    rng = seeded(self.seed, "step", number, self.context.rank)
                    yield FitStep(number, steps, rng), window(rows, rng)
                number += 1

    def _windows(self, step_papers: int) -> Iterator[tuple[Sequence[Shard], list[np.ndarray]]]:
        """Endlessly, the shards that this worker is to hold, and their rows in each of its batches."""
        rank = self.context.rank
        workers = self.context.workers
        is_small = sum(shard.entries for shard in self.shards) <= MOST_ENTRIES_HELD
        for epoch in count():
            rng = seeded(self.seed, "epoch", epoch)
            if is_small:
                batches = _shuffled(self.shards, step_papers, rng)
                yield self.shards, [_share(rows, rank, workers) for rows in batches]
                continue
            own = _share(rng.permutation(len(self.shards)), rank, workers)
            windows = math.ceil(sum(self.shards[number].entries for number in own) / _WINDOW_ENTRIES)
            for numbers in np.array_split(own, np.clip(windows, 1, len(own))):
                shards = [self.shards[number] for number in numbers]
                yield shards, _shuffled(shards, step_papers / workers, rng)


def batch_papers(papers: int) -> int:
    """The size of a batch. Few papers get small steps."""
    return int(np.clip(papers // 64, 16, 512))


def seeded(seed: int, purpose: str, *numbers: int) -> np.random.Generator:
    """Random numbers of their own for each purpose. They come from NumPy, so that runs repeat on any device."""
    return np.random.default_rng([seed, *numbers, *purpose.encode()])


def _shuffled(shards: Sequence[Shard], size: float, rng: np.random.Generator) -> list[np.ndarray]:
    papers = sum(shard.papers for shard in shards)
    return np.array_split(rng.permutation(papers), min(papers, math.ceil(papers / size)))


def _share(items: np.ndarray, rank: int, workers: int) -> np.ndarray:
    """No worker goes empty, since the others wait for it at each step."""
    return np.resize(items, max(len(items), workers))[rank::workers]


def rows_with_dropout(
    matrix: sparse.csr_array,
    rows: np.ndarray,
    fraction: float,
    rng: np.random.Generator,
    widths: np.ndarray | None = None,
) -> sparse.csr_array:
    """These rows, without a random fraction of their entries. Each is also cut to its own of `widths`."""
    room = int((matrix.indptr[rows + 1] - matrix.indptr[rows]).sum())
    is_kept = rng.integers(1 << 16, size=room, dtype=np.uint16) >= int(fraction * (1 << 16))
    if widths is None:
        widths = np.full(len(rows), matrix.shape[1])
    entries = _gather(*kernel_arrays(matrix), rows.astype(np.int64), widths.astype(np.int64), is_kept)
    return from_entries(*entries, matrix.shape[1])


@kernel
def _gather(
    values: np.ndarray,
    columns: np.ndarray,
    starts: np.ndarray,
    rows: np.ndarray,
    widths: np.ndarray,
    is_kept: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    kept_values = np.empty(len(is_kept), np.float32)
    kept_columns = np.empty(len(is_kept), np.int32)
    kept_starts = np.zeros(len(rows) + 1, np.int32)
    seen = written = np.uint64(0)
    for place, row in enumerate(rows):
        later = starts[rows[min(place + 2, len(rows) - 1)]]
        prefetch(values, later)
        prefetch(columns, later)
        for entry in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            kept_values[written] = values[entry]
            kept_columns[written] = columns[entry]
            written += np.uint64(is_kept[seen] & (columns[entry] < widths[place]))
            seen += np.uint64(1)
        kept_starts[place + 1] = written
    return kept_values[:written], kept_columns[:written], kept_starts
