"""What HierCon's fit needs of the examples, in bounded size."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from hmltc.models.hiercon.attention import Candidates
from hmltc.models.hiercon.seeds import Seeds
from hmltc.models.hiercon.semantics import unit_sums
from hmltc.models.splits import deepest_labels
from hmltc.papers import Papers

# Some 30 parameters gain nothing from more examples, and these bound the concept × topic × bin table.
MOST_EXAMPLES, MOST_TOPICS = 400, 200


@dataclass(frozen=True)
class Lesson:
    concepts: np.ndarray  # those that occur in the examples
    candidates: Candidates  # with places in `concepts`
    topics: np.ndarray  # those in the softmax: all, or else the labels and a random sample of the others
    targets: np.ndarray  # examples × `topics`; a row sums to 1

    @classmethod
    def of(cls, examples: Papers, seeds: Seeds, random: np.random.Generator) -> Self:
        examples = examples.take(random.permutation(len(examples))[:MOST_EXAMPLES])
        found, labels = Candidates.of(examples, seeds.concepts), deepest_labels(examples, seeds.taxonomy)
        topics = _topics(labels, random)
        targets = unit_sums(labels[:, topics]).toarray().astype(np.float32)
        useful = targets.any(axis=1) & (found.concept[:, 0, 0] >= 0)
        concept = found.concept[useful]
        concepts = np.unique(concept[concept >= 0])
        places = np.where(concept >= 0, np.searchsorted(concepts, concept), -1)
        candidates = Candidates(places, found.validity[useful], found.importance[useful])
        return cls(concepts, candidates, topics, targets[useful])

    def __len__(self) -> int:
        return len(self.targets)


def _topics(labels: sparse.csr_array, random: np.random.Generator) -> np.ndarray:
    shuffled = random.permutation(labels.shape[1])
    unused = labels.sum(axis=0)[shuffled] == 0
    return np.sort(shuffled[np.argsort(unused, kind="stable")[:MOST_TOPICS]])
