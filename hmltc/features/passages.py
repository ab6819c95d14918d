"""Long texts cut into passages of about an abstract's length."""

import re
from typing import NamedTuple

import numpy as np
import pyarrow as pa

PASSAGE_BYTES = 1600  # About 250 English words. Bytes, so that Chinese gets as much meaning as English.
_MOST_PASSAGES = 48
_SENTENCE_END = re.compile(r"[.!?]\s+|[。！？\n]\s*")
_SPACE = re.compile(r"\s+")


class Passages(NamedTuple):
    """Passage `i` is `texts[i]`: the characters from `start[i]` up to `end[i]` of the text in `row[i]`."""

    row: np.ndarray
    start: np.ndarray
    end: np.ndarray
    texts: pa.Array


def split_passages(texts: pa.Array, size: int = PASSAGE_BYTES, most: int = _MOST_PASSAGES) -> Passages:
    """Cut each text into passages of about `size` bytes, where possible at the end of a sentence.

    A text that has more than `most` gives so many, spread evenly from its start to its end.
    """
    places = []
    pieces = []
    for row, text in enumerate(texts.to_pylist()):
        if not text:
            continue
        count = max(1, round(len(text.encode()) / size))
        for number in np.linspace(0, count - 1, min(count, most)).round().astype(int):
            start = _cut(text, number, count)
            end = _cut(text, number + 1, count)
            places.append((row, start, end))
            pieces.append(text[start:end])
    rows, starts, ends = np.array(places, np.int64).reshape(-1, 3).T
    return Passages(rows, starts, ends, pa.array(pieces, pa.string()))


def _cut(text: str, number: int, count: int) -> int:
    """Where passage `number` of `count` starts: at the next sentence or word, if one is near."""
    position = len(text) * number // count
    if number in (0, count):
        return position
    limit = position + len(text) // count // 3
    gap = _SENTENCE_END.search(text, position, limit) or _SPACE.search(text, position, limit)
    return gap.end() if gap else position
