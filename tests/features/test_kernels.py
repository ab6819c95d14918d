"""The compiled steps from papers to scores, each against a plain NumPy or Python form of it."""

from collections import Counter
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pytest
from scipy import sparse
from scipy.special import expit

from hmltc.data.papers import Papers
from hmltc.data.text.keys import extend_keys, word_keys
from hmltc.features.quantised import QuantisedTable
from hmltc.features.vocabulary import Vocabulary
from hmltc.features.weighting import tfidf
from hmltc.models.term_model.kernels import blend, to_scores


def random_papers(rng, count, longest):
    def text(most_words):
        numbers = rng.zipf(1.2, rng.integers(most_words + 1))
        return " ".join(f"w{number}" if number % 5 else f"я{number}" for number in numbers)

    return [
        {"title": text(4), "keywords": [text(2) for _ in range(rng.integers(3))], "abstract": text(longest)}
        for _ in range(count)
    ]


def term_counts(paper):
    counts = Counter()
    for text, weight in [
        (paper["abstract"], 1),
        *((text, 2) for text in [paper["title"], *paper["keywords"]]),
    ]:
        keys = word_keys(pa.array(text.split(), pa.string()))
        for key in [*keys.tolist(), *extend_keys(keys[:-1], keys[1:]).tolist()]:
            counts[key] += weight
    return counts


@pytest.mark.parametrize(("count", "longest"), [(60, 3), (40, 200), (3, 20_000)])
def test_vocabulary_and_vectors(count, longest):
    rng = np.random.default_rng(longest)
    rows = random_papers(rng, count, longest)
    papers = Papers.of(pa.Table.from_pylist(rows))
    counts = [term_counts(row) for row in rows]
    vocabulary = Vocabulary.learn([Papers(papers.table.slice(1))], 10**6)
    frequencies = Counter(key for found in counts[1:] for key in found)
    keys = vocabulary.keys.tolist()
    assert keys == sorted(frequencies, key=lambda key: (-frequencies[key], key))

    dense = np.array([[found[key] for key in keys] for found in counts])
    expected = tfidf(sparse.csr_array(dense), vocabulary.weights).toarray()
    vectors = vocabulary.vectors(papers)
    np.testing.assert_allclose(vectors.toarray(), expected, rtol=1e-4)
    for start, end in pairwise(vectors.indptr):
        assert (np.diff(vectors.indices[start:end]) > 0).all()
    assert vocabulary.vectors(papers.take(np.zeros(0, int))).shape == (0, len(keys))


def test_keys_that_overflow_the_last_bucket_are_found():
    keys = ~np.arange(40, dtype=np.uint64)
    vocabulary = Vocabulary(keys[:30], np.ones(30, np.float32))
    assert vocabulary.find(keys).tolist() == [*range(30), *[-1] * 10]


@pytest.mark.parametrize("width", [1, 63, 64, 65, 128, 161])
@pytest.mark.parametrize("density", [0, 0.01, 0.9])
def test_weighted_sums(width, density):
    rng = np.random.default_rng(width)
    table = QuantisedTable.quantise(rng.normal(size=(150, width)).astype(np.float32)).aligned()
    vectors = sparse.random_array((9, 170), density=density, format="csr", random_state=rng)
    expected = vectors.toarray()[:, :150] @ (table.rows * table.scales[:, None])
    np.testing.assert_allclose(table.weighted_sums(vectors), expected, atol=1e-4)


def test_the_blend_is_a_sigmoid_over_the_whole_range():
    logits = np.linspace(-200, 200, 16_000, dtype=np.float32).reshape(-1, 40)
    trained = np.float32(np.arange(40) != 7)
    scores = 4 * logits
    blend(scores, np.full_like(logits, 2), np.float32(0.75), np.full(40, -1.5, np.float32))
    to_scores(scores, trained)
    np.testing.assert_allclose(scores, trained * expit(logits.astype(float).clip(min=-80)), rtol=1e-5)
