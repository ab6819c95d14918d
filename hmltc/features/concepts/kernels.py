"""Compiled loops over the words of a batch: listing their runs, and counting what is true of each."""

import numpy as np

from hmltc.core.compiled import kernel, prefetch

_ROWS_AHEAD = 16
_FNV_PRIME = np.uint64(0x100000001B3)


@kernel
def list_spans(
    word_keys: np.ndarray,
    is_content: np.ndarray,
    is_joined: np.ndarray,
    max_words: int,
    multiplier: np.uint64,
    firsts: np.ndarray,
    lengths: np.ndarray,
    keys: np.ndarray,
) -> int:
    """Fill in the runs of joined words that have a content word at each end, in reading order, and count them.

    A run's key is that of `keys.extend_keys`. The last word must not be joined.
    """
    written = 0
    for first in range(len(word_keys)):
        if not is_content[first]:
            continue
        key = np.uint64(0)
        for last in range(first, first + max_words):
            key = key * multiplier + word_keys[last]
            # Every run is written, and only a complete one is kept: that cannot be predicted.
            firsts[written] = first
            lengths[written] = last - first + 1
            keys[written] = key
            written += is_content[last]
            if not is_joined[last]:
                break
    return written


@kernel
def spelling_keys(
    codes: np.ndarray,
    written_keys: np.ndarray,
    gaps: np.ndarray,
    firsts: np.ndarray,
    lengths: np.ndarray,
    multiplier: np.uint64,
    keys: np.ndarray,
) -> None:
    """A key for each span as it is written, from those of its words and from what stands between them."""
    for span in range(len(firsts)):
        first = firsts[span]
        key = written_keys[codes[first]]
        for word in range(first + 1, first + lengths[span]):
            key = ((key ^ np.uint64(gaps[word - 1])) * _FNV_PRIME) * multiplier + written_keys[codes[word]]
        keys[span] = key


@kernel
def count_bits(rows: np.ndarray, flags: np.ndarray, counts: np.ndarray) -> None:
    """Add bit `i` of each entry of `flags` to column `i` of its row of `counts`."""
    width = counts.shape[1]
    for entry in range(len(rows)):
        prefetch(counts, np.int64(rows[min(entry + _ROWS_AHEAD, len(rows) - 1)]) * width)
        row = counts[rows[entry]]
        bits = np.int32(flags[entry])
        for bit in range(width):
            row[bit] += bits >> bit & 1
