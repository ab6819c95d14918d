"""What HierCon's fit needs of the examples, in bounded size."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from hmltc.data.papers import Papers
from hmltc.features.weighting import l1_normalise
from hmltc.models.hiercon.attention import ConceptCandidates
from hmltc.models.seeds.stored_seeds import Seeds
from hmltc.models.splits import deepest_labels

# Some 30 parameters gain nothing from more examples, and these bound the concept × topic × bin table.
MAX_EXAMPLES = 400
MAX_TOPICS = 200


@dataclass(frozen=True)
class ExampleSample:
    concepts: np.ndarray  # those that occur in the examples
    candidates: ConceptCandidates  # with indices into `concepts`
    topics: np.ndarray  # those in the softmax: all, or else the labels and a random sample of the others
    targets: np.ndarray  # examples × `topics`; a row sums to 1

    @classmethod
    def of(cls, examples: Papers, seeds: Seeds, rng: np.random.Generator, groups: int) -> Self:
        examples = examples.take(rng.permutation(len(examples))[:MAX_EXAMPLES])
        found = ConceptCandidates.of(examples, seeds.concepts, groups)
        labels = deepest_labels(examples, seeds.taxonomy)
        topics = _sample_topics(labels, rng)
        targets = l1_normalise(labels[:, topics]).toarray().astype(np.float32)

        has_concept = found.concept[:, 0, 0] >= 0
        usable = targets.any(axis=1) & has_concept
        concept = found.concept[usable]
        concepts = np.unique(concept[concept >= 0])
        indices = np.where(concept >= 0, np.searchsorted(concepts, concept), -1)
        candidates = ConceptCandidates(indices, found.validity[usable], found.importance[usable])
        return cls(concepts, candidates, topics, targets[usable])

    def __len__(self) -> int:
        return len(self.targets)


def _sample_topics(labels: sparse.csr_array, rng: np.random.Generator) -> np.ndarray:
    shuffled = rng.permutation(labels.shape[1])
    is_unused = labels.sum(axis=0)[shuffled] == 0
    labels_first = shuffled[np.argsort(is_unused, kind="stable")]
    return np.sort(labels_first[:MAX_TOPICS])
