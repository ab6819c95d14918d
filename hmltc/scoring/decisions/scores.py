"""A batch's calibrated scores, as all that follows the scorer sees them."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import sparse

from hmltc.core.limits import FLOOR
from hmltc.data.taxonomy import Taxonomy
from hmltc.features.csr import best_first, take
from hmltc.scoring.decisions.hierarchy import closure, fill_closure

UNRANKED = np.float32(-np.inf)
SCORE_DECIMALS = 4
MOST_ABOVE_FLOOR = 100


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
    # For each entry, the probability of being a label in its own right. `Decider.with_direct_scores` adds it.
    direct_scores: np.ndarray | None = None
    is_bare_title: np.ndarray | None = None  # for each paper, since a precision is promised apart for those

    @classmethod
    def of_own_labels(cls, probabilities: sparse.csr_array, has_text: np.ndarray) -> Self:
        return cls(probabilities, probabilities.data, has_text)

    @classmethod
    def concat(cls, batches: list[Self]) -> Self:
        """Without their direct scores."""
        flags = [batch.is_bare_title for batch in batches if batch.is_bare_title is not None]
        return cls(
            sparse.vstack([batch.probabilities for batch in batches], format="csr"),
            np.concatenate([batch.rank_scores for batch in batches]),
            np.concatenate([batch.has_text for batch in batches]),
            is_bare_title=np.concatenate(flags) if len(flags) == len(batches) else None,
        )

    def __len__(self) -> int:
        return len(self.has_text)

    def select(self, is_kept: np.ndarray) -> Self:
        kept = np.flatnonzero(is_kept)
        direct_scores = None if self.direct_scores is None else self.direct_scores[kept]
        probabilities = take(self.probabilities, kept)
        return replace(
            self, probabilities=probabilities, rank_scores=self.rank_scores[kept], direct_scores=direct_scores
        )

    def with_ancestors(self, taxonomy: Taxonomy) -> Self:
        """Closed, with parents raised to their children. An added ancestor is not ranked, and is no label."""
        closed = closure(self.probabilities, taxonomy)
        raised = fill_closure(closed, self.probabilities.data, taxonomy)
        rank_scores = np.append(self.rank_scores, UNRANKED)[closed.data]
        direct_scores = None
        if self.direct_scores is not None:
            direct_scores = np.append(self.direct_scores, np.float32(0))[closed.data]
        return type(self)(raised, rank_scores, self.has_text, direct_scores)


def is_above_floor(probabilities: sparse.csr_array) -> np.ndarray:
    """For each entry, whether it reaches FLOOR and is among its paper's MOST_ABOVE_FLOOR best.

    These entries are always kept, so what depends on them alone is the same in `predict` and in an index.
    """
    is_above = probabilities.data >= np.float32(FLOOR)
    counts = np.diff(probabilities.indptr)
    is_crowded = counts > MOST_ABOVE_FLOOR
    if is_crowded.any():
        last_kept = best_first(probabilities)[probabilities.indptr[:-1][is_crowded] + MOST_ABOVE_FLOOR - 1]
        floors = np.zeros(len(counts), np.float32)
        floors[is_crowded] = probabilities.data[last_kept]
        is_above &= probabilities.data >= np.repeat(floors, counts)
    return is_above
