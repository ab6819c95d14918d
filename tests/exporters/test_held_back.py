"""Unfamiliar papers and those that were not accepted, and the score that a heading shows."""

import csv
import io
import json

import pytest
from support.exports import lines, text
from support.indexes import publish_night
from support.marc_records import read_records
from support.nights import without_spark
from support.release import RELEASES

import hmltc
from hmltc.index.index_versions import Version

pytestmark = pytest.mark.engine

PAPERS = {id_: {"math": 1} for id_ in ("a", "b", "fixed")}
FIXED = {"fixed": ["cs"]}


def sent(index, **options):
    """The headings that a catalogue is sent, by paper."""
    updates = json.loads(text(index, "solr", changed=True, **options))
    return {update["id"]: update["hmltc_direct"]["set"] for update in updates}


def test_a_catalogue_gets_no_topic_for_an_unfamiliar_paper_unless_a_person_decided(tmp_path, cli, out):
    index = tmp_path / "index"
    publish_night(index, PAPERS, familiar={"b": False, "fixed": False}, corrections=FIXED)
    assert sent(index) == {"a": ["math"], "b": None, "fixed": ["cs"]}
    assert lines(index)["b"]["direct"] == ["math"]
    outcome = cli("export", index, "--to", "marcxml", "--partial", "--out", out)
    assert [len(record.get_fields("650")) for record in read_records(out.read_bytes())] == [1, 0, 1]
    assert "1 paper that the model cannot judge" in outcome.out and "holds 2 headings" in outcome.out

    publish_night(index, PAPERS, familiar={"a": False, "fixed": False}, corrections=FIXED)
    assert sent(index) == {"a": None, "b": ["math"]}
    assert sent(index, include_unfamiliar=True) == {"a": ["math"]}
    result = hmltc.export(index, to="solr", out=io.BytesIO(), changed=True)
    assert [result[name] for name in ("papers", "unfamiliar", "headings_added", "headings_removed")] == [
        1,
        1,
        0,
        1,
    ]
    assert sent(index) == {}


def test_the_unfamiliar_papers_that_an_earlier_release_sent_are_cleared(tmp_path):
    index = tmp_path / "index"
    publish_night(index, PAPERS, familiar={"b": False})
    names = hmltc.export(index, to="solr", out=io.BytesIO())["field_names"]
    stored = {"format_version": 2, "version": 1, "identity": Version.current(index).stamp, "since": None}
    (index / "exports/solr").mkdir(parents=True)
    (index / "exports/solr/bookmark.json").write_text(json.dumps(stored | {"field_names": names}))
    for _ in range(2):  # The first is not loaded.
        hmltc.export(index, to="solr", out=tmp_path / "changes.json", changed=True)
        assert [update["id"] for update in json.loads((tmp_path / "changes.json").read_text())] == ["b"]
    assert sent(index) == {}


def test_a_paper_that_stops_being_accepted_is_cleared(tmp_path):
    index = tmp_path / "index"
    publish_night(index, PAPERS, accepted={"a": True}, corrections=FIXED)
    assert sent(index, accepted_only=True) == {"a": ["math"], "b": None, "fixed": ["cs"]}
    assert list(lines(index, accepted_only=True)) == ["a", "fixed"]
    lines(index, accepted_only=True, changed=True)
    publish_night(index, PAPERS, accepted={"b": True}, corrections=FIXED)
    assert sent(index, accepted_only=True) == {"a": None, "b": ["math"]}
    assert lines(index, accepted_only=True, changed=True)["a"] == {"id": "a", "deleted": True}
    rows = csv.DictReader(io.StringIO(text(index, "csv")))
    assert [row["accepted"] for row in rows] == ["false", "true", "true"]


def test_a_heading_shows_its_own_score_and_not_its_narrower_headings(tmp_path, sample_rows, write_jsonl):
    """`wide` gives a topic and its parent as headings side by side."""
    index = tmp_path / "index"
    with without_spark():
        papers = write_jsonl(tmp_path / "papers.jsonl", sample_rows[:40])
        hmltc.classify(RELEASES / "0.2.0/models/wide", papers, out=index, threshold=0.02)
    rows = lines(index)
    own = {id_: dict(zip(row["direct"], row["direct_scores"], strict=True)) for id_, row in rows.items()}
    raised = [t for id_, row in rows.items() for t in row["topics"] if t["score"] > own[id_].get(t["id"], 1)]
    assert raised

    shown = {
        id_: {t["id"]: t["score"] for t in row["topics"]}
        for id_, row in lines(index, direct_only=True).items()
    }
    assert shown == own
    for row in csv.DictReader(io.StringIO(text(index, "csv"))):
        assert row["direct"] == "false" or float(row["score"]) == own[row["id"]][row["topic"]]
    for update in json.loads(text(index, "solr", include_unfamiliar=True)):
        scores = dict(zip(update["hmltc_topics"]["set"], update["hmltc_scores"]["set"], strict=True))
        assert own[update["id"]].items() <= scores.items()
    for record in read_records(text(index, "marcxml", partial=True, include_unfamiliar=True).encode()):
        assert [float(field["c"]) for field in record.get_fields("883")] == list(
            own[record["001"].data].values()
        )


def test_a_withheld_paper_is_counted(tmp_path, sample_rows, write_jsonl, stored_model, cli, out):
    index = tmp_path / "index"
    hmltc.classify(stored_model, write_jsonl(tmp_path / "papers.jsonl", sample_rows[:30]), out=index)
    damaged = json.dumps(sample_rows[1])[:40]
    papers = write_jsonl(tmp_path / "papers.jsonl", [sample_rows[0], damaged, *sample_rows[2:30]])
    hmltc.classify(stored_model.parent / "fast-neighbours", papers, out=index, max_changes=1)
    assert "Withheld: 1 paper" in cli("export", index, "--to", "jsonl", "--out", out).out
