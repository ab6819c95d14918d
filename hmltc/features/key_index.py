"""A hash table from 64-bit keys to their positions, which is built once and asked for batch after batch."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hmltc.core.compiled import aligned_zeros, read_only
from hmltc.features import kernels

_KEYS_PER_BUCKET = 1.5  # on average, which leaves one bucket in fifteen full


def buckets_of(keys: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The table that `kernels.look_up` reads. The keys are distinct hashes, and no value is 0."""
    buckets = aligned_zeros((int(len(keys) / _KEYS_PER_BUCKET) + 1, 2 * kernels.BUCKET_KEYS), np.uint64)
    kernels.fill_buckets(read_only(keys), values, buckets)
    return buckets


@dataclass(frozen=True, eq=False)
class KeyIndex:
    keys: np.ndarray  # signed or unsigned

    def find(self, keys: np.ndarray) -> np.ndarray:
        """The first position of each key, or -1."""
        found = keys.view(np.uint64).copy()
        kernels.look_up(self._buckets, found)
        return found.astype(np.int32) - 1

    def __getstate__(self) -> dict[str, np.ndarray]:
        """A task is sent the keys alone, which are a fifth of the table."""
        return {"keys": self.keys}

    @cached_property
    def _buckets(self) -> np.ndarray:
        distinct, positions = np.unique(self.keys.view(np.uint64), return_index=True)
        return buckets_of(distinct, positions.astype(np.uint64) + 1)
