"""The size of a corpus, and what a recipe expects training on it to cost."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow.compute as pc

from hmltc.data.corpus import Corpus
from hmltc.features.concepts.settings import ConceptSettings

_SAMPLE_PAPERS = 500
_BYTES_PER_WORD = 7  # of scientific English, with the space after it

BASE_MEMORY = 0.7e9  # Python with its libraries, and a batch of papers

# As benchmarks/scaling.py measures them
_MINING_SECONDS_PER_WORD = 6e-6
_MINING_MEMORY = 1e9


@dataclass(frozen=True, eq=False)
class CorpusSize:
    """The counts that decide which recipe suits a corpus. Papers set aside as dev or test are not counted."""

    papers: int
    labelled: int
    words_per_paper: float
    leaves: int
    levels: np.ndarray  # each topic's, from 1
    papers_per_topic: np.ndarray  # the labelled papers under each topic
    branches_per_paper: float  # the children in use, summed over the root and a labelled paper's topics

    @classmethod
    def of(cls, corpus: Corpus) -> Self:
        papers = corpus.papers(*corpus.open_splits)
        labelled = corpus.labelled(*corpus.open_splits)
        sample = papers.head(_SAMPLE_PAPERS)
        lengths = pc.add(pc.binary_length(sample.titles), pc.binary_length(sample.abstracts))
        taxonomy = corpus.taxonomy
        papers_per_topic = labelled.topic_counts()
        is_used = papers_per_topic > 0
        used_children = taxonomy.children @ is_used.astype(np.int64)
        top_branches = np.count_nonzero(is_used & (taxonomy.levels == 1))
        lower_branches = papers_per_topic @ used_children / max(1, len(labelled))
        return cls(
            papers=len(papers),
            labelled=len(labelled),
            words_per_paper=(pc.mean(lengths).as_py() or 0) / _BYTES_PER_WORD,
            leaves=int(taxonomy.is_leaf.sum()),
            levels=taxonomy.levels,
            papers_per_topic=papers_per_topic,
            branches_per_paper=float(top_branches + lower_branches),
        )

    @property
    def topics(self) -> int:
        return len(self.levels)

    @property
    def used_topics(self) -> int:
        """How many topics have a labelled paper under them."""
        return int(np.count_nonzero(self.papers_per_topic))

    def topics_with(self, min_papers: int, max_level: int) -> int:
        return int(np.count_nonzero((self.papers_per_topic >= min_papers) & (self.levels <= max_level)))

    @property
    def concepts(self) -> int:
        """About how many concepts mining finds with its defaults."""
        return min(ConceptSettings().max_concepts, int(20 * (self.papers * self.words_per_paper) ** 0.45))


@dataclass(frozen=True)
class Cost:
    """A rough estimate, which is meant to tell minutes from hours."""

    seconds: float  # of CPU time on one core, with no GPU
    memory: float  # bytes, at the peak of the largest process

    def then(self, other: "Cost") -> "Cost":
        """The cost of doing one after the other."""
        return Cost(self.seconds + other.seconds, max(self.memory, other.memory))


def concept_mining(size: CorpusSize) -> Cost:
    return Cost(size.papers * size.words_per_paper * _MINING_SECONDS_PER_WORD, _MINING_MEMORY)
