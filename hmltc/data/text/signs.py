"""Cleaning's quick check: one vectorised pass over the bytes, which lets most texts skip all else."""

import numpy as np
import pyarrow as pa

from hmltc.core.compiled import kernel
from hmltc.core.simd import LANES, bytes_between
from hmltc.data.text.buffers import TextBuffers

BACKSLASH = 1
OTHER_SIGN = 2  # of any other work: markup, an entity, a notice, odd spacing or a character past plain ASCII

_LOOKAHEAD = 2
_SPACE, _TILDE, _BACKSLASH, _LESS, _AMPERSAND = b" ~\\<&"
_ALL = ~np.uint64(0)
# Three bytes of each thing that `notices.py` looks for: Copyright, (c), rights reserved, Record, [ABSTRACT.
_NOTICE_PARTS = tuple(tuple(part) for part in (b"yri", b"(c)", b"(C)", b"hts", b"Rec", b"[AB"))


def find_signs(texts: pa.Array) -> np.ndarray:
    """The flags of each text. A text may get a flag that it does not need, but never lacks one."""
    signs = np.empty(len(texts), np.uint8)
    _find_signs(*TextBuffers.of(texts), signs)
    return signs


@kernel
def _find_signs(data: np.ndarray, bounds: np.ndarray, signs: np.ndarray) -> None:
    for number in range(len(signs)):
        start = bounds[number]
        end = bounds[number + 1]
        if end + LANES + _LOOKAHEAD > len(data):  # A block could reach past the buffer.
            signs[number] = BACKSLASH | OTHER_SIGN
            continue
        backslashes = np.uint64(0)
        others = np.uint64(end > start and (data[start] == _SPACE or data[end - 1] == _SPACE))
        for at in range(start, end, LANES):
            found = ~bytes_between(data, at, _SPACE, _TILDE)
            found |= bytes_between(data, at, _LESS, _LESS) | bytes_between(data, at, _AMPERSAND, _AMPERSAND)
            found |= bytes_between(data, at, _SPACE, _SPACE) & bytes_between(data, at + 1, _SPACE, _SPACE)
            for first, second, third in _NOTICE_PARTS:
                found |= (
                    bytes_between(data, at, first, first)
                    & bytes_between(data, at + 1, second, second)
                    & bytes_between(data, at + 2, third, third)
                )
            in_text = _ALL >> np.uint64(max(at + LANES - end, 0))
            others |= found & in_text
            backslashes |= bytes_between(data, at, _BACKSLASH, _BACKSLASH) & in_text
        signs[number] = BACKSLASH * (backslashes > 0) | OTHER_SIGN * (others > 0)
