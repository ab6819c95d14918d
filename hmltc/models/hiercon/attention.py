"""A paper as weights over concepts: two levels of attention on its super-concepts (HierCon, Eq. 4 to 8)."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse
from scipy.special import softmax

from hmltc.concepts.store import Concepts
from hmltc.papers import Papers

GROUPS, CANDIDATES = 30, 3
ABSENT = np.float32(-1e9)  # a logit that gets no attention


@dataclass(frozen=True)
class Candidates:
    """Arrays of papers × super-concepts × candidates: the first of the one, and the longest of the other."""

    concept: np.ndarray  # -1 where there is none
    validity: np.ndarray  # f_it of Eq. 4, along a last axis
    importance: np.ndarray  # f_i of Eq. 6, were this candidate the one selected

    @classmethod
    def of(cls, papers: Papers, concepts: Concepts) -> Self:
        found = concepts.matcher.match(papers)
        group, rank = _places(found.paper, found.group)
        kept = (group < GROUPS) & (rank < CANDIDATES)
        cells = found.paper[kept], group[kept], rank[kept]
        concept = np.full((len(papers), GROUPS, CANDIDATES), -1)
        in_title = np.zeros(concept.shape)
        concept[cells], in_title[cells] = found.concept[kept], found.in_title[kept]
        position = np.broadcast_to(np.arange(GROUPS)[:, None] / GROUPS, concept.shape)
        length, quality = np.log(concepts.words[concept].astype(np.float32)), concepts.quality[concept]
        rarity = np.log(np.maximum(concepts.idf[concept], 0.1))
        validity = np.concatenate([length[..., None], concepts.features[concept]], axis=-1)
        importance = np.stack([position, length, in_title, rarity, quality], axis=-1, dtype=np.float32)
        return cls(concept, validity, importance)

    def attend(self, validity: np.ndarray, importance: np.ndarray, concepts: int) -> sparse.csr_array:
        """Papers × concepts, given W_0 and W_1. A row sums to 1, or is empty."""
        present = self.concept >= 0
        selected = softmax(np.where(present, self.validity @ validity, ABSENT), axis=2)  # Eq. 4, 5
        logits = (selected * (self.importance @ importance)).sum(axis=2)  # Eq. 6
        important = softmax(np.where(present[..., 0], logits, ABSENT), axis=1)  # Eq. 7
        weights = (important[..., None] * selected)[present]
        cells = np.nonzero(present)[0], self.concept[present]
        return sparse.csr_array((weights, cells), shape=(len(present), concepts))  # Eq. 8


def _places(paper: np.ndarray, group: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each occurrence, its super-concept's place in the paper, and its own in the super-concept."""
    new = (np.diff(paper, prepend=-1) != 0) | (np.diff(group, prepend=-1) != 0)
    number = np.cumsum(new) - 1
    return number - number[np.searchsorted(paper, paper)], np.arange(len(paper)) - np.flatnonzero(new)[number]
