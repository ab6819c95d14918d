"""A batch's calibrated scores, as all that follows the scorer sees them."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from hmltc.data.taxonomy import Taxonomy
from hmltc.features.entries import take
from hmltc.scoring.decisions.hierarchy import closure, fill_closure

UNRANKED = np.float32(-np.inf)


@dataclass(frozen=True)
class Scores:
    """Each paper's candidate topics. A paper with no text, or none that the model knows, has none.

    From a dense scorer, a probability is that of the paper lying under the topic: the matrix is closed under
    ancestors, and no topic outscores a parent. From a sparse scorer, it is that of the topic being one of the
    paper's own labels, and ancestors are not implied.
    """

    probabilities: sparse.csr_array
    rank_scores: np.ndarray  # for each entry, how good a place the topic is to file the paper; or UNRANKED
    has_text: np.ndarray

    @classmethod
    def of_own_labels(cls, probabilities: sparse.csr_array, has_text: np.ndarray) -> Self:
        return cls(probabilities, probabilities.data, has_text)

    @classmethod
    def concat(cls, batches: list[Self]) -> Self:
        return cls(
            sparse.vstack([batch.probabilities for batch in batches], format="csr"),
            np.concatenate([batch.rank_scores for batch in batches]),
            np.concatenate([batch.has_text for batch in batches]),
        )

    def __len__(self) -> int:
        return len(self.has_text)

    def select(self, is_kept: np.ndarray) -> Self:
        kept = np.flatnonzero(is_kept)
        return type(self)(take(self.probabilities, kept), self.rank_scores[kept], self.has_text)

    def with_ancestors(self, taxonomy: Taxonomy) -> Self:
        """Closed, with parents raised to their children. An added ancestor is not ranked."""
        closed = closure(self.probabilities, taxonomy)
        rank_scores = np.append(self.rank_scores, UNRANKED)[closed.data]
        return type(self)(fill_closure(closed, self.probabilities.data, taxonomy), rank_scores, self.has_text)
