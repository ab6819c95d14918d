"""The topics over which the teacher gives each paper a distribution, and what the examples say about them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse
from scipy.special import softmax

from hmltc.data.papers import Papers
from hmltc.data.taxonomy import Taxonomy
from hmltc.models.splits import deepest_labels

RULED_OUT = np.float32(-1e9)  # A logit. Unlike minus infinity, it leaves a softmax defined.


@dataclass(frozen=True)
class Classes:
    """Some topics, with the labels of a sample. A label that is no class means "somewhere under here"."""

    taxonomy: Taxonomy
    labels: sparse.csr_array  # papers × topics, without those that another label of the paper implies
    is_class: np.ndarray

    @classmethod
    def leaves(cls, taxonomy: Taxonomy, papers: Papers) -> Self:
        return cls(taxonomy, deepest_labels(papers, taxonomy), taxonomy.is_leaf)

    @classmethod
    def leaves_and_labels(cls, taxonomy: Taxonomy, papers: Papers) -> Self:
        """An inner topic that has examples of its own is a class too."""
        labels = deepest_labels(papers, taxonomy)
        return cls(taxonomy, labels, taxonomy.is_leaf | (labels.sum(axis=0) > 0))

    def __len__(self) -> int:
        return len(self.columns)

    @cached_property
    def columns(self) -> np.ndarray:
        return np.flatnonzero(self.is_class)

    @cached_property
    def lineage(self) -> sparse.csr_array:
        """Classes × topics: each class and its ancestors."""
        return self.taxonomy.lineage[self.columns].astype(np.float32)

    @cached_property
    def examples(self) -> sparse.csr_array:
        """Classes × papers. A label that is no class is split evenly among the classes under it."""
        shares = self.lineage.multiply(~self.is_class / self.lineage.sum(axis=0))
        return (self.labels[:, self.columns].T + shares @ self.labels.T).tocsr().astype(np.float32)

    def probabilities(self, rows: slice | np.ndarray, logits: np.ndarray) -> np.ndarray:
        """Papers × classes: the softmax of the logits, unless the paper has labels.

        Then a class among its labels gets 1, and the softmax covers just the classes under its other labels.
        """
        probabilities = softmax(logits, axis=1)
        labelled = np.flatnonzero(np.diff(self.labels[rows].indptr))
        labels = self.labels[rows][labelled]
        other_labels = labels.multiply(~self.is_class)
        allowed = (other_labels @ self.lineage.T).toarray() > 0
        guessed = softmax(np.where(allowed, logits[labelled], RULED_OUT), axis=1) * allowed
        probabilities[labelled] = guessed + labels[:, self.columns].toarray()
        return probabilities

    def topic_scores(self, rows: slice, probabilities: np.ndarray) -> np.ndarray:
        """Papers × topics: the sum of the probabilities under each topic, and 1 for a label."""
        return np.minimum(probabilities @ self.lineage + self.labels[rows].toarray(), 1)
