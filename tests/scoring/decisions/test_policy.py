"""Deciding anew from kept scores. The expected rows are worked out by hand."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest
from scipy import sparse

from hmltc.core.errors import InputError, UsageError
from hmltc.data.taxonomy import Taxonomy, Topic
from hmltc.index.corrections import Corrections
from hmltc.scoring.decisions import Decider, Policy, Scores, to_rows
from hmltc.scoring.decisions.estimates import DevSample, Estimates


def tree(*ids, **more):
    return Taxonomy([Topic(id_, id_.upper(), (id_[0],) if id_[1:] else ()) for id_ in ids], **more)


OLD = tree("a", "b", "a1", "a2", "b1", "b2")
MODEL = Decider(OLD, np.full(6, 0.5, np.float32))
TOPICS = np.array([[0.9, 0.7, 0.8, 0.6, 0.7, 0.3]] * 2, np.float32)
SCORES = MODEL.prune_dense(TOPICS, np.array([True, True]), OLD.is_leaf)
IDS = pa.array(["x", "y"])


def shown(decisions, taxonomy, row=0):
    found = to_rows(IDS, decisions, taxonomy, "m").to_pylist()[row]
    return {topic["id"]: topic["score"] for topic in found["topics"]}, found["ranking"]


@pytest.mark.parametrize(
    ("settings", "topics", "ranking"),
    [
        ({}, "a a1 b b1 a2", "a1 b1 a2 b2"),
        ({"threshold": 0.75}, "a a1", "a1 b1 a2 b2"),
        ({"threshold": 0.25}, "a a1 b b1 a2 b2", "a1 b1 a2 b2"),
        ({"max_topics": 1}, "a a1", "a1 b1 a2 b2"),
        ({"max_topics": 2}, "a a1 b b1", "a1 b1 a2 b2"),
        ({"blocked": ("a",)}, "b b1", "b1 b2"),
        ({"blocked": ("a1",), "max_topics": 2}, "a b b1 a2", "b1 a2 b2"),
    ],
)
def test_thresholds_caps_and_blocks(settings, topics, ranking):
    found = shown(Policy(MODEL, OLD, **settings).decide(SCORES), OLD)
    assert (list(found[0]), found[1]) == (topics.split(), ranking.split())


def test_a_newer_taxonomy():
    topics = [*tree("a", "b", "c", "c1", "c2", "b2")]
    topics[0] = Topic("a", "Renamed")
    new = Taxonomy(topics, replaced={"a1": ["interim"], "interim": ["c1"], "b1": ["b2"]})
    policy = Policy(MODEL, new)
    assert shown(policy.decide(SCORES), new) == (
        {"a": 0.9, "c": 0.8, "c1": 0.8, "b": 0.7, "b2": 0.7},
        ["c1", "b2"],
    )
    assert policy.succession.describe(np.ones(6, dtype=bool)) == {
        "renamed": ["a"],
        "removed": ["a2"],
        "replaced": {"a1": ["c1"], "b1": ["b2"]},
        "untrained": ["c", "c2"],
    }


def test_corrections_replace_only_their_own_papers():
    decisions = Policy(MODEL, OLD).decide(SCORES)
    for labels, expected in ((["b2", "b"], ({"b": 1, "b2": 1}, ["b2"])), ([], ({}, []))):
        table = pa.table({"id": ["y"], "labels": pa.array([labels], pa.list_(pa.string()))})
        corrected, marks = Corrections(table, OLD).apply(IDS, decisions)
        assert (marks.tolist(), shown(corrected, OLD, 1)) == ([False, True], expected)
        assert shown(corrected, OLD) == shown(decisions, OLD)


def test_settings_that_cannot_work():
    with pytest.raises(UsageError, match="no score is kept"):
        Policy(MODEL, OLD, threshold=0.001)
    with pytest.raises(UsageError, match="no topic 'z' to block"):
        Policy(MODEL, OLD, blocked=("z",))
    with pytest.raises(InputError, match="none of the model's topics"):
        Policy(MODEL, tree("q"))


@pytest.mark.parametrize(("rightness", "is_accepted"), [(0.9, True), (0.5, False)])
def test_a_bare_title_must_pass_on_the_dev_papers_titles(rightness, is_accepted):
    """On titles a score is right only `rightness` times as often as it says, and on abstracts just as often."""
    taxonomy = Taxonomy([Topic("a", "A")])
    rng = np.random.default_rng(0)

    def sample(rightness):
        chances = np.float32(rng.random((20_000, 1)))
        scores = Scores.of_own_labels(sparse.csr_array(chances), np.ones(len(chances), dtype=bool))
        return DevSample(scores, sparse.csr_array(rng.random(chances.shape) < rightness * chances))

    estimates = Estimates.from_arrays(Estimates.fit([sample(1)], None, sample(rightness)).to_arrays())
    policy = Policy(Decider(taxonomy, np.float32([0.5]), True, True, estimates), taxonomy, precision=0.8)
    # Uniform scores above t are right (1 + t) / 2 of the time: t is 0.6 for abstracts, and 0.78 for the better titles.
    scores = Scores.of_own_labels(sparse.csr_array(np.float32([[0.7], [0.7], [0.9]])), np.ones(3, dtype=bool))
    decisions = policy.decide(replace(scores, is_bare_title=np.array([False, True, True])))
    assert decisions.accepted.tolist() == [True, False, is_accepted]
    assert ("only a title is never accepted" in policy.promise["summary"]) != is_accepted
