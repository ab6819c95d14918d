"""From the weights of concepts back to the words of the paper, for HierCon and UNEC."""

from collections.abc import Callable, Iterator, Sequence
from typing import Protocol

import numpy as np
from scipy import sparse

from hmltc.data.papers import Papers
from hmltc.data.taxonomy import Taxonomy
from hmltc.features.concepts.mined_concepts import Concepts
from hmltc.features.csr import row_entries
from hmltc.scoring.explanations.contributions import Contributions, by_paper, split_among_occurrences


class ConceptsAndTopics(Protocol):
    @property
    def concepts(self) -> Concepts: ...

    @property
    def taxonomy(self) -> Taxonomy: ...


def concept_contributions(
    seeds: ConceptsAndTopics,
    vectors: sparse.csr_array,
    relevance: Callable[[np.ndarray], np.ndarray],
    papers: Papers,
    topics: Sequence[np.ndarray],
) -> Iterator[Contributions]:
    """The terms of `vectors @ relevance`. A topic sums the scores of its subtree, so the greatest speaks for it."""
    occurrences = seeds.concepts.matcher.match(papers)
    subtrees = seeds.taxonomy.lineage.T.tocsr()
    vectors = vectors.sorted_indices()
    for row, own in enumerate(by_paper(occurrences.paper, len(papers))):
        concepts, values = row_entries(vectors, row)
        parts = values[:, None] * relevance(concepts)
        columns = _best_in_subtrees(parts.sum(axis=0), topics[row], subtrees)
        found, weights = split_among_occurrences(occurrences.concept[own], concepts, parts[:, columns])
        first = occurrences.start[own][found]
        last = first + occurrences.length[own][found] - 1
        yield Contributions(first, last, weights)


def _best_in_subtrees(scores: np.ndarray, roots: np.ndarray, subtrees: sparse.csr_array) -> np.ndarray:
    best = np.empty(len(roots), dtype=np.int64)
    for position, root in enumerate(roots):
        columns, _ = row_entries(subtrees, root)
        best[position] = columns[scores[columns].argmax()]
    return best
