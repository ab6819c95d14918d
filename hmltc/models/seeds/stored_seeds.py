"""The seed concepts of a taxonomy, as a model carries them."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from hmltc.core.arrays import load_versioned, save_versioned, sparse_arrays, sparse_from
from hmltc.core.storage import Location
from hmltc.data.taxonomy import Taxonomy
from hmltc.data.taxonomy.stored_taxonomy import open_taxonomy, save_taxonomy
from hmltc.features.concepts.mined_concepts import Concepts
from hmltc.models.seeds.file import write_seeds

_FORMAT_VERSION = 1
_WEIGHTS = "seeds.safetensors"


@dataclass(frozen=True)
class Seeds:
    taxonomy: Taxonomy
    concepts: Concepts
    weights: sparse.csr_array  # topics × concepts: HierCon's basic semantics. A row sums to 1, or is empty.

    @property
    def unmatched(self) -> list[str]:
        """The ids of the topics that have no concept."""
        is_empty = np.diff(self.weights.indptr) == 0
        return self.taxonomy.id_array.filter(is_empty).to_pylist()

    def save(self, folder: Location) -> None:
        self.concepts.save(folder / "concepts")
        save_taxonomy(folder, self.taxonomy)
        save_versioned(folder / _WEIGHTS, _FORMAT_VERSION, sparse_arrays(self.weights))
        write_seeds(folder / "seeds.tsv", self.taxonomy, self.concepts, self.weights)  # only for people

    @classmethod
    def load(cls, folder: Location) -> Self:
        weights = sparse_from(load_versioned(folder / _WEIGHTS, _FORMAT_VERSION))
        return cls(open_taxonomy(folder), Concepts.load(folder / "concepts"), weights)


def with_descendants(probabilities: np.ndarray, taxonomy: Taxonomy) -> np.ndarray:
    """From the probability that a topic is a paper's own to the probability that the paper is under it."""
    sums = np.minimum(probabilities @ taxonomy.lineage, 1)
    return np.ascontiguousarray(sums, dtype=np.float32)
