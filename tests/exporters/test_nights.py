"""Exports over several nights: no change misses the catalogue, and nothing else is overwritten."""

import errno
import io
import json
import shutil
import stat
from dataclasses import replace

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support.exports import FIRST, SECOND, lines, text
from support.indexes import publish_night
from support.release import RELEASES

import hmltc
from hmltc.core.errors import BusyError, UsageError
from hmltc.core.locks import lock
from hmltc.core.storage import Location
from hmltc.exporters.formats import EXPORTERS
from hmltc.index.index_versions import Version

pytestmark = pytest.mark.engine


def changes(index, out, to="jsonl", **options):
    """The ids that an export of changes leaves at `out`."""
    result = hmltc.export(index, to=to, out=out, **{"changed": "since" not in options, **options})
    if to == "jsonl":
        return sorted(json.loads(line)["id"] for line in out.read_text().splitlines())
    actions = [line for name in result["files"] for line in (out / name).read_text().splitlines()[::2]]
    return sorted(json.loads(action)["update"]["_id"] for action in actions)


def loaded(out):
    """As a loader that has succeeded. In a folder it leaves the manifest."""
    for file in out.glob("*.ndjson") if out.is_dir() else [out]:
        file.unlink()


def test_changed_loses_nothing_over_skipped_nights(index):
    assert list(lines(index, changed=True)) == list(FIRST)
    assert lines(index, changed=True) == {}
    publish_night(index, SECOND, keep=1)
    publish_night(index, SECOND | {"f": {}}, keep=1)
    text(index, "csv", changed=True)
    lines(index, changed=True, bookmark="other")
    lines(index, changed=True, keep_bookmark=True)
    assert list(lines(index, since=2)) == ["f"]
    found = lines(index, changed=True)
    assert (sorted(found), found["b"]["topics"]) == (["b", "c", "e", "f"], [])
    assert found["c"] == {"id": "c", "deleted": True}
    assert (lines(index, changed=True), lines(index, since=1)) == ({}, found)
    assert "c" not in lines(index)


def test_a_full_export_leaves_the_bookmark_alone_and_clears_the_removed(index):
    text(index, "solr", changed=True)
    publish_night(index, SECOND)
    assert json.loads(text(index, "solr"))[-1]["id"] == "c"
    assert [update["id"] for update in json.loads(text(index, "solr", changed=True))] == ["b", "e", "c"]


@pytest.mark.parametrize("to", ["jsonl", "opensearch"])
def test_changes_that_still_lie_at_the_output_are_covered_by_the_next(to, index, out):
    assert changes(index, out, to) == changes(index, out, to) == sorted(FIRST)
    loaded(out)
    publish_night(index, SECOND)
    assert changes(index, out, to) == ["b", "c", "e"]
    publish_night(index, SECOND | {"f": {}})
    assert changes(index, out, to) == changes(index, out, to, since=3) == ["b", "c", "e", "f"]
    loaded(out)
    assert changes(index, out, to) == []


def test_each_place_remembers_its_own_export_and_a_change_of_place_is_named(index, tmp_path, caplog):
    lines(index, changed=True)
    publish_night(index, SECOND)
    assert changes(index, tmp_path / "monday") == ["b", "c", "e"]
    publish_night(index, SECOND | {"f": {}})
    assert changes(index, tmp_path / "tuesday") == ["f"]
    assert f"went to {tmp_path / 'monday'}" in caplog.text
    assert changes(index, tmp_path / "monday") == ["b", "c", "e", "f"]


@pytest.mark.parametrize("other", [{"to": "jsonl"}, {"to": "csv", "changed": True}])
def test_changes_that_another_export_replaces_are_owed_again(other, index, out):
    lines(index, changed=True)
    publish_night(index, SECOND)
    changes(index, out)
    hmltc.export(index, out=out, **other)
    loaded(out)
    assert changes(index, out) == ["b", "c", "e"]


def test_a_file_of_changes_from_an_earlier_release_is_covered_too(tmp_path, out):
    index = shutil.copytree(RELEASES / "0.2.0/index", tmp_path / "index")
    second_night = changes(index, out, keep_bookmark=True)
    file = index / "exports/jsonl/bookmark.json"
    moved = {"version": 2, "since": 1, "identity": Version.current(index).stamp}
    file.write_text(json.dumps(json.loads(file.read_text()) | moved))
    assert changes(index, out) == second_night != []
    loaded(out)
    assert changes(index, out) == []


def test_headings_are_counted_against_what_the_catalogue_was_sent(cli, index, out):
    def counts(**options):
        result = hmltc.export(index, to="jsonl", out=io.BytesIO(), changed=True, **options)
        return result["headings_added"], result["headings_removed"]

    assert counts() == (3, 0)
    publish_night(index, FIRST | {"b": {"logic": 0.7, "cs/ai": 0.9}, "d": {"math": 1}}, keep=1)
    publish_night(index, {"007": FIRST["007"], "b": {"logic": 0.7, "cs/ai": 0.9}, "d": {}}, keep=1)
    assert counts(keep_bookmark=True) == (1, 1)  # What d gained and lost in between was never sent.
    assert (
        "1 heading added and 1 removed."
        in cli("export", index, "--to", "jsonl", "--changed", "--out", out).out
    )
    assert counts() == (0, 0)
    assert hmltc.export(index, to="jsonl", out=io.BytesIO(), since=2)["headings_added"] is None


def test_a_bookmark_in_doubt_gives_everything(index, caplog):
    def exported(**options):
        return len(json.loads(text(index, "solr", changed=True, **options)))

    assert (exported(), exported(field_names={"ids": "auto"}), exported(), exported()) == (4, 4, 4, 0)
    (index / "exports/solr/bookmark.json").write_text("[")
    assert (exported(), exported()) == (4, 0)
    shutil.rmtree(index / "versions")
    (index / "manifest.json").unlink()
    publish_night(index, SECOND)
    assert (exported(), exported()) == (4, 0)
    assert all(reason in caplog.text for reason in ("names have changed", "damaged", "rebuilt"))


@pytest.mark.parametrize("to", ["jsonl", "opensearch"])
def test_a_failed_export_changes_nothing(to, index, out, monkeypatch):
    def render(rows, names):
        if rows.are_removed:
            raise OSError(errno.ENOSPC, "No space left on device")
        return real.render(rows, names)

    def content():
        return {path: path.read_bytes() for path in [out, *out.rglob("*")] if path.is_file()}

    changes(index, out, to)
    loaded(out)
    publish_night(index, FIRST | {"f": {}})
    changes(index, out, to)
    real = EXPORTERS[to]
    before = content()
    publish_night(index, SECOND | {"f": {}})
    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setitem(EXPORTERS, to, replace(real, render=render))
        changes(index, out, to)
    assert content() == before
    assert changes(index, out, to) == ["b", "c", "e", "f"]


def test_a_night_that_ends_during_an_export_is_not_lost(index):
    class Sink(io.BytesIO):
        def write(self, content):
            if not content and not self.tell():
                publish_night(index, SECOND, **self.options)
            return super().write(content)

    Sink.options = {}
    assert hmltc.export(index, to="jsonl", out=Sink(), changed=True)["bookmark"] == 1
    Sink.options = {"keep": 1}
    with pytest.raises(BusyError, match="cleared version 2"):
        hmltc.export(index, to="jsonl", out=Sink(), changed=True)
    assert sorted(lines(index, changed=True)) == ["b", "c", "e"]


def test_two_exports_at_once(index, out):
    changes(index, out, "opensearch")
    for held in (index / "exports/opensearch", out):
        with lock(Location.of(held)), pytest.raises(BusyError):
            changes(index, out, "opensearch")


def test_an_index_that_takes_no_bookmark_is_still_exported(index, out, caplog):
    (index / "exports").write_text("Permissions would not stop root.")
    assert changes(index, out) == changes(index, out) == sorted(FIRST)
    assert "bookmark cannot move" in caplog.text


def test_a_folder_keeps_no_stale_part_and_loses_nothing_else(index, out):
    hmltc.export(index, to="opensearch", out=out.as_uri())
    (out / "notes.txt").write_text("mine")
    hmltc.export(index, to="opensearch", out=out, since=1)
    assert sorted(path.name for path in out.glob("[!.]*")) == ["manifest.json", "notes.txt"]
    assert json.loads((out / "manifest.json").read_text())["files"] == []


def test_any_earlier_export_may_be_replaced_even_by_another_index(index, tmp_path, out):
    publish_night(tmp_path / "other", SECOND)
    out.touch()
    for to in ("jsonl", "csv", "parquet", "solr", "marcxml"):
        hmltc.export(tmp_path / "other", to=to, out=out, partial=to == "marcxml")
        assert hmltc.export(index, to="jsonl", out=out)["papers"] == 4
    for _ in range(2):  # Only its index can tell binary MARC from a library's dump.
        assert hmltc.export(index, to="marc", out=out, partial=True)["papers"] == 4


def test_a_file_that_is_no_export_stays(index, sample, tmp_path):
    shutil.copy(sample / "papers.jsonl", tmp_path)
    (tmp_path / "delta.jsonl").write_text('{"id": "a", "deleted": true}\n')
    (tmp_path / "papers.csv").write_text("id,topic\n1,math\n")
    pq.write_table(pa.table({"id": ["1"]}), tmp_path / "papers.parquet")
    (tmp_path / "link").symlink_to("papers.csv")
    for name in ("papers.jsonl", "delta.jsonl", "papers.csv", "papers.parquet", "link"):
        before = (tmp_path / name).read_bytes()
        with pytest.raises(UsageError, match="not an earlier export"):
            hmltc.export(index, to="jsonl", out=tmp_path / name)
        assert (tmp_path / name).read_bytes() == before
    (tmp_path / "inside").symlink_to(index / "topics.jsonl")
    with pytest.raises(UsageError, match="inside the index"):
        hmltc.export(index, to="jsonl", out=tmp_path / "inside")


def test_an_export_writes_through_a_link_and_keeps_the_mode(index, tmp_path, out):
    (link := tmp_path / "link").symlink_to(out)
    changes(index, link)
    out.chmod(0o600)
    publish_night(index, FIRST | {"f": {}})
    assert changes(index, out) == changes(index, link) == sorted([*FIRST, "f"])
    assert (link.is_symlink(), stat.S_IMODE(out.stat().st_mode)) == (True, 0o600)
