from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pytest
from support.corpora import write_corpus

from hmltc.core.storage import Location
from hmltc.data.papers import Papers
from hmltc.data.taxonomy import Taxonomy, Topic
from hmltc.data.text.tokens import TOKENISER
from hmltc.features.terms import Terms
from hmltc.models.base import Fitted
from hmltc.models.classifier.profiling import build_profile
from hmltc.models.classifier.tuning import build_classifier, dev_sample
from hmltc.scoring.drift import DriftSums, drift_report, load_profile

TAXONOMY = Taxonomy([Topic("a", "A"), Topic("b", "B")])
# Model-written.
STRANGE = [
    "The bus to the airport leaves from outside the hotel every half hour, and children travel free.",
    "Badamy złożoność obliczeniową kolorowania grafów planarnych i dowodzimy nowego ograniczenia.",
    "量子纠缠的实验研究",
    "of the and",
]


@dataclass
class ByLength:
    """Surer of a long text."""

    kind = "by-length"

    def score(self, papers):
        return self._score(Terms.of(papers, TOKENISER))

    def _score(self, terms):
        lengths = np.diff(terms.paper_starts)
        return np.float32([lengths / (lengths + 20), np.full(len(lengths), 0.1)]).T.copy()


class ByLengthFromTerms(ByLength):
    tokeniser = TOKENISER

    def score_terms(self, terms, papers):
        terms.keys[:] = 0
        return self._score(terms)


def invented(count, seed, *, labelled=True, new_words=0):
    """Papers of Zipf-distributed words."""
    rng = np.random.default_rng(seed)

    def text(words):
        return " ".join(f"w{rank + new_words}" for rank in rng.zipf(1.3, words))

    labels = [["a"] if labelled else [] for _ in range(count)]
    texts = {"title": [text(8) for _ in labels], "abstract": [text(60) for _ in labels]}
    return Papers.of(pa.table({**texts, "labels": pa.array(labels, pa.list_(pa.string()))}))


def trained(folder, **splits):
    corpus = write_corpus(folder, TAXONOMY, **splits)
    fitted = Fitted(ByLength(), corpus.labelled("train"), corpus.labelled("dev"), trained=np.ones(2, bool))
    dev = dev_sample(fitted, TAXONOMY)
    classifier, scores = build_classifier(fitted, TAXONOMY, dev)
    return replace(classifier, profile=build_profile(classifier, fitted, dev, scores))


def familiar(classifier, papers):
    return classifier.predict(papers)["familiar"].to_pylist()


def verdict(classifier, papers):
    sums = sum((DriftSums.of(signals) for _, _, signals in classifier.assess_batches(papers)), DriftSums())
    return drift_report(classifier.profile, sums, TAXONOMY)["verdict"]


@pytest.fixture(scope="module", params=["with dev", "with no labels"])
def classifier(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("corpus")
    if request.param == "with dev":
        return trained(folder, train=invented(1200, 0), dev=invented(1200, 1))
    return trained(folder, train=invented(2400, 0, labelled=False))


def test_about_one_new_paper_in_a_hundred_is_unfamiliar_and_three_of_their_titles(classifier):
    papers = invented(3000, 2)
    assert 10 <= familiar(classifier, papers).count(False) <= 60
    assert 45 <= familiar(classifier, papers.table.select(["title"])).count(False) <= 120


def test_a_model_of_titles_alone_keeps_99_in_a_hundred_familiar(tmp_path):
    def titles(count, seed):
        return Papers.of(invented(count, seed).table.drop_columns("abstract"))

    classifier = trained(tmp_path, train=titles(1200, 0), dev=titles(1200, 1))
    assert familiar(classifier, titles(3000, 2)).count(False) <= 60


def test_a_full_text_with_no_abstract_is_judged_by_its_start(classifier):
    papers = invented(200, 2)
    assert familiar(classifier, pa.table({"body": papers.abstracts})).count(True) > 190


def test_only_changed_papers_give_a_warning(classifier):
    papers = invented(1000, 3)
    assert verdict(classifier, papers) == "steady"
    assert verdict(classifier, Papers.of(papers.table.select(["title"]))) == "steady"
    assert verdict(classifier, invented(100, 4, new_words=3000)) == "foreign"


def test_a_scorer_that_shares_its_terms_gives_the_same_rows(classifier):
    papers = Papers.concat([invented(20, 5), Papers.from_dicts([{"title": ""}, {"title": STRANGE[0]}])])
    rows = classifier.predict(papers)
    assert replace(classifier, scorer=ByLengthFromTerms()).predict(papers).equals(rows)
    assert rows["familiar"].to_pylist()[-3:] == [True, None, False]


def test_a_profile_is_the_same_when_loaded(classifier, tmp_path):
    folder = Location.of(tmp_path)
    assert load_profile(folder) is None
    classifier.profile.save(folder)
    loaded = replace(classifier, profile=load_profile(folder))
    papers = invented(500, 6)
    assert familiar(loaded, papers) == familiar(classifier, papers)
    assert loaded.profile.baseline.to_json() == classifier.profile.baseline.to_json()


def test_even_a_small_model_knows_other_texts_from_papers(sample_rows, tmp_path):
    papers = Papers.from_dicts(row | {"labels": ["a"]} for row in sample_rows)
    classifier = trained(tmp_path, train=papers.take(np.arange(170)))
    assert familiar(classifier, STRANGE) == [False] * len(STRANGE)
    assert familiar(classifier, papers.take(np.arange(170, 200))).count(True) >= 29


def test_confidence_is_compared_only_with_that_on_dev_papers(classifier):
    (batch,) = classifier.assess_batches(invented(100, 7))
    report = drift_report(classifier.profile, DriftSums.of(batch[2]), TAXONOMY)
    has_dev = classifier.profile.baseline.papers > 0
    assert "unknown_words" in report["measures"]
    assert ("confidence" in report["measures"]) == has_dev
    assert ("too few dev papers" in report["summary"]) != has_dev


def test_a_model_cannot_tell_from_few_papers_or_from_words_that_never_recur(tmp_path):
    unique = Papers.from_dicts({"title": f"word{number}", "labels": ["a"]} for number in range(100))
    no_words = Papers.from_dicts([{"title": "of the", "labels": ["a"]}] * 100)
    for name, papers in {"few": invented(40, 0), "unique": unique, "no words": no_words}.items():
        assert familiar(trained(tmp_path / name, train=papers), papers) == [None] * len(papers)


def test_papers_that_have_only_keywords_give_a_profile(sample_rows, tmp_path):
    rows = [{"keywords": row["keywords"], "labels": ["a"]} for row in sample_rows if row.get("keywords")]
    papers = Papers.from_dicts(rows)
    classifier = trained(tmp_path, train=Papers.concat([papers, papers]), dev=papers)
    assert familiar(classifier, papers).count(True) > 0.95 * len(papers)
    assert verdict(classifier, papers) == "steady"
