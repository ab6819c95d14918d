"""The measures against the labels as given, checked with scikit-learn and with values worked out on paper."""

import math

import numpy as np
import pyarrow as pa
import pytest
from scipy import sparse
from sklearn import metrics as reference

from hmltc.data.taxonomy import Taxonomy, Topic
from hmltc.scoring.evaluation.metrics import measure
from hmltc.scoring.evaluation.outcomes import Outcomes

TREE = Taxonomy([Topic(id_, id_, (id_[0],) if id_[1:] else ()) for id_ in ("a", "b", "c", "a1", "a2", "b1")])


def outcomes_of(labels, rankings, direct):
    ranking = np.full((len(labels), 20), -1)
    for row, ids in enumerate(rankings):
        ranking[row, : len(ids)] = [TREE.column[id_] for id_ in ids]
    given = TREE.matrix(pa.array(direct))
    return Outcomes(TREE.matrix(pa.array(labels)), TREE.closed(given), ranking, direct=given)


@pytest.mark.parametrize("k", [5, 10, 20])
def test_the_measures_at_a_cutoff_equal_scikit_learns(k):
    random = np.random.default_rng(k)
    flat = Taxonomy(Topic(f"{n:02}", "") for n in range(60))
    scores = random.random((300, 60))
    truth = random.random((300, 60)) < scores * random.random((300, 1))  # From one label to over twenty.
    truth[:, 0] |= ~truth.any(axis=1)
    direct = scores > 0.9
    ranking = np.argsort(-scores)[:, :20]
    outcomes = Outcomes(sparse.csr_array(truth), sparse.csr_array(direct), ranking)
    figures = measure(outcomes, flat, np.zeros(60, int))
    best = scores >= np.sort(scores)[:, [-k]]
    expected = reference.precision_recall_fscore_support(truth, best, average="samples")[:3]
    assert [figures[f"{name}_at_{k}"] for name in ("precision", "recall", "f1")] == pytest.approx(expected)
    assert figures[f"ndcg_at_{k}"] == pytest.approx(reference.ndcg_score(truth, scores, k=k))
    assert figures["direct_micro_f1"] == pytest.approx(reference.f1_score(truth, direct, average="micro"))


def test_short_rankings_and_ancestors_worked_on_paper():
    outcomes = outcomes_of(
        labels=[["a1", "b1"], ["a", "a2"]], rankings=[["a", "a1", "c"], []], direct=[["a", "a1"], ["a2"]]
    )
    figures = measure(outcomes, TREE, np.zeros(6, int))
    second = 1 / math.log2(3)
    assert figures["ndcg_at_20"] == pytest.approx(second / (1 + second) / 2)
    assert figures["precision_at_10"] == pytest.approx(1 / 10 / 2)
    assert figures["recall_at_5"] == pytest.approx(1 / 2 / 2)
    assert figures["f1_at_5"] == pytest.approx(2 / (3 + 2) / 2)
    # Three are given, and two of them are among the four labels. An ancestor of a label is not one.
    found = [figures[f"direct_micro_{name}"] for name in ("precision", "recall", "f1")]
    assert found == pytest.approx([2 / 3, 2 / 4, 4 / 7])


def test_recall_by_examples_goes_by_own_labels_and_keeps_its_bounds():
    own = {"a": 0, "a1": 1, "a2": 5, "b": 6, "b1": 100, "c": 101}
    outcomes = outcomes_of(
        labels=[["a", "a1", "b"], ["a1", "a2", "b1", "c"]],
        rankings=[["c", "b1", "a2", "a1", "b", "a"], ["c"]],
        direct=[["a1"], ["b1"]],
    )
    own_papers = np.array([own[id_] for id_ in TREE.ids])
    groups = measure(outcomes, TREE, own_papers @ TREE.lineage, own_papers=own_papers)["recall_by_examples"]
    keys = ("topics", "labels", "recall_at_5", "recall_at_20", "direct_recall")
    assert {name: [group[key] for key in keys] for name, group in groups.items()} == {
        "none": [1, 1, 0, 1, 0],
        "1_to_5": [2, 3, 1 / 3, 1 / 3, 1 / 3],
        "6_to_100": [2, 2, 0.5, 0.5, 0.5],
        "over_100": [1, 1, 1, 1, 0],
    }


def test_a_very_large_taxonomy_lists_only_the_topics_in_use():
    size = 150_000
    flat = Taxonomy(Topic(f"{n:06}", "") for n in range(size))
    labels = flat.matrix(pa.array([["149999"]] * 20_000))  # Rows times columns is beyond 32 bits.
    training_papers = np.where(np.arange(size) == 3, 100, 0)
    ranking = np.tile(np.array([7, size - 1], np.int32), (20_000, 1))
    figures = measure(
        Outcomes(labels, flat.matrix(pa.array([["000007"]] * 20_000)), ranking), flat, training_papers
    )
    for listed in (figures["by_topic"], figures["by_branch"]):
        assert [topic["id"] for topic in listed] == ["000003", "000007", "149999"]
    assert (figures["taxonomy_topics"], figures["recall_at_5"]) == (size, 1)
    assert figures["taxonomy_topics"] == len(flat)
