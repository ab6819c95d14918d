"""The relevance of concepts to topics, by dynamic bin pooling (HierCon, Eq. 9 to 13)."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from hmltc.data.taxonomy import Taxonomy
from hmltc.models.hiercon import semantics

BINS = 16
BIN_WIDTH = 0.1
_MIN_COSINE = -0.5
BLOCK_CELLS = 1_000_000
# Embeddings are rounded to whole multiples of this, so that float32 holds their products exactly, and no
# pair falls into another bin because of the batch that it came in.
_RESOLUTION = 2.0**-11


def bin_weights(steps: np.ndarray) -> np.ndarray:
    """Eq. 13: weights that never fall as similarity rises."""
    return np.maximum(steps, 0).cumsum()


class Pooling:
    """Compares concepts with the topics' seeds alone, and then spreads the result over the taxonomy.

    All that follows the binning is linear, so this equals the sum over the path semantics in Eq. 10.
    """

    def __init__(self, taxonomy: Taxonomy, embeddings: np.ndarray, basic: sparse.csr_array) -> None:
        self._embeddings = (np.rint(embeddings / _RESOLUTION) * _RESOLUTION).astype(np.float32)
        self._seeds = np.unique(basic.indices)  # the concepts that are a seed of some topic
        self._basic = basic[:, self._seeds]  # topics × seeds
        self._aggregation = semantics.aggregation(taxonomy)
        self._path = semantics.path(taxonomy)

    def relevance(self, concepts: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Concepts × topics: Eq. 9 and 10 for a paper that is this one concept, given the bins' weights."""
        relevance = np.empty((len(concepts), self._basic.shape[0]), np.float32)
        for rows, bins in self._bins(concepts):
            relevance[rows] = self._seeds_to_topics(weights.take(bins)).T
        return relevance

    def histograms(self, concepts: np.ndarray, topics: np.ndarray) -> np.ndarray:
        """Concepts × topics × bins: the fixed factor of Eq. 11, with M_k of Eq. 12."""
        table = np.empty((len(concepts), len(topics), BINS), np.float32)
        path = self._path[topics] @ self._aggregation
        basic = self._basic.tocoo()
        for rows, bins in self._bins(concepts):
            # Each seed of each topic adds its weight to one cell of a flat topics × concepts × bins array.
            block_size = bins.shape[1]
            width = block_size * BINS
            topic_offsets = basic.row[:, None].astype(np.intp) * width
            concept_offsets = np.arange(0, width, BINS)
            cells = topic_offsets + concept_offsets + bins[basic.col]
            sums = np.bincount(cells.ravel(), basic.data.repeat(block_size), basic.shape[0] * width)
            by_topic = path @ sums.reshape(-1, width)
            table[rows] = by_topic.reshape(len(topics), block_size, BINS).swapaxes(0, 1)
        return table

    def mean_histograms(self, concepts: np.ndarray, attention: np.ndarray) -> np.ndarray:
        """Topics × bins, for a paper that gives this attention to these concepts."""
        seed_offsets = np.arange(len(self._seeds))[:, None] * BINS
        sums = np.zeros(len(self._seeds) * BINS)
        for rows, bins in self._bins(concepts):
            cells = (seed_offsets + bins).ravel()
            sums += np.bincount(cells, np.tile(attention[rows], len(bins)), len(sums))
        return self._seeds_to_topics(sums.reshape(-1, BINS)).astype(np.float32)

    def _seeds_to_topics(self, by_seed: np.ndarray) -> np.ndarray:
        """From a row for each seed to a row for each topic, through Eq. 1 and then Eq. 2."""
        return self._path @ (self._aggregation @ (self._basic @ by_seed))

    def _bins(self, concepts: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
        """Blocks of seeds × concepts: 15 equal bins of cosine over [-0.5, 1), and one for exact matches."""
        seed_vectors = self._embeddings[self._seeds]
        step = max(1, BLOCK_CELLS // max(self._basic.nnz, self._basic.shape[0] * 4))
        for first in range(0, len(concepts), step):
            rows = slice(first, first + step)
            block = concepts[rows]
            cosines = seed_vectors @ self._embeddings[block].T
            bins = np.clip((cosines - _MIN_COSINE) / BIN_WIDTH, 0, BINS - 2).astype(np.uint8)
            bins[self._seeds[:, None] == block] = BINS - 1
            yield rows, bins
