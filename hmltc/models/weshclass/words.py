"""Papers as sequences of word numbers, and the words as points on the unit sphere."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from hmltc.data.papers import Papers
from hmltc.data.text.tokens import content_keys
from hmltc.features.concepts.embeddings import ppmi_embeddings
from hmltc.features.terms import is_pair
from hmltc.features.vocabulary import Vocabulary
from hmltc.features.weighting import l2_normalise

PADDING = -1  # It follows a document's last word. As an index, it picks a table's last row.

_BATCH_PAPERS = 4096
_TERMS_PER_WORD = 10  # Pairs are counted too, and most of the commonest terms are pairs.
_CONTEXT_WORDS = 3000
_PAPERS_PER_DIMENSION = 4


@dataclass(frozen=True)
class Documents:
    """Papers or pseudo-documents, as a local classifier reads them."""

    words: np.ndarray  # documents × positions, with padding after the last word
    means: np.ndarray  # the direction of each one's IDF-weighted mean vector; no columns if that is not used

    def __len__(self) -> int:
        return len(self.words)

    def __getitem__(self, rows: np.ndarray) -> "Documents":
        return Documents(self.words[rows], self.means[rows])

    @property
    def has_words(self) -> np.ndarray:
        return self.words[:, 0] != PADDING


@dataclass(frozen=True)
class WordSpace:
    vocabulary: Vocabulary  # of single words, the commonest first
    vectors: np.ndarray  # words × dimensions, each of length 1
    max_words: int  # of a document
    with_means: bool

    def read(self, papers: Papers) -> Documents:
        """The first known words of each paper's title, keywords and abstract."""
        words = [np.zeros((0, self.max_words), np.int32)]
        words += [self._first_words(batch) for batch in papers.batches(_BATCH_PAPERS)]
        return self.documents(np.vstack(words))

    def documents(self, words: np.ndarray) -> Documents:
        if not self.with_means:
            return Documents(words, np.zeros((len(words), 0), np.float32))
        is_word = words != PADDING
        found = words[is_word]
        starts = np.append(0, is_word.sum(axis=1).cumsum())
        shape = (len(words), len(self.vectors))
        weights = sparse.csr_array((self.vocabulary.weights[found], found, starts), shape=shape)
        return Documents(words, l2_normalise(weights @ self.vectors))

    def tf_idf(self, texts: pa.Array) -> sparse.csr_array:
        """Texts × words."""
        return self.vocabulary.vectors(Papers.of(pa.table({"abstract": texts})))

    def _first_words(self, papers: Papers) -> np.ndarray:
        keywords = pc.binary_join(papers.keywords, " ")
        texts = pc.binary_join_element_wise(papers.titles, keywords, papers.abstracts, " ")
        keys, starts = content_keys(texts, self.vocabulary.tokeniser)
        found = self.vocabulary.find(keys)
        rows = np.repeat(np.arange(len(papers)), np.diff(starts))[found >= 0]
        positions = np.arange(len(rows)) - np.searchsorted(rows, rows)
        fits = positions < self.max_words
        words = np.full((len(papers), self.max_words), PADDING, np.int32)
        words[rows[fits], positions[fits]] = found[found >= 0][fits]
        return words


def learn_words(papers: Papers, count: int) -> Vocabulary:
    terms = Vocabulary.learn(papers.batches(_BATCH_PAPERS), _TERMS_PER_WORD * count)
    kept = np.flatnonzero(~is_pair(terms.keys))[:count]
    return Vocabulary(terms.keys[kept], terms.weights[kept])


def learn_vectors(papers: Papers, vocabulary: Vocabulary, dimensions: int, seed: int) -> np.ndarray:
    """From the words that share papers. Skip-gram factorises much the same matrix."""
    present = (vocabulary.vectors_in_batches(papers) > 0).astype(np.float32)
    counts = present.T.tocsr() @ present[:, :_CONTEXT_WORDS]
    rows = np.repeat(np.arange(len(vocabulary)), np.diff(counts.indptr))
    counts.data[counts.indices == rows] = 0  # Zero the diagonal.
    dimensions = max(3, min(dimensions, len(papers) // _PAPERS_PER_DIMENSION))
    vectors = ppmi_embeddings(counts, dimensions, seed)
    # All words share one direction, which says nothing about topics. The mean counts an extra row of zeros,
    # so that a lone word keeps a direction.
    mean = vectors.sum(axis=0) / (len(vectors) + 1)
    return l2_normalise(vectors - mean)
