"""64-bit keys of words, of their parts and of phrases, and a table that finds them.

These are `wide`'s keys, and `data.text.keys` has those of the other recipes. Stored models hold keys and not
words, so neither hash can change or give way to the other.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa

from hmltc.core.compiled import kernel, read_only
from hmltc.data.text.buffers import TextBuffers

_ODD = np.uint64(0x9E3779B97F4A7C15)
FNV_START = np.uint64(0xCBF29CE484222325)
_FNV_PRIME = np.uint64(0x100000001B3)
LONGEST_WORD = 48  # in bytes; what is longer is a formula or an address, and is not taken apart


@dataclass(frozen=True)
class KeyTable:
    """Keys numbered from 0, under open addressing. Plain arrays, so that it can be mapped from disk.

    `key_index` has a quicker table, for keys that a process holds in its own memory.
    """

    slots: np.ndarray  # the number of the key in each slot, or -1
    keys: np.ndarray

    @classmethod
    def of(cls, keys: np.ndarray) -> Self:
        """The keys must be distinct."""
        size = 1 << (2 * len(keys) + 1).bit_length()
        return cls(_fill_slots(read_only(keys), size), keys)

    def __len__(self) -> int:
        return len(self.keys)

    def find(self, keys: np.ndarray) -> np.ndarray:
        """The number of each key, or -1."""
        return _find(read_only(self.slots), read_only(self.keys), read_only(keys))


def key_of_words(words: pa.Array) -> np.ndarray:
    return _word_keys(*TextBuffers.of(words))


def extend(phrases: np.ndarray, words: np.ndarray) -> np.ndarray:
    """The keys of phrases that are one word longer. A phrase of one word has that word's key."""
    return (phrases ^ phrases >> np.uint64(29)) * _ODD + words


def character_grams(words: pa.Array, length: int, buckets: int) -> tuple[np.ndarray, np.ndarray]:
    """The bucket of each n-gram of each word with a space at either end, and where each word's start."""
    return _grams(*TextBuffers.of(words), length, buckets)


@kernel
def extend_one(phrase: np.uint64, word: np.uint64) -> np.uint64:
    """`extend`, for kernels."""
    return (phrase ^ phrase >> np.uint64(29)) * _ODD + word


@kernel
def add_byte(key: np.uint64, byte: int) -> np.uint64:
    """A step of FNV-1a."""
    return (key ^ np.uint64(byte)) * _FNV_PRIME


@kernel
def first_slot(key: np.uint64, size: int) -> int:
    return np.int64((key * _ODD) >> np.uint64(32)) & (size - 1)  # type: ignore[return-value]


@kernel
def find_one(table: tuple[np.ndarray, np.ndarray], key: np.uint64) -> int:
    """`KeyTable.find`, for kernels, which have its slots and keys."""
    slots, known = table
    slot = first_slot(key, len(slots))
    while slots[slot] >= 0 and known[slots[slot]] != key:
        slot = (slot + 1) & (len(slots) - 1)
    return slots[slot]


@kernel
def _word_keys(data: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    keys = np.empty(len(bounds) - 1, np.uint64)
    for word in range(len(keys)):
        key = FNV_START
        for position in range(np.uint64(bounds[word]), np.uint64(bounds[word + 1])):
            key = add_byte(key, data[position])
        keys[word] = key
    return keys


@kernel
def _grams(data: np.ndarray, bounds: np.ndarray, length: int, buckets: int) -> tuple[np.ndarray, np.ndarray]:
    found = np.empty(bounds[-1] - bounds[0] + len(bounds), np.int32)
    starts = np.zeros(len(bounds), np.int32)
    characters = np.empty(LONGEST_WORD + 2, np.uint64)
    written = 0
    for word in range(len(bounds) - 1):
        characters[0] = 32
        size = 1
        for position in range(bounds[word], min(bounds[word + 1], bounds[word] + LONGEST_WORD)):
            byte = np.uint64(data[position])
            if data[position] & 0xC0 == 0x80:  # It continues a character of UTF-8.
                characters[size - 1] = characters[size - 1] << np.uint64(8) | byte
            else:
                characters[size] = byte
                size += 1
        characters[size] = 32
        size += 1
        for first in range(max(1, size - length + 1)):
            key = FNV_START
            for position in range(first, min(first + length, size)):
                key = add_byte(key, characters[position])
            found[written] = first_slot(key, buckets)
            written += 1
        starts[word + 1] = written
    return found[:written], starts


@kernel
def _fill_slots(keys: np.ndarray, size: int) -> np.ndarray:
    slots = np.full(size, -1, np.int32)
    for number in range(len(keys)):
        slot = first_slot(keys[number], size)
        while slots[slot] >= 0:
            slot = (slot + 1) & (size - 1)
        slots[slot] = number
    return slots


@kernel
def _find(slots: np.ndarray, known: np.ndarray, keys: np.ndarray) -> np.ndarray:
    found = np.empty(len(keys), np.int32)
    # The first probes have a loop of their own, with no branch, so that their cache misses overlap.
    for i in range(len(keys)):
        found[i] = slots[first_slot(keys[i], len(slots))]
    for i in range(len(keys)):
        slot = first_slot(keys[i], len(slots))
        while found[i] >= 0 and known[found[i]] != keys[i]:
            slot = (slot + 1) & (len(slots) - 1)
            found[i] = slots[slot]
    return found
