"""The nearest training papers vote for their topics.

The encoder finds a shortlist. A paper's likeness is then its cosine by the encoder plus its cosine by terms, since
rare words that two papers share, which an encoder blurs, say much about how they are filed.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
from scipy import sparse
from scipy.special import softmax

from hmltc.core.arrays import load_versioned, save_versioned, sparse_arrays, sparse_from
from hmltc.core.storage import Location

FORMAT_VERSION = 1
_ARRAYS = "neighbours.safetensors"
_IDS = "neighbours.parquet"
_SHORTLIST = 100
_PAPERS_AT_ONCE = 128
_PRIOR_SHARE = 0.02  # of the vote, so that a topic which no neighbour has stays possible


class Nearest(NamedTuple):
    """Both are papers × the length of the shortlist."""

    rows: np.ndarray  # among the stored papers
    likeness: np.ndarray


@dataclass(frozen=True)
class StoredPapers:
    ids: pa.Array
    vectors: np.ndarray  # float16, as the encoder gives them
    terms: sparse.csr_array  # TF-IDF of unit length
    targets: sparse.csr_array

    def nearest(self, vectors: np.ndarray, terms: sparse.csr_array) -> Nearest:
        count = min(_SHORTLIST, len(self.ids))
        found = Nearest(
            np.empty((len(vectors), count), np.int32), np.empty((len(vectors), count), np.float32)
        )
        for first in range(0, len(vectors), _PAPERS_AT_ONCE):
            papers = np.arange(first, min(first + _PAPERS_AT_ONCE, len(vectors)))
            cosines = self._centred(vectors[papers]) @ self._searched.T
            rows = np.argpartition(cosines, -count, axis=1)[:, -count:]
            term_cosines = terms[papers.repeat(count)].multiply(self.terms[rows.ravel()]).sum(axis=1)
            found.rows[papers] = rows
            found.likeness[papers] = np.take_along_axis(cosines, rows, axis=1) + term_cosines.reshape(
                rows.shape
            )
        return found

    def probabilities(self, nearest: Nearest, sharpness: float) -> np.ndarray:
        """Papers × topics: each topic's share of the votes, which are a softmax of the likeness."""
        papers, count = nearest.rows.shape
        votes = softmax(np.float32(sharpness) * nearest.likeness, axis=1)
        parts = (votes.ravel(), nearest.rows.ravel(), np.arange(papers + 1) * count)
        shares = (sparse.csr_array(parts, shape=(papers, len(self.ids))) @ self.targets).toarray()
        return (1 - _PRIOR_SHARE) * shares + _PRIOR_SHARE * self._prior

    def _centred(self, vectors: np.ndarray) -> np.ndarray:
        """Without what all papers share, the cosines of different encoders have about the same range."""
        centred = vectors - self._centre
        centred /= np.maximum(np.linalg.norm(centred, axis=1, keepdims=True), 1e-12)
        return centred

    @cached_property
    def _centre(self) -> np.ndarray:
        return self.vectors.mean(axis=0, dtype=np.float32)

    @cached_property
    def _searched(self) -> np.ndarray:
        return self._centred(self.vectors)

    @cached_property
    def _prior(self) -> np.ndarray:
        return ((self.targets.sum(axis=0) + 0.1) / (len(self.ids) + 0.2)).astype(np.float32)

    def save(self, folder: Location) -> None:
        matrices = sparse_arrays(self.terms, "terms.") | sparse_arrays(self.targets, "targets.")
        save_versioned(folder / _ARRAYS, FORMAT_VERSION, {"vectors": self.vectors, **matrices})
        (folder / _IDS).write_table(pa.table({"id": self.ids}))

    @classmethod
    def load(cls, folder: Location) -> Self:
        arrays = load_versioned(folder / _ARRAYS, FORMAT_VERSION)
        ids = (folder / _IDS).read_table()["id"].combine_chunks()
        return cls(ids, arrays["vectors"], sparse_from(arrays, "terms."), sparse_from(arrays, "targets."))
