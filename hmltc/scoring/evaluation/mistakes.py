"""Which topics a model takes for which, and where it is surest and wrong."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TypedDict

import numpy as np
from scipy import sparse

from hmltc.data.papers import Papers
from hmltc.data.taxonomy import Taxonomy
from hmltc.scoring.decisions import most_specific
from hmltc.scoring.evaluation.outcomes import Outcomes


class ConfusedPair(TypedDict):
    label: str
    assigned: str
    papers: int
    share: float  # of the papers that have the label


def wrong_topics(outcomes: Outcomes, taxonomy: Taxonomy) -> sparse.csr_array:
    """The most specific assigned topics that are neither a label nor above one. A wrong branch counts once."""
    return most_specific(outcomes.assigned > taxonomy.closed(outcomes.labels), taxonomy)


def confused_pairs(outcomes: Outcomes, taxonomy: Taxonomy, most: int = 12) -> list[ConfusedPair]:
    """The commonest pairs of a label that was missed and a wrong topic on the same paper."""
    missed = outcomes.labels > outcomes.assigned
    pairs = (missed.T.astype(np.int64) @ wrong_topics(outcomes, taxonomy).astype(np.int64)).tocoo()
    labelled = outcomes.labels.sum(axis=0)
    return [
        {
            "label": taxonomy.id_array[pairs.row[i]].as_py(),
            "assigned": taxonomy.id_array[pairs.col[i]].as_py(),
            "papers": int(pairs.data[i]),
            "share": float(pairs.data[i] / labelled[pairs.row[i]]),
        }
        for i in np.lexsort((pairs.col, pairs.row, -pairs.data))[:most]
    ]


@dataclass(frozen=True)
class Mistake:
    paper: Papers  # just the one
    topic: str
    score: float


@dataclass
class SurestMistakes:
    """The best-scoring wrong topics of a stream of batches, one per paper. Only their papers' texts are kept."""

    taxonomy: Taxonomy
    most: int = 10
    found: list[Mistake] = field(default_factory=list)

    def see(self, papers: Papers, outcomes: Outcomes) -> None:
        candidates = [*self.found, *self._surest(papers, outcomes)]
        self.found = sorted(candidates, key=lambda mistake: -mistake.score)[: self.most]

    def _surest(self, papers: Papers, outcomes: Outcomes) -> Iterator[Mistake]:
        wrong = outcomes.confidence.multiply(wrong_topics(outcomes, self.taxonomy)).tocoo()
        order = np.lexsort((wrong.col, wrong.row, -wrong.data))
        _, first_of_each_paper = np.unique(wrong.row[order], return_index=True)
        for i in order[np.sort(first_of_each_paper)[: self.most]]:
            paper = papers.take(wrong.row[[i]])
            yield Mistake(paper, self.taxonomy.id_array[wrong.col[i]].as_py(), float(wrong.data[i]))
