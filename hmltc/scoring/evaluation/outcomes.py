"""The input of every measure: what people and a model said of the same papers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from hmltc.data.taxonomy import Taxonomy
from hmltc.features.csr import with_values
from hmltc.scoring.decisions import Decisions, most_specific


@dataclass(frozen=True)
class Outcomes:
    """Sparse papers × topics matrices, with columns in the taxonomy's order, and the papers' rankings."""

    labels: sparse.csr_array  # the papers' own labels, without their ancestors
    assigned: sparse.csr_array  # the predicted topics, closed under ancestors
    ranking: np.ndarray  # each paper's best columns, best first; -1 for none
    scores: sparse.csr_array | None = None  # of the assigned topics
    direct: sparse.csr_array | None = None  # the assigned topics that are not there only as ancestors
    direct_scores: sparse.csr_array | None = None  # of those

    @classmethod
    def from_decisions(cls, labels: sparse.csr_array, batches: Sequence[Decisions]) -> Self:
        scores = sparse.vstack([batch.topics for batch in batches], "csr")
        direct = sparse.vstack([batch.direct for batch in batches], "csr")
        ranking = np.concatenate([batch.ranking for batch in batches])
        direct_scores = with_values(direct, np.concatenate([batch.direct_scores for batch in batches]))
        return cls(labels, _stored_entries(scores), ranking, scores, _stored_entries(direct), direct_scores)

    @classmethod
    def concat(cls, parts: Sequence["Outcomes"]) -> Self:
        direct = [part.direct for part in parts if part.direct is not None]
        direct_scores = [part.direct_scores for part in parts if part.direct_scores is not None]
        return cls(
            labels=sparse.vstack([part.labels for part in parts], "csr"),
            assigned=sparse.vstack([part.assigned for part in parts], "csr"),
            ranking=np.concatenate([part.ranking for part in parts]),
            scores=sparse.vstack([part.confidence for part in parts], "csr"),
            direct=sparse.vstack(direct, "csr") if direct else None,
            direct_scores=sparse.vstack(direct_scores, "csr") if direct_scores else None,
        )

    def __len__(self) -> int:
        return len(self.ranking)

    @property
    def confidence(self) -> sparse.csr_array:
        """The scores of the assigned topics. A topic that is given without one counts as certain."""
        return sparse.csr_array(self.assigned, dtype=float) if self.scores is None else self.scores

    def direct_topics(self, taxonomy: Taxonomy) -> sparse.csr_array:
        """`direct`, or where that is not given, the most specific of the assigned topics."""
        return most_specific(self.assigned, taxonomy) if self.direct is None else self.direct

    def labelled(self) -> "Outcomes":
        """Without the papers that have no label, which cannot be judged."""
        labels = sparse.csr_array(self.labels, dtype=bool)
        rows = np.flatnonzero(labels.sum(axis=1))
        return Outcomes(
            labels=labels[rows],
            assigned=sparse.csr_array(self.assigned, dtype=bool)[rows],
            ranking=self.ranking[rows],
            scores=self.confidence[rows],
            direct=None if self.direct is None else self.direct[rows],
            direct_scores=None if self.direct_scores is None else self.direct_scores[rows],
        )


def _stored_entries(matrix: sparse.csr_array) -> sparse.csr_array:
    """Marks every stored entry, even one whose value is 0."""
    marks = np.ones(matrix.nnz, dtype=bool)
    return sparse.csr_array((marks, matrix.indices, matrix.indptr), shape=matrix.shape, copy=True)
