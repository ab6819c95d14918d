"""The statistics behind `compare` and `promote`, against values worked out in another way."""

import math
from itertools import product

import numpy as np
import pyarrow as pa
import pytest

from hmltc.data.taxonomy import Taxonomy, Topic
from hmltc.scoring.evaluation.comparison import side_by_side
from hmltc.scoring.evaluation.model_comparison import ModelComparison
from hmltc.scoring.evaluation.outcomes import Outcomes
from hmltc.scoring.evaluation.paired import Tallies, paired_t_test, randomisation_test
from hmltc.scoring.evaluation.results import Result


def test_the_t_test_on_three_seeds():
    t = 2 * math.sqrt(3)  # Differences of 1, 2 and 3. With two degrees of freedom, p has a closed form.
    assert paired_t_test([2, 4, 9], [1, 2, 6]) == pytest.approx(1 - t / math.sqrt(2 + t * t))
    assert paired_t_test([0.5], [0.4]) is None
    assert paired_t_test([0.5] * 3, [0.4] * 3) is None


def test_randomisation_agrees_with_trying_every_swap():
    one = np.array([[2, 4], [1, 3], [2, 4], [0, 2], [1, 2], [2, 5], [1, 2], [3, 6]])
    other = np.array([[1, 4], [1, 4], [1, 4], [1, 3], [0, 2], [2, 4], [0, 1], [1, 5]])

    def lead(swaps):
        mask = np.array(swaps)[:, None]
        (a, b), (c, d) = np.where(mask, other, one).sum(axis=0), np.where(mask, one, other).sum(axis=0)
        return 2 * a / b - 2 * c / d

    leads = np.array([lead(swaps) for swaps in product([False, True], repeat=8)])
    pair = Tallies(*one.T), Tallies(*other.T)
    assert randomisation_test(*pair) == pytest.approx(np.mean(leads >= leads[0] - 1e-12), abs=0.01)
    both_ways = np.mean(abs(leads) >= leads[0] - 1e-12)
    assert randomisation_test(*pair, two_sided=True) == pytest.approx(both_ways, abs=0.015)
    assert randomisation_test(pair[0], pair[0]) == 1


def results(name, values, test_data="same", topic_f1=(0.5, 0.5)):
    topics = {id_: [id_.upper(), 10, f1] for id_, f1 in zip("ab", topic_f1, strict=True)}
    return [Result(name, seed, test_data, {"micro_f1": f1}, topics, "") for seed, f1 in values.items()]


def test_seeds_are_paired_by_number_and_other_test_data_is_not_compared():
    base = results("base", {0: 0.1, 1: 0.2, 2: 0.6})
    new = results("new", {2: 0.9, 0: 0.2, 1: 0.4}, topic_f1=(0.75, 0.25))
    compared = side_by_side([*base, *new, *results("elsewhere", {0: 0.9, 1: 0.8}, "other")])
    _, row, elsewhere = compared["rows"]
    expected = {"mean": 0.5, "deviation": math.sqrt(0.13), "difference": 0.2, "p": 1 - math.sqrt(12 / 14)}
    assert row["metrics"]["micro_f1"] == pytest.approx(expected)
    assert [(move["id"], move["difference"]) for move in row["gained"] + row["lost"]] == [
        ("a", 0.25),
        ("b", -0.25),
    ]
    assert (elsewhere["metrics"]["micro_f1"]["difference"], elsewhere["gained"]) == (None, [])
    assert [warning.split(" did")[0] for warning in compared["warnings"]] == [
        "Different test data: elsewhere"
    ]


def test_models_are_compared_across_taxonomies(tmp_path):
    def side(rows, labels, assigned):
        (tmp_path / "t.tsv").write_text("id\tparent\tname\n" + "".join(f"{i}\t{p}\t{i}\n" for i, p in rows))
        taxonomy = Taxonomy.load(tmp_path / "t.tsv")
        own, given = (taxonomy.matrix(pa.array([[id_] for id_ in ids])) for ids in (labels, assigned))
        return taxonomy, Outcomes(own, taxonomy.closed(given), np.zeros((3, 5), int))

    labels = ["kept", "dropped", "added"]
    new = side([("top", ""), ("added", "top"), ("kept", "top")], labels, ["kept", "kept", "added"])
    old = side(
        [("top", ""), ("kept", "top"), ("dropped", "top"), ("unused", "top")], labels, [*labels[:2], "unused"]
    )
    comparison = ModelComparison.of(*new, *old)
    figures = comparison.figures()
    # Six are true. The challenger gives six, five of them right; the champion five that count, all right.
    assert (figures["challenger_f1"], figures["champion_f1"]) == pytest.approx((10 / 12, 10 / 11))
    assert [topic["id"] for topic in comparison.collapsed(1, 0.2)] == ["dropped", "kept"]
    assert [topic["id"] for topic in comparison.collapsed(1, 0.5)] == ["dropped"]
    assert comparison.collapsed(2, 0.2) == []


def test_a_topic_that_was_replaced_twice_counts_as_its_last_successor():
    def side(taxonomy, id_):
        marks = taxonomy.matrix(pa.array([[id_]]))
        return taxonomy, Outcomes(marks, marks, np.zeros((1, 5), int))

    new = Taxonomy([Topic("third", "T")], {"first": ["second"], "second": ["third"]})
    comparison = ModelComparison.of(*side(new, "third"), *side(Taxonomy([Topic("first", "T")]), "first"))
    assert (comparison.figures()["challenger_f1"], comparison.figures()["champion_f1"]) == (1, 1)
