"""Explicit semantic analysis (Gabrilovich and Markovitch, IJCAI 2007): a text as the articles that it is like."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from hmltc.data.papers import Papers
from hmltc.features.vocabulary import Vocabulary

_MERGE_ENTRIES = 10_000_000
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
    ) -> Self:
        """Each term keeps only its heaviest articles, so memory does not grow with the knowledge base."""
        postings = sparse.csr_array((len(vocabulary), 0), dtype=np.float32)
        for vectors in _chunks(vocabulary, articles):
            postings = heaviest(sparse.hstack([postings, vectors.T.tocsr()], format="csr"), articles_per_term)
        return cls(vocabulary, postings, articles_per_text)

    def interpret(self, term_vectors: sparse.csr_array) -> sparse.csr_array:
        """From texts × terms to texts × articles, with each text's heaviest articles only. Not normalised."""
        blocks = [
            heaviest(term_vectors[start : start + _BATCH_TEXTS] @ self.postings, self.articles_per_text)
            for start in range(0, max(1, term_vectors.shape[0]), _BATCH_TEXTS)
        ]
        return sparse.vstack(blocks, format="csr")


def _chunks(vocabulary: Vocabulary, articles: Iterable[Papers]) -> Iterator[sparse.csr_array]:
    """The articles' vectors, in blocks that are large enough to be worth a merge."""
    pending = []
    for batch in articles:
        pending.append(vocabulary.vectors(batch))
        if sum(block.nnz for block in pending) >= _MERGE_ENTRIES:
            yield sparse.vstack(pending, format="csr")
            pending = []
    if pending:
        yield sparse.vstack(pending, format="csr")


def heaviest(matrix: sparse.csr_array, count: int) -> sparse.csr_array:
    """The `count` largest entries of each row, and any that equal the least of them.

    Keeping ties makes the result independent of the entries' order, so the rows need no sorting.
    """
    lengths = np.diff(matrix.indptr)
    floors = np.zeros(len(lengths), matrix.dtype)
    for row in np.flatnonzero(lengths > count):
        values = matrix.data[matrix.indptr[row] : matrix.indptr[row + 1]]
        floors[row] = np.partition(values, -count)[-count]
    kept = np.flatnonzero(matrix.data >= np.repeat(floors, lengths))
    starts = np.searchsorted(kept, matrix.indptr).astype(matrix.indptr.dtype)
    return sparse.csr_array((matrix.data[kept], matrix.indices[kept], starts), shape=matrix.shape)


def row_lengths(matrix: sparse.csr_array) -> np.ndarray:
    """Euclidean lengths, kept above 0 so that they can divide."""
    return np.maximum(np.sqrt(matrix.power(2).sum(axis=1)), np.float32(1e-12))


def unit_lengths(matrix: sparse.csr_array) -> sparse.csr_array:
    return (sparse.diags_array(1 / row_lengths(matrix)) @ matrix).tocsr()
