import pytest

from hmltc.core.errors import BusyError, InputError, UsageError
from hmltc.core.folders import read_manifest, staging
from hmltc.core.storage import Location


def write(folder, **files):
    with staging(Location.of(folder), "model") as model:
        for name, content in files.items():
            (model.files / name).write_bytes(content)
        model.publish({})


def test_a_failed_rewrite_leaves_the_old_folder_whole(tmp_path):
    write(tmp_path / "m", weights=b"old")
    with pytest.raises(RuntimeError), staging(Location.of(tmp_path / "m"), "model") as model:
        (model.files / "weights").write_bytes(b"new")
        raise RuntimeError
    assert read_manifest(Location.of(tmp_path / "m"), "model")["entries"] == ["weights"]
    assert (tmp_path / "m/weights").read_bytes() == b"old"


def test_a_rewrite_replaces_its_own_files_and_keeps_the_users(tmp_path):
    write(tmp_path / "m", first=b"1")
    (tmp_path / "m/notes.txt").write_text("mine")
    write(tmp_path / "m", second=b"2")
    assert sorted(p.name for p in (tmp_path / "m").glob("[!.]*")) == ["manifest.json", "notes.txt", "second"]


@pytest.mark.parametrize("name", ["thesis.txt", "manifest.json"])
def test_a_strangers_folder_is_never_written(tmp_path, name):
    (tmp_path / name).write_text('{"kind": "web app"}')
    with pytest.raises(UsageError, match="did not make it"):
        write(tmp_path, weights=b"")
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_a_second_writer_is_refused_and_the_first_goes_on(tmp_path):
    with staging(Location.of(tmp_path / "m"), "model") as model:
        (model.files / "weights").write_bytes(b"first")
        with pytest.raises(BusyError):
            write(tmp_path / "m", weights=b"second")
        with pytest.raises(InputError, match="not finished"):
            read_manifest(model.target, "model")
        model.publish({})
    assert (tmp_path / "m/weights").read_bytes() == b"first"


def test_a_newer_format_is_neither_read_nor_replaced(tmp_path):
    (tmp_path / "manifest.json").write_text('{"kind": "model", "format_version": 99}')
    with pytest.raises(InputError, match="Upgrade hmltc"):
        read_manifest(Location.of(tmp_path), "model")
    with pytest.raises(InputError, match="Upgrade hmltc"):
        write(tmp_path, weights=b"")


@pytest.mark.parametrize("has_work", [False, True])
def test_a_refusal_removes_a_new_folder_unless_it_holds_finished_work(tmp_path, has_work):
    with pytest.raises(InputError), staging(Location.of(tmp_path / "m"), "model") as model:
        ((model.work if has_work else model.files) / "fit").write_bytes(b"days of training")
        raise InputError("No.")
    assert (tmp_path / "m").exists() == has_work
