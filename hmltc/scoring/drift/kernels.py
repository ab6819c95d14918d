"""Compiled passes over a batch's words and scores. They run beside `fast`, so a word may cost nanoseconds.

`cells` is a hash table with linear probing, kept small enough for the CPU's cache. A cell's high half is 16
bits of a key that its slot does not depend on, and its low half is an int16. An empty cell is 0. So about one
absent key in 100,000 is taken for another. Indices are unsigned, which spares Numba a test for a negative one.

`features.key_index` is exact, and its table several times larger. Stored models' results also depend on these cells.
"""

import numpy as np

from hmltc.core.compiled import kernel, prefetch

_ZERO = np.uint64(0)
_ONE = np.uint64(1)
_HALF = np.uint64(32)
_TAG = np.uint64(0xFFFF0000)


@kernel
def fill_cells(keys: np.ndarray, values: np.ndarray, cells: np.ndarray) -> None:
    mask = np.uint64(len(cells) - 1)
    for entry in range(len(keys)):
        slot = keys[entry] >> _HALF & mask
        while cells[slot]:
            slot = (slot + _ONE) & mask
        cells[slot] = keys[entry] & _TAG | np.uint64(np.uint16(values[entry]))


@kernel
def sum_words(
    terms: np.ndarray,
    text_starts: np.ndarray,
    first_texts: np.ndarray,
    cells: np.ndarray,
    words: np.ndarray,
    odd: np.ndarray,
    totals: np.ndarray,
) -> None:
    """For each paper of some `Terms`, count its words and those with an odd value, and sum their values."""
    mask = np.uint64(len(cells) - 1)
    for paper in range(len(words)):
        count = 0
        odd_count = 0
        total = 0
        for text in range(first_texts[paper], first_texts[paper + 1]):
            start = text_starts[text]
            # A text's n words come before its n - 1 pairs.
            own = terms[start : start + (text_starts[text + 1] - start + 1) // 2]
            count += len(own)
            for position in range(len(own)):
                prefetch(cells, np.int64(own[position] >> _HALF & mask))
            for position in range(len(own)):
                key = own[position]
                slot = key >> _HALF & mask
                cell = np.uint64(cells[slot])
                while (cell != _ZERO) & ((cell ^ key) & _TAG != _ZERO):
                    slot = (slot + _ONE) & mask
                    cell = np.uint64(cells[slot])
                value = int(np.int16(cell))
                odd_count += value & 1
                total += value
        words[paper] = count
        odd[paper] = odd_count
        totals[paper] = total


@kernel
def best_places(
    rank_scores: np.ndarray, columns: np.ndarray, starts: np.ndarray, scores: np.ndarray, topics: np.ndarray
) -> None:
    """Each row's highest rank score and its column; or 0 and -1 if none is above 0."""
    for paper in range(len(scores)):
        best = np.float32(0)
        topic = -1
        for entry in range(np.uint64(starts[paper]), np.uint64(starts[paper + 1])):
            if rank_scores[entry] > best:
                best = rank_scores[entry]
                topic = columns[entry]
        scores[paper] = best
        topics[paper] = topic
