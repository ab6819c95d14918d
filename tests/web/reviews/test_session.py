import json
import shutil
from dataclasses import replace

import pytest
from support.nights import without_spark
from support.reviews import ODD_ID, SAMPLE

import hmltc
from hmltc.data.corpus import SPLITS, Corpus
from hmltc.index.index_versions import Version
from hmltc.index.stored_rows import read_rows
from hmltc.web.reviews.journal import ReviewDecision


def rows_of(index):
    batches = read_rows(Version.current(index), ["id", "topics", "direct", "corrected", "familiar"])
    return {row["id"]: row for batch in batches for row in batch.to_pylist()}


def whole_queue(session, queue, topic=None):
    ids = []
    while paper := session.next_paper(queue, topic, passed=ids):
        ids.append(paper["id"])
    return ids


def decide(session, paper, *topics, queue=""):
    decision = ReviewDecision(paper=paper, topics=topics, queue=queue)
    session.decide(decision)
    return decision


def ticked(paper):
    return [topic["id"] for topic in paper["topics"] if topic["accepted"]]


def test_each_queue_holds_its_papers_once(reviewable):
    session = reviewable.session()
    rows = rows_of(reviewable.index)
    under_math = [id_ for id_, row in rows.items() if "math" in [topic["id"] for topic in row["topics"]]]
    unfamiliar = [id_ for id_, row in rows.items() if row["familiar"] is False]
    assert 0 < len(under_math) < len(rows)
    assert "recipe" in unfamiliar
    assert sorted(whole_queue(session, "uncertain")) == sorted(rows)
    assert sorted(whole_queue(session, "topic", "math")) == sorted(under_math)
    assert sorted(whole_queue(session, "unfamiliar")) == sorted(unfamiliar)
    assert session.status("math")["waiting"]["topic"] == len(under_math)


def test_a_decided_paper_leaves_the_queues_of_every_process(reviewable):
    first = reviewable.session()
    second = reviewable.session()
    order = whole_queue(first, "random")
    assert order != sorted(order)
    decide(second, order[0], "math")
    decide(second, order[1])
    assert whole_queue(first, "random") == order[2:]
    assert whole_queue(first, "reviewed") == [order[1], order[0]]
    assert ticked(first.paper(order[0])) == ["math"]


def test_two_tabs_get_different_papers_while_there_are_any(reviewable):
    session = reviewable.session()
    first = session.next_paper("random", tab="a")["id"]
    assert session.next_paper("random", tab="a")["id"] == first
    assert session.next_paper("random", tab="b")["id"] != first
    others = set(rows_of(reviewable.index)) - {first}
    assert session.next_paper("random", tab="b", passed=others)["id"] == first


def test_precision_comes_from_the_random_queue_alone(reviewable):
    session = reviewable.session()
    rows = [row for row in rows_of(reviewable.index).values() if len(row["direct"]) == 1]
    for row in rows[:3]:
        decide(session, row["id"], *row["direct"], "odd", queue="random")
    wrong = decide(session, rows[3]["id"], "odd", queue="random")
    decide(session, rows[4]["id"], "odd", queue="uncertain")
    assert session.status()["precision"]["precision"] == 3 / 4
    decide(session, rows[0]["id"], queue="reviewed")
    assert session.status()["precision"]["precision"] == 2 / 4
    session.withdraw(wrong.paper, wrong.id, "")
    assert session.status()["precision"]["precision"] == 2 / 3


def test_evidence_comes_from_the_model_or_else_from_the_index(reviewable, monkeypatch):
    with_model = reviewable.session(model=None)  # The index says where it is.
    assert len({found["weight"] for found in with_model.paper(ODD_ID)["topics"][0]["evidence"]}) > 1
    monkeypatch.setattr("hmltc.commands.review._model_of", lambda *_: None)
    for session in (with_model, reviewable.session()):
        paper = session.paper(ODD_ID)
        best = paper["topics"][0]
        assert (best["id"], best["path"]) == ("math.graphs", ["Mathematics"])
        marked = {
            paper[s["field"]][s["start"] : s["end"]] for found in best["evidence"] for s in found["spans"]
        }
        assert any("graph" in words for words in marked)


def test_inputs_that_differ_from_the_index_are_used_as_far_as_they_go(reviewable, write_jsonl):
    first, second, *_ = map(json.loads, reviewable.papers.read_text().splitlines())
    edited = {**second, "title": "A new title"}
    write_jsonl(reviewable.papers, [first, "{broken", edited, {"id": "new", "title": "Not indexed"}])
    session = reviewable.session()
    assert sorted(whole_queue(session, "uncertain")) == [first["id"], second["id"]]
    assert [session.paper(row["id"])["text_changed"] for row in (first, second)] == [False, True]
    assert "no text for 39 of the index's 41 papers" in session.status()["notes"][0]

    write_jsonl(reviewable.papers, [{"id": "new", "title": "Not indexed"}])
    with pytest.raises(hmltc.InputError, match="Give the files that classify read"):
        reviewable.session()


def test_what_the_index_does_not_have_is_refused(reviewable):
    session = reviewable.session()
    with pytest.raises(hmltc.UsageError, match="no paper 'nope'"):
        decide(session, "nope", "math")
    with pytest.raises(hmltc.UsageError, match="no topic 'nope'"):
        decide(session, ODD_ID, "nope")
    assert not (reviewable.index / "review").exists()


def test_an_index_of_the_first_release_can_be_reviewed(reviewable, tmp_path):
    release = SAMPLE.parent.parent / "tests/releases/0.1.0"
    index = shutil.copytree(release / "index", tmp_path / "old")
    session = replace(reviewable, index=index, papers=release / "collection.jsonl").session(
        model=release / "models/fast"
    )
    paper = session.next_paper("uncertain")
    assert ticked(paper) == rows_of(index)[paper["id"]]["direct"]
    assert not session.status()["knows_familiar"]


@without_spark()
def test_the_next_night_applies_decisions_and_the_review_goes_on(reviewable):
    session = reviewable.session()
    decision = decide(session, ODD_ID, "bio.ecology")
    hmltc.classify(reviewable.model, reviewable.papers, out=reviewable.index, keep_versions=1)
    row = rows_of(reviewable.index)[ODD_ID]
    assert (row["direct"], row["corrected"]) == (["bio.ecology"], True)
    assert session.next_paper("random")  # Its version has been deleted.
    session.follow_index()
    paper = session.paper(ODD_ID)
    assert paper["corrected"]
    assert [topic["id"] for topic in paper["topics"]][:2] == ["bio.ecology", "math.graphs"]

    session.withdraw(ODD_ID, decision.id, "")
    hmltc.classify(reviewable.model, reviewable.papers, out=reviewable.index)
    assert not rows_of(reviewable.index)[ODD_ID]["corrected"]


def test_prepare_learns_from_decisions_where_no_other_paper_has_a_label(reviewable, tmp_path):
    session = reviewable.session()
    decide(session, ODD_ID, "bio.ecology", "math")
    decide(session, "sample-001")
    options = {
        "taxonomy": SAMPLE / "taxonomy.tsv",
        "corrections": reviewable.index,
        "out": tmp_path / "corpus",
    }
    result = hmltc.prepare(reviewable.papers, **options)
    labelled = Corpus.open(tmp_path / "corpus").labelled(*SPLITS).head(10)
    assert [(paper["id"], sorted(paper["labels"])) for paper in labelled] == [
        (ODD_ID, ["bio.ecology", "math"])
    ]
    assert "1 got no topic" in result["notes"][-1]
    assert hmltc.prepare(reviewable.papers, **options, reuse=True)["up_to_date"]
