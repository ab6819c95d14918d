"""The figures behind an evaluation's report, against values worked out on paper or known in closed form."""

import numpy as np
import pytest
from scipy import sparse, stats

from hmltc.data.papers import Papers
from hmltc.data.taxonomy.tree import Taxonomy, Topic
from hmltc.scoring.evaluation.confidence import calibration_error, reliability
from hmltc.scoring.evaluation.intervals import intervals
from hmltc.scoring.evaluation.metrics import measure
from hmltc.scoring.evaluation.outcomes import Outcomes
from hmltc.web.reports.evaluation import marked
from hmltc.web.reports.mistakes import SurestMistakes, confusions, missed_labels, wrong_topics

TAXONOMY = Taxonomy([Topic(id_, id_, (id_[0],) if id_[1:] else ()) for id_ in ("a", "b", "a1", "a2", "b1")])
PAPERS = [
    ("a1", {"a": 1.0, "a1": 0.92}),
    ("a1", {"a": 0.96, "a2": 0.75}),
    ("a1", {"b": 0.85, "b1": 0.75}),
    ("a1", {"a": 0.72, "a2": 0.55}),
    ("b1", {}),
]


def outcomes_of(papers, taxonomy=TAXONOMY):
    labels = np.array([[id_ == label for id_ in taxonomy.ids] for label, _ in papers])
    scores = np.array([[given.get(id_, 0.0) for id_ in taxonomy.ids] for _, given in papers])
    ranking = np.full((len(papers), 5), -1)
    ranking[:, 0] = np.where(scores.any(axis=1), scores.argmax(axis=1), -1)
    return Outcomes(sparse.csr_array(labels), sparse.csr_array(scores > 0), ranking, sparse.csr_array(scores))


def scores_and_gold(papers):
    outcomes = outcomes_of(papers)
    return outcomes.scores, TAXONOMY.closed(outcomes.labels)


def test_calibration_error_weighs_each_tenth_by_its_assignments():
    found = [tuple(bin_.values()) for bin_ in reliability(*scores_and_gold(PAPERS))]
    assert np.array(found) == pytest.approx(
        np.array([(1, 0.55, 0), (3, 0.74, 1 / 3), (1, 0.85, 0), (3, 0.96, 1)])
    )
    figures = measure(outcomes_of(PAPERS), TAXONOMY, [0] * 5)
    assert figures["calibration_error"] == pytest.approx((0.55 + 1.22 + 0.85 + 0.12) / 8)


def test_a_model_that_assigns_nothing_has_no_curve():
    nothing = scores_and_gold(PAPERS[-1:])
    assert (calibration_error(*nothing), reliability(*nothing)) == (0, [])


def test_the_interval_of_an_accuracy_is_that_of_the_beta_distribution():
    outcomes = outcomes_of([("a", {"a": 0.9})] * 70 + [("a", {"b": 0.9})] * 30)
    overall, by_level = intervals(outcomes, TAXONOMY, np.flatnonzero(TAXONOMY.levels == 1))
    expected = pytest.approx(stats.beta(70, 30).ppf([0.025, 0.975]), abs=0.008)
    assert overall["top_1_accuracy"] == expected
    assert overall["hierarchical_f1"] == expected
    assert overall["ndcg_at_20"] == expected
    assert overall["direct_micro_f1"] == expected
    assert by_level[1]["micro_recall"] == expected


def test_macro_f1_stays_inside_its_interval_when_topics_are_rare():
    flat = Taxonomy(Topic(str(n), str(n)) for n in range(100))
    papers = [(str(n), {str(n): 0.9}) for n in range(100)] + [(str(n), {}) for n in range(0, 100, 10)]
    low, high = intervals(outcomes_of(papers, flat), flat, np.arange(100), 200)[0]["macro_f1"]
    assert low < (90 + 10 * 2 / 3) / 100 < high < low + 0.05


def confused(missed, wrong, taxonomy):
    pairs = confusions(missed, wrong, taxonomy).todok()
    return {(taxonomy.ids[label], taxonomy.ids[topic]): papers for (label, topic), papers in pairs.items()}


def test_relatives_are_confused_however_seldom_and_others_not_by_one_paper():
    outcomes = outcomes_of([*PAPERS, ("a", {"a": 0.9, "a1": 0.9})])
    errors = missed_labels(outcomes, TAXONOMY), wrong_topics(outcomes, TAXONOMY)
    assert confused(*errors, TAXONOMY) == {("a1", "a2"): 2, ("a", "a1"): 1}


def test_common_errors_that_meet_by_chance_are_no_confusion():
    flat = Taxonomy(Topic(name, name) for name in ("aged", "female", "male", "mice", "rats"))
    random = np.random.default_rng(0)
    missed = random.random((1000, 5)) < [0.3, 0, 0, 0.02, 0]
    wrong = random.random((1000, 5)) < [0, 0.3, 0.3, 0, 0]
    wrong[:, 4] = missed[:, 3]
    found = confused(sparse.csr_array(missed), sparse.csr_array(wrong), flat)
    assert found == {("mice", "rats"): missed[:, 3].sum()}


@pytest.mark.parametrize("size", [1, 4, 6])
def test_the_surest_mistakes_are_one_per_paper_and_topic_whatever_the_batches(size):
    rows = [*PAPERS, ("b1", {"a": 0.99, "a1": 0.8, "a2": 0.9})]
    papers, surest = Papers.from_dicts({"id": str(n)} for n in range(6)), SurestMistakes(TAXONOMY, most=3)
    for start, batch in zip(range(0, 6, size), papers.batches(size), strict=True):
        surest.see(batch, outcomes_of(rows[start : start + size]))
    found = [(mistake.paper.ids[0].as_py(), mistake.topic, mistake.score) for mistake in surest.found]
    assert found == [("5", "a2", 0.9), ("2", "b1", 0.75)]


def test_overlapping_evidence_is_marked_once():
    spans = [{"start": 2, "end": 10}, {"start": 7, "end": 14}]
    assert marked("𝔸 deep neural net", spans) == [("𝔸 ", False), ("deep neural ", True), ("net", False)]
