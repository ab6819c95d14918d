"""`fast` with metadata, with full texts, and in scripts that have no spaces."""

import logging

import numpy as np
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression, Ridge
from support.examples import Given, learn_fast, training_job
from support.scorers import untuned

from hmltc.core.storage import Location
from hmltc.data.papers import Papers
from hmltc.data.taxonomy import Taxonomy
from hmltc.data.taxonomy.tree import Topic
from hmltc.features.logistic import fit_logistic
from hmltc.models.term_model.metadata_training import count_metadata
from hmltc.models.term_model.scorer import FastScorer

TOPICS = ["tides", "soils", "bees"]
TAXONOMY = Taxonomy([Topic(id_, id_) for id_ in TOPICS])
SURNAMES = [first + second for first in ("Pal", "Win", "Hol", "Mar") for second in ("mer", "ton", "by")]
FILLER = [f"filler{number}" for number in range(40)]
ORCID = "https://orcid.org/0000-0002-1825-009"


def labelled(rows):
    return Given.of(rows, TAXONOMY)


def text(topic, rng, words=12):
    return " ".join(
        rng.permutation([*(f"{topic}{n}" for n in rng.integers(5, size=3)), *rng.choice(FILLER, words)])
    )


def records(count, seed, spelling="{}, R. B."):
    """Each author keeps to one topic. Half of the texts say nothing, and no year says anything."""
    rng = np.random.default_rng(seed)
    for author in rng.integers(len(SURNAMES), size=count):
        topic = TOPICS[author % 3]
        yield {
            "abstract": text(topic if rng.random() < 0.5 else "other", rng),
            "authors": [spelling.format(SURNAMES[author])],
            "year": int(rng.integers(2000, 2003)),
            "labels": [topic],
        }


def accuracy(scorer, given):
    return np.mean(scorer.score(given.papers).argmax(axis=1) == given.targets.argmax(axis=1))


def fit(path, train, dev=(), fields=("authors", "year"), **settings):
    return learn_fast(path, TAXONOMY, labelled(train), labelled(dev), fields, width=8, epochs=5, **settings)


@pytest.fixture(scope="module")
def with_metadata(tmp_path_factory):
    return fit(tmp_path_factory.mktemp("metadata"), records(240, 0), records(200, 1))


@pytest.mark.parametrize(("dev", "least"), [(0, 0.8), (20, 0.9), (4000, 0.98)])
def test_authors_are_evidence_in_another_spelling_and_with_any_number_of_dev_papers(tmp_path, dev, least):
    scorer, _ = fit(tmp_path, records(240, 0), records(dev, 1), neighbours=False)
    assert accuracy(scorer, labelled(records(200, 2, "Robert {}"))) > least
    assert accuracy(scorer, labelled(records(200, 2, "Unknown {}"))) < 0.75
    assert (scorer.metadata.correction.hidden.size > 0) == (dev == 4000)


def test_training_says_what_each_field_gained(tmp_path, caplog):
    with caplog.at_level(logging.INFO):
        scorer, details = fit(tmp_path, records(240, 0), records(200, 1))
    assert details["field_gains"]["authors"] > 15 and abs(details["field_gains"]["year"]) < 3
    assert f"authors {details['field_gains']['authors']:+.1f}" in caplog.text
    assert scorer.fields == ("title", "abstract", "keywords", "authors", "year", "body")


def test_authors_who_never_return_gain_nothing(tmp_path):
    """If a paper saw its own labels through its authors, they would look like perfect evidence."""

    def once(rows, name):
        return [
            row | {"authors": [f"{name}{'b' * (n // 20)} {'x' * (n % 20 + 2)}"]} for n, row in enumerate(rows)
        ]

    _, details = fit(tmp_path, once(records(240, 0), "Ann"), once(records(200, 1), "Zoe"))
    assert details["field_gains"]["authors"] == 0


def test_a_paper_without_metadata_gets_the_scores_of_a_model_of_text(with_metadata, tmp_path):
    text_model, _ = fit(tmp_path, records(240, 0), records(200, 1), metadata=False)
    rows = list(records(6, 3))
    papers = Papers.from_dicts([{"abstract": row["abstract"]} for row in rows] + rows)
    scores = with_metadata[0].score(papers)
    np.testing.assert_array_equal(scores[:6], text_model.score(papers)[:6])
    assert not np.allclose(scores[6:], scores[:6], atol=0.05)
    alone = np.vstack([with_metadata[0].score(paper) for paper in papers.batches(1)])
    np.testing.assert_allclose(alone, scores, atol=1e-5)
    assert "authors" not in text_model.fields


def test_the_model_is_saved_without_names(with_metadata, tmp_path):
    scorer, _ = with_metadata
    scorer.save(Location.of(tmp_path))
    papers = labelled(records(9, 3)).papers
    np.testing.assert_array_equal(FastScorer.load(Location.of(tmp_path)).score(papers), scorer.score(papers))
    assert not any(b"palmer" in file.read_bytes().lower() for file in tmp_path.iterdir())


def test_features_and_reasons_worked_out_by_hand(tmp_path):
    rows = [{"authors": ["R. Palmer"], "labels": [topic]} for topic in ["tides"] * 4 + ["soils"]]
    job = training_job(tmp_path, TAXONOMY)
    stage = count_metadata(job, labelled(rows + [{"labels": ["bees"]}] * 14), ["authors"])
    paper = Papers.from_dicts([{"authors": ["Palmer, R.", "Nobody Known"]}])
    tides, soils, bees = (TAXONOMY.column[id_] for id_ in TOPICS)
    logits = np.full((1, 3), -6, np.float32)
    logits[0, soils] = 0
    [(cells, features)] = stage.candidates(logits, paper)
    assert sorted(cells) == sorted([tides, soils])

    scores = expit(np.array([-6, 0, -6]))
    cosine = (4 * scores[0] + scores[1]) / np.sqrt(17) / np.linalg.norm(scores)
    agreed = 5 / 6 * cosine**2
    of_text = [-3, np.log(4.5 / 20) / 2 + 2, np.log(scores.sum() + 0.01)]
    lift = np.log((4 / 6 / (4.5 / 20) + 0.5) / (5 / 6 + 0.5))
    of_author = [lift, 3 * np.sqrt(4 / 5), np.log(6) / 4, 3 * agreed / (1 + agreed)]
    np.testing.assert_allclose(features[cells == tides], [of_text + 2 * of_author], rtol=1e-3)

    [[for_tides, for_bees]] = stage.reasons(paper, [np.array([tides, bees])])
    assert [(one["value"], one["text"]) for one in for_tides] == [
        ("Palmer, R.", "4 of this author's 5 papers have it")
    ]
    assert for_bees == []


def test_an_identifier_tells_namesakes_apart_and_follows_a_change_of_name(tmp_path):
    rng = np.random.default_rng(0)
    rows = [
        {"abstract": text("other", rng), "authors": [f"Y. Wang <{ORCID}{n % 3}>"], "labels": [TOPICS[n % 3]]}
        for n in range(90)
    ]
    scorer, _ = fit(tmp_path, rows, fields=["authors"])
    renamed = [
        row | {"abstract": "filler1", "authors": [f"A. Lee <{ORCID}{n}>"]} for n, row in enumerate(rows[:3])
    ]
    assert accuracy(scorer, labelled(renamed)) == 1


def full_text(topic, rng):
    """Only the fourth of six passages is about anything."""
    return " ".join(text(topic if n // 12 == 3 else "other", rng) + "." for n in range(72))


@pytest.fixture(scope="module")
def on_abstracts(tmp_path_factory):
    rng = np.random.default_rng(0)
    rows = [{"abstract": text(topic, rng), "labels": [topic]} for topic in TOPICS * 30]
    return fit(tmp_path_factory.mktemp("abstracts"), rows, fields=())[0]


@pytest.mark.parametrize("field", ["body", "abstract"])
def test_a_long_text_is_read_to_its_end(on_abstracts, field):
    rng = np.random.default_rng(1)
    rows = [{"title": "filler1", field: full_text(topic, rng), "labels": [topic]} for topic in TOPICS * 7]
    assert accuracy(on_abstracts, labelled(rows)) == 1


def test_a_body_alone_has_passages_and_evidence(on_abstracts):
    body = "bees1 hum. " + full_text("bees", np.random.default_rng(1))
    classifier = untuned(on_abstracts, TAXONOMY)
    [reasons] = classifier.reasons({"body": body}, ["bees"])
    best = reasons["bees"]["passages"][0]
    assert body[best["start"] : best["end"]].count("bees") > body.count("bees") / 2
    [evidence] = classifier.explain({"body": body}, ["bees"])
    assert evidence["bees"][0]["spans"][0] == {"field": "body", "start": 0, "end": 5}


def test_full_texts_are_learned_from_and_weighed_on_dev(tmp_path):
    rng = np.random.default_rng(0)
    rows = [{"body": full_text(topic, rng), "labels": [topic]} for topic in TOPICS * 30]
    scorer, _ = fit(tmp_path, rows[:45], rows[45:], fields=())
    assert (
        accuracy(scorer, labelled({"abstract": text(topic, rng), "labels": [topic]} for topic in TOPICS)) == 1
    )
    assert scorer.pooling.bias.any()


PHRASES = {
    "zh": ("本文研究{}的问题", "潮汐能源", "土壤结构", "蜜蜂行为"),
    "ja": ("この論文は{}について述べる", "潮流発電", "どじょう改良", "ミツバチ"),
    "ko": ("이 논문은 {}을 다룬다", "조력발전", "토양구조", "꿀벌행동"),
    "th": ("บทความนี้ศึกษา{}ในประเทศ", "น้ำขึ้นน้ำลง", "โครงสร้างดิน", "ผึ้งงาน"),
    "en": ("A paper in {} today", "C++", "C#", "C"),
}


def test_a_mixed_collection_of_scripts_needs_no_setting(tmp_path):
    rows = [
        {"title": frame.format(phrase), "labels": [topic]}
        for frame, *phrases in PHRASES.values()
        for topic, phrase in zip(TOPICS, phrases, strict=True)
    ]
    scorer, _ = fit(tmp_path, rows * 2, fields=())
    bare = [phrase for _, *phrases in PHRASES.values() for phrase in phrases]
    new = labelled({"title": f"新{phrase}新", "labels": [TOPICS[n % 3]]} for n, phrase in enumerate(bare))
    assert accuracy(scorer, new) == 1
    [evidence] = untuned(scorer, TAXONOMY).explain({"title": "关于土壤结构。"}, ["soils"])
    assert evidence["soils"][0]["text"] == "土壤结构"
    assert evidence["soils"][0]["spans"] == [{"field": "title", "start": 2, "end": 6}]


def test_a_small_corpus_gets_the_weights_of_ridge_regression(tmp_path):
    rng = np.random.default_rng(0)
    rows = [{"abstract": text(topic, rng), "labels": [topic]} for topic in TOPICS * 10]
    scorer, _ = fit(tmp_path, rows, fields=())
    given = labelled(rows)
    boosts = np.where(scorer.vocabulary.keys & 1, 1, 1.5)
    inputs = scorer.vocabulary.vectors(given.papers).toarray() * boosts
    expected = (
        Ridge(0.4, fit_intercept=False).fit(inputs, given.targets - 10.5 / 31).coef_.T * boosts[:, None]
    )
    found = scorer.linear[:]
    np.testing.assert_allclose(found / found.max(axis=0), expected / expected.max(axis=0), atol=0.02)


def test_logistic_regression_is_that_of_scikit_learn():
    rng = np.random.default_rng(0)
    features = rng.normal(size=(200, 3)) * 5
    truth = rng.random(200) < expit(features @ [1, -1, 0])
    expected = LogisticRegression(C=0.5, fit_intercept=False, tol=1e-8).fit(features, truth).coef_[0]
    np.testing.assert_allclose(fit_logistic(features, truth, np.zeros(3), 2), expected, atol=2e-3)
    assert fit_logistic(features[:0], truth[:0], np.array([1, 2, 3]), 2).tolist() == [1, 2, 3]
