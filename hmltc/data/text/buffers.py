"""Arrow's texts as the plain arrays that kernels take, and back. Neither way copies the bytes."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from hmltc.core.compiled import kernel, read_only


class TextBuffers(NamedTuple):
    """Text `i` is the UTF-8 in `data[bounds[i]:bounds[i + 1]]`."""

    data: np.ndarray
    bounds: np.ndarray

    @classmethod
    def of(cls, texts: pa.Array) -> "TextBuffers":
        """A null text is empty."""
        texts = texts.cast(pa.large_string())
        if texts.null_count:
            texts = texts.fill_null("")
        if not len(texts):
            return cls(read_only(np.zeros(0, np.uint8)), read_only(np.zeros(1, np.int64)))
        _, offsets, data = texts.buffers()
        bounds = np.frombuffer(offsets, np.int64, len(texts) + 1, 8 * texts.offset)
        return cls(read_only(np.frombuffer(data or b"", np.uint8)), read_only(bounds))

    def to_arrow(self) -> pa.LargeStringArray:
        offsets = pa.py_buffer(self.bounds)
        return pa.LargeStringArray.from_buffers(len(self.bounds) - 1, offsets, pa.py_buffer(self.data))

    def replace(self, positions: np.ndarray, texts: pa.Array) -> "TextBuffers":
        """A copy with other texts at these rising positions."""
        others = TextBuffers.of(texts)
        sizes = np.diff(self.bounds)
        sizes[positions] = np.diff(others.bounds)
        bounds = np.append(0, sizes.cumsum())
        data = np.empty(bounds[-1], np.uint8)
        _splice(self.data, self.bounds, positions, others.data, others.bounds, data)
        return TextBuffers(read_only(data), read_only(bounds))


@kernel
def _append(source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Copy to the start of `target`, and give the rest of it."""
    for index in range(len(source)):
        target[index] = source[index]
    return target[len(source) :]


@kernel
def _splice(
    data: np.ndarray,
    bounds: np.ndarray,
    positions: np.ndarray,
    other_data: np.ndarray,
    other_bounds: np.ndarray,
    spliced: np.ndarray,
) -> None:
    start = bounds[0]
    for number, position in enumerate(positions):
        spliced = _append(data[start : bounds[position]], spliced)
        spliced = _append(other_data[other_bounds[number] : other_bounds[number + 1]], spliced)
        start = bounds[position + 1]
    _append(data[start : bounds[-1]], spliced)
