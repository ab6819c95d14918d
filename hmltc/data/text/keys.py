"""Words as 64-bit numbers. Stored models depend on these: a change to them is a new format version."""

import numpy as np
import pyarrow as pa

from hmltc.data.text.buffers import TextBuffers

MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)  # 2**64 over the golden ratio. It is odd, so it loses no bits.


def word_keys(words: pa.Array) -> np.ndarray:
    """A key for each word, of which none may be empty: the sum of a hash of each byte with its position."""
    if not len(words):
        return np.zeros(0, np.uint64)
    data, bounds = TextBuffers.of(words)
    starts = bounds[:-1] - bounds[0]
    content = data[bounds[0] : bounds[-1]]
    positions = np.arange(len(content)) - np.repeat(starts, np.diff(bounds))
    byte_hashes = scramble((positions << 8 | content).view(np.uint64))
    return np.add.reduceat(byte_hashes, starts) | 1  # Odd, so that the key of a pair of words is even.


def extend_keys(phrases: np.ndarray, words: np.ndarray) -> np.ndarray:
    """The keys of phrases with one more word at their ends: a step of a polynomial hash."""
    return phrases * MULTIPLIER + words


def scramble(values: np.ndarray) -> np.ndarray:
    """The output function of SplitMix64 (Steele, Lea and Flood 2014)."""
    values = (values ^ values >> 30) * np.uint64(0xBF58476D1CE4E5B9)
    values = (values ^ values >> 27) * np.uint64(0x94D049BB133111EB)
    return values ^ values >> 31
