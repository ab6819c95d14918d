"""Explicit semantic analysis (Gabrilovich and Markovitch, IJCAI 2007): a text as the articles that it is like."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from hmltc.data.papers import Papers
from hmltc.features.topk import top_k
from hmltc.features.vocabulary import Vocabulary

_BATCH_TEXTS = 256  # Each may touch some ten thousand articles.


@dataclass(frozen=True)
class ArticleIndex:
    vocabulary: Vocabulary
    postings: sparse.csr_array  # terms × articles: TF-IDF, from vectors of length 1 for each article
    articles_per_text: int

    @classmethod
    def build(
        cls,
        vocabulary: Vocabulary,
        articles: Iterable[Papers],
        articles_per_term: int,
        articles_per_text: int,
        merge_entries: int = 10_000_000,
    ) -> Self:
        """Each term keeps only its heaviest articles, so memory does not grow with the knowledge base."""
        postings = sparse.csr_array((len(vocabulary), 0), dtype=np.float32)
        for vectors in _chunks(vocabulary, articles, merge_entries):
            merged = sparse.hstack([postings, vectors.T.tocsr()], format="csr")
            postings = top_k(merged, articles_per_term, keep_ties=True)
        return cls(vocabulary, postings, articles_per_text)

    def interpret(self, term_vectors: sparse.csr_array) -> sparse.csr_array:
        """From texts × terms to texts × articles, with each text's heaviest articles only. Not normalised.

        Keeping ties makes the result independent of the entries' order, so the rows need no sorting.
        """
        blocks = [
            top_k(
                term_vectors[start : start + _BATCH_TEXTS] @ self.postings,
                self.articles_per_text,
                keep_ties=True,
            )
            for start in range(0, max(1, term_vectors.shape[0]), _BATCH_TEXTS)
        ]
        return sparse.vstack(blocks, format="csr")


def _chunks(vocabulary: Vocabulary, articles: Iterable[Papers], entries: int) -> Iterator[sparse.csr_array]:
    """The articles' vectors, in blocks that are large enough to be worth a merge."""
    pending = []
    for batch in articles:
        pending.append(vocabulary.vectors(batch))
        if sum(block.nnz for block in pending) >= entries:
            yield sparse.vstack(pending, format="csr")
            pending = []
    if pending:
        yield sparse.vstack(pending, format="csr")
