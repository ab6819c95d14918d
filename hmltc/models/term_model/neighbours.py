"""The nearest training papers vote for their topics.

Where authors or cataloguers repeat their own choices, as with ACM's codes, one like paper says more than any sum
over terms can. Where they do not, the search only costs time, so dev papers decide whether a model has it.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa
from scipy import sparse

from hmltc.core.arrays import load_arrays, save_arrays, sparse_arrays, sparse_from
from hmltc.core.storage import Location
from hmltc.features.csr import with_values
from hmltc.features.knn import knn_votes
from hmltc.features.topk import sparse_matmul_topk, top_k
from hmltc.features.vocabulary import Vocabulary
from hmltc.models.base import Examples

_ARRAYS = "voters.safetensors"
_IDS = "voters.parquet"
_NEIGHBOURS = 30
_PAPERS_PER_TERM = 100  # The rest would be most of the search, and add little to any cosine.
_PRIOR_SHARE = 0.02  # of the vote, so that a topic which no neighbour has stays possible
_BATCH_PAPERS = 4096


@dataclass(frozen=True)
class KnnClassifier:
    ids: pa.Array
    postings: sparse.csr_array  # terms × the papers in which each term is heaviest
    targets: sparse.csr_array
    sharpness: float = 20.0  # The votes are a softmax of the cosines times this.
    share: float = 0.5  # of the blended logit

    @classmethod
    def of(cls, examples: Examples, vocabulary: Vocabulary) -> Self:
        ids = []
        vectors = []
        targets = []
        for papers, batch_targets in examples.examples(_BATCH_PAPERS):
            ids.append(papers.ids)
            vectors.append(vocabulary.vectors(papers))
            targets.append(batch_targets)
        postings = top_k(sparse.vstack(vectors, "csr").T.tocsr(), _PAPERS_PER_TERM)
        stacked = sparse.vstack(targets, "csr")
        return cls(pa.concat_arrays(ids), postings, with_values(stacked, stacked.data))

    def nearest(self, vectors: sparse.csr_array) -> sparse.csr_array:
        """Papers × training papers: the cosines of each paper's neighbours."""
        return sparse_matmul_topk(vectors, self.postings, _NEIGHBOURS)

    def blend_into(self, logits: np.ndarray, nearest: sparse.csr_array) -> np.ndarray:
        """The logits, each moved toward that of the topic's share of the votes."""
        votes = knn_votes(nearest, self.targets, self.sharpness).toarray()
        votes *= np.float32(1 - _PRIOR_SHARE)
        votes += self._prior
        votes /= 1 - votes
        np.log(votes, out=votes)
        return logits + np.float32(self.share) * (votes - logits)

    @cached_property
    def _prior(self) -> np.ndarray:
        frequency = (self.targets.sum(axis=0) + 0.5) / (len(self.ids) + 1)
        return (_PRIOR_SHARE * np.minimum(frequency, 0.99)).astype(np.float32)

    def save(self, folder: Location) -> None:
        matrices = sparse_arrays(self.postings, "postings.") | sparse_arrays(self.targets, "targets.")
        save_arrays(folder / _ARRAYS, matrices | {"blend": np.array([self.sharpness, self.share])})
        (folder / _IDS).write_table(pa.table({"id": self.ids}))

    @classmethod
    def load(cls, folder: Location) -> Self:
        arrays = load_arrays(folder / _ARRAYS)
        ids = (folder / _IDS).read_table()["id"].combine_chunks()
        matrices = (sparse_from(arrays, "postings."), sparse_from(arrays, "targets."))
        return cls(ids, *matrices, *arrays["blend"].tolist())
