"""All the cosines between two sets of unit vectors, to about 0.003, from products of bytes.

A CPU multiplies four times as many bytes as floats in a cycle. The vectors are scaled so that a whole dot product
fits 16 bits. A sum may then overflow on its way, and still end right.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from hmltc.core.compiled import aligned_zeros, read_only, simd_kernel
from hmltc.core.simd import LANES, add_pair_products, store_shorts, zero_shorts

_LENGTH = 165  # of a scaled vector. Its square leaves room for the rounding.
_SHIFT = 64  # makes a query's numbers positive, as the instruction wants them
_TILE_ROWS = LANES // 2
_QUERIES_AT_ONCE = 4


@dataclass(frozen=True)
class CoarseTable:
    tiles: np.ndarray  # tiles of rows × pairs of dimensions × each row's two numbers
    shifts: np.ndarray  # what `_SHIFT` adds to each row's products
    factors: np.ndarray  # from each row's products to cosines

    @classmethod
    def of(cls, vectors: np.ndarray) -> Self:
        rows, width = vectors.shape
        tiles = aligned_zeros((-(-rows // _TILE_ROWS), -(-width // 2), LANES), np.int8)
        return cls(tiles, *_pack(read_only(vectors), tiles))

    def logits(self, queries: np.ndarray, scale: float, offsets: np.ndarray) -> np.ndarray:
        """Queries × rows: `scale` times the cosine, plus the row's offset."""
        return _logits(read_only(queries), self.tiles, self.shifts, self.factors, scale, read_only(offsets))


@simd_kernel
def _to_bytes(vector: np.ndarray, greatest: int, rounded: np.ndarray) -> np.float32:
    """Fill `rounded` with integers of at most that size, and give what each stands for."""
    bits = vector.view(np.int32)
    largest = np.int32(0)
    for i in range(len(vector)):
        largest = max(largest, np.int32(bits[i] & 0x7FFFFFFF))  # As integers, the comparisons are vectorised.
    unit = max(np.int32(largest).view(np.float32) / np.float32(greatest), np.float32(1 / _LENGTH))
    factor = np.float32(1) / unit
    for i in range(len(vector)):
        rounded[i] = np.int32(np.rint(vector[i] * factor))
    return unit


@simd_kernel
def _pack(vectors: np.ndarray, tiles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    shifts = np.empty(len(vectors), np.int16)
    factors = np.empty(len(vectors), np.float32)
    rounded = np.zeros(2 * tiles.shape[1], np.int8)
    pairs = rounded.view(np.int16)
    tile_pairs = tiles.view(np.int16)
    for row in range(len(vectors)):
        factors[row] = _to_bytes(vectors[row], 127, rounded)
        shifts[row] = _SHIFT * rounded.sum()
        tile = tile_pairs[row // _TILE_ROWS]
        for pair in range(len(pairs)):
            tile[pair, np.uint64(row % _TILE_ROWS)] = pairs[pair]
    return shifts, factors


@simd_kernel
def _logits(
    queries: np.ndarray,
    tiles: np.ndarray,
    shifts: np.ndarray,
    factors: np.ndarray,
    scale: float,
    offsets: np.ndarray,
) -> np.ndarray:
    count = len(queries)
    pairs = tiles.shape[1]
    padded = -(-count // _QUERIES_AT_ONCE) * _QUERIES_AT_ONCE
    words = np.zeros((padded, pairs), np.uint32)  # each pair of a query's numbers, twice
    units = np.empty(count, np.float32)
    rounded = np.zeros(2 * pairs, np.int8)
    for query in range(count):
        units[query] = scale * _to_bytes(queries[query], _SHIFT - 1, rounded)
        for pair in range(pairs):
            words[query, pair] = (
                rounded[2 * pair] + _SHIFT | (rounded[2 * pair + 1] + _SHIFT) << 8
            ) * 0x10001

    width = len(tiles) * _TILE_ROWS
    products = np.empty((padded, width), np.int16)
    for tile in range(len(tiles)):
        for query in range(0, padded, _QUERIES_AT_ONCE):
            own = words[query:]
            first = second = third = fourth = zero_shorts()
            for pair in range(pairs):
                at = (tile * pairs + pair) * LANES
                first = add_pair_products(tiles, at, own[0, pair], first)
                second = add_pair_products(tiles, at, own[1, pair], second)
                third = add_pair_products(tiles, at, own[2, pair], third)
                fourth = add_pair_products(tiles, at, own[3, pair], fourth)
            at = query * width + tile * _TILE_ROWS
            store_shorts(products, at, first)
            store_shorts(products, at + width, second)
            store_shorts(products, at + 2 * width, third)
            store_shorts(products, at + 3 * width, fourth)

    logits = np.empty((count, len(shifts)), np.float32)
    for query in range(count):
        unit = units[query]
        for row in range(len(shifts)):
            product = np.int16(products[query, row] - shifts[row])
            logits[query, row] = np.float32(product) * (factors[row] * unit) + offsets[row]
    return logits
