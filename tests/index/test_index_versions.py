"""An index whose pointer is lost or stale, and bookmarks on one that was rebuilt or restored."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support.indexes import publish_night
from support.nights import exported

import hmltc
from hmltc.core.completion import as_one_command
from hmltc.core.errors import InputError
from hmltc.core.storage import Location
from hmltc.index.index_versions import Version


@pytest.fixture
def index(tmp_path):
    publish_night(tmp_path / "index", {"a": {"cs": 1}})
    shutil.copytree(tmp_path / "index", tmp_path / "backup")
    publish_night(tmp_path / "index", {"a": {"cs": 1}, "b": {}})
    return tmp_path / "index"


@pytest.mark.parametrize("is_stale", [False, True])
def test_a_run_goes_on_from_the_newest_whole_version(index, tmp_path, is_stale, caplog):
    second = Version.current(index)
    (index / "manifest.json").unlink()
    if is_stale:
        shutil.copy(tmp_path / "backup/manifest.json", index)
    publish_night(index, {"a": {"cs": 1}})
    third = Version.current(index)
    assert (third.number, third.manifest["index_id"]) == (3, second.manifest["index_id"])
    assert Version.numbered(Location.of(index), 2) == second
    assert "newest whole version, 2" in caplog.text


def test_versions_that_all_lost_their_manifests_are_left_alone(index):
    for manifest in index.rglob("manifest.json"):
        manifest.unlink()
    with pytest.raises(InputError, match="Restore the index"):
        publish_night(index, {"c": {}})
    assert list(index.glob("versions/000001/rows/*"))


@pytest.mark.engine
@pytest.mark.parametrize("is_restored", [False, True])
def test_a_bookmark_notices_another_history_after_its_version_is_cleared(index, tmp_path, is_restored):
    exported(index, changed=True)
    shutil.rmtree(index / "versions")
    (index / "manifest.json").unlink()
    if is_restored:
        shutil.copytree(tmp_path / "backup", index, dirs_exist_ok=True)
    for _ in range(4):
        publish_night(index, {"a": {"math": 1}}, keep=1)
    assert [row["topics"][0]["id"] for row in exported(index, changed=True)] == ["math"]


@pytest.mark.engine
@pytest.mark.skipif(not Path("/dev/full").exists(), reason="this system has no /dev/full")
def test_an_export_that_fails_after_writing_gives_the_same_papers_again(index, tmp_path):
    line = ["export", index, "--to", "opensearch", "--changed", "--out", tmp_path / "bulk"]
    with Path("/dev/full").open("w") as full:
        failed = subprocess.run([sys.executable, "-m", "hmltc", *line], stdout=full, stderr=subprocess.PIPE)
    assert (failed.returncode, len(failed.stderr.splitlines())) == (5, 1), failed.stderr
    assert hmltc.export(index, to="opensearch", out=tmp_path / "bulk", changed=True)["papers"] == 2


@pytest.mark.engine
def test_no_bookmark_moves_if_a_later_step_of_the_command_fails(index):
    with pytest.raises(InputError), as_one_command():
        assert len(exported(index, changed=True)) == 2
        raise InputError("The next step fails.")
    assert len(exported(index, changed=True)) == 2
    assert exported(index, changed=True) == []
