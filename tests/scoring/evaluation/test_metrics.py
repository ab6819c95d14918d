import json
import tracemalloc

import numpy as np
import pytest
from hiclass import metrics as hiclass
from scipy import sparse
from sklearn.metrics import precision_recall_fscore_support

from hmltc.data.taxonomy.tree import Taxonomy, Topic
from hmltc.scoring.evaluation.metrics import measure
from hmltc.scoring.evaluation.outcomes import Outcomes

# "ab" has two parents, "a11" is on the third level and "c" is a leaf at the top.
PARENTS = {"a": [], "b": [], "c": [], "a1": ["a"], "a2": ["a"], "ab": ["a", "b"], "b1": ["b"], "a11": ["a1"]}
TAXONOMY = Taxonomy(Topic(id_, id_.upper(), tuple(parents)) for id_, parents in PARENTS.items())
SCORES = ("precision", "recall", "f1")


def paths(id_):
    return [[*path, id_] for parent in PARENTS[id_] for path in paths(parent)] or [[id_]]


def close(ids):
    return {step for id_ in ids for path in paths(id_) for step in path}


def dense(papers):
    marks = [[id_ in ids for id_ in TAXONOMY.ids] for ids in papers]
    return np.array(marks, dtype=bool).reshape(len(papers), len(TAXONOMY))


def figures(labels, assigned=None, rankings=None, training=None, **options):
    ranking = np.full((len(labels), 5), -1, dtype=np.int32)
    for row, ids in enumerate(rankings or []):
        ranking[row, : len(ids)] = [TAXONOMY.column[id_] for id_ in ids]
    closed = [close(ids) for ids in assigned or [[]] * len(labels)]
    outcomes = Outcomes(sparse.csr_array(dense(labels)), sparse.csr_array(dense(closed)), ranking)
    counts = np.array([(training or {}).get(id_, 0) for id_ in TAXONOMY.ids])
    return measure(outcomes, TAXONOMY, counts, **options)


def draw(rng, fewest, most):
    """Topics for 300 papers, which is more than a count kept in eight bits could hold."""
    return [rng.permutation(TAXONOMY.ids)[: rng.integers(fewest, most + 1)].tolist() for _ in range(300)]


def named(result, prefix):
    return [result[prefix + name] for name in SCORES]


def test_a_case_worked_by_hand():
    result = figures([["a11"], ["ab"], ["b1"]], [["a1"], ["a2"], ["b1"]])
    # Gold: a a1 a11 | a b ab | b b1. Assigned: a a1 | a a2 | b b1. Right: 5. Nothing touches c.
    assert (result["papers"], result["topics"]) == (3, 7)
    assert named(result, "micro_") == pytest.approx([5 / 6, 5 / 8, 10 / 14])
    assert named(result, "macro_") == pytest.approx([4 / 7, 3.5 / 7, (3 + 2 / 3) / 7])
    assert [(row["level"], row["topics"]) for row in result["by_level"]] == [(1, 2), (2, 4), (3, 1)]
    assert [row["micro_f1"] for row in result["by_level"]] == pytest.approx([6 / 7, 4 / 6, 0])
    assert result["by_topic"][TAXONOMY.column["b"]] == {
        "id": "b",
        "name": "B",
        "level": 1,
        "training_papers": 0,
        "papers": 2,
        "assigned": 1,
        "precision": 1,
        "recall": 0.5,
        "f1": pytest.approx(2 / 3),
        "headline": True,
        **dict.fromkeys(
            ["direct_papers", "direct_assigned", "direct_precision", "direct_recall", "direct_f1"], 0
        ),
    }


def test_the_headline_covers_well_trained_topics_even_without_test_papers():
    result = figures([["a1"], ["b1"]], [["a1"], []], training={"a": 500, "c": 100, "b": 99})
    assert [row["id"] for row in result["by_topic"] if row["headline"]] == ["a", "c"]
    assert result["headline_rule"] == "topics with at least 100 training papers"
    assert (result["topics"], result["micro_f1"], result["macro_f1"]) == (2, 1, 0.5)
    assert result["hierarchical_recall"] == 0.5
    assert [row["level"] for row in result["by_level"]] == [1]


@pytest.mark.parametrize("seed", range(3))
def test_flat_figures_equal_scikit_learns(seed):
    rng = np.random.default_rng(seed)
    labels, assigned = draw(rng, 1, 4), draw(rng, 0, 3)
    training = dict(zip(TAXONOMY.ids, rng.permutation(8).tolist(), strict=True))
    result = figures(labels, assigned, training=training, min_papers=3)
    truth, guess = (dense([close(ids) for ids in papers]) for papers in (labels, assigned))

    def reference(ids, average):
        columns = [TAXONOMY.column[id_] for id_ in ids]
        return precision_recall_fscore_support(truth, guess, labels=columns, average=average)[:3]

    headline = [id_ for id_, papers in training.items() if papers >= 3]
    for average in ("micro", "macro"):
        assert named(result, f"{average}_") == pytest.approx(reference(headline, average))
        for row in result["by_level"]:
            ids = [id_ for id_ in headline if len(paths(id_)[0]) == row["level"]]
            assert named(row, f"{average}_") == pytest.approx(reference(ids, average))
    by_topic = [named(row, "") for row in result["by_topic"]]
    np.testing.assert_allclose(np.transpose(by_topic), reference(TAXONOMY.ids, None))


@pytest.mark.parametrize("seed", range(3))
def test_hierarchical_figures_equal_hiclasss(seed):
    def as_paths(papers):
        padded = np.full((len(papers), 4, 3), "", dtype=object)
        for row, ids in enumerate(papers):
            for place, path in enumerate(path for id_ in ids for path in paths(id_)):
                padded[row, place, : len(path)] = path
        return padded

    rng = np.random.default_rng(seed)
    labels, assigned = draw(rng, 1, 3), draw(rng, 0, 3)
    expected = [getattr(hiclass, name)(as_paths(labels), as_paths(assigned)) for name in SCORES]
    result = figures(labels, assigned, training={"a": 100})
    assert named(result, "hierarchical_") == pytest.approx(expected)


def test_ranking_figures_worked_by_hand():
    result = figures([["a2", "b1"], ["a11"], ["c"]], rankings=[["a2", "c", "b1"], ["b1", "c", "a2", "a11"]])
    assert [result[f"precision_at_{k}"] for k in (1, 3, 5)] == pytest.approx([1 / 3, 2 / 9, 3 / 15])
    assert [result[f"top_{k}_accuracy"] for k in (1, 3, 5)] == pytest.approx([1 / 3, 1 / 3, 2 / 3])
    branches = [(row["id"], row["papers"], row["top_3_accuracy"]) for row in result["by_branch"]]
    assert branches == [("a", 2, 0.5), ("b", 1, 1), ("c", 1, 0)]


@pytest.mark.parametrize(
    ("label", "right"),
    [
        ("a1", {"a1", "a", "a2", "ab"}),
        ("a11", {"a11", "a1"}),
        ("ab", {"ab", "a", "b", "a1", "a2", "b1"}),
        ("a", {"a"}),
    ],
)
def test_tree_accuracy_accepts_the_topic_its_parents_and_its_siblings(label, right):
    assert {id_ for id_ in PARENTS if figures([[label]], rankings=[[id_]])["tree_top_1_accuracy"]} == right


def test_accuracies_equal_a_count_paper_by_paper():
    def relatives(ids):
        parents = {parent for id_ in ids for parent in PARENTS[id_]}
        return {*ids, *parents, *(id_ for id_ in PARENTS if parents & set(PARENTS[id_]))}

    rng = np.random.default_rng(0)
    labels, rankings = draw(rng, 1, 2), draw(rng, 0, 5)
    result = figures(labels, rankings=rankings)
    for row in [result, *result["by_branch"]]:
        rows = [i for i, ids in enumerate(labels) if row is result or row["id"] in close(ids)]
        assert row["papers"] == len(rows)
        for k in (1, 3, 5):
            for kind, accepted in (("top", set), ("tree_top", relatives)):
                expected = np.mean([bool(accepted(labels[i]) & set(rankings[i][:k])) for i in rows])
                assert row[f"{kind}_{k}_accuracy"] == pytest.approx(expected)


def test_an_empty_place_is_not_the_last_topic():
    assert figures([[TAXONOMY.ids[-1]]])["tree_top_5_accuracy"] == 0


def test_papers_without_labels_are_left_out():
    alone = figures([["a1"]], [["a1"]], [["a1"]])
    assert figures([[], ["a1"]], [["c"], ["a1"]], [["c"], ["a1"]]) == alone


@pytest.mark.parametrize("labels", [[], [[]], [["a1"]]])
@pytest.mark.parametrize("training", [{}, {"a": 100}])
def test_nothing_to_count_gives_zeros_and_valid_json(labels, training):
    result = figures(labels, training=training)
    assert json.loads(json.dumps(result, allow_nan=False)) == result
    assert {value for value in result.values() if isinstance(value, float)} == {0}


def test_sparse_matrices_with_stored_zeros_count_as_their_values():
    labels = sparse.csr_matrix(dense([["a1", "b1"], ["b1"]]))
    labels.data[labels.indices == TAXONOMY.column["b1"]] = False
    outcomes = Outcomes(labels, sparse.csr_matrix(dense([["a"], ["b"]])), np.full((2, 5), -1))
    assert measure(outcomes, TAXONOMY, [0] * 8) == figures([["a1"]], [["a"]])


def test_a_wide_taxonomy_is_never_made_dense():
    papers, leaves = 50_000, 5_000
    taxonomy = Taxonomy([Topic("top", "Top"), *(Topic(f"t{i}", "Leaf", ("top",)) for i in range(leaves))])
    columns = 1 + np.arange(papers) % leaves
    labels = sparse.csr_array((np.ones(papers, dtype=bool), columns, np.arange(papers + 1)))
    outcomes = Outcomes(labels, taxonomy.closed(labels), 1 + (columns[:, None] + np.arange(5)) % leaves)
    tracemalloc.start()
    try:
        result = measure(outcomes, taxonomy, np.zeros(len(taxonomy), dtype=int))
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert (result["macro_f1"], result["top_5_accuracy"], result["tree_top_1_accuracy"]) == (1, 0, 1)
    assert peak < papers * leaves / 8
