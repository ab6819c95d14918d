"""Each compiled loop of `wide` against a plain NumPy or Python form of it."""

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from hmltc.features import int8
from hmltc.features.csr import kernel_arrays
from hmltc.features.hashing import KeyTable, character_grams, compound_parts, key_of_words
from hmltc.features.quantised import QuantisedTable
from hmltc.models.wide.kernels import gram_overlaps
from hmltc.models.wide.linear_ranker import fit_logistic
from hmltc.models.wide.ranker import RankerExamples
from hmltc.models.wide.sources.base import Candidates, add_up

seeds = st.integers(0, 2**31)
words = st.lists(st.text("abcäß語", max_size=12), max_size=8)


def random_matrix(rng, rows, width):
    """Small whole numbers, so that sums are exact and ties are common."""
    dense = rng.integers(1, 4, (rows, width)) * (rng.random((rows, width)) < rng.random())
    return sparse.csr_array(dense.astype(np.float32))


@given(seeds)
def test_scores_reach_candidates_through_links(seed):
    rng = np.random.default_rng(seed)
    items = random_matrix(rng, 5, 12)
    links = random_matrix(rng, 12, 9)
    pairs = random_matrix(rng, 5, 9)
    candidates = Candidates(pairs, top=pairs)
    products = (items.toarray()[:, :, None] * links.toarray()).transpose(1, 0, 2)[:, *pairs.nonzero()]
    np.testing.assert_array_equal(candidates.through(items, links), [products.sum(axis=0)])
    np.testing.assert_array_equal(candidates.through(items, links, greatest=True), [products.max(axis=0)])


@given(seeds)
def test_matrices_add_up_with_sorted_indices(seed):
    rng = np.random.default_rng(seed)
    matrices = [random_matrix(rng, 5, 12)[:, ::-1] for _ in range(3)]
    found = add_up(matrices)
    np.testing.assert_array_equal(found.toarray(), sum(matrices).toarray())
    assert found.has_canonical_format


@given(seeds)
def test_the_overlaps_of_names_with_a_text(seed):
    rng = np.random.default_rng(seed)
    papers_words, grams = random_matrix(rng, 4, 6).sign(), random_matrix(rng, 6, 10).sign()
    counts = (papers_words @ grams).toarray()
    titles = random_matrix(rng, 4, 10).toarray() * (counts > 0)
    forms, names, pairs = random_matrix(rng, 6, 10), random_matrix(rng, 3, 10), random_matrix(rng, 4, 3)
    matrices = map(kernel_arrays, (sparse.csr_array(titles), papers_words, grams, forms))
    two_forms_each = np.arange(0, 8, 2, dtype=np.int32)
    two_forms_each.flags.writeable = False
    found = gram_overlaps(*matrices, two_forms_each, kernel_arrays(names), kernel_arrays(pairs), 10)
    shares = forms.toarray().T ** 2
    by_form = [titles @ forms.T, (titles > 0) @ shares, (counts > 0) @ shares, np.log1p(counts) @ shares]
    wanted = [*(scores.reshape(4, 3, 2).max(axis=2) for scores in by_form), (counts > 0) @ names.toarray().T]
    np.testing.assert_allclose(found, np.array(wanted)[:, *pairs.nonzero()], rtol=1e-5)


def test_logistic_regression_is_scikit_learn_s_with_a_weak_prior_and_keeps_a_strong_one():
    from sklearn.linear_model import LogisticRegression

    rng = np.random.default_rng(0)
    features = rng.normal(3, 2, (20_000, 2))
    is_label = features @ [1, -0.5] - 4 + rng.logistic(size=len(features)) > 0
    prior = np.array([-2.0, 2.0, 0.0])
    other = LogisticRegression(C=1e6).fit(features, is_label)
    assert fit_logistic(features, is_label, prior, 0.01) == pytest.approx(
        [*other.coef_[0], *other.intercept_], abs=0.02
    )
    assert fit_logistic(features, is_label, prior, 1e9)[:2] == pytest.approx(prior[:2], abs=0.01)


@given(seeds)
def test_products_with_a_table_of_bytes(seed):
    rng = np.random.default_rng(seed)
    table = QuantisedTable.quantise(rng.normal(size=(12, 37)).astype(np.float32))
    floats = table.rows * table.scales[:, None]
    vectors = random_matrix(rng, 5, 12)
    sums = vectors @ floats
    left, right = rng.integers(5, size=(2, 20))
    np.testing.assert_allclose(
        int8.row_dots(sums, left, table, right), (sums @ floats.T)[left, right], atol=1e-2
    )


@given(st.lists(st.integers(0, 2**64 - 1), unique=True), st.lists(st.integers(0, 2**64 - 1)))
def test_a_key_table_is_a_dict(known, others):
    numbers = {key: number for number, key in enumerate(known)}
    found = KeyTable.of(np.array(known, np.uint64)).find(np.array(known + others, np.uint64))
    assert found.tolist() == [numbers.get(key, -1) for key in known + others]


def fnv(numbers):
    key = 0xCBF29CE484222325
    for number in numbers:
        key = (key ^ number) * 0x100000001B3 % 2**64
    return key


def test_keys_are_the_published_values_of_fnv_1a():
    assert key_of_words(pa.array(["x", "a", "foobar"])[1:]).tolist() == [
        0xAF63DC4C8601EC8C,
        0x85944171F73967E8,
    ]


@given(words)
def test_grams_are_of_characters_and_not_of_bytes(texts):
    buckets, starts = character_grams(pa.array(texts, pa.string()), 4, 1 << 18)
    for text, found in zip(texts, np.split(buckets, starts[1:-1]), strict=False):
        letters = [int.from_bytes(letter.encode()) for letter in f" {text} "]
        keys = [fnv(letters[first : first + 4]) for first in range(max(1, len(letters) - 3))]
        assert found.tolist() == [(key * 0x9E3779B97F4A7C15 >> 32) % 2**18 for key in keys]


@given(words)
def test_the_parts_of_a_compound(texts):
    wanted = []
    for number, word in enumerate(text.encode() for text in texts):
        wanted += [(fnv(word[:size]), number, False, size) for size in range(4, len(word))]
        for end in range(len(word) - 2, len(word) + 1):
            wanted += [(fnv(word[first:end]), number, True, end - first) for first in range(2, end - 3)]
    found = compound_parts(pa.array(texts, pa.string()), 4)
    assert sorted(zip(*(column.tolist() for column in found), strict=True)) == sorted(wanted)


def test_the_ranker_learns_what_only_a_paper_s_other_candidates_show():
    """A label is a candidate above its paper's mean, and papers' means differ far more than candidates do."""
    from hmltc.models.wide.ranker_training import train_ranker

    rng = np.random.default_rng(0)
    sizes = rng.integers(8, 20, 3000) * (np.arange(3000) % 50 > 0)
    lead = rng.choice([-1, 1], sizes.sum())
    features = (np.repeat(rng.normal(0, 3, len(sizes)), sizes) + lead).astype(np.float32)[:, None]
    ranker = train_ranker(RankerExamples(features, lead > 0, sizes), 0, "cpu", (16, 8), epochs=4)
    probabilities = ranker.probabilities(features, sizes)
    assert ((probabilities > 0.5) == (lead > 0)).mean() > 0.95
    np.testing.assert_allclose(
        ranker.probabilities(features[: sizes[1]], sizes[1:2]), probabilities[: sizes[1]], atol=1e-5
    )


def test_the_gradient_of_the_softmax_is_that_of_autograd():
    import torch

    from hmltc.models.wide.dual_encoder import softmax_gradient

    logits = torch.tensor([[2.0, -1, 0.5, 3], [0, 1, -2, 0.3]], requires_grad=True)
    labels = {0: [0, 3], 1: [2]}
    weights = {0: 0.7, 1: 1.0}
    loss = 0
    for row, own in labels.items():
        negatives = [column for column in range(4) if column not in own]
        for label in own:
            loss = loss - weights[row] * logits[row, [label, *negatives]].log_softmax(0)[0]
    loss.backward()
    places = torch.tensor([0, 0, 1]), torch.tensor([0, 3, 2])
    found = softmax_gradient(logits.detach().clone(), *places, torch.tensor([0.7, 0.7, 1]))
    assert found.numpy() == pytest.approx(logits.grad.numpy(), abs=1e-6)
