"""Which topics a model takes for which, and where it is surest and wrong."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import sparse

from hmltc.evaluation.metrics import Outcomes
from hmltc.papers import Papers
from hmltc.taxonomy.tree import Taxonomy


def wrong_topics(outcomes: Outcomes, taxonomy: Taxonomy) -> sparse.csr_array:
    """The most specific assigned topics that are neither a label nor above one. A wrong branch counts once."""
    wrong = outcomes.assigned > taxonomy.closed(outcomes.labels)
    return wrong > wrong @ taxonomy.parents


def confused_pairs(outcomes: Outcomes, taxonomy: Taxonomy, most: int = 12) -> list[dict[str, Any]]:
    """The commonest pairs of a label that was missed and a wrong topic on the same paper."""
    missed = outcomes.labels > outcomes.assigned
    pairs = (missed.T.astype(np.int64) @ wrong_topics(outcomes, taxonomy).astype(np.int64)).tocoo()
    labelled = outcomes.labels.sum(axis=0)
    return [
        {
            "label": taxonomy.ids[pairs.row[i]],
            "assigned": taxonomy.ids[pairs.col[i]],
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
        firsts = np.sort(np.unique(wrong.row[order], return_index=True)[1])
        for i in order[firsts[: self.most]]:
            paper = papers.take(wrong.row[[i]])
            yield Mistake(paper, self.taxonomy.ids[wrong.col[i]], float(wrong.data[i]))
