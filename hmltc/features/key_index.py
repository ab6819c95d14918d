"""A hash table from 64-bit keys to their positions, which is built once and asked for batch after batch.

A look-up reads one cache line, at 43 bytes a key of a process's own memory. `hashing.KeyTable` reads two, but
is stored with its model, in a layout that cannot change, and is shared by all workers that map it from disk.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hmltc.core.compiled import aligned_zeros, kernel, prefetch, read_only

BUCKET_KEYS = 4  # A bucket is these keys and then their values, which makes one cache line.
_BUCKET_CELLS = 2 * BUCKET_KEYS
_KEYS_PER_BUCKET = 1.5  # on average, which leaves one bucket in fifteen full
_KEYS_AHEAD = 24
# Unsigned numbers spare Numba a test for a negative index.
_ZERO = np.uint64(0)
_ONE = np.uint64(1)
_HALF = np.uint64(32)
_MIXER = np.uint64(0xBF58476D1CE4E5B9)


def buckets_of(keys: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The table that `look_up` reads. The keys are distinct hashes, and no value is 0."""
    buckets = aligned_zeros((int(len(keys) / _KEYS_PER_BUCKET) + 1, _BUCKET_CELLS), np.uint64)
    _fill_buckets(read_only(keys), values, buckets)
    return buckets


@dataclass(frozen=True, eq=False)
class KeyIndex:
    keys: np.ndarray  # signed or unsigned

    def find(self, keys: np.ndarray) -> np.ndarray:
        """The first position of each key, or -1."""
        found = keys.view(np.uint64).copy()
        look_up(self._buckets, found)
        return found.astype(np.int32) - 1

    def __getstate__(self) -> dict[str, np.ndarray]:
        """A task is sent the keys alone, which are a fifth of the table."""
        return {"keys": self.keys}

    @cached_property
    def _buckets(self) -> np.ndarray:
        distinct, positions = np.unique(self.keys.view(np.uint64), return_index=True)
        return buckets_of(distinct, positions.astype(np.uint64) + 1)


@kernel
def _home(key: np.uint64, buckets: np.ndarray) -> np.uint64:
    """The first bucket to try. Keys are hashes, but a table that took the lowest among ties is not uniform."""
    return (key * _MIXER >> _HALF) * np.uint64(len(buckets)) >> _HALF


@kernel
def _fill_buckets(keys: np.ndarray, values: np.ndarray, buckets: np.ndarray) -> None:
    """No value is 0. A key whose bucket is full goes to the next one."""
    for number in range(len(keys)):
        bucket = np.int64(_home(keys[number], buckets))
        while buckets[bucket, _BUCKET_CELLS - 1]:
            bucket = (bucket + 1) % len(buckets)
        cell = 0
        while buckets[bucket, BUCKET_KEYS + cell]:
            cell += 1
        buckets[bucket, cell] = keys[number]
        buckets[bucket, BUCKET_KEYS + cell] = values[number]


@kernel
def look_up(buckets: np.ndarray, keys: np.ndarray) -> None:
    """Replace each key by its value, or by 0."""
    last = np.uint64(len(keys) - 1)
    for position in range(len(keys)):
        ahead = keys[min(np.uint64(position + _KEYS_AHEAD), last)]
        prefetch(buckets, np.int64(_home(ahead, buckets)) * _BUCKET_CELLS)
        key = keys[position]
        bucket = _home(key, buckets)
        while True:
            # Without a branch, since whether a key is known cannot be predicted.
            value = _ZERO
            for cell in range(BUCKET_KEYS):
                value |= buckets[bucket, BUCKET_KEYS + cell] & _ZERO - np.uint64(buckets[bucket, cell] == key)
            if value | np.uint64(buckets[bucket, _BUCKET_CELLS - 1] == _ZERO):
                break
            bucket = (bucket + _ONE) % np.uint64(len(buckets))
        keys[position] = value
