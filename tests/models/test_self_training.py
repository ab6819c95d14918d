"""The teacher that `weak` and `hiercon` share, on small cases."""

import numpy as np
import pytest
from scipy import sparse
from scipy.special import softmax
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from hmltc.data.papers import Papers
from hmltc.data.taxonomy import Taxonomy
from hmltc.data.taxonomy.tree import Topic
from hmltc.features.weighting import l2_normalise
from hmltc.models.self_training import space, views
from hmltc.models.self_training.classes import Classes
from hmltc.models.self_training.correction import Correction
from hmltc.models.self_training.teacher import Teacher, fit_discriminant, self_train
from hmltc.models.self_training.views import View

TREE = Taxonomy([Topic("a", "A"), Topic("b", "B"), Topic("a1", "A1", ("a",)), Topic("a2", "A2", ("a",))])


def labelled(labels):
    return Papers.from_dicts({"labels": own} for own in labels)


def clusters(count, size):
    """Unit vectors around `count` axes, in runs of `size`."""
    noise = np.random.default_rng(0).normal(0, 0.05, (count * size, 8))
    return l2_normalise(np.eye(8)[np.arange(count).repeat(size)] + noise).astype(np.float32)


def test_labels_overrule_the_teacher():
    labels = [[], ["a"], ["a", "a1"], ["a2", "b"]]
    leaves = Classes.leaves(TREE, Papers.from_dicts({"labels": own} for own in labels))
    assert TREE.ids == ("a", "b", "a1", "a2")
    probabilities = leaves.probabilities(slice(0, 4), np.log(np.tile(np.float32([6, 3, 1]), (4, 1))))
    expected = [[0.4, 0.6, 0.3, 0.1], [1, 0, 0.75, 0.25], [1, 0, 1, 0], [1, 1, 0, 1]]
    np.testing.assert_allclose(leaves.topic_scores(slice(0, 4), probabilities), expected, atol=1e-6)
    np.testing.assert_array_equal(leaves.examples.toarray(), [[0, 0, 0, 1], [0, 0.5, 1, 0], [0, 0.5, 0, 1]])


def test_the_discriminant_is_that_of_scikit_learn():
    rng = np.random.default_rng(0)
    classes = np.repeat([0, 1, 2], [100, 200, 300])
    points = (rng.normal(size=(600, 4)) + np.eye(4)[classes]) @ rng.normal(size=(4, 4))
    batches = ((rows, np.eye(3)[classes[rows]]) for rows in (slice(0, 250), slice(250, 600)))
    sizes, weights, offsets = fit_discriminant(batches, points, 3, shrinkage=0)
    expected = LinearDiscriminantAnalysis(solver="lsqr").fit(points, classes)
    np.testing.assert_allclose(weights.T, expected.coef_, atol=2e-3)
    np.testing.assert_allclose(offsets + np.log(sizes / 600), expected.intercept_, atol=2e-3)


def test_term_vectors_factorise_ppmi_in_any_number_of_blocks():
    present = np.random.default_rng(0).random((60, 12)) < 0.3
    counts = present.T.astype(float) @ present * (1 - np.eye(12))
    ppmi = np.log(np.maximum(counts * counts.sum() / np.outer(counts.sum(1), counts.sum(0)), 1))
    vectors = space.term_vectors(sparse.csr_array(present), 12, seed=0)
    left, sizes, _ = np.linalg.svd(ppmi)
    np.testing.assert_allclose(vectors @ vectors.T, left * sizes @ left.T, atol=1e-3)
    _, sizes, axes = np.linalg.svd(ppmi[:5], full_matrices=False)
    folded = ppmi @ axes.T / np.sqrt(sizes)
    vectors = space.term_vectors(sparse.csr_array(present), 12, seed=0, block_terms=5)
    np.testing.assert_allclose(vectors @ vectors.T, folded @ folded.T, atol=1e-3)


def test_an_inner_topic_with_examples_can_be_a_class():
    classes = Classes.leaves_and_labels(TREE, labelled([["a"], ["a", "a1"]]))
    expected = [[1, 0, 0, 0], [0, 0, 1, 0]]
    np.testing.assert_array_equal(classes.probabilities(slice(0, 2), np.zeros((2, 4))), expected)
    np.testing.assert_array_equal(classes.examples.toarray().T, expected)
    assert len(Classes.leaves_and_labels(TREE, labelled([["a1"]]))) == 3


@pytest.mark.parametrize("searched", [25_000, 250])
def test_neighbours_stay_in_their_cluster_and_an_empty_paper_has_none(searched):
    points = clusters(3, 200)
    points[7] = 0
    graph = views.neighbour_graph(points, searched)
    sources, targets = graph.nonzero()
    assert (sources // 200 == targets // 200).all()
    assert (sources != targets).all()
    np.testing.assert_allclose(graph.sum(axis=1), np.arange(600) != 7, atol=1e-6)


def test_the_neighbours_view_is_the_log_of_their_smoothed_shares():
    graph = sparse.csr_array([[0, 0.5, 0.5], [1, 0, 0], [0, 0, 0]])
    probabilities = sparse.csr_array([[1.0, 0], [1, 0], [0.2, 0.8]])
    view = views.neighbour_view(graph, probabilities)
    np.testing.assert_allclose(view.similarity(slice(None)), np.log([[61, 41], [101, 1], [1, 1]]), atol=1e-5)


def test_the_correction_is_the_mode_of_its_posterior():
    """There the change to the logits equals the kernel times the errors that remain."""
    rng = np.random.default_rng(0)
    points = l2_normalise(rng.normal(size=(20, 8))).astype(np.float32)
    logits = rng.normal(size=(20, 3)).astype(np.float32)
    targets = np.eye(3, dtype=np.float32)[rng.integers(3, size=20)]
    change = Correction.fit(points, np.arange(20), logits, targets).logits(slice(None))
    errors = targets - softmax(logits + change, axis=1)
    np.testing.assert_allclose(change, 5 * (points @ points.T) ** 2 @ errors, atol=0.03)


def test_examples_mend_a_cluster_that_the_views_get_wrong_and_leave_the_others():
    points = clusters(3, 100)
    taxonomy = Taxonomy([Topic("a", ""), Topic("b", "")])
    prototypes = np.zeros((8, 2), np.float32)
    prototypes[[0, 1, 2], [0, 0, 1]] = 0.3  # The second cluster belongs to b, but is taken for a.
    labels = [["b"] if 100 <= row < 120 else [] for row in range(300)]
    classes = Classes.leaves(taxonomy, labelled(labels))
    teacher = self_train(classes, [(1, View(points, prototypes))], np.zeros(2, np.float32), points, rounds=0)
    assert teacher.sparse_probabilities().argmax(axis=1).tolist() == [0] * 100 + [1] * 200


def test_a_wide_taxonomy_is_scored_in_batches_and_kept_sparse():
    leaves = Classes.leaves(Taxonomy(Topic(f"{i:05}", "") for i in range(20_000)), labelled([[]] * 200))
    view = View(np.ones((200, 1), np.float32), np.arange(20_000, dtype=np.float32)[None])
    teacher = Teacher(leaves, [(1, view)], np.zeros(20_000, np.float32))
    assert [len(batch) for _, batch in teacher.probabilities()] == [100, 100]
    assert teacher.sparse_probabilities().indices.tolist() == [19_995, 19_996, 19_997, 19_998, 19_999] * 200
