"""The parts of WeSHClass against values that were worked out apart from them."""

import numpy as np
import pytest
import torch
from scipy import sparse, stats
from torch.nn import functional

from hmltc.data.taxonomy import Taxonomy, Topic
from hmltc.features.vocabulary import Vocabulary
from hmltc.features.weighting import l2_normalise
from hmltc.models.weshclass.fits import bags_of_words
from hmltc.models.weshclass.hierarchy import (
    ROOT,
    Descent,
    branchings_of,
    normalised_entropy,
    sharpened,
    with_labels,
)
from hmltc.models.weshclass.keywords import topic_mixture
from hmltc.models.weshclass.language_model import LanguageModel
from hmltc.models.weshclass.learn import LocalNetwork
from hmltc.models.weshclass.network import LocalClassifier
from hmltc.models.weshclass.sphere import VmfMixture
from hmltc.models.weshclass.words import PADDING, Documents, WordSpace


@pytest.fixture
def random():
    return np.random.default_rng(0)


def test_one_component_has_banerjees_concentration():
    # The mean of two axes has length r = 1 / √2, and (3r - r³) / (1 - r²) = 5 / √2.
    mixture = VmfMixture.fit(np.eye(3)[:2], np.ones((2, 1)))
    np.testing.assert_allclose(mixture.means, [[0.707107, 0.707107, 0]], atol=1e-6)
    np.testing.assert_allclose(mixture.concentrations, [3.535534], atol=1e-6)


@pytest.mark.parametrize("dimensions", [3, 100])
def test_the_density_is_scipys(dimensions, random):
    points = l2_normalise(random.normal(size=(4, dimensions)))
    mixture = VmfMixture(np.array([0.25, 0.75]), points[:2], np.array([2.0, 900.0]))
    expected = np.log(0.75) + stats.vonmises_fisher(points[1], 900).logpdf(points)
    np.testing.assert_allclose(mixture.log_joint(points)[:, 1], expected)


def test_a_mixture_is_found_again_from_its_samples(random):
    true = VmfMixture(np.array([0.3, 0.7]), np.eye(10)[:2], np.array([20.0, 60.0]))
    points = true.sample(3000, random)
    poor_guess = np.column_stack([points[:, 0] > 0, points[:, 0] <= 0]).astype(float)
    found = VmfMixture.fit(points, poor_guess)
    np.testing.assert_allclose(found.weights, true.weights, atol=0.03)
    np.testing.assert_allclose(found.means, true.means, atol=0.03)
    np.testing.assert_allclose(found.concentrations, true.concentrations, rtol=0.06)


@pytest.mark.parametrize("points", [[[1, 0, 0]], [[1, 0, 0], [-1, 0, 0]]])
def test_a_lone_keyword_or_opposite_ones_can_be_sampled(points, random):
    samples = VmfMixture.fit(np.array(points), np.ones((len(points), 1))).sample(5, random)
    np.testing.assert_allclose(np.linalg.norm(samples, axis=1), 1)


def test_an_inner_topic_has_a_component_for_each_child():
    keywords = sparse.csr_array([[0.25, 0.25, 0.5], [0.5, 0.5, 0], [0, 0, 1]])
    vectors = np.array([[0.8, 0.6, 0], [0.8, -0.6, 0], [0, 0, 1]])
    mixture = topic_mixture(keywords, vectors, 0, np.array([1, 2]))
    np.testing.assert_allclose(mixture.means, [[1, 0, 0], [0, 0, 1]], atol=0.01)
    np.testing.assert_allclose(mixture.weights, [0.5, 0.5], atol=0.01)


def test_a_bag_of_words_mixes_the_softmax_with_the_background(random):
    # The cosines are 1, 0 and -1, whose softmax is 0.665, 0.245 and 0.090.
    vectors = np.array([[1, 0], [0, 1], [-1, 0]], np.float32)
    words = bags_of_words(np.tile([1, 0], (500, 1)), vectors, np.array([2]), 0.2, 100, random)
    np.testing.assert_allclose(np.bincount(words.ravel()) / words.size, [0.532, 0.196, 0.272], atol=0.01)


def test_the_language_model_goes_on_from_a_first_word(random):
    torch.manual_seed(0)
    cycles = (np.arange(640)[:, None] + np.arange(20)) % 5
    model = LanguageModel(np.eye(5, dtype=np.float32), "cpu")
    model.learn(cycles, 4, random, lambda fraction: None)
    again = LanguageModel(np.eye(5, dtype=np.float32), "cpu")
    again.restore(model.arrays())
    words = again.write(np.arange(5), 25, random)
    assert np.mean(words[:, 1:20] == (words[:, :19] + 1) % 5) > 0.9
    assert words[:, 0].tolist() == words[:, 20].tolist() == [0, 1, 2, 3, 4]


def test_both_forms_of_the_network_are_a_plain_convolution(random):
    vectors = l2_normalise(random.normal(size=(9, 4))).astype(np.float32)
    space = WordSpace(Vocabulary(np.arange(9), np.ones(9, np.float32)), vectors, 6, with_means=False)
    start = LocalClassifier.untrained(space, np.array([1, 2, 3, 3]), 3, random)
    classifier = LocalClassifier(**vars(start) | {"filters": 100 * start.filters})
    texts = [[8, 1, 2, 2, 5, 0], [3], [4, 8]]
    documents = space.documents(np.array([text + [PADDING] * (6 - len(text)) for text in texts], np.int32))

    filters = torch.tensor(classifier.filters, requires_grad=True)
    inputs = [functional.pad(torch.tensor(vectors[text].T), (0, 2)) for text in texts]
    pooled = torch.stack([functional.conv1d(x, filters.permute(2, 0, 1)).relu().amax(dim=1) for x in inputs])
    logits = (pooled @ torch.tensor(start.hidden_weights)).relu() @ torch.tensor(start.output_weights)
    logits.square().sum().backward()

    expected = logits.softmax(dim=1).detach()
    np.testing.assert_allclose(classifier.probabilities(documents, vectors), expected, atol=1e-6)
    network = LocalNetwork(classifier, vectors, 0.1, "cpu")
    network(documents)[0].square().sum().backward()
    is_within_width = np.array([[1, 1, 1, 1], [0, 1, 1, 1], [0, 0, 1, 1]])
    np.testing.assert_allclose(
        network.weights["filters"].grad, filters.grad.numpy() * is_within_width, atol=1e-5
    )


def test_targets_are_squares_over_the_classes_totals():
    # The totals are 1.4 and 0.6, so the first row is 0.64 / 1.4 against 0.04 / 0.6.
    targets = sharpened(np.array([[0.8, 0.2], [0.6, 0.4], [0, 0]]))
    np.testing.assert_allclose(targets, [[48 / 55, 7 / 55], [27 / 55, 28 / 55], [0, 0]])


def test_entropy_is_measured_against_the_number_of_children():
    rows = np.array([[0.5, 0.5, 0, 0], [0.25, 0.25, 0.25, 0.25], [1, 0, 0, 0]])
    np.testing.assert_allclose(normalised_entropy(rows), [0.5, 1, 0])
    assert normalised_entropy(np.ones((1, 1))) == 0


def test_labels_override_the_guess_but_leave_it_the_choice_below_them():
    related = sparse.csr_array([[1.0, 1, 0], [1, 0, 0], [0, 1, 0], [0, 0, 1]])  # a parent, and three classes
    labels = sparse.csr_array([[0.0, 0, 0, 0], [0, 0, 1, 0], [1, 0, 0, 0], [1, 0, 0, 1]])
    targets = with_labels(np.tile([0.3, 0.1, 0.6], (4, 1)), labels, related)
    expected = [[0.3, 0.1, 0.6], [0, 1, 0], [0.75, 0.25, 0], [0.375, 0.125, 0.5]]
    np.testing.assert_allclose(targets, expected, atol=1e-6)


# `both` has two parents on different levels, `alone` is a leaf at the top, and `only` is an only child.
PARENTS = {"a": (), "b": (), "alone": (), "a1": ("a",), "a2": ("a",), "b1": ("b",), "only": ("a2",)}
PARENTS |= {"both": ("a1", "b"), "deep": ("a1",)}
TAXONOMY = Taxonomy(Topic(id_, id_, parents) for id_, parents in PARENTS.items())
CHOICES = {
    None: {"a": 0.6, "b": 0.3, "alone": 0.1},
    "a": {"a1": 0.9, "a2": 0.1},
    "b": {"b1": 0.2, "both": 0.8},
    "a1": {"both": 0.45, "deep": 0.55},
}


class Fixed:
    def __init__(self, choice):
        self.row = [choice[id_] for id_ in sorted(choice, key=TAXONOMY.column.get)]

    def probabilities(self, documents, vectors):
        return np.tile(self.row, (len(documents), 1))


def descend(level):
    """Of one paper with a word, and one with none."""
    branchings = [one for one in branchings_of(TAXONOMY, np.ones(9, bool)) if one.level <= level]
    classifiers = {TAXONOMY.column.get(id_, ROOT): Fixed(choice) for id_, choice in CHOICES.items()}
    documents = Documents(np.array([[0], [PADDING]]), np.zeros((2, 0)))
    return Descent.of(branchings, classifiers, documents, np.zeros((1, 1)), len(TAXONOMY))


def by_id(row, columns=range(9)):
    return {TAXONOMY.ids[column]: row[column] for column in columns}


def test_the_global_classifier_multiplies_along_paths_and_adds_them_up():
    two = descend(2)
    expected = {"alone": 0.1, "a1": 0.54, "a2": 0.06, "b1": 0.06, "both": 0.24}
    assert by_id(two.reached[0], two.classes) == pytest.approx(expected)
    three = descend(3)
    expected = {"alone": 0.1, "only": 0.06, "b1": 0.06, "both": 0.24 + 0.243, "deep": 0.297}
    assert by_id(three.reached[0], three.classes) == pytest.approx(expected)
    assert not three.reached[1].any()


def test_an_unsure_choice_blocks_a_paper():
    # The normalised entropies are 0.47 at a, 0.72 at b, 0.99 at a1, and 0.82 at the root, which never blocks.
    three = descend(3)
    assert three.is_blocked(0.9, TAXONOMY.lineage)[0]
    assert not three.is_blocked(1, TAXONOMY.lineage)[0]
    assert not descend(2).is_blocked(0.5, TAXONOMY.lineage)[0]  # The paper's best class is not under b.
    scores = by_id(three.scores(0.8)[0])
    assert [scores[id_] for id_ in ("a1", "deep", "both")] == pytest.approx([0.54, 0.099, 0.24 + 0.081])
    np.testing.assert_allclose(three.scores(1), three.reached[:, :ROOT])


def test_local_targets_give_the_gradient_of_the_global_divergence():
    descent = descend(3)
    target = torch.tensor([0.1, 0.2, 0.3, 0.15, 0.25])
    logits = [torch.tensor(choice[0]).log().requires_grad_() for choice in descent.choices]
    reached = {ROOT: 1.0}
    for branching, own in zip(descent.branchings, logits, strict=True):
        for child, probability in zip(branching.children, own.softmax(dim=0), strict=True):
            reached[child] = reached.get(child, 0) + reached[branching.topic] * probability
    probabilities = torch.stack([reached[column] for column in descent.classes])
    functional.kl_div(probabilities.log(), target, reduction="sum").backward()

    local = descent.local_targets(np.stack([target, np.zeros(5)]))
    for own, choice, mass in zip(logits, descent.choices, local, strict=True):
        np.testing.assert_allclose(mass[0].sum() * choice[0] - mass[0], own.grad, atol=1e-6)
