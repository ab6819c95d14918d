"""The dev papers' scores beside their truth, by topic: what calibration and thresholds are fitted to."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from hmltc.features.csr import Matrix, as_entries, row_numbers, values_at, with_values


@dataclass(frozen=True)
class DevScores:
    scores: sparse.csr_array
    is_true: np.ndarray  # for each entry of `scores`
    positives: np.ndarray  # for each topic, its dev papers, including those that the scorer did not propose

    @classmethod
    def of(cls, scores: Matrix, truth: Matrix) -> Self:
        """From two papers × topics matrices, each dense or sparse."""
        entries = as_entries(scores)
        marks = sparse.csr_array(truth, dtype=bool)
        is_true = values_at(marks, row_numbers(entries), entries.indices)
        return cls(entries, is_true, marks.sum(axis=0))

    def of_topic(self, topic: int) -> tuple[np.ndarray, np.ndarray]:
        """One topic's scores, and whether each is true."""
        starts = self._entries_by_topic.indptr
        entries = self._entries_by_topic.data[starts[topic] : starts[topic + 1]]
        return self.scores.data[entries], self.is_true[entries]

    def of_topics(self, is_pooled: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The same for all the marked topics together."""
        entries = is_pooled[self.scores.indices]
        return self.scores.data[entries], self.is_true[entries]

    def sample(self, size: int) -> tuple[np.ndarray, np.ndarray]:
        """The same for all topics and evenly spaced papers, with about `size` scores at most."""
        stride = self.scores.nnz // size + 1
        is_sampled = np.arange(self.scores.shape[0]) % stride == 0
        entries = np.repeat(is_sampled, np.diff(self.scores.indptr))
        return self.scores.data[entries], self.is_true[entries]

    @cached_property
    def _entries_by_topic(self) -> sparse.csc_array:
        return with_values(self.scores, np.arange(self.scores.nnz, dtype=np.int32)).tocsc()
