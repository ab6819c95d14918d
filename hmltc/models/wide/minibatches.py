"""The options, the schedule and the input dropout of the sources that learn by gradient descent."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from hmltc.core.storage import Location
from hmltc.features.csr import from_entries


@dataclass(frozen=True)
class LearningOptions:
    """For the sources that learn by gradient descent."""

    seed: int
    width: int
    epochs: float | None
    device: str = "cpu"
    report: Callable[[float], None] = lambda fraction: None
    checkpoint: Location | None = None  # where to leave what a later fit can start from
    warm_start: Location | None = None  # the checkpoint of a fit on all papers but the first `new_papers`
    new_papers: int = 0


def minibatches(papers: int, epochs: float, rng: np.random.Generator) -> Iterator[tuple[np.ndarray, float]]:
    """Each step's papers, with the fraction of training that is still to come. Few papers get small steps."""
    per_epoch = math.ceil(papers / np.clip(papers // 64, 16, 512))
    steps = math.ceil(epochs * per_epoch)
    for step in range(steps):
        if step % per_epoch == 0:
            batches = np.array_split(rng.permutation(papers), per_epoch)
        yield batches[step % per_epoch], 1 - step / steps


def dropout(vectors: sparse.csr_array, fraction: float, rng: np.random.Generator) -> sparse.csr_array:
    kept = rng.random(vectors.nnz, np.float32) >= fraction
    starts = np.append(0, kept.cumsum())[vectors.indptr]
    return from_entries(vectors.data[kept], vectors.indices[kept], starts, vectors.shape[1])
