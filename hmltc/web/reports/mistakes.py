"""Which topics a model takes for which, and where it is surest and wrong. All of it is about direct topics."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
from scipy import sparse, stats

from hmltc.data.papers import Papers
from hmltc.data.taxonomy import Taxonomy
from hmltc.scoring.evaluation.outcomes import Outcomes

_BY_CHANCE = 0.001


def missed_labels(outcomes: Outcomes, taxonomy: Taxonomy) -> sparse.csr_array:
    return outcomes.labels > outcomes.direct_topics(taxonomy)


def wrong_topics(outcomes: Outcomes, taxonomy: Taxonomy) -> sparse.csr_array:
    """The scores of the direct topics that are not labels."""
    return (
        direct_scores(outcomes, taxonomy).multiply(outcomes.direct_topics(taxonomy) > outcomes.labels).tocsr()
    )


def direct_scores(outcomes: Outcomes, taxonomy: Taxonomy) -> sparse.csr_array:
    if outcomes.direct_scores is not None:
        return outcomes.direct_scores
    return outcomes.confidence.multiply(outcomes.direct_topics(taxonomy)).tocsr()


def confusions(missed: sparse.csr_array, wrong: sparse.csr_array, taxonomy: Taxonomy) -> sparse.csr_array:
    """Labels × topics: the papers on which the label was missed and the topic wrongly given.

    With a dozen labels a paper, most such pairs are coincidence. So a pair counts only if the two are relatives,
    or if it occurs more often than independent errors would make it.
    """
    is_wrong = wrong.astype(bool)
    pairs = (missed.T.astype(np.int64) @ is_wrong.astype(np.int64)).tocoo()
    labels, topics, papers = pairs.row, pairs.col, pairs.data
    expected = missed.sum(axis=0)[labels] * is_wrong.sum(axis=0)[topics] / missed.shape[0]
    is_frequent = (papers > 1) & (stats.poisson.sf(papers - 1, expected) < _BY_CHANCE)
    kept = is_frequent | _are_relatives(labels, topics, taxonomy)
    return sparse.csr_array((papers[kept], (labels[kept], topics[kept])), shape=pairs.shape)


def _are_relatives(first: np.ndarray, second: np.ndarray, taxonomy: Taxonomy) -> np.ndarray:
    """For each pair of columns, whether one lies above the other or they share a parent."""
    if not len(first):
        return np.zeros(0, dtype=bool)
    are_siblings = taxonomy.parents[first].multiply(taxonomy.parents[second]).sum(axis=1) > 0
    return are_siblings | taxonomy.lineage[first, second] | taxonomy.lineage[second, first]


@dataclass(frozen=True)
class Mistake:
    paper: Papers  # just the one
    topic: str
    score: float


@dataclass
class SurestMistakes:
    """The best-scoring wrong topics of a stream of batches. Only their papers' texts are kept.

    No paper comes twice, and no topic: or the list would be ten papers that lack Humans.
    """

    taxonomy: Taxonomy
    most: int = 10
    found: list[Mistake] = field(default_factory=list)

    def see(self, papers: Papers, outcomes: Outcomes) -> None:
        surest_by_topic: dict[str, Mistake] = {}
        for mistake in sorted([*self.found, *self._surest(papers, outcomes)], key=lambda each: -each.score):
            surest_by_topic.setdefault(mistake.topic, mistake)
        self.found = list(surest_by_topic.values())[: self.most]

    def _surest(self, papers: Papers, outcomes: Outcomes) -> Iterator[Mistake]:
        wrong = wrong_topics(outcomes, self.taxonomy).tocoo()
        order = np.lexsort((wrong.col, wrong.row, -wrong.data))
        for keys in (wrong.row, wrong.col):
            _, firsts = np.unique(keys[order], return_index=True)
            order = order[np.sort(firsts)]
        for entry in order[: self.most]:
            topic = self.taxonomy.id_array[wrong.col[entry]].as_py()
            yield Mistake(papers.take(wrong.row[[entry]]), topic, float(wrong.data[entry]))
