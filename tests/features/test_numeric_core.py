"""The numeric core, each function against a dense form of it or against values worked out by hand."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from hmltc.features.csr import from_entries, row_maxima, values_at
from hmltc.features.knn import knn_votes, nearest_rows, neighbours_by_topic
from hmltc.features.quantised import QuantisedTable
from hmltc.features.topk import dense_top_k, dot_products, sparse_matmul_topk, top_k
from hmltc.features.weighting import idf, l1_normalise, l2_normalise, tfidf

seeds = st.integers(0, 2**31)


def random_matrix(rng, rows, width):
    """Small whole numbers, so that sums are exact and ties are common."""
    dense = rng.integers(1, 4, (rows, width)) * (rng.random((rows, width)) < rng.random())
    return sparse.csr_array(dense.astype(np.float32))


def first_k(dense, k):
    """The columns that a stable sort puts first, in rising order."""
    return np.sort(np.argsort(-dense, axis=1, kind="stable")[:, :k], axis=1)


@given(seeds, st.integers(0, 50))
def test_the_greatest_entries_are_kept_and_ties_go_to_the_first(seed, k):
    matrix = random_matrix(np.random.default_rng(seed), 6, 40)
    dense = matrix.toarray()
    is_kept = np.zeros(dense.shape, bool)
    np.put_along_axis(is_kept, first_k(dense, k), True, axis=1)
    np.testing.assert_array_equal(top_k(matrix, k).toarray(), dense * is_kept)
    values, columns = dense_top_k(dense - 2, k)
    np.testing.assert_array_equal(columns, first_k(dense, k))
    np.testing.assert_array_equal(values, np.take_along_axis(dense - 2, columns, axis=1))


def test_ties_can_be_kept():
    matrix = sparse.csr_array(np.float32([[1, 4, 3, 2], [2, 5, 2, 1], [0, 0, 1, 0]]))
    assert top_k(matrix, 2, keep_ties=True).toarray().tolist() == [[0, 4, 3, 0], [2, 5, 2, 0], [0, 0, 1, 0]]


@given(seeds, st.integers(1, 50))
def test_a_product_keeps_its_greatest_entries(seed, k):
    rng = np.random.default_rng(seed)
    left = random_matrix(rng, 5, 12)
    right = random_matrix(rng, 12, 40)
    for kept, row in zip(sparse_matmul_topk(left, right, k).toarray(), (left @ right).toarray(), strict=True):
        np.testing.assert_array_equal(kept[kept != 0], row[kept != 0])
        assert sorted(kept[kept != 0]) == sorted(row[row != 0])[-k:]


@given(seeds)
def test_values_are_read_at_given_cells(seed):
    rng = np.random.default_rng(seed)
    left = random_matrix(rng, 5, 12)
    right = random_matrix(rng, 9, 12)
    pairs = random_matrix(rng, 5, 9)
    whole = (left @ right.T).tocsr()
    np.testing.assert_array_equal(dot_products(left, right, pairs), whole.toarray()[pairs.nonzero()])
    rows, columns = rng.integers(5, size=(2, 30))
    np.testing.assert_array_equal(values_at(whole, rows, columns), whole.toarray()[rows, columns])
    assert values_at(whole > 0, rows, columns).dtype == bool
    np.testing.assert_array_equal(row_maxima(left, left.data), left.toarray().max(axis=1))


def test_repeated_entries_add_up():
    matrix = from_entries(np.array([1.0, 2.0, 4.0]), np.array([3, 0, 3]), np.array([0, 3]), 4)
    assert values_at(matrix, np.zeros(3, int), np.array([3, 1, 0])).tolist() == [5, 0, 2]


@pytest.mark.parametrize(("size", "width"), [(1, 8), (2, 8), (700, 8), (300, 30_000)])
def test_the_nearest_rows_are_those_of_a_full_sort(size, width):
    """The widest table is searched in two blocks."""
    table = np.random.default_rng(size).integers(-2, 3, (size, width), np.int8).astype(np.float32)
    products = table @ table.T
    np.testing.assert_array_equal(nearest_rows(table, table, 20)[1], first_k(products, 20))
    np.fill_diagonal(products, -np.inf)
    found, rows = nearest_rows(table, table, 20, exclude_self=True)
    np.testing.assert_array_equal(rows, first_k(products, min(20, size - 1)))
    np.testing.assert_array_equal(found, np.take_along_axis(products, rows, axis=1))


def test_a_table_of_bytes_can_be_searched():
    table = l2_normalise(np.random.default_rng(0).normal(size=(50, 16)).astype(np.float32))
    cosines, rows = nearest_rows(table, QuantisedTable.quantise(table), 1)
    assert rows.ravel().tolist() == list(range(50))
    np.testing.assert_allclose(cosines, 1, atol=0.01)


def test_neighbours_vote_by_a_softmax():
    nearest = sparse.csr_array(np.float32([[0.6, 1, 0], [0, 0, 0]]))
    labels = sparse.csr_array(np.float32([[1, 1], [1, 0], [0, 1]]))
    votes = knn_votes(nearest, labels, sharpness=5).toarray()
    np.testing.assert_allclose(votes, [[1, 1 / (1 + np.exp(2))], [0, 0]], rtol=1e-5)
    by_topic = neighbours_by_topic(nearest, labels, 0, np.array([1, 0]))
    assert [rows.tolist() for rows in by_topic] == [[0], [1, 0]]


def test_weights_worked_out_by_hand():
    counts = np.float32([[3, 0, 4], [0, 0, 0]])
    unit = [[0.6, 0, 0.8], [0, 0, 0]]
    np.testing.assert_allclose(l2_normalise(counts), unit)
    np.testing.assert_allclose(l2_normalise(sparse.csr_array(counts)).toarray(), unit)
    np.testing.assert_allclose(l1_normalise(sparse.csr_array(counts)).toarray()[0], [3 / 7, 0, 4 / 7], 1e-6)
    np.testing.assert_allclose(idf(np.array([9, 4]), texts=9), [1, 1.693147], 1e-6)
    weighted = tfidf(sparse.csr_array([[1, np.e]]), np.float32([3, 2]))
    np.testing.assert_allclose(weighted.toarray(), [[0.6, 0.8]], 1e-6)
