"""A paper as weights over concepts: two levels of attention on its super-concepts (HierCon, Eq. 4 to 8)."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse
from scipy.special import softmax

from hmltc.data.papers import Papers
from hmltc.features.concepts.mined_concepts import Concepts

AUTHORS_GROUPS = 30  # super-concepts of a paper, from its start, as in the authors' code
MAX_CANDIDATES = 3  # concepts of a super-concept, the longest first
MASKED = np.float32(-1e9)  # a logit that gets no attention


@dataclass(frozen=True)
class ConceptCandidates:
    """Arrays of papers × super-concepts × candidates."""

    concept: np.ndarray  # -1 where there is none
    validity: np.ndarray  # the features f_it of Eq. 4, along a last axis
    importance: np.ndarray  # the features f_i of Eq. 6, were this candidate the one selected

    @classmethod
    def of(cls, papers: Papers, concepts: Concepts, groups: int = AUTHORS_GROUPS) -> Self:
        found = concepts.matcher.match(papers)
        group, rank = _group_and_rank(found.paper, found.group)
        kept = (group < groups) & (rank < MAX_CANDIDATES)
        cells = (found.paper[kept], group[kept], rank[kept])
        shape = (len(papers), groups, MAX_CANDIDATES)

        concept = np.full(shape, -1)
        concept[cells] = found.concept[kept]
        in_title = np.zeros(shape)
        in_title[cells] = found.in_title[kept]
        position = np.broadcast_to(np.arange(groups)[:, None] / groups, shape)
        log_length = np.log(concepts.words[concept].astype(np.float32))
        log_idf = np.log(np.maximum(concepts.idf[concept], 0.1))
        quality = concepts.quality[concept]

        validity = np.concatenate([log_length[..., None], concepts.features[concept]], axis=-1)
        importance = np.stack([position, log_length, in_title, log_idf, quality], axis=-1, dtype=np.float32)
        return cls(concept, validity, importance)

    def attend(self, validity: np.ndarray, importance: np.ndarray, concepts: int) -> sparse.csr_array:
        """Papers × concepts, given the weights W_0 and W_1. A row sums to 1, or is empty."""
        present = self.concept >= 0
        within_group = softmax(np.where(present, self.validity @ validity, MASKED), axis=2)  # Eq. 4, 5
        group_logits = (within_group * (self.importance @ importance)).sum(axis=2)  # Eq. 6
        among_groups = softmax(np.where(present[..., 0], group_logits, MASKED), axis=1)  # Eq. 7
        weights = (among_groups[..., None] * within_group)[present]
        rows = np.nonzero(present)[0]
        columns = self.concept[present]
        return sparse.csr_array((weights, (rows, columns)), shape=(len(present), concepts))  # Eq. 8


def _group_and_rank(paper: np.ndarray, group: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each occurrence, the index of its super-concept in the paper, and its own in the super-concept."""
    starts_group = (np.diff(paper, prepend=-1) != 0) | (np.diff(group, prepend=-1) != 0)
    group_in_batch = np.cumsum(starts_group) - 1
    first_of_paper = np.searchsorted(paper, paper)
    first_of_group = np.flatnonzero(starts_group)[group_in_batch]
    return group_in_batch - group_in_batch[first_of_paper], np.arange(len(paper)) - first_of_group
