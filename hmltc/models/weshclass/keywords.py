"""Each topic's keywords, from its names, the user's table and its examples, and its distribution over them."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
from scipy import sparse

from hmltc.core.errors import InputError
from hmltc.data.papers import Papers
from hmltc.data.taxonomy import Taxonomy
from hmltc.features.knn import nearest_rows
from hmltc.features.topk import top_k
from hmltc.features.weighting import l1_normalise, l2_normalise
from hmltc.models.seeds.file import Seed
from hmltc.models.splits import deepest_labels
from hmltc.models.weshclass.sphere import VmfMixture
from hmltc.models.weshclass.words import WordSpace

_WORDS_FROM_EXAMPLES = 150
_NEAREST_WORDS = 20
_NEAREST_WEIGHT = 0.5  # against 1 for the names, and 1 for the description


def text_keywords(taxonomy: Taxonomy, space: WordSpace, given: Sequence[Seed]) -> sparse.csr_array:
    """Topics × words: those of the names and description, or else the user's, and the words nearest to them."""
    names = pa.array(["; ".join((topic.name, *topic.other_names)) for topic in taxonomy])
    keywords = _balanced(space.tf_idf(names), space) + _balanced(
        space.tf_idf(taxonomy.description_array), space
    )
    if given:
        is_kept = np.ones(len(taxonomy), np.float32)
        is_kept[[seed.topic for seed in given]] = 0
        keywords = sparse.diags_array(is_kept) @ keywords + _given_keywords(given, len(taxonomy), space)
    keywords = _balanced(keywords, space)
    return _balanced(keywords + _NEAREST_WEIGHT * _balanced(_nearest(keywords, space), space), space)


def example_keywords(taxonomy: Taxonomy, space: WordSpace, examples: Papers) -> sparse.csr_array:
    """Topics × words: those with the highest mean TF-IDF in the topic's examples."""
    if not len(examples):
        return sparse.csr_array((len(taxonomy), len(space.vectors)), dtype=np.float32)
    sums = deepest_labels(examples, taxonomy).T @ space.vocabulary.vectors_in_batches(examples)
    return _balanced(top_k(sums.tocsr(), _WORDS_FROM_EXAMPLES), space)


def _given_keywords(given: Sequence[Seed], topics: int, space: WordSpace) -> sparse.csr_array:
    words = space.tf_idf(pa.array([seed.concept for seed in given]))
    for seed, known_words in zip(given, np.diff(words.indptr), strict=True):
        if seed.concept and seed.weight and not known_words:
            raise InputError(
                f"{seed.where}: no word of {seed.concept!r} is among the {len(space.vectors):,} commonest of the "
                "papers, which leave out stop words. Correct or remove the line, or raise the setting words."
            )
    weights = np.array([seed.weight for seed in given], np.float32)
    cells = (np.array([seed.topic for seed in given]), np.arange(len(given)))
    return _balanced(sparse.csr_array((weights, cells), shape=(topics, len(given))) @ words, space)


def _nearest(keywords: sparse.csr_array, space: WordSpace) -> sparse.csr_array:
    """The words nearest to the mean of each topic's keywords. A topic with no keywords gets none."""
    topics = np.flatnonzero(np.diff(keywords.indptr))
    directions = l2_normalise(keywords[topics] @ space.vectors)
    cosines, words = nearest_rows(directions, space.vectors, _NEAREST_WORDS)
    cells = (np.repeat(topics, words.shape[1]), words.ravel())
    return sparse.csr_array((cosines.ravel().clip(min=0), cells), shape=keywords.shape)


def _balanced(keywords: sparse.csr_array, space: WordSpace) -> sparse.csr_array:
    """Scale each row so that its words' vectors sum to length 1. Then a long text cannot drown a short one."""
    lengths = np.linalg.norm(keywords @ space.vectors, axis=1)
    balanced = (sparse.diags_array(1 / np.maximum(lengths, 1e-9)) @ keywords).tocsr()
    balanced.eliminate_zeros()
    return balanced


def pool_keywords(taxonomy: Taxonomy, keywords: sparse.csr_array) -> sparse.csr_array:
    """Topics × words, where a topic has the keywords of all under it. A row sums to 1, or is empty."""
    return l1_normalise((taxonomy.lineage.T @ l1_normalise(keywords)).tocsr())


def topic_mixture(
    pooled: sparse.csr_array, vectors: np.ndarray, topic: int, children: np.ndarray | tuple[()]
) -> VmfMixture:
    """One component for a leaf. An inner topic has one for each child, which starts at that child's keywords."""
    own = pooled[[topic]]
    if not len(children):
        return VmfMixture.fit(vectors[own.indices], own.data[:, None])
    by_child = pooled[children][:, own.indices].T.toarray()
    shares = by_child + 1e-9
    shares /= shares.sum(axis=1, keepdims=True)
    return VmfMixture.fit(vectors[own.indices], own.data[:, None] * shares)
