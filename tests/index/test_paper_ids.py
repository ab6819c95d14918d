"""Which record is which paper: spellings of an id, control numbers, tombstones, and the order of files."""

import unicodedata

import pytest
from support.catalogue_files import harvest, marc, marcxml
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


def test_two_agencies_records_with_one_control_number_are_two_papers(library, tmp_path, monkeypatch):
    def night(*records, **options):
        (tmp_path / "records.xml").write_text(marcxml(*records))
        counts = hmltc.classify(library.model, tmp_path / "records.xml", out=tmp_path / "marc", **options)[
            "counts"
        ]
        return counts["scored"], sorted(directs(tmp_path / "marc"))

    monkeypatch.setattr("hmltc.index.runner.BUCKET_ROWS", 0.1)
    first = marc("123", "245 00$aPlanar graphs", agency="DLC")
    second = marc("123", "245 00$aBlack holes", agency="OCoLC")
    assert night(first) == (1, ["123"])
    assert night(second, delta=True) == (1, ["(OCoLC)123", "123"])
    assert night(second, first) == (0, ["(OCoLC)123", "123"])
    assert night(second, max_deletions=1) == (0, ["(OCoLC)123"])


def test_a_page_of_a_harvest_deletes_nothing_by_absence(library, tmp_path):
    records = [f"<dc><title>Planar graphs {number}</title></dc>" for number in range(20)]
    (tmp_path / "page.xml").write_text(harvest(*records))
    hmltc.classify(library.model, tmp_path / "page.xml", out=tmp_path / "oai")
    token = "<resumptionToken>more</resumptionToken></ListRecords>"
    (tmp_path / "page.xml").write_text(harvest(*records[:-1]).replace("</ListRecords>", token))
    report = hmltc.classify(library.model, tmp_path / "page.xml", out=tmp_path / "oai")
    assert (report["papers"], report["counts"]["unproved"]) == (20, 1)


def test_the_index_records_where_its_ids_came_from(library, sample_rows, tmp_path):
    library.night([row | {"handle": row["id"]} for row in sample_rows], fields={"id": "handle"})
    (tmp_path / "gone.csv").write_text("id,deleted\nsample-001,true\n")
    hmltc.classify(library.model, tmp_path / "gone.csv", out=library.index, delta=True)
    assert Version.current(library.index).manifest["id_fields"] == {"jsonl": "handle", "csv": "id"}


def test_a_correction_under_the_end_of_an_id_is_given_the_whole(library, tmp_path):
    (tmp_path / "fixes.csv").write_text("id,topics\n905,bio\n")
    report = library.night(
        [{"id": "oai:library:905", "title": "Wolves"}], delta=True, corrections=tmp_path / "fixes.csv"
    )
    assert report["unmatched_corrections"] == [{"id": "905", "near": "oai:library:905"}]


def test_a_snapshots_old_tombstones_are_named_once(library, sample_rows, cli):
    gone = {"id": "long gone", "deleted": True}
    assert library.night([*sample_rows, gone], precision=0.5)["unmatched_tombstones"]
    library.write([gone, *sample_rows])
    out = cli("classify", library.model, library.file, "--out", library.index).out
    assert (": 201 unchanged." in out, "Tombstones" in out, "hmltc review" in out) == (True, False, True)
