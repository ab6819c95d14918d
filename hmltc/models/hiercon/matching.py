"""The basic semantics of each topic: the concepts that its texts point to (HierCon, section III)."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from hmltc.concepts.store import Concepts
from hmltc.models.hiercon.semantics import unit_sums
from hmltc.taxonomy import Taxonomy
from hmltc.text.stopwords import is_stop_word
from hmltc.text.tokens import fold_plurals, tokenise

_SIMILAR_CONCEPTS = 5
_SIMILAR_SHARE = 0.7  # against the concepts that occur in a name
_OTHER_NAMES_SHARE = 0.5  # against the main name
_DESCRIPTION_SHARE = 2.0  # against all the names
_MOST_SEEDS = 50
_BLOCK = 256


def match_topics(taxonomy: Taxonomy, concepts: Concepts) -> sparse.csr_array:
    """Topics × concepts. A row sums to 1, or is empty if no concept has a word of the topic's texts."""
    names = [name for topic in taxonomy for name in (topic.name, *topic.other_names)]
    sizes = np.array([1 + len(topic.other_names) for topic in taxonomy])
    starts = np.append(0, sizes.cumsum())
    shares = np.repeat(_OTHER_NAMES_SHARE / np.maximum(sizes - 1, 1), sizes)
    shares[starts[:-1]] = 1
    owners = sparse.csr_array((shares, np.arange(len(names)), starts))
    named = unit_sums(_mentioned(names, concepts) + _SIMILAR_SHARE * _similar(names, concepts))
    described = _mentioned([topic.description for topic in taxonomy], concepts)
    weights = unit_sums(owners @ named) + _DESCRIPTION_SHARE * described
    return unit_sums(keep_largest(weights, _MOST_SEEDS)).astype(np.float32)


def _mentioned(texts: Sequence[str], concepts: Concepts) -> sparse.csr_array:
    """The concepts that occur in each text. Long and rare ones say most about it."""
    found = concepts.matcher.match_texts(pa.array(texts, pa.string()))
    weights = np.sqrt(np.maximum(concepts.idf, 0.01)) * concepts.words
    return unit_sums(found.counts(len(texts), len(concepts)) @ sparse.diags_array(weights))


def _similar(names: Sequence[str], concepts: Concepts) -> sparse.csr_array:
    """The concepts nearest to each name in wording: "consistency principle" for "Consistency"."""
    words = _word_vectors(pa.array([*names, *concepts.names.to_pylist()], pa.string()))
    ours, theirs = words[: len(names)], words[len(names) :].T.tocsr()
    # Between concepts that are worded alike, the commoner has the more reliable embedding.
    common = sparse.diags_array(np.log1p(concepts.papers) ** 0.25)
    blocks = (ours[at : at + _BLOCK] @ theirs @ common for at in range(0, len(names), _BLOCK))
    nearest = sparse.vstack([keep_largest(block, _SIMILAR_CONCEPTS) for block in blocks], format="csr")
    return unit_sums(nearest.power(4))


def _word_vectors(texts: pa.StringArray) -> sparse.csr_array:
    """Texts × words, weighted by rarity among these texts, in rows of unit length."""
    tokens = tokenise(texts)
    folded = pc.dictionary_encode(fold_plurals(tokens.words))
    telling = ~is_stop_word(tokens.words).to_numpy(zero_copy_only=False)
    cells = telling[tokens.codes].astype(float), folded.indices.to_numpy()[tokens.codes], tokens.offsets
    marks = sparse.csr_array(cells, shape=(len(texts), len(folded.dictionary)))
    rarity = np.log1p(len(texts) / np.maximum(marks.sum(axis=0), 1))
    return unit_sums((marks @ sparse.diags_array(rarity)).power(2)).sqrt()


def keep_largest(matrix: sparse.csr_array, count: int) -> sparse.csr_array:
    """The `count` largest entries of each row. Among equals, those in the first columns."""
    matrix = matrix.tocsr().sorted_indices()
    for row in np.flatnonzero(np.diff(matrix.indptr) > count):
        values = matrix.data[matrix.indptr[row] : matrix.indptr[row + 1]]
        values[np.argsort(-values, kind="stable")[count:]] = 0
    matrix.eliminate_zeros()
    return matrix
