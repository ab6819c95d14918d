"""The compiled tokeniser, which reads the arrays of `TextBuffers`. `tokens.py` prepares the arguments.

A word here is a run of ASCII letters, ASCII digits and bytes past ASCII. Its key is a sum of a hash of each
byte with its position, as in `keys.word_keys`. Indices are unsigned where it matters, which spares Numba a test
for a negative one.
"""

import numpy as np

from hmltc.core.compiled import kernel
from hmltc.core.simd import LANES, bytes_between, eight_bytes, lowest_bit

_IS_WORD_BYTE = np.array([byte >= 0x80 or chr(byte).isalnum() for byte in range(256)])
HASHED_POSITIONS = 64  # The hashes of later bytes are computed, not looked up.

Hashing = tuple[np.ndarray, np.ndarray]
"""What each byte is read as, and the hash of that at `position << 8 | byte` for the first positions."""

Room = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]
"""Scratch space for one text: its bytes, its words' edges, their sums of byte hashes, and a list of some."""

_ZERO = np.uint64(0)
_ONE = np.uint64(1)
_HALF = np.uint64(32)
_ALL = ~_ZERO
_C, _E, _H, _I, _S, _U, _X, _Y = b"cehisuxy"
_PLUS, _SHARP = b"+#"


def room_for(bounds: np.ndarray) -> Room:
    size = np.diff(bounds).max(initial=0) + LANES
    return (
        np.empty(size, np.uint8),
        np.empty(size, np.int64),
        np.empty(size, np.uint64),
        np.empty(size, np.int64),
    )


@kernel
def _byte_hash(position: int, byte: int) -> np.uint64:
    """`keys.scramble` of a byte with its position."""
    value = np.uint64(position << 8 | byte)
    value = (value ^ value >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    value = (value ^ value >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return value ^ value >> np.uint64(31)


@kernel
def _find_words(
    data: np.ndarray, start: int, end: int, keeps_signs: bool, text: np.ndarray, edges: np.ndarray
) -> int:
    """Copy a text to `text`, put the start and the end of each word in `edges`, and count the words."""
    size = end - start
    for index in range(size):
        text[index] = data[np.uint64(start + index)]
    for index in range(LANES):
        text[np.uint64(size + index)] = 0
    count = _ZERO
    was_inside = _ZERO
    signs = _ZERO
    for at in range(0, size + 1, LANES):
        inside = bytes_between(text, at, 0x61, 0x7A) | bytes_between(text, at, 0x41, 0x5A)  # a-z and A-Z
        inside |= bytes_between(text, at, 0x30, 0x39) | bytes_between(text, at, 0x80, 0xFF)
        signs |= bytes_between(text, at, _PLUS, _PLUS) | bytes_between(text, at, _SHARP, _SHARP)
        changes = inside ^ (inside << _ONE | was_inside)
        was_inside = inside >> np.uint64(LANES - 1)
        while changes:
            edges[count] = at + lowest_bit(changes)
            count += _ONE
            changes &= changes - _ONE
    if keeps_signs and signs:
        _add_signs(text, edges[: np.int64(count)])
    return np.int64(count) // 2  # type: ignore[return-value]


@kernel
def _add_signs(text: np.ndarray, edges: np.ndarray) -> None:
    """Extend each single letter over a ++ or # after it."""
    for edge in range(1, len(edges), 2):
        end = edges[edge]
        if end - edges[edge - 1] == 1 and text[end - 1] >= 0x41:  # Digits come before the letters.
            if text[end] == _SHARP:
                edges[edge] += 1
            elif text[end] == _PLUS and text[end + 1] == _PLUS:
                edges[edge] += 2


@kernel
def _sum_hashes(
    text: np.ndarray,
    edges: np.ndarray,
    words: int,
    hashing: Hashing,
    sums: np.ndarray,
    longer: np.ndarray,
) -> None:
    """Sum each word's byte hashes. `longer` is room for the numbers of the words that have bytes left.

    The length of a word cannot be predicted, so no branch depends on it. Each round takes eight bytes of
    every word that has any left, with zeros past its end.
    """
    read_as, byte_hashes = hashing
    for number in range(words):
        sums[number] = 0
        longer[number] = number
    remaining = np.int64(words)
    done = 0
    while remaining and done < HASHED_POSITIONS:
        hashes = byte_hashes[256 * done :]
        written = _ZERO
        for position in range(remaining):
            word = np.uint64(longer[position])
            start = edges[word + word] + done
            left = edges[word + word + _ONE] - start
            chunk = eight_bytes(text, start) & _ALL >> np.uint64(64 - 8 * min(left, 8))
            total = sums[word]
            for offset in range(8):
                total += hashes[np.uint64(256 * offset) + (chunk >> np.uint64(8 * offset) & np.uint64(255))]
            sums[word] = total
            longer[written] = word
            written += np.uint64(left > 8)
        remaining = np.int64(written)
        done += 8
    for position in range(remaining):
        start = edges[2 * longer[position]]
        for offset in range(done, edges[2 * longer[position] + 1] - start):
            sums[longer[position]] += _byte_hash(offset, read_as[text[start + offset]])


@kernel
def _fold_plural(text: np.ndarray, end: int, size: int, total: np.uint64) -> np.uint64:
    """`tokens.fold_plurals` on the sum of byte hashes of a word that ends in s."""
    if size <= 3:
        return total
    second = text[end - 2] | 32  # from the end, and in lower case if it is a letter
    third = text[end - 3] | 32
    fourth = text[end - 4] | 32
    without_s = total - _byte_hash(size - 1, _S)
    is_sibilant = ((third == _S) & (fourth == _S)) | ((third == _H) & ((fourth == _S) | (fourth == _C)))
    if (second == _E) & (size > 4) & ((third == _I) | (third == _X) | (is_sibilant & (size > 5))):
        without_es = without_s - _byte_hash(size - 2, _E)
        return without_es - _byte_hash(size - 3, _I) + _byte_hash(size - 3, _Y) if third == _I else without_es
    return total if (second == _S) | (second == _U) | (second == _I) else without_s


@kernel
def content_keys(
    data: np.ndarray,
    bounds: np.ndarray,
    keeps_signs: bool,
    hashing: Hashing,
    room: Room,
    stop_keys: np.ndarray,
    keys: np.ndarray,
    starts: np.ndarray,
) -> None:
    """Fill `keys` with those of the words that are not stop words, in the singular, and `starts` for each text.

    A stop word's key is in `stop_keys` at the remainder of its high half.
    """
    text, edges, sums, listed = room
    stop_mask = np.uint64(len(stop_keys) - 1)
    written = _ZERO
    for number in range(len(bounds) - 1):
        words = _find_words(data, bounds[number], bounds[number + 1], keeps_signs, text, edges)
        _sum_hashes(text, edges, words, hashing, sums, listed)
        # Words that end in s are listed, each with the place of its key, and folded in a loop of their own.
        plurals = _ZERO
        for word in range(words):
            key = sums[word] | _ONE
            is_content = stop_keys[key >> _HALF & stop_mask] != key
            ends_in_s = text[np.uint64(edges[np.uint64(2 * word + 1)] - 1)] | 32 == _S
            keys[written] = key
            listed[plurals] = np.int64(written) << 32 | word
            plurals += np.uint64(is_content & ends_in_s)
            written += np.uint64(is_content)
        for plural in range(np.int64(plurals)):
            source = np.uint32(listed[plural])
            target = np.uint64(listed[plural] >> 32)
            end = edges[np.uint64(2 * source + 1)]
            size = end - edges[np.uint64(2 * source)]
            keys[target] = _fold_plural(text, end, size, sums[source]) | _ONE
        starts[number + 1] = written


@kernel
def all_words(
    data: np.ndarray,
    bounds: np.ndarray,
    keeps_signs: bool,
    hashing: Hashing,
    room: Room,
    sums: np.ndarray,
    edges: np.ndarray,
    starts: np.ndarray,
) -> None:
    """Fill in each word's sum of byte hashes, its start and end in `data`, and where each text's words start."""
    text, own_edges, own_sums, listed = room
    for number in range(len(bounds) - 1):
        words = _find_words(data, bounds[number], bounds[number + 1], keeps_signs, text, own_edges)
        _sum_hashes(text, own_edges, words, hashing, own_sums, listed)
        first = starts[number]
        for word in range(words):
            sums[first + word] = own_sums[word]
            edges[first + word, 0] = bounds[number] + own_edges[2 * word]
            edges[first + word, 1] = bounds[number] + own_edges[2 * word + 1]
        starts[number + 1] = first + words


@kernel
def non_ascii_words(data: np.ndarray, bounds: np.ndarray, edges: np.ndarray) -> int:
    """Put in `edges` the start and the end of each word that is not ASCII, and count both."""
    written = 0
    number = 0
    at = bounds[0]
    while at < bounds[-1]:
        if at + LANES <= bounds[-1]:
            ascii_bytes = lowest_bit(bytes_between(data, at, 0x80, 0xFF))
        else:
            ascii_bytes = np.int64(data[at] < 0x80)
        if ascii_bytes:
            at += ascii_bytes
            continue
        while bounds[number + 1] <= at:
            number += 1
        start = at
        while start > bounds[number] and _IS_WORD_BYTE[data[start - 1]]:
            start -= 1
        while at < bounds[number + 1] and _IS_WORD_BYTE[data[at]]:
            at += 1
        edges[written] = start
        edges[written + 1] = at
        written += 2
    return written
