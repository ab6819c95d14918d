"""The nearest training papers vote for their topics.

The encoder finds a shortlist. A paper's similarity is then its cosine by the encoder plus its cosine by terms, since
rare words that two papers share, which an encoder blurs, say much about how they are filed.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa
from scipy import sparse

from hmltc.core.arrays import load_versioned, save_versioned, sparse_arrays, sparse_from
from hmltc.core.storage import Location
from hmltc.features.csr import from_rows, with_values
from hmltc.features.knn import knn_votes, nearest_rows
from hmltc.features.topk import dot_products
from hmltc.features.weighting import l2_normalise

FORMAT_VERSION = 1
_ARRAYS = "neighbours.safetensors"
_IDS = "neighbours.parquet"
_SHORTLIST = 100
_PRIOR_SHARE = 0.02  # of the vote, so that a topic which no neighbour has stays possible


@dataclass(frozen=True)
class StoredPapers:
    ids: pa.Array
    vectors: np.ndarray  # float16, as the encoder gives them
    terms: sparse.csr_array  # TF-IDF of unit length
    targets: sparse.csr_array

    def nearest(self, vectors: np.ndarray, terms: sparse.csr_array) -> sparse.csr_array:
        """Papers × stored papers: the similarity of those on each paper's shortlist."""
        shortlist = from_rows(
            *nearest_rows(self._centred(vectors), self._searched, _SHORTLIST), len(self.ids)
        )
        return with_values(shortlist, shortlist.data + dot_products(terms, self.terms, shortlist))

    def probabilities(self, nearest: sparse.csr_array, sharpness: float) -> np.ndarray:
        """Papers × topics: each topic's share of the votes."""
        shares = knn_votes(nearest, self.targets, sharpness).toarray()
        return (1 - _PRIOR_SHARE) * shares + _PRIOR_SHARE * self._prior

    def _centred(self, vectors: np.ndarray) -> np.ndarray:
        """Without what all papers share, the cosines of different encoders have about the same range."""
        return l2_normalise(vectors - self._centre)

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
