"""The relevance of concepts to topics, by dynamic bin pooling (HierCon, Eq. 9 to 13)."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from hmltc.models.hiercon import semantics
from hmltc.taxonomy import Taxonomy

BINS = 16
_LOWEST, _BIN_WIDTH = -0.5, 0.1
_BLOCK_CELLS = 1_000_000
# Embeddings are rounded to whole multiples of this, so that float32 holds their products exactly, and no
# pair falls into another bin because of the batch that it came in.
_GRAIN = 2.0**-11


def bin_weights(steps: np.ndarray) -> np.ndarray:
    """Eq. 13: weights that never fall as similarity rises."""
    return np.maximum(steps, 0).cumsum()


class Pooling:
    """Compares concepts with the topics' seeds alone, and then spreads the result over the taxonomy.

    All that follows the binning is linear, so this equals the sum over the path semantics in Eq. 10.
    """

    def __init__(self, taxonomy: Taxonomy, embeddings: np.ndarray, basic: sparse.csr_array) -> None:
        self._embeddings = (np.rint(embeddings / _GRAIN) * _GRAIN).astype(np.float32)
        self._seeds = np.unique(basic.indices)
        self._basic = basic[:, self._seeds]
        self._aggregation, self._path = semantics.aggregation(taxonomy), semantics.path(taxonomy)

    def relevance(self, concepts: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Concepts × topics: Eq. 9 and 10 for a paper that is this one concept."""
        relevance = np.empty((len(concepts), self._basic.shape[0]), np.float32)
        for rows, bins in self._bins(concepts):
            relevance[rows] = (self._path @ (self._aggregation @ (self._basic @ weights.take(bins)))).T
        return relevance

    def histograms(self, concepts: np.ndarray, topics: np.ndarray) -> np.ndarray:
        """Concepts × topics × bins: the fixed factor of Eq. 11, with M_k of Eq. 12."""
        table = np.empty((len(concepts), len(topics), BINS), np.float32)
        path, seeds = self._path[topics] @ self._aggregation, self._basic.tocoo()
        for rows, bins in self._bins(concepts):
            width = bins.shape[1] * BINS
            cells = bins[seeds.col] + np.arange(0, width, BINS) + seeds.row[:, None].astype(np.intp) * width
            sums = np.bincount(cells.ravel(), seeds.data.repeat(bins.shape[1]), seeds.shape[0] * width)
            table[rows] = (path @ sums.reshape(-1, width)).reshape(len(topics), -1, BINS).swapaxes(0, 1)
        return table

    def mean_histograms(self, concepts: np.ndarray, shares: np.ndarray) -> np.ndarray:
        """Topics × bins, for a paper that gives these shares of its attention to these concepts."""
        starts, sums = np.arange(len(self._seeds))[:, None] * BINS, np.zeros(len(self._seeds) * BINS)
        for rows, bins in self._bins(concepts):
            sums += np.bincount((starts + bins).ravel(), np.tile(shares[rows], len(bins)), len(sums))
        return (self._path @ (self._aggregation @ (self._basic @ sums.reshape(-1, BINS)))).astype(np.float32)

    def _bins(self, concepts: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
        """Blocks of seeds × concepts: 15 equal bins of cosine over [-0.5, 1), and one for exact matches."""
        seeds = self._embeddings[self._seeds]
        step = max(1, _BLOCK_CELLS // max(self._basic.nnz, self._basic.shape[0] * 4))
        for first in range(0, len(concepts), step):
            block = concepts[first : first + step]
            cosines = seeds @ self._embeddings[block].T
            bins = np.clip((cosines - _LOWEST) / _BIN_WIDTH, 0, BINS - 2).astype(np.uint8)
            bins[self._seeds[:, None] == block] = BINS - 1
            yield slice(first, first + step), bins
