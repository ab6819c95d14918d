"""Compiled steps from the keys of words to TF-IDF vectors, and from those to sums of int8 rows.

Indices are unsigned where it matters, which spares Numba a test for a negative one.
"""

import numpy as np

from hmltc.core.compiled import kernel, prefetch, simd_kernel
from hmltc.core.simd import LANES, add_scaled, store_floats, zero_floats

_MIN_SLOTS = 4096
_ROWS_AHEAD = np.uint64(64)
_ZERO = np.uint64(0)
_ONE = np.uint64(1)
_HALF = np.uint64(32)


def empty_slots(most_keys: int) -> np.ndarray:
    """A hash table in which this many keys seldom collide."""
    return np.zeros(max(_MIN_SLOTS, 2 << int(most_keys).bit_length()), np.uint32)


@kernel
def add_pairs(
    words: np.ndarray,
    word_starts: np.ndarray,
    order: np.ndarray,
    multiplier: np.uint64,
    terms: np.ndarray,
    starts: np.ndarray,
) -> None:
    """Fill `terms` text by text in `order`: the keys of its words, then of its pairs as `keys.extend_keys` has them."""
    for position, text in enumerate(order):
        own = words[word_starts[text] : word_starts[text + 1]]
        singles = terms[starts[position] :]
        pairs = singles[len(own) :]
        for word in range(len(own)):
            singles[word] = own[word]
        for word in range(len(own) - 1):
            pairs[word] = own[word] * multiplier + own[word + 1]


@kernel
def mark_firsts(keys: np.ndarray, starts: np.ndarray, slots: np.ndarray, is_first: np.ndarray) -> None:
    """Mark each key's first occurrence in each run. `slots` is a zeroed hash table of positions plus 1."""
    mask = np.uint64(len(slots) - 1)
    for run in range(len(starts) - 1):
        start = np.uint64(starts[run])
        for position in range(start, np.uint64(starts[run + 1])):
            slot = keys[position] >> _HALF & mask
            while slots[slot] > start and keys[slots[slot] - _ONE] != keys[position]:
                slot = (slot + _ONE) & mask
            is_first[position] = slots[slot] <= start
            slots[slot] = position + _ONE


@simd_kernel
def tf_idf(
    found: np.ndarray,
    text_starts: np.ndarray,
    first_texts: np.ndarray,
    sublinear: np.ndarray,
    entry_in: np.ndarray,
    counts: np.ndarray,
    values: np.ndarray,
    columns: np.ndarray,
    starts: np.ndarray,
) -> None:
    """Fill the CSR arrays of vectors of unit length, with each paper's terms in the order of first appearance.

    `found` has, for each occurrence, 0 or the bits of the term's weight above its column plus 1. A paper's
    last text counts once and its others twice. `sublinear` has the factor for each count. `entry_in` is a
    zeroed hash table from a paper's terms to their entries plus 1, and `counts` is zeroed too.
    """
    mask = np.uint64(len(entry_in) - 1)
    weight_bits = values.view(np.uint32)
    written = _ZERO
    for paper in range(len(first_texts) - 1):
        first = written
        for text in range(first_texts[paper], first_texts[paper + 1]):
            step = 1 if text == first_texts[paper + 1] - 1 else 2
            own = found[text_starts[text] : text_starts[text + 1]]
            known = _ZERO
            for occurrence in range(len(own)):
                value = own[occurrence]
                own[known] = value
                known += np.uint64(value != _ZERO)
            for occurrence in range(np.int64(known)):
                value = own[occurrence]
                column = np.int32(value - _ONE)
                slot = value & mask
                while True:
                    # Whether a term is new cannot be predicted. Only a collision, which is rare, branches.
                    held = np.uint64(entry_in[slot])
                    is_new = np.uint64(held <= first)
                    entry = held - _ONE + ((written + _ONE - held) & _ZERO - is_new)
                    columns[written] = column
                    if columns[entry] == column:
                        break
                    slot = (slot + _ONE) & mask
                entry_in[slot] = entry + _ONE
                weight_bits[entry] = value >> _HALF
                counts[entry - first] += step
                written += is_new
        vector = values[first:written]
        squares = np.float32(0)
        for position in range(len(vector)):
            vector[position] *= sublinear[counts[position]]
            counts[position] = 0
            squares += vector[position] * vector[position]
        factor = np.float32(1) / np.sqrt(squares)
        for position in range(len(vector)):
            vector[position] *= factor
        starts[paper + 1] = written


@simd_kernel
def weighted_sums(
    values: np.ndarray,
    columns: np.ndarray,
    starts: np.ndarray,
    rows: np.ndarray,
    scales: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Set the zeroed `sums` to a CSR matrix times the scaled rows. A column past the last row adds nothing."""
    width = rows.shape[1]
    last_entry = np.uint64(len(columns) - 1)
    longest = 0
    for paper in range(len(sums)):
        longest = max(longest, starts[paper + 1] - starts[paper])
    weights = np.empty(longest, np.float32)
    offsets = np.empty(longest, np.int64)
    offsets_ahead = np.empty(longest, np.int64)
    for paper in range(len(sums)):
        count = _ZERO
        for entry in range(np.uint64(starts[paper]), np.uint64(starts[paper + 1])):
            ahead = min(np.int64(columns[min(entry + _ROWS_AHEAD, last_entry)]), len(rows) - 1)
            prefetch(scales, ahead)
            prefetch(rows, ahead * width)
            offsets_ahead[count] = ahead * width + LANES - 1
            row = min(int(columns[entry]), len(rows) - 1)
            offsets[count] = row * width
            weights[count] = values[entry] * scales[np.uint64(row)] * np.float32(row == columns[entry])
            count += _ONE
        if width < LANES:
            for term in range(np.int64(count)):
                narrow_row = rows[offsets[term] // width]
                for cell in range(width):
                    sums[paper, cell] += weights[term] * np.float32(narrow_row[cell])
            continue
        # A block of the sums stays in registers for all of the paper's terms. The last overlaps the one before.
        for block in range(0, width, LANES):
            first_cell = min(block, width - LANES)
            total = zero_floats()
            for term in range(np.int64(count)):
                prefetch(rows, offsets_ahead[term] + first_cell)
                total = add_scaled(rows, offsets[term] + first_cell, weights[term], total)
            store_floats(sums, paper * width + first_cell, total)
