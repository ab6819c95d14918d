"""The topics among which the teacher shares out each paper, and what the examples say about them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.special import softmax

from hmltc.models.splits import deepest_labels
from hmltc.papers import Papers
from hmltc.taxonomy import Taxonomy

RULED_OUT = np.float32(-1e9)  # A logit. Unlike minus infinity, it leaves a softmax defined.


@dataclass(frozen=True)
class Leaves:
    """The taxonomy's leaves, with the labels of a sample. An inner label means "somewhere under here"."""

    taxonomy: Taxonomy
    labels: sparse.csr_array  # papers × topics, without those that another label of the paper implies

    @classmethod
    def of(cls, taxonomy: Taxonomy, papers: Papers) -> "Leaves":
        return cls(taxonomy, deepest_labels(papers, taxonomy))

    def __len__(self) -> int:
        return len(self.columns)

    @cached_property
    def columns(self) -> np.ndarray:
        return np.flatnonzero(self.taxonomy.is_leaf)

    @cached_property
    def lineage(self) -> sparse.csr_array:
        """Leaves × topics: each leaf and its ancestors."""
        return self.taxonomy.lineage[self.columns].astype(np.float32)

    @cached_property
    def examples(self) -> sparse.csr_array:
        """Leaves × papers. A label on an inner topic is split evenly among the leaves under it."""
        return (self.lineage.multiply(1 / self.lineage.sum(axis=0)) @ self.labels.T).tocsr()

    def shares(self, rows: slice, logits: np.ndarray) -> np.ndarray:
        """Papers × leaves: the softmax of the logits, except where a paper's labels know better."""
        shares, labels = softmax(logits, axis=1), self.labels[rows]
        labelled = np.flatnonzero(np.diff(labels.indptr))
        labels = labels[labelled]
        allowed = (labels.multiply(~self.taxonomy.is_leaf) @ self.lineage.T).toarray() > 0
        guessed = softmax(np.where(allowed, logits[labelled], RULED_OUT), axis=1) * allowed
        shares[labelled] = guessed + labels[:, self.columns].toarray()
        return shares

    def topic_scores(self, rows: slice, shares: np.ndarray) -> np.ndarray:
        """Papers × topics: the sum of the shares under each topic, and 1 for a label."""
        return np.minimum(shares @ self.lineage + self.labels[rows].toarray(), 1)
