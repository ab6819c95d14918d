"""`direct_scores`, `expected_recall` and `precision`, on new papers whose labels follow known probabilities."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import pyarrow as pa
import pytest
from scipy import sparse
from scipy.special import expit, logit
from support.release import RELEASES
from support.scorers import (
    MEDICINE,
    DenseReplay,
    NameCounter,
    SparseReplay,
    numbered_papers,
    promising,
    untuned,
)

import hmltc
from hmltc.core.errors import UsageError
from hmltc.core.storage import Location
from hmltc.data.papers import Papers
from hmltc.data.taxonomy import Taxonomy, Topic
from hmltc.models.base import Fitted
from hmltc.models.classifier.topics import ModelTopics, load_topics, save_topics
from hmltc.models.classifier.tuning import build_classifier
from hmltc.scoring.decisions import Policy, pack, read_candidates, to_rows, unpack

DEV = 2500
NEW = 6000
# Nearly every paper has "humans". The broad topic "a" is often a label itself, and "b" never is.
TOPICS = [
    Topic("humans", "Humans"),
    Topic("a", "A"),
    Topic("b", "B"),
    *(Topic(f"{parent}{number}", "Leaf", (parent,)) for parent in "ab" for number in range(6)),
]
TAXONOMY = Taxonomy(TOPICS)


@dataclass
class Counted:
    """All that tuning asks of the training papers."""

    labels: sparse.csr_array

    def topic_counts(self, own=False):
        return (self.labels if own else TAXONOMY.closed(self.labels)).sum(axis=0)


@dataclass
class World:
    classifier: hmltc.Classifier
    papers: Papers  # new ones

    def rows(self, policy=None, **settings):
        policy = policy or Policy(self.classifier.decider, TAXONOMY, **settings)
        rows = self.classifier.decide(self.papers, policy).to_pylist()
        return [
            row | {"labels": set(labels)}
            for row, labels in zip(rows, self.papers.labels.to_pylist(), strict=True)
        ]


def drawn(seed=0):
    """Each topic's chance of being a label of each paper, and labels that are drawn by those chances."""
    rng = np.random.default_rng(seed)
    chances = expit(rng.normal(-3.5, 2.5, (DEV + NEW, len(TAXONOMY))))
    chances[:, TAXONOMY.column["humans"]] = 0.98
    chances[:, TAXONOMY.column["b"]] = 0
    return chances, sparse.csr_array(rng.random(chances.shape) < chances)


def overconfident(chances, by=2):
    return sparse.csr_array(np.float32(expit(by * logit(chances))))


def tuned(scorer, labels, dev=DEV, **columns):
    papers = numbered_papers(labels, TAXONOMY).replace(**columns)
    fitted = Fitted(scorer, Counted(labels), None, trained=np.ones(len(TAXONOMY), dtype=bool))
    classifier, _ = build_classifier(fitted, TAXONOMY, papers.take(np.arange(dev)))
    return World(classifier, papers.take(np.arange(DEV, DEV + NEW)))


@cache
def world_of(kind):
    chances, labels = drawn()
    if kind == "sparse":
        return tuned(SparseReplay(overconfident(chances)), labels)
    under = 1 - np.exp(np.log1p(-chances) @ TAXONOMY.lineage)
    return tuned(DenseReplay(overconfident(under)), labels)


@pytest.fixture(params=["sparse", "dense"])
def world(request):
    return world_of(request.param)


def precision_of(rows):
    return np.mean([id_ in row["labels"] for row in rows if row["accepted"] for id_ in row["direct"]])


def scores_and_hits(rows, topics=None):
    pairs = [
        (score, id_ in row["labels"])
        for row in rows
        for id_, score in zip(row["direct"], row["direct_scores"], strict=True)
        if topics is None or id_ in topics
    ]
    return np.array(pairs).T


def test_direct_scores_are_probabilities_and_a_narrower_topic_does_not_raise_them(world):
    rows = world.rows(threshold=0.3)
    scores, hits = scores_and_hits(rows)
    for is_in_bin in (scores < 0.5, (scores >= 0.5) & (scores < 0.8), scores >= 0.8):
        assert scores[is_in_bin].mean() == pytest.approx(hits[is_in_bin].mean(), abs=0.03)
    scores, hits = scores_and_hits(rows, {"a", "b"})
    assert scores.mean() == pytest.approx(hits.mean(), abs=0.06)
    assert (scores_and_hits(rows, {"b", "humans"})[0].round(1) % 1 == 0).all()
    assert all(row["direct_scores"] == sorted(row["direct_scores"], reverse=True) for row in rows)
    assert all(row["accepted"] is None for row in rows)


def test_a_papers_estimates_are_right_on_average_and_tell_papers_apart(world):
    rows = [row for row in world.rows() if row["labels"]]
    recalls = [len(row["labels"] & set(row["direct"])) / len(row["labels"]) for row in rows]
    expected = [row["expected_recall"] for row in rows]
    assert np.mean(expected) == pytest.approx(np.mean(recalls), abs=0.02)
    assert np.corrcoef(expected, recalls)[0, 1] > 0.25
    for row in rows[:50]:
        assert row["expected_precision"] == pytest.approx(np.mean(row["direct_scores"]), abs=2e-4)


@pytest.mark.parametrize(
    "settings",
    [
        {"precision": 0.7},
        {"precision": 0.9},
        {"precision": 0.8, "blocked": ("humans",)},
        {"precision": 0.8, "blocked": ("humans", "a0"), "max_topics": 1},
    ],
)
def test_the_promise_holds_on_new_papers_and_wastes_little(world, settings):
    assert -0.01 < precision_of(world.rows(**settings)) - settings["precision"] < 0.04


def test_the_promise_holds_under_a_newer_taxonomy(world):
    topics = [topic for topic in TOPICS if topic.id != "humans"]
    split = Taxonomy([*topics, Topic("men", "Men"), Topic("women", "Women")], {"humans": ("men", "women")})
    rows = world.rows(Policy(world.classifier.decider, split, precision=0.8))
    assert precision_of(rows) > 0.79
    assert sum(row["accepted"] for row in rows) > NEW / 3
    usual = world.rows(Policy(world.classifier.decider, split))
    assert scores_and_hits(usual, {"men"})[0] == pytest.approx(0.49, abs=0.01)


def test_recall_only_holds_papers_back(world):
    loose = world.rows(precision=0.9)
    strict = world.rows(precision=0.9, recall=0.8)
    assert 0 < sum(row["accepted"] for row in strict) < sum(row["accepted"] for row in loose)
    assert all(before["accepted"] for before, row in zip(loose, strict, strict=True) if row["accepted"])
    assert all(row["accepted"] == (row["expected_recall"] >= 0.8) for row in strict)
    assert precision_of(strict) > 0.89


def test_an_index_decides_as_predict_does_from_a_stored_model_and_stored_scores(world, tmp_path):
    classifier = world.classifier
    folder = Location.of(tmp_path)
    save_topics(folder, ModelTopics(TAXONOMY, classifier.facts, classifier.calibration, classifier.estimates))
    policy = Policy(load_topics(folder).decider, TAXONOMY, precision=0.85, recall=0.6)
    papers = world.papers.take(np.arange(300))
    ((_, scores),) = classifier.score_batches(papers)
    decisions = policy.decide(read_candidates(unpack(pack(scores), TAXONOMY), TAXONOMY))
    stored = to_rows(papers.ids, decisions, TAXONOMY, "").to_pylist()
    assert stored == classifier.predict(papers, precision=0.85, recall=0.6).to_pylist()


def test_scores_that_say_nothing_promise_nothing_though_each_topic_has_its_own_line():
    rng = np.random.default_rng(0)
    for _ in range(3):
        shape = (DEV + NEW, len(TAXONOMY))
        labels = sparse.csr_array((rng.random(shape) < 0.5) & TAXONOMY.is_leaf)
        world = tuned(DenseReplay(overconfident(rng.random(shape))), labels, dev=40)
        assert Policy(world.classifier.decider, TAXONOMY, precision=0.6).promise["threshold"] is None


def test_a_small_dev_split_promises_less(caplog):
    chances, labels = drawn()
    world = tuned(SparseReplay(overconfident(chances)), labels, dev=20)
    papers = world.papers.take(np.arange(50))
    rows = world.classifier.predict(papers, precision=0.95)
    assert rows["accepted"].to_pylist() == [False] * 50
    assert rows["direct"] == world.classifier.predict(papers)["direct"]
    assert "cannot promise that 95% of the subjects are right, since its 20 dev papers" in caplog.text


@dataclass
class ReadsAuthors(SparseReplay):
    """Without a paper's authors it knows less, and is far too sure."""

    text_matrix: sparse.csr_array
    fields = ("title", "authors")

    def candidates(self, papers):
        has_authors = papers.has("authors")[:, None]
        informed = super().candidates(papers).toarray()
        return sparse.csr_array(
            np.where(has_authors, informed, SparseReplay(self.text_matrix).candidates(papers).toarray())
        )


def test_calibration_and_the_promise_hold_with_metadata_and_without():
    chances, labels = drawn()
    noise = np.random.default_rng(1).normal(0, 2, chances.shape)
    scorer = ReadsAuthors(overconfident(chances, by=1), overconfident(expit(logit(chances) + noise), by=1.5))
    world = tuned(scorer, labels, authors=pa.array([["Noether, E."]] * (DEV + NEW)))
    half = pa.array([["Noether, E."], []] * (NEW // 2))
    rows = replace(world, papers=world.papers.replace(authors=half)).rows(precision=0.85)
    assert world.classifier.fields == ("title", "authors")
    for group in (rows[::2], rows[1::2]):
        scores, hits = scores_and_hits(group)
        assert scores.mean() == pytest.approx(hits.mean(), abs=0.02)
        assert precision_of(group) > 0.84


def test_an_unfamiliar_paper_is_never_accepted_unless_a_person_corrects_it():
    classifier = promising(NameCounter(MEDICINE), MEDICINE)
    papers = Papers.from_dicts([{"title": "aged " * 20}] * 4 + [{"title": ""}])
    ((_, scores),) = classifier.score_batches(papers)
    policy = Policy(classifier.decider, MEDICINE, precision=0.8)
    decisions = policy.decide(scores, pa.array([True, None, False, False, None]))
    is_corrected = np.arange(5) == 3
    labels = MEDICINE.matrix(pa.array([[], [], [], ["lung"], []], pa.list_(pa.string())))
    rows = to_rows(papers.ids, decisions.overrule(is_corrected, labels, MEDICINE), MEDICINE, "").to_pydict()
    assert rows["accepted"] == [True, True, False, True, False]
    assert rows["direct_scores"] == [[0.9524]] * 3 + [[1], []]
    assert rows["expected_precision"] == [0.9524] * 3 + [1, None]
    assert rows["expected_recall"][3:] == [1, None]


def test_a_model_with_no_dev_papers_cannot_tell(caplog):
    (row,) = untuned(NameCounter(MEDICINE), MEDICINE).predict("aged aged", precision=0.5).to_pylist()
    assert (row["direct"], row["direct_scores"]) == (["aged"], [0.6667])
    assert (row["expected_precision"], row["expected_recall"], row["accepted"]) == (None, None, False)
    assert "no dev papers" in caplog.text


@pytest.mark.parametrize(("version", "name"), [("0.1.0", "fast"), ("0.2.0", "fast"), ("0.2.0", "wide")])
def test_an_earlier_model_gives_direct_scores_and_accepts_nothing(version, name, sample_rows, caplog):
    classifier = hmltc.load(RELEASES / version / "models" / name)
    rows = classifier.predict(sample_rows[:20], precision=0.5).to_pylist()
    assert classifier.fields == ("title", "abstract", "keywords") == tuple(classifier.manifest["fields"])
    assert not any(row["accepted"] or row["expected_recall"] is not None for row in rows)
    assert "No paper is accepted" in caplog.text
    assert any(row["direct"] for row in rows)
    for row in rows:
        shown = {topic["id"]: topic["score"] for topic in row["topics"]}
        assert all(
            0 <= score <= shown[id_] for id_, score in zip(row["direct"], row["direct_scores"], strict=True)
        )


@pytest.mark.parametrize(
    "settings",
    [
        {"precision": 90},
        {"precision": 0},
        {"precision": np.nan},
        {"recall": 0.5},
        {"precision": 0.5, "recall": 2},
    ],
)
def test_wrong_settings_are_refused(settings):
    with pytest.raises(UsageError, match=r"precision|recall"):
        untuned(NameCounter(MEDICINE), MEDICINE).predict("aged", **settings)
