"""The figures behind an evaluation's report, against values worked out on paper or known in closed form."""

import numpy as np
import pytest
from scipy import sparse, stats

from hmltc.data.papers import Papers
from hmltc.data.taxonomy.tree import Taxonomy, Topic
from hmltc.scoring.evaluation.confidence import Coverage, calibration_error, reliability
from hmltc.scoring.evaluation.intervals import intervals
from hmltc.scoring.evaluation.metrics import measure
from hmltc.scoring.evaluation.mistakes import SurestMistakes, confused_pairs
from hmltc.scoring.evaluation.outcomes import Outcomes
from hmltc.web.reports.evaluation import marked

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


def test_coverage_keeps_tied_papers_together_and_never_accepts_one_with_no_topic():
    curve = Coverage.of(*scores_and_gold(PAPERS))
    assert curve.points() == [
        {"cutoff": 0.92, "coverage": 0.2, "precision": 1, "recall": 1},
        {"cutoff": 0.75, "coverage": 0.6, "precision": 0.5, "recall": 0.5},
        {"cutoff": 0.55, "coverage": 0.8, "precision": 0.5, "recall": 0.5},
    ]
    assert (curve.at(0.9)["coverage"], curve.at(0.5)["coverage"]) == (0.2, 0.8)
    assert Coverage.of(*scores_and_gold(PAPERS[1:])).at(0.9) is None


def test_a_model_that_assigns_nothing_has_no_curve():
    nothing = scores_and_gold(PAPERS[-1:])
    assert (calibration_error(*nothing), reliability(*nothing), Coverage.of(*nothing).points()) == (0, [], [])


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


def test_a_wrong_branch_is_confused_once_at_its_tip():
    assert confused_pairs(outcomes_of(PAPERS), TAXONOMY) == [
        {"label": "a1", "assigned": "a2", "papers": 2, "share": 0.5},
        {"label": "a1", "assigned": "b1", "papers": 1, "share": 0.25},
    ]


@pytest.mark.parametrize("size", [1, 4, 6])
def test_the_surest_mistakes_are_one_per_paper_whatever_the_batches(size):
    rows = [*PAPERS, ("b1", {"a": 0.99, "a1": 0.8, "a2": 0.9})]
    papers, surest = Papers.from_dicts({"id": str(n)} for n in range(6)), SurestMistakes(TAXONOMY, most=3)
    for start, batch in zip(range(0, 6, size), papers.batches(size), strict=True):
        surest.see(batch, outcomes_of(rows[start : start + size]))
    found = [(mistake.paper.ids[0].as_py(), mistake.topic, mistake.score) for mistake in surest.found]
    assert found == [("5", "a2", 0.9), ("1", "a2", 0.75), ("2", "b1", 0.75)]


def test_overlapping_evidence_is_marked_once():
    spans = [{"start": 2, "end": 10}, {"start": 7, "end": 14}]
    assert marked("𝔸 deep neural net", spans) == [("𝔸 ", False), ("deep neural ", True), ("net", False)]
