"""What hmltc needs of any store. A subclass gives the fixture `root`: a Location at which nothing is yet."""

import pyarrow as pa
import pytest

from hmltc.core.errors import BusyError, InputError, UsageError
from hmltc.core.folders import open_folder, staging
from hmltc.core.locks import LOCK
from hmltc.data.files.source import find_files


def put(root, *names):
    """As another program would: whole keys, and no marker for the folders that they imply."""
    filesystem, key = root.resolve()
    for name in names:
        (root / name).parent.make_folder()
        with filesystem.open_output_stream(f"{key}/{name}") as sink:
            sink.write(name.encode())


def names_below(root):
    return [file.relative_to(root) for file in root.files()]


def publish(folder, *names):
    with staging(folder, "model") as staged:
        for name in names:
            (staged.files / name).write_bytes(name.encode())
        staged.publish({})


class StorageContract:
    def test_a_file_is_written_replaced_and_read(self, root):
        file = root / "a b/é+%20.json"
        file.write_json([1])
        file.write_json([2, 3])
        assert file.read_json() == [2, 3]
        assert names_below(root) == ["a b/é+%20.json"]
        assert file.exists()
        assert not file.is_folder()

    def test_a_table_is_read_by_columns(self, root):
        (root / "t.parquet").write_table(pa.table({"id": ["a", "b"], "n": [1, 2]}))
        assert (root / "t.parquet").read_table(["n"]).to_pydict() == {"n": [1, 2]}

    def test_a_failed_write_leaves_the_old_file_and_nothing_else(self, root):
        (root / "file").write_bytes(b"old")
        with pytest.raises(RuntimeError), (root / "file").create() as sink:
            sink.write(b"half")
            raise RuntimeError
        assert (root / "file").read_bytes() == b"old"
        assert names_below(root) == ["file"]

    def test_what_is_missing(self, root):
        assert not root.exists()
        assert root.children() == []
        assert root.files() == []
        root.delete()
        with pytest.raises(InputError, match="absent"):
            (root / "absent").read_bytes()

    def test_folders_without_markers_are_listed(self, root):
        put(root, "a/b/c", "a/d", "ab", "e/f")
        assert root.children() == [root / "a", root / "ab", root / "e"]
        assert (root / "a").children() == [root / "a/b", root / "a/d"]
        assert names_below(root / "a") == ["b/c", "d"]
        assert (root / "a/b").is_folder()
        assert find_files([root / "a"]) == [root / "a/b/c", root / "a/d"]

    def test_deleting_a_folder_spares_names_that_only_start_alike(self, root):
        put(root, "a/b/c", "a/d", "ab")
        (root / "a").delete()
        assert not (root / "a").exists()
        assert names_below(root) == ["ab"]

    def test_a_file_is_moved_over_another_and_a_folder_is_copied(self, root):
        put(root, "a/b/c", "d")
        (root / "d").move_to(root / "a/b/c")
        (root / "a").copy_to(root / "copy")
        assert names_below(root) == ["a/b/c", "copy/b/c"]
        assert (root / "copy/b/c").read_bytes() == b"d"

    def test_a_second_run_replaces_all_of_the_first_but_not_the_users_files(self, root):
        publish(root, "papers/split=train/part-1", "weights/w")
        put(root, "notes/mine.txt")
        publish(root, "papers/split=train/part-2")
        visible = [name for name in names_below(root) if not name.startswith(".")]
        assert visible == ["manifest.json", "notes/mine.txt", "papers/split=train/part-2"]
        assert open_folder(root, "model")["entries"] == ["papers"]

    def test_a_users_folder_of_folders_is_not_taken_for_empty(self, root):
        put(root, "thesis/chapter.tex")
        with pytest.raises(UsageError, match="did not make it"):
            publish(root, "weights")
        assert names_below(root) == ["thesis/chapter.tex"]

    def test_one_run_writes_at_a_time(self, root):
        with staging(root, "model"), pytest.raises(BusyError, match="process"):
            publish(root, "weights")
        publish(root, "weights")
        assert not [name for name in names_below(root) if name.startswith(f"{LOCK}.")]
