"""One paper under two spellings of its id, and tombstones that match none."""

import unicodedata

import pytest
from support.nights import directs, exported

import hmltc
from hmltc.index.index_versions import Version

SPELLINGS = [
    ("10.1000/AbC", "10.1000/abc", "10.1000/ABC"),
    ("M\u00fcller-1", unicodedata.normalize("NFD", "M\u00fcller-1"), "M\u00fcller-1"),
]


@pytest.mark.parametrize(("first", "second", "third"), SPELLINGS)
def test_a_paper_keeps_its_id_and_its_correction_in_any_spelling(
    library, sample_rows, tmp_path, first, second, third
):
    records = [{"id": second, "title": "Wolves"}, {"id": first, "title": "Planar graphs"}]
    report = library.night(records, delta=True)
    assert (report["papers"], report["counts"]["duplicate"]) == (201, 1)

    (tmp_path / "fixes.csv").write_text(f"id,topics\n{third},bio\n")
    report = library.night(
        [*sample_rows, {"id": second, "title": "Stars"}], corrections=tmp_path / "fixes.csv"
    )
    assert (report["counts"]["added"], report["counts"]["removed"], report["unmatched_corrections"]) == (
        0,
        0,
        [],
    )
    assert directs(library.index, corrected_only=True) == {first: ["bio"]}

    library.night([{"id": second, "deleted": True}], delta=True)
    assert exported(library.index, since=3) == [{"id": first, "deleted": True}]


def test_tombstones_that_match_nothing_are_not_called_deleted(library, cli):
    library.night([{"id": "sample-001", "deleted": True}], delta=True)
    ids = ["sample-001", "sample-002", "SAMPLE-003", "nobody"]
    library.write([{"id": id_, "deleted": True} for id_ in ids])
    out = cli("classify", library.model, library.file, "--out", library.index, "--delta").out
    assert ": 1 deleted, 3 " in out
    assert "match no paper: 2 ('SAMPLE-003', 'nobody')" in out
    assert "'SAMPLE-003': did you mean 'sample-003'?" in out


def test_numbered_files_of_changes_are_applied_in_the_order_of_their_numbers(library, tmp_path, write_jsonl):
    (tmp_path / "changes").mkdir()
    write_jsonl(tmp_path / "changes/delta-9.jsonl", [{"id": "new", "title": "Wolves"}])
    write_jsonl(tmp_path / "changes/delta-10.jsonl", [{"id": "new", "deleted": True}])
    for given in (tmp_path / "changes", sorted((tmp_path / "changes").iterdir())):
        assert hmltc.classify(library.model, given, out=library.index, delta=True)["papers"] == 200


def test_the_index_records_where_its_ids_came_from(library, sample_rows, tmp_path):
    library.night([row | {"handle": row["id"]} for row in sample_rows], fields={"id": "handle"})
    (tmp_path / "gone.csv").write_text("id,deleted\nsample-001,true\n")
    hmltc.classify(library.model, tmp_path / "gone.csv", out=library.index, delta=True)
    assert Version.current(library.index).manifest["id_fields"] == {"jsonl": "handle", "csv": "id"}
