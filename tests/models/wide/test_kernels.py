"""Each compiled loop of `wide` against a plain NumPy or Python form of it."""

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from hmltc.features import int8
from hmltc.features.hashing import KeyTable, character_grams, compound_parts, key_of_words
from hmltc.features.quantised import QuantisedTable

seeds = st.integers(0, 2**31)
words = st.lists(st.text("abcäß語", max_size=12), max_size=8)


def random_matrix(rng, rows, width):
    """Small whole numbers, so that sums are exact and ties are common."""
    dense = rng.integers(1, 4, (rows, width)) * (rng.random((rows, width)) < rng.random())
    return sparse.csr_array(dense.astype(np.float32))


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
