"""A scorer that gives the probabilities of a paper's own labels. Expected rows are worked out by hand."""

import numpy as np
import pytest
from support.scorers import MEDICINE, NameCounter, untuned

from hmltc.core.errors import UsageError
from hmltc.core.storage import Location
from hmltc.data.papers import Papers
from hmltc.data.taxonomy import Taxonomy, Topic
from hmltc.models.classifier.ensemble import EnsembleScorer, SparseEnsembleScorer, make_ensemble
from hmltc.models.classifier.members import Member
from hmltc.models.classifier.topics import load_topics

TEXT = "aged aged aged aged, adult adult, bronchoma bronchoma bronchoma, cancer"
PAPER = Papers.from_dicts([{"abstract": TEXT}])


@pytest.fixture
def classifier():
    return untuned(NameCounter(MEDICINE), MEDICINE)


def predict(classifier, **options):
    (row,) = classifier.predict(TEXT, **options).to_pylist()
    return row | {"topics": {topic["id"]: topic["score"] for topic in row["topics"]}}


def test_a_topic_and_its_ancestor_may_both_be_direct(classifier):
    row = predict(classifier)
    assert row["direct"] == ["aged", "lung cancer", "adult"]
    assert row["ranking"] == ["aged", "lung cancer", "adult", "cancer"]
    diseases = dict.fromkeys(["diseases", "cancer", "lung", "lung cancer"], 0.75)
    assert row["topics"] == {"persons": 0.8, "adult": 0.8, "aged": 0.8} | diseases


def test_predict_takes_a_limit_a_threshold_a_cap_and_blocks(classifier):
    assert predict(classifier, limit=1)["ranking"] == ["aged"]
    assert predict(classifier, limit=10**12) == predict(classifier)
    assert predict(classifier, threshold=0.4)["direct"] == ["aged", "lung cancer", "adult", "cancer"]
    assert list(predict(classifier, max_topics=1)["topics"]) == ["persons", "adult", "aged"]
    blocked = predict(classifier, block="lung")
    assert (list(blocked["topics"]), blocked["ranking"][-1]) == (["persons", "adult", "aged"], "cancer")


@pytest.mark.parametrize("options", [{"limit": 0}, {"limit": 2.5}, {"threshold": 2}, {"block": ["lungs"]}])
def test_predict_refuses_what_cannot_work(classifier, options):
    with pytest.raises(UsageError):
        classifier.predict(TEXT, **options)


def test_a_ranking_is_as_long_as_asked_however_low_the_scores():
    taxonomy = Taxonomy(Topic(f"<{n}>", f"<{n}>") for n in range(300))
    classifier = untuned(NameCounter(taxonomy), taxonomy)
    classifier.calibration.intercept[:] = -10
    assert len(classifier.predict(" ".join(taxonomy.ids), limit=250)["ranking"][0]) == 250


def test_papers_with_no_text_or_no_candidate_keep_their_rows(classifier):
    rows = classifier.predict(["", "zzz", "", "aged aged", ""])
    assert rows["status"].to_pylist() == ["no_text", "no_topic", "no_text", "classified", "no_text"]
    assert classifier.predict([""])["direct"].to_pylist() == [[]]


def test_probabilities_are_those_of_lying_under_a_topic(classifier):
    found = dict(zip(MEDICINE.ids, classifier.probabilities(PAPER)[0], strict=True))
    assert (found["persons"], found["lung"]) == pytest.approx((0.8, 0.75))


def test_an_own_label_is_explained_by_itself_and_an_ancestor_by_its_descendant(classifier):
    words = {id_: [item["text"] for item in found] for id_, found in classifier.explain(TEXT)[0].items()}
    assert (words["adult"], words["persons"], words["cancer"]) == (["adult"], ["aged"], ["bronchoma"])
    reasons = classifier.reasons([TEXT, ""], ["adult", "persons"])
    assert reasons[0] == {
        "adult": {"names": ["Adult"], "neighbours": ["on adult"]},
        "persons": {"names": ["Aged"], "neighbours": ["on aged"]},
    }
    assert len(reasons) == 2


def test_a_stored_model_says_how_its_scores_are_read(classifier, tmp_path):
    classifier.save(Location.of(tmp_path))
    assert load_topics(Location.of(tmp_path)).decider.own_labels


def test_an_ensemble_of_sparse_scorers_is_sparse(classifier):
    smaller = Taxonomy([Topic("aged", "Cancer"), Topic("adult", "Absent"), Topic("other", "Aged")])
    members = [Member(classifier, MEDICINE), Member(untuned(NameCounter(smaller), smaller), MEDICINE)]
    ensemble = make_ensemble(members, [0.5, 0.5])
    assert isinstance(ensemble, SparseEnsembleScorer)
    found = dict(zip(MEDICINE.ids, ensemble.candidates(PAPER).toarray()[0], strict=True))
    # The odds are the geometric mean of the members' odds. An unproposed topic has 1 to 999.
    odds = {id_: score / (1 - score) for id_, score in found.items() if score}
    expected = {"aged": 2, "adult": (2 / 999) ** 0.5, "lung cancer": 3, "cancer": 1}
    assert odds == pytest.approx(expected, rel=1e-3)
    reasons = untuned(ensemble, MEDICINE).reasons(TEXT, ["aged", "lung cancer"])[0]
    assert (reasons["aged"]["names"], reasons["lung cancer"]["names"]) == (["Aged", "Cancer"], ["Bronchoma"])


def test_an_ensemble_reads_what_any_member_reads_and_each_gets_the_text_that_it_can_use(classifier):
    class BodyCounter(NameCounter):
        fields = ("authors", "body")

        def candidates(self, papers):
            return super().candidates(Papers.from_dicts({"title": paper["body"]} for paper in papers))

    members = [Member(classifier, MEDICINE), Member(untuned(BodyCounter(MEDICINE), MEDICINE), MEDICINE)]
    ensemble = untuned(make_ensemble(members, [0.5, 0.5]), MEDICINE)
    assert ensemble.fields == ("title", "abstract", "keywords", "authors", "body")
    # The first member reads only the body's start, and has the odds 2 where the second has 8.
    (row,) = ensemble.predict({"body": "aged " * 2 + "word " * 500 + "aged " * 6}).to_pylist()
    assert row["direct_scores"] == [0.8]


def test_beside_a_dense_member_a_sparse_one_votes_against_what_it_does_not_propose(classifier):
    class Undecided:
        def score(self, papers):
            return np.full((len(papers), len(MEDICINE)), 0.5, np.float32)

    members = [Member(classifier, MEDICINE), Member(untuned(Undecided(), MEDICINE), MEDICINE)]
    ensemble = make_ensemble(members, [0.5, 0.5])
    assert isinstance(ensemble, EnsembleScorer)
    scores = ensemble.score(Papers.from_dicts([{"title": "aged " * 4}, {"title": "zzz"}]))
    assert scores[0, MEDICINE.column["persons"]] == pytest.approx(2 / 3, abs=1e-3)
    assert scores[0, MEDICINE.column["lung"]] < 0.05
    assert scores[1] == pytest.approx(0.5)
