"""Bottom-up filing: a paper is compared with every leaf, and a leaf brings its ancestors."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
from scipy import sparse

from hmltc.core.arrays import load_versioned, save_versioned, sparse_arrays, sparse_from
from hmltc.core.storage import Location
from hmltc.data.papers import Papers
from hmltc.features.vocabulary import Vocabulary
from hmltc.features.weighting import l1_normalise, l2_normalise
from hmltc.models.dataless.esa import ArticleIndex
from hmltc.scoring.explanations.contributions import Contributions
from hmltc.scoring.explanations.terms import term_contributions

FORMAT_VERSION = 2  # Version 1 names no tokeniser.
_FILE = "dataless.safetensors"
_SHARPNESS = 2  # A leaf's probability goes by this power of its cosine.


@dataclass(frozen=True)
class DatalessScorer:
    kind: ClassVar[str] = "dataless"
    is_fast: ClassVar[bool] = True

    index: ArticleIndex
    leaves: sparse.csr_array  # articles × leaves, each column of length 1
    lineage: sparse.csr_array  # leaves × topics: each leaf and its ancestors

    def cosines(self, papers: Papers) -> sparse.csr_array:
        """Papers × leaves."""
        return l2_normalise(self.index.interpret(self.index.vocabulary.vectors(papers))) @ self.leaves

    def score(self, papers: Papers) -> np.ndarray:
        probabilities = l1_normalise(self.cosines(papers).power(_SHARPNESS))
        return np.minimum((probabilities @ self.lineage).toarray(), 1, dtype=np.float32)

    @property
    def tokeniser(self) -> int:
        return self.index.vocabulary.tokeniser

    def contributions(self, papers: Papers, topics: Sequence[np.ndarray]) -> Iterator[Contributions]:
        """Exact parts of the topic's cosine. An inner topic's is the mean of its leaves', by their probabilities."""
        return term_contributions(self.index.vocabulary, self._term_weights, papers, topics)

    def _term_weights(self, terms: np.ndarray, values: np.ndarray, topics: np.ndarray) -> np.ndarray:
        shape = (1, len(self.index.vocabulary))
        articles = self.index.interpret(sparse.csr_array((values, terms, [0, len(terms)]), shape=shape))
        through_articles = self.index.postings[terms][:, articles.indices] @ self.leaves[articles.indices]
        by_leaf = (
            sparse.diags_array(values / max(np.linalg.norm(articles.data), 1e-12)) @ through_articles
        )  # terms × leaves
        strengths = by_leaf.sum(axis=0) ** _SHARPNESS
        under = self.lineage[:, topics].toarray() * strengths[:, None]
        return by_leaf @ (under / np.maximum(under.sum(axis=0), 1e-30))

    def save(self, folder: Location) -> None:
        arrays = {
            **self.index.vocabulary.to_arrays(),
            "articles_per_text": np.asarray(self.index.articles_per_text),
            **sparse_arrays(self.index.postings, "postings."),
            **sparse_arrays(self.leaves, "leaves."),
            **sparse_arrays(self.lineage, "lineage."),
        }
        save_versioned(folder / _FILE, FORMAT_VERSION, arrays)

    @classmethod
    def load(cls, folder: Location) -> Self:
        arrays = load_versioned(folder / _FILE, FORMAT_VERSION)
        vocabulary = Vocabulary.from_arrays(arrays)
        index = ArticleIndex(vocabulary, sparse_from(arrays, "postings."), int(arrays["articles_per_text"]))
        return cls(index, sparse_from(arrays, "leaves."), sparse_from(arrays, "lineage."))
