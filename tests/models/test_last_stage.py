"""The last stage of `fast`, on a scorer whose logits are set by hand."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit, logit

from hmltc.core.storage import Location
from hmltc.data.papers import Papers
from hmltc.data.taxonomy.tree import Taxonomy, Topic
from hmltc.features.quantised import QuantisedTable
from hmltc.features.vocabulary import Vocabulary
from hmltc.models.term_model.kernels import add_context
from hmltc.models.term_model.last_stage import context_features, first_parents, with_last_stage
from hmltc.models.term_model.parts import LinearModel, ShallowNetwork
from hmltc.models.term_model.scorer import FastScorer

TAXONOMY = Taxonomy([Topic("sky", "Sky"), *(Topic(id_, id_, ("sky",)) for id_ in ("moon", "star", "comet"))])


def test_the_context_of_a_topic_worked_out_by_hand():
    parents = np.array([4, 0, 0, 4], np.int32)
    logits = logit(np.array([[0.8, 0.5, 0.1, 0.9]], np.float32))
    trained = np.array([1, 1, 1, 0], np.float32)
    of_parent, of_children, of_siblings, of_all = context_features(logits, trained, parents)
    assert of_parent[0] == pytest.approx([1, 0.8, 0.8, 1])
    assert of_children[0] == pytest.approx([0.6, 0, 0, 0])
    assert of_siblings[0] == pytest.approx([0, 0.1, 0.5, 0.8], abs=1e-6)
    assert of_all[0] == pytest.approx([np.log(1.401)] * 4)


def test_the_kernel_adds_the_weighted_features():
    rng = np.random.default_rng(0)
    parents = np.array([37, *(rng.integers(topic) for topic in range(1, 37))], np.int32)
    logits = rng.normal(0, 3, (5, 37)).astype(np.float32)
    trained = np.float32(rng.random(37) < 0.8)
    weights = np.float32([0.5, 2, -1, -0.3, 0.7])
    expected = logits + np.tensordot(weights[:4], context_features(logits, trained, parents), 1) + weights[4]
    add_context(logits, trained, parents, weights)
    np.testing.assert_allclose(logits, expected, atol=1e-4)


def test_of_several_parents_the_first_counts():
    taxonomy = Taxonomy([Topic("a", "A"), Topic("b", "B"), Topic("c", "C", ("b", "a"))])
    assert first_parents(taxonomy)[taxonomy.column["c"]] == min(taxonomy.column["a"], taxonomy.column["b"])
    assert first_parents(taxonomy)[taxonomy.column["a"]] == 3


class Labelled:
    def __init__(self, papers, taxonomy):
        self.papers = papers
        self.taxonomy = taxonomy

    def __len__(self):
        return len(self.papers)

    def examples(self, size):
        for papers in self.papers.batches(size):
            yield papers, self.taxonomy.closed(self.taxonomy.matrix(papers.labels)).astype(np.float32)


class Dev(Labelled):
    """Each paper is about one leaf. It has some noisy words for it, and now and then its name."""

    def __init__(self, count):
        rng = np.random.default_rng(0)
        leaves = rng.choice(["moon", "star", "comet"], count)
        papers = Papers.from_dicts(
            {"abstract": f"{self._words(leaf, rng)} {leaf * (rng.random() < 0.5)}", "labels": [leaf]}
            for leaf in leaves.tolist()
        )
        super().__init__(papers, TAXONOMY)

    @staticmethod
    def _words(leaf, rng):
        words = [
            f"of{other}" for other in ("moon", "star", "comet") if rng.random() < (0.3, 0.8)[other == leaf]
        ]
        return " ".join([*words, "filler"])


@pytest.fixture(scope="module")
def scorer():
    """It knows the noisy words, and nothing of the names."""
    vocabulary = Vocabulary.learn([Dev(100).papers], 1000)
    weights = np.zeros((len(vocabulary), 4), np.float32)
    for leaf in ("moon", "star", "comet"):
        [term] = vocabulary.vectors(Papers.from_dicts([{"abstract": f"of{leaf}"}])).indices
        weights[term, TAXONOMY.column[leaf]] = 6
    bias = np.where(TAXONOMY.is_leaf, -2, 5).astype(np.float32)
    linear = LinearModel(**vars(QuantisedTable.quantise(weights)), bias=bias)
    unused = ShallowNetwork(linear.rows, linear.scales, bias, bias, np.zeros((4, 4), np.float32), bias)
    return FastScorer(vocabulary, linear, unused, 0.0, np.ones(4, bool))


def test_names_and_siblings_are_learned_from_dev_papers_and_saved(scorer, tmp_path):
    staged = with_last_stage(scorer, Dev(1500), TAXONOMY)
    papers = Papers.from_dicts({"abstract": text} for text in ("moon", "ofmoon", "ofmoon ofstar"))
    moon = TAXONOMY.column["moon"]
    assert scorer.score(papers)[0, moon] == pytest.approx(expit(-2))
    assert staged.score(papers)[0, moon] > 0.9
    assert staged.context.weights[2] + staged.context.weights[3] < 0
    staged.save(Location.of(tmp_path))
    assert np.array_equal(FastScorer.load(Location.of(tmp_path)).score(papers), staged.score(papers))


@pytest.mark.filterwarnings("error")
def test_the_constant_columns_of_a_flat_taxonomy_trouble_no_solver():
    rng = np.random.default_rng(0)
    flat = Taxonomy([Topic(f"t{number}", f"t{number}") for number in range(200)])
    papers = Papers.from_dicts(
        {"abstract": f"w{word}", "labels": [f"t{word if rng.random() < 0.7 else 0}"]}
        for word in rng.integers(200, size=8000)
    )
    vocabulary = Vocabulary.learn([papers], 1000)
    targets = flat.matrix(papers.labels).astype(np.float32)
    weights = np.log1p((vocabulary.vectors(papers).T @ targets).toarray())
    linear = LinearModel(**vars(QuantisedTable.quantise(weights)), bias=np.full(200, -3, np.float32))
    scorer = FastScorer(vocabulary, linear, linear, 0.0, np.ones(200, bool))
    assert with_last_stage(scorer, Labelled(papers, flat), flat).context is not None


def test_there_is_no_stage_with_few_dev_papers_or_with_scores_that_mislead(scorer):
    assert with_last_stage(scorer, Dev(499), TAXONOMY) is scorer
    misleading = replace(scorer, linear=replace(scorer.linear, scales=-scorer.linear.scales / 3))
    misleading = replace(misleading, trained=TAXONOMY.is_leaf)
    assert with_last_stage(misleading, Dev(1500), TAXONOMY) is misleading
