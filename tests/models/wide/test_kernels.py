"""Each compiled loop of `wide` against a plain NumPy or Python form of it."""

import os
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from hmltc.features import int8
from hmltc.features.coarse_cosines import CoarseTable
from hmltc.features.csr import kernel_arrays
from hmltc.features.hashing import KeyTable, character_grams, key_of_words
from hmltc.features.quantised import QuantisedTable
from hmltc.features.weighting import l2_normalise
from hmltc.models.wide import name_kernels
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
def test_matrices_add_up(seed):
    rng = np.random.default_rng(seed)
    matrices = [random_matrix(rng, 5, 12)[:, ::-1] for _ in range(3)]
    found = add_up(matrices)
    np.testing.assert_array_equal(found.toarray(), sum(matrices).toarray())
    assert found.nnz == sum(matrices).nnz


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
    top = random_matrix(rng, 4, 3)
    found = gram_overlaps(*matrices, two_forms_each, *map(kernel_arrays, (names, top, pairs)), 10)
    shares = forms.toarray().T ** 2
    by_form = [titles @ forms.T, (titles > 0) @ shares, (counts > 0) @ shares, np.log1p(counts) @ shares]
    wanted = [*(scores.reshape(4, 3, 2).max(axis=2) for scores in by_form), (counts > 0) @ names.toarray().T]
    wanted += [(top @ marks @ names.T).toarray() for marks in (names, names.sign())]
    wanted.append(np.tile((names.toarray() ** 2).sum(axis=1), (4, 1)))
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
    """Every part is a name here, so all are found."""
    wanted = []
    for number, word in enumerate(text.encode() for text in texts):
        wanted += [(fnv(word[:size]), number, name_kernels.BEGINNING, size) for size in range(4, len(word))]
        for end in range(len(word) - 2, len(word) + 1):
            parts = (word[first:end] for first in range(2, end - 3))
            wanted += [(fnv(part), number, name_kernels.ENDING, len(part)) for part in parts]
    keys = np.array(sorted({1, *(key for key, *_ in wanted)}), np.uint64)
    table = KeyTable.of(keys)
    data = np.frombuffer("".join(texts).encode(), np.uint8)
    bounds = np.cumsum([0, *(len(text.encode()) for text in texts)])
    marks = name_kernels.key_filter(keys, 1024)
    word, size, phrase, way, _ = name_kernels.compound_parts(
        (table.slots, table.keys), marks, np.ones(len(keys), bool), data, bounds
    )
    found = zip(*(column.tolist() for column in (keys[phrase], word, way, size)), strict=True)
    assert sorted(found) == sorted(wanted)


@pytest.mark.parametrize("width", [2, 37, 256, 2048])
def test_coarse_cosines_are_near_the_exact_ones(width):
    rng = np.random.default_rng(width)
    rows = l2_normalise(rng.normal(size=(35, width)).astype(np.float32))
    queries = np.vstack([rows[:3], -rows[:2], np.zeros((1, width), np.float32)])
    offsets = rng.normal(size=35).astype(np.float32)
    found = (CoarseTable.of(rows).logits(queries, 2, offsets) - offsets) / 2
    np.testing.assert_allclose(found, queries @ rows.T, atol=0.03)


@pytest.mark.engine
def test_coarse_cosines_on_a_cpu_without_avx2(tmp_path):
    test = f"{__file__}::{test_coarse_cosines_are_near_the_exact_ones.__name__}"
    env = os.environ | {"NUMBA_CPU_NAME": "generic", "NUMBA_CACHE_DIR": str(tmp_path)}
    assert subprocess.run([sys.executable, "-m", "pytest", "-q", test], env=env, check=False).returncode == 0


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


def test_the_gradient_of_the_softmax_is_that_of_autograd_and_so_on_average_is_its_sampled_form():
    import torch

    from hmltc.models.wide.sampled_softmax import Softmax

    rng = np.random.default_rng(0)
    unit = l2_normalise(rng.normal(size=(42, 16)).astype(np.float32))
    offsets = rng.normal(size=40).astype(np.float32)
    vectors = torch.tensor(unit, requires_grad=True)
    logits = 3 * vectors[:2] @ vectors[2:].T + torch.tensor(offsets)
    loss = 0
    for row, own, weight in ((0, [0, 3], 0.7), (1, [2], 1.0)):
        negatives = [column for column in range(40) if column not in own]
        for label in own:
            loss = loss - weight * logits[row, [label, *negatives]].log_softmax(0)[0]
    loss.backward()
    expected = vectors.grad.numpy() / 3

    labels = sparse.csr_array((np.float32([0.7, 0.7, 1]), [0, 3, 2], [0, 2, 3]), (2, 40))
    softmax = Softmax(labels, offsets, 3)
    np.testing.assert_allclose(softmax.exact_gradient(torch.tensor(unit)), expected, atol=1e-5)
    sampled = np.array([softmax.sampled_gradient(unit, rng) for _ in range(1000)])
    assert sampled.std(axis=0).any()
    np.testing.assert_allclose(sampled.mean(axis=0), expected, atol=0.005)
