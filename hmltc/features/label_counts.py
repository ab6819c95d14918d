"""For each author, venue and so on, how many training papers have it, and how many of those have each topic."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from hmltc.core.arrays import sparse_arrays, sparse_from
from hmltc.features.key_index import KeyIndex
from hmltc.features.metadata import FieldKeys


@dataclass(frozen=True)
class LabelCounts:
    """A row for each key."""

    keys: np.ndarray
    papers: np.ndarray
    topics: sparse.csr_array  # keys × topics

    @classmethod
    def of(cls, found: FieldKeys, targets: sparse.csr_array) -> Self:
        """From the keys of some papers, and their papers × topics targets."""
        is_key = found.keys != 0
        keys, rows = np.unique(found.keys[is_key], return_inverse=True)
        paper = np.repeat(found.paper, is_key.sum(axis=1))
        # As booleans, two authors of one paper with the same name count once.
        has_key = sparse.csr_array((np.ones(len(rows), bool), (rows, paper)), (len(keys), targets.shape[0]))
        return cls(keys, np.diff(has_key.indptr).astype(np.float32), has_key.astype(np.float32) @ targets)

    def find(self, keys: np.ndarray) -> np.ndarray:
        """The row of each key, or -1, in the shape of `keys`."""
        return self._index.find(keys.ravel()).reshape(keys.shape)

    @cached_property
    def _index(self) -> KeyIndex:
        return KeyIndex(self.keys)

    def to_arrays(self, prefix: str) -> dict[str, np.ndarray]:
        return {f"{prefix}keys": self.keys, f"{prefix}papers": self.papers} | sparse_arrays(
            self.topics, prefix
        )

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray], prefix: str) -> Self:
        return cls(arrays[f"{prefix}keys"], arrays[f"{prefix}papers"], sparse_from(arrays, prefix))
