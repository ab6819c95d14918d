"""Measures of each paper's ranking against its labels as given, with no ancestors added."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from hmltc.data.taxonomy import Taxonomy
from hmltc.scoring.evaluation.counts import ratio
from hmltc.scoring.evaluation.outcomes import Outcomes

ACCURACY_CUTOFFS = (1, 3, 5)
RANKING_CUTOFFS = (5, 10, 20)
JUDGED_LENGTH = max(RANKING_CUTOFFS)


@dataclass(frozen=True)
class Hits:
    """What each position of each ranking holds. The arrays are papers × positions."""

    is_filled: np.ndarray
    is_label: np.ndarray
    is_near: np.ndarray  # a label, its parent or its sibling; only as far as the accuracies look
    labels: np.ndarray  # the number that each paper has

    @classmethod
    def of(cls, outcomes: Outcomes, taxonomy: Taxonomy) -> Self:
        """Top-level topics share no parent, so they are not siblings. If they were, any answer in a flat
        taxonomy would be near."""
        is_label = _is_marked(outcomes.labels, outcomes.ranking)
        is_near = is_label[:, : max(ACCURACY_CUTOFFS)].copy()
        label_parents = outcomes.labels @ taxonomy.parents
        for position in range(is_near.shape[1]):
            ranked = ranked_topics(outcomes.ranking[:, [position]], len(taxonomy))
            # A sibling is known by the shared parent: listing siblings could take thousands of entries a paper.
            with_parents = ranked + ranked @ taxonomy.parents
            is_near[:, position] |= with_parents.multiply(label_parents).sum(axis=1) > 0
        return cls(outcomes.ranking >= 0, is_label, is_near, outcomes.labels.sum(axis=1))

    def accuracies(self) -> dict[str, np.ndarray]:
        """For each kind of accuracy, the papers that count as right (Li et al. 2019, section VI-A4)."""
        return {
            f"{kind}_{k}_accuracy": hits[:, :k].sum(axis=1) > 0
            for kind, hits in (("top", self.is_label), ("tree_top", self.is_near))
            for k in ACCURACY_CUTOFFS
        }

    def per_paper(self) -> dict[str, np.ndarray]:
        """Each paper's value of every measure. The reported figures are their means."""
        values = {}
        for k in sorted({*ACCURACY_CUTOFFS, *RANKING_CUTOFFS}):
            values[f"precision_at_{k}"] = self._found(k) / k
        for k in RANKING_CUTOFFS:
            ranked = self.is_filled[:, :k].sum(axis=1)
            values[f"recall_at_{k}"] = ratio(self._found(k), self.labels)
            values[f"f1_at_{k}"] = ratio(2 * self._found(k), ranked + self.labels)
            values[f"ndcg_at_{k}"] = self._ndcg(k)
        return values | self.accuracies()

    def _found(self, k: int) -> np.ndarray:
        return self.is_label[:, :k].sum(axis=1)

    def _ndcg(self, k: int) -> np.ndarray:
        """Normalised discounted cumulative gain, with a gain of 1 for a label and a discount of log2(rank + 1)."""
        discounts = 1 / np.log2(np.arange(k) + 2)
        hits = self.is_label[:, :k]
        ideal_by_labels = np.append(0, discounts.cumsum())
        return ratio(hits @ discounts[: hits.shape[1]], ideal_by_labels[np.minimum(self.labels, k)])


def ranked_topics(ranking: np.ndarray, topics: int) -> sparse.csr_array:
    """Rankings as a papers × topics matrix of booleans."""
    rows, positions = np.nonzero(ranking >= 0)
    marks = np.ones(len(rows), dtype=bool)
    return sparse.csr_array((marks, (rows, ranking[rows, positions])), shape=(len(ranking), topics))


def _is_marked(marks: sparse.csr_array, ranking: np.ndarray) -> np.ndarray:
    """For each position of each ranking, whether the paper's row marks that topic."""
    rows, columns = marks.nonzero()
    width = np.int64(marks.shape[1])
    cells = np.arange(len(ranking))[:, None] * width + ranking
    return np.isin(cells, rows * width + columns, kind="sort") & (ranking >= 0)
