"""What a night reads and writes: shared files, deleted rows, compaction, and input that is not parsed again."""

import gzip
import json
import os

import pyarrow.parquet as pq
import pytest
from support.nights import exported, predicted, rows_of

import hmltc
from hmltc.core.errors import InputError
from hmltc.index import inputs, scoring, shared_files
from hmltc.index.index_versions import Version
from hmltc.index.scans import Scan
from hmltc.web.reviews.journal import Journal, ReviewDecision


def retitled(rows):
    return [row | {"title": "Black holes"} for row in rows]


def shape(index):
    return sorted(
        (data.entry["rows"], data.entry["deleted"]) for data in Version.current(index).table("rows")
    )


def test_a_delta_writes_only_its_changes_until_a_third_of_a_file_is_deleted(night, index, model, sample_rows):
    (first,) = Version.current(index).files("rows")
    night(retitled(sample_rows[:66]), delta=True, keep_versions=1)
    assert shape(index) == [(66, 0), (200, 66)]
    assert first.exists() and not (index / "versions/000002/rows").exists()
    rewritten = sample_rows[0] | {
        "id": sample_rows[66]["id"]
    }  # A new title alone may leave its row as it was.
    report = night([rewritten], delta=True, keep_versions=1)
    assert shape(index) == [(1, 0), (66, 0), (133, 0)]
    assert not first.exists()
    assert rows_of(index) == predicted(model, [*retitled(sample_rows[:66]), rewritten, *sample_rows[67:]])
    assert [row["id"] for row in exported(index, since=2)] == [sample_rows[66]["id"]]
    assert (report["counts"]["changed"], report["drift"]["papers"] > 0) == (1, True)


def test_compact_gives_a_folder_with_a_row_per_paper(night, index, sample_rows):
    night(retitled(sample_rows[:3]), delta=True)
    counts = night([], delta=True, compact=True)["counts"]
    assert (counts["scored"], counts["changed"]) == (0, 0)
    assert sorted(pq.read_table(index / "versions/000003/rows")["id"].to_pylist()) == sorted(rows_of(index))


def test_checksums_take_turns_and_sizes_are_always_checked(night, index, sample_rows, monkeypatch):
    (first,) = (index / "versions/000001/rows").iterdir()
    whole = first.read_bytes()
    first.write_bytes(whole.replace(b"parquet-cpp", b"parquet-cpq"))
    monkeypatch.setattr(shared_files, "BYTES_PER_TURN", len(whole))
    files = Version.current(index).shared_files

    def passes(turn):
        try:
            shared_files.check_shared_files(Version.current(index).index, files, "", turn)
        except InputError:
            return False
        return True

    assert [passes(turn) for turn in (None, 0, 1, 2)] == [False, False, True, False]
    first.write_bytes(whole[:-1])
    assert not passes(1)


@pytest.mark.usefixtures("in_process")
def test_only_changed_files_are_parsed_and_absence_is_still_proved(
    model, sample_rows, tmp_path, write_jsonl, monkeypatch
):
    def snapshot(*files, **options):
        report = hmltc.classify(model, files, out=tmp_path / "index", max_deletions=1, **options)
        return [report["counts"][name] for name in ("not_parsed", "scored", "removed")], report["rejects"]

    monkeypatch.setattr(inputs, "SMALL_FILE_BYTES", 0)
    monkeypatch.setattr(inputs, "PART_BYTES", 4000)
    first = write_jsonl(tmp_path / "a.jsonl", [*sample_rows[:30], '{"id": "cut", "ti', *sample_rows[30:40]])
    second = write_jsonl(
        tmp_path / "b.jsonl", [{"id": "x", "title": "Wolves"}, {"id": "y", "title": "Stars"}]
    )
    assert snapshot(first, second)[0] == [0, 42, 0]
    first = first.rename(tmp_path / "renamed.jsonl")
    counts, (reject,) = snapshot(first, second)
    assert (counts, reject.startswith(f"{first}, line 31:")) == ([43, 0, 0], True)

    before = second.stat()
    second.write_text(second.read_text().replace("Wolves", "Graphs"))
    os.utime(second, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert snapshot(first, second)[0] == [41, 1, 0]
    assert snapshot(first)[0] == [41, 0, 2]
    assert snapshot(first, fields={"abstract": ""})[0] == [0, 40, 0]


def test_a_large_gzip_file_is_read_once_and_scored_by_several_tasks(
    spark, model, sample_rows, tmp_path, monkeypatch
):
    spread = scoring.Spreading(is_slow=False, papers=2_000_000, cores=2)
    assert (spread.papers_per_task(2_000_000), spread.papers_per_task(40_000)) == (25_000, None)

    rows = [*retitled(sample_rows[:5]), *sample_rows]
    (tmp_path / "all.jsonl.gz").write_bytes(
        gzip.compress("".join(json.dumps(row) + "\n" for row in rows).encode())
    )
    monkeypatch.setattr(Scan, "reread", None)
    counts = hmltc.classify(model, tmp_path / "all.jsonl.gz", out=tmp_path / "index", explain=True)["counts"]
    assert (counts["scored"], counts["duplicate"], len(shape(tmp_path / "index")) > 2) == (200, 5, True)
    assert rows_of(tmp_path / "index") == predicted(model, sample_rows)


def test_a_decision_in_review_is_applied_on_a_night_with_no_changes(index, model, sample):
    Journal(Version.current(index).index).decide(ReviewDecision(paper="sample-001", topics=("bio.ecology",)))
    report = hmltc.classify(model, sample / "papers.jsonl", out=index, reuse=True)
    assert [report["counts"][name] for name in ("not_parsed", "scored", "changed", "corrected")] == [
        200,
        0,
        1,
        1,
    ]
    assert [(row["id"], row["direct"]) for row in exported(index, since=1)] == [
        ("sample-001", ["bio.ecology"])
    ]
    assert list((index / "review").iterdir())
