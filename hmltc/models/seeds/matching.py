"""The basic semantics of each topic: the concepts that its texts point to (HierCon, section III)."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from hmltc.data.taxonomy import Taxonomy
from hmltc.data.text.stopwords import is_stop_word
from hmltc.data.text.tokens import fold_plurals, tokenise
from hmltc.features.concepts.mined_concepts import Concepts
from hmltc.features.concepts.words import CONCEPT_TOKENISER
from hmltc.features.topk import top_k
from hmltc.features.weighting import l1_normalise, l2_normalise

_SIMILAR_CONCEPTS = 5
_SIMILAR_WEIGHT = 0.7  # against the concepts that occur in a name
_OTHER_NAMES_WEIGHT = 0.5  # of them all together, against the main name
_DESCRIPTION_WEIGHT = 2.0  # against all the names
_MAX_SEEDS = 50
_BLOCK_NAMES = 256


def match_topics(taxonomy: Taxonomy, concepts: Concepts) -> sparse.csr_array:
    """Topics × concepts. A row sums to 1, or is empty if no concept has a word of the topic's texts."""
    names, name_weights = _names(taxonomy)
    by_name = l1_normalise(_mentioned(names, concepts) + _SIMILAR_WEIGHT * _similar(names, concepts))
    by_description = _mentioned([topic.description for topic in taxonomy], concepts)
    weights = l1_normalise(name_weights @ by_name) + _DESCRIPTION_WEIGHT * by_description
    return l1_normalise(top_k(weights.sorted_indices(), _MAX_SEEDS)).astype(np.float32)


def _names(taxonomy: Taxonomy) -> tuple[list[str], sparse.csr_array]:
    """Every name of every topic, and topics × names: how much each name counts for its topic."""
    names = [name for topic in taxonomy for name in (topic.name, *topic.other_names)]
    sizes = np.array([1 + len(topic.other_names) for topic in taxonomy])
    indptr = np.append(0, sizes.cumsum())
    weights = np.repeat(_OTHER_NAMES_WEIGHT / np.maximum(sizes - 1, 1), sizes)
    weights[indptr[:-1]] = 1  # the main names
    return names, sparse.csr_array((weights, np.arange(len(names)), indptr))


def _mentioned(texts: Sequence[str], concepts: Concepts) -> sparse.csr_array:
    """Texts × concepts: those that occur in each text. Long and rare ones say most about it."""
    found = concepts.matcher.match_texts(pa.array(texts, pa.string()))
    counts = found.counts(len(texts), len(concepts))
    weights = np.sqrt(np.maximum(concepts.idf, 0.01)) * concepts.words
    return l1_normalise(counts @ sparse.diags_array(weights))


def _similar(names: Sequence[str], concepts: Concepts) -> sparse.csr_array:
    """Names × concepts: those nearest in wording, such as "consistency principle" for "Consistency"."""
    vectors = _tf_idf(pa.array([*names, *concepts.names.to_pylist()], pa.string()))
    name_vectors = vectors[: len(names)]
    concept_vectors = vectors[len(names) :].T.tocsr()
    # Between concepts that are worded alike, the commoner has the more reliable embedding.
    frequency_bonus = sparse.diags_array(np.log1p(concepts.papers) ** 0.25)
    blocks = []
    for first in range(0, len(names), _BLOCK_NAMES):
        similarity = name_vectors[first : first + _BLOCK_NAMES] @ concept_vectors @ frequency_bonus
        blocks.append(top_k(similarity.sorted_indices(), _SIMILAR_CONCEPTS))
    nearest = sparse.vstack(blocks, format="csr")
    return l1_normalise(nearest.power(4))  # The power leaves little weight to a poor match.


def _tf_idf(texts: pa.StringArray) -> sparse.csr_array:
    """Texts × words of unit length. Unlike `Vocabulary.vectors` it has no pairs, which would favour long names."""
    tokens = tokenise(texts, CONCEPT_TOKENISER)
    singulars = pc.dictionary_encode(fold_plurals(tokens.words))
    is_content = ~is_stop_word(tokens.words).to_numpy(zero_copy_only=False)
    values = is_content[tokens.codes].astype(float)
    indices = singulars.indices.to_numpy()[tokens.codes]
    shape = (len(texts), len(singulars.dictionary))
    counts = sparse.csr_array((values, indices, tokens.offsets), shape=shape)
    idf = np.log1p(len(texts) / np.maximum(counts.sum(axis=0), 1))
    return l2_normalise(counts @ sparse.diags_array(idf))
