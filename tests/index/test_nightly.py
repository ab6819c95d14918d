"""An index over several nights, and runs that die."""

import json
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from support.indexes import publish_night
from support.nights import exported, predicted, rows_of

import hmltc
from hmltc.core.folders import hold
from hmltc.core.storage import Location
from hmltc.data.corpus import SPLITS, Corpus
from hmltc.data.readers.base import ReadOptions
from hmltc.data.readers.formats import find_changes
from hmltc.index.index_versions import Version
from hmltc.index.inputs import HashedInputs


def test_a_snapshot_scores_only_what_changed(night, index, model, sample_rows):
    rows = [sample_rows[0] | {"title": "Black holes"}, *sample_rows[1:197], {"id": "new", "title": "Wolves"}]
    damaged = json.dumps(sample_rows[197])[:60]
    report = night([rows[-1] | {"title": "An earlier record"}, damaged, *rows])
    expected = {
        "spared": 1,
        "scored": 2,
        "unchanged": 196,
        "duplicate": 1,
        "rejected": 1,
        "removed": 2,
        "changed": 2,
    }
    assert {name: report["counts"][name] for name in expected} == expected
    assert rows_of(index) == predicted(model, [*rows, sample_rows[197]])
    assert report["id_conflicts"]["differing_ids"] == ["new"]
    shares = {topic["id"]: topic for topic in report["topics"]}
    was, now = (
        sum("cs" in [t["id"] for t in r["topics"]] for r in found.values())
        for found in (predicted(model, sample_rows), rows_of(index))
    )
    assert shares["cs"]["change"] == pytest.approx(now / 199 - was / 200, abs=1e-6)


def test_a_rejected_record_with_no_id_lets_absence_delete_nothing(
    cli, index, model, sample_rows, tmp_path, write_jsonl
):
    cut_before_its_id = json.dumps({"abstract": "long " * 500, "id": sample_rows[0]["id"]})[:2000]
    tombstone = {"id": sample_rows[2]["id"], "deleted": True}
    file = write_jsonl(tmp_path / "in.jsonl", [*sample_rows[3:], tombstone, cut_before_its_id])
    assert (
        "2 papers missing from this snapshot, and not deleted"
        in cli("classify", model, file, "--out", index).out
    )
    assert rows_of(index) == predicted(model, sample_rows[:2] + sample_rows[3:])
    write_jsonl(file, [*sample_rows[100:], cut_before_its_id])
    assert "lacks 98 of the index's 199" in cli("classify", model, file, "--out", index).err


def test_corrections_that_match_no_paper_are_named(night, tmp_path):
    ids = ["0704.0010", "c7", "007", "c2"]
    fixes = tmp_path / "fixes.csv"
    fixes.write_text("id,topics\n704.001,math\nC7,math\n7,math\nc2 ,math\nc9,math\nc2,nonsense\n")
    report = night([{"id": id_, "title": "Graphs"} for id_ in ids], delta=True, corrections=fixes)
    near = {entry["id"]: entry["near"] for entry in report["unmatched_corrections"]}
    assert near == {"704.001": "0704.0010", "C7": "c7", "7": "007", "c9": None}
    assert report["counts"]["corrected"] == 1
    assert report["corrections_passed_over"] == ["line 7: no topic 'nonsense'"]


def test_an_id_that_was_stored_with_spaces_gives_way(model, tmp_path, write_jsonl):
    classifier = hmltc.load(model)
    publish_night(
        tmp_path / "old", {"P1 ": {}, "P2": {}}, taxonomy=classifier.taxonomy, model=classifier.fingerprint
    )
    changes = write_jsonl(tmp_path / "in.jsonl", [{"id": "P1 ", "title": "Graphs"}])
    hmltc.classify(model, changes, out=tmp_path / "old", delta=True)
    assert rows_of(tmp_path / "old").keys() == {"P1", "P2"}
    assert {"id": "P1 ", "deleted": True} in exported(tmp_path / "old", since=1)


def test_deltas_and_old_versions(night, index, model, sample_rows):
    report = night([{"id": "sample-001", "deleted": True}, {"id": "unheard of", "deleted": True}], delta=True)
    assert (report["papers"], report["counts"]["deleted"], report["counts"]["removed"]) == (199, 2, 1)
    assert night([], delta=True)["counts"]["changed"] == 0
    assert [row for rows in Version.current(index).batches("removed") for row in rows.to_pylist()] == [
        {"id": "sample-001", "changed_in": 2}
    ]
    night(sample_rows[:1], delta=True, keep_versions=2)
    assert rows_of(index) == predicted(model, sample_rows)
    assert Version.current(index).files("removed") == []
    assert sorted(path.parent.name for path in index.glob("versions/*/manifest.json")) == ["000003", "000004"]
    assert not (index / "versions/000002/report.json").exists()


def test_a_longer_ranking_needs_no_rescoring(night, index, model, sample_rows):
    assert night([], delta=True, limit=8)["counts"]["scored"] == 0
    expected = hmltc.load(model).predict(sample_rows, limit=8).to_pylist()
    assert {id_: row["ranking"] for id_, row in rows_of(index).items()} == {
        r["id"]: r["ranking"] for r in expected
    }


def test_a_short_snapshot_stops_and_says_so(cli, index, model, sample_rows, tmp_path, write_jsonl):
    line = ["classify", model, write_jsonl(tmp_path / "short.jsonl", sample_rows[:100]), "--out", index]
    outcome = cli(*line)
    assert (outcome.code, "would delete 100 of the index's 200" in outcome.err) == (3, True)
    assert json.loads((index / "report.json").read_text())["status"] == "failed"
    assert len(rows_of(index)) == 200
    assert "100 removed" in cli(*line, "--max-deletions", 1).out


def test_a_new_model_rescores_all(night, index, other_model, sample_rows):
    with pytest.raises(hmltc.HmltcError, match="needs a full snapshot"):
        night(sample_rows[:1], other_model, delta=True)
    report = night([json.dumps(sample_rows[0])[:60], *sample_rows[1:]], other_model)
    assert (report["counts"]["scored"], report["counts"]["removed"]) == (199, 0)
    assert rows_of(index) == predicted(other_model, sample_rows[1:])
    assert Version.current(index).files("removed") == []
    assert night([], other_model, delta=True)["counts"]["withheld"] == 1
    night([{"id": "sample-001", "deleted": True}], other_model, delta=True)
    assert exported(index, since=3) == [{"id": "sample-001", "deleted": True}]


def test_a_snapshot_that_lost_its_texts_is_not_published(night, index, sample_rows):
    with pytest.raises(hmltc.HmltcError, match="200 indexed papers had text and now have none"):
        night([{"id": row["id"], "title": ""} for row in sample_rows])
    assert Version.current(index).number == 1


def test_a_delta_folder_with_only_markers_has_no_changes(tmp_path):
    (tmp_path / "_SUCCESS").touch()
    assert find_changes([tmp_path], ReadOptions()) == []


def test_a_newer_taxonomy_and_a_block_need_no_rescoring(night, index, model, sample, sample_rows, tmp_path):
    heading, *lines = (sample / "taxonomy.tsv").read_text().splitlines(keepends=True)
    (tmp_path / "new.tsv").write_text(heading + "".join(lines[::-1]))
    assert night([], delta=True, taxonomy=tmp_path / "new.tsv")["counts"]["changed"] == 0
    kept = [line.replace("\tEcology\t", "\tWildlife\t") for line in lines if not line.startswith("cs.crypto")]
    (tmp_path / "new.tsv").write_text(heading + "".join(kept) + "chem\t\tChemistry\t\n")
    report = night(sample_rows, taxonomy=tmp_path / "new.tsv", block="physics")
    assert (report["counts"]["scored"], report["taxonomy_changes"]["untrained"]) == (0, ["chem"])
    names = {topic["name"] for row in rows_of(index).values() for topic in row["topics"]}
    assert names & {"Wildlife", "Ecology", "Cryptography", "Physics", "Astrophysics"} == {"Wildlife"}
    night([], delta=True, forget=["taxonomy", "block"])
    assert rows_of(index) == predicted(model, sample_rows)


def test_corrections_last_and_can_be_learned_from(night, index, sample, sample_rows, tmp_path):
    fixes = tmp_path / "fixes.csv"
    fixes.write_text("id,topics\nsample-001,bio.ecology\nsample-002,Probability\nsample-003,nonsense\n")
    report = night([], delta=True, corrections=fixes)
    assert (report["counts"]["corrected"], report["corrections_passed_over"]) == (
        2,
        ["line 4: no topic 'nonsense'"],
    )
    fixes.write_text("id,topics,deleted\nsample-002,,true\n")
    assert (
        night([sample_rows[0] | {"title": "Rewritten"}], delta=True, corrections=fixes)["counts"]["corrected"]
        == 1
    )
    assert [(t["id"], t["score"]) for t in rows_of(index)["sample-001"]["topics"]] == [
        ("bio", 1),
        ("bio.ecology", 1),
    ]
    hmltc.prepare(
        sample / "papers.jsonl", taxonomy=sample / "taxonomy.tsv", corrections=index, out=tmp_path / "c"
    )
    labels = {paper["id"]: paper["labels"] for paper in Corpus.open(tmp_path / "c").papers(*SPLITS).head(200)}
    assert (labels["sample-001"], labels["sample-002"]) == (["bio.ecology"], sample_rows[1]["labels"])


def test_a_second_run_exits_with_code_4(cli, index, model, sample):
    with hold(Location.of(index), "index"):
        outcome = cli("classify", model, sample / "papers.jsonl", "--out", index)
    assert (outcome.code, "Another run (process" in outcome.err) == (4, True)


def test_a_full_disk_leaves_last_nights_index(
    cli, index, model, sample_rows, tmp_path, write_jsonl, monkeypatch
):
    """/dev/full gives the kernel's own error, here while the pointer is about to be replaced."""
    rows = [row | {"title": "Changed"} for row in sample_rows]
    line = ["classify", model, write_jsonl(tmp_path / "in.jsonl", rows), "--out", index]
    write_bytes = Location.write_bytes

    def write(file, content):
        if file == Location.of(index / "manifest.json"):
            Path("/dev/full").write_bytes(content)
        write_bytes(file, content)

    if not Path("/dev/full").exists():
        pytest.skip("this system has no /dev/full")
    with monkeypatch.context() as patch:
        patch.setattr(Location, "write_bytes", write)
        outcome = cli(*line)
    assert (outcome.code, "disk is full" in outcome.err) == (5, True)
    assert rows_of(index) == predicted(model, sample_rows)
    assert cli(*line, "--json").json["counts"]["scored"] == 0
    assert rows_of(index) == predicted(model, rows)


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGTERM])
def test_a_killed_run_loses_nothing(stop, index, model, sample_rows, tmp_path, write_jsonl):
    rows = [row | {"title": "Changed"} for row in sample_rows]
    before = rows_of(index)
    files = [write_jsonl(tmp_path / f"{n}.jsonl", rows[n::2]) for n in range(2)]
    run = subprocess.Popen(
        [sys.executable, "-m", "hmltc", "classify", model, *files, "--out", index], stderr=subprocess.PIPE
    )
    while not list(index.glob("versions/000002/changes/scored-*")):
        assert run.poll() is None, run.stderr.read()
        time.sleep(0.01)
    run.send_signal(stop)
    assert b"Traceback" not in run.communicate()[1]
    assert run.returncode in (-stop, 128 + stop)
    assert rows_of(index) == before
    assert hmltc.classify(model, files, out=index)["counts"]["scored"] < 200
    assert rows_of(index) == predicted(model, rows)
    assert not (index / "_work").exists()


@pytest.mark.parametrize("explain", [False, True])
def test_an_input_that_changes_between_its_two_readings_is_refused(
    explain, index, model, sample_rows, tmp_path, write_jsonl, monkeypatch
):
    def after_the_first_reading(inputs, check=HashedInputs.check_unchanged):
        check(inputs)
        write_jsonl(file, [row | {"title": "Second"} for row in sample_rows])

    before = rows_of(index)
    file = write_jsonl(tmp_path / "moving.jsonl", [row | {"title": "First."} for row in sample_rows])
    monkeypatch.setattr(HashedInputs, "check_unchanged", after_the_first_reading)
    with pytest.raises(hmltc.HmltcError, match="changed while it was being read"):
        hmltc.classify(model, file, out=index, explain=explain)
    assert rows_of(index) == before
