"""The contract of storage where no server is needed. tests/cluster runs it on S3, GCS and Azure."""

import errno
import fcntl
import os
from pathlib import Path

import pytest
from pyarrow import fs
from support.flat_store import FlatStore
from support.storage_contract import StorageContract

from hmltc.core import uris
from hmltc.core.errors import UsageError
from hmltc.core.locks import lock
from hmltc.core.storage import Location


def failing(code):
    def fail(*arguments, **options):
        raise OSError(code, os.strerror(code))

    return fail


class TestLocalDisk(StorageContract):
    @pytest.fixture
    def root(self, tmp_path):
        return Location.of(tmp_path / "root")


class TestStoreWithoutFolderMarkers(StorageContract):
    @pytest.fixture
    def root(self, monkeypatch):
        store = fs.PyFileSystem(FlatStore())
        monkeypatch.setattr(uris, "filesystem", lambda origin, options: store)
        return Location.of("gs://library/root")


class TestMountWithoutFlockOrFsync(StorageContract):
    @pytest.fixture
    def root(self, tmp_path, monkeypatch):
        monkeypatch.setattr(fcntl, "flock", failing(errno.ENOSYS))
        monkeypatch.setattr(os, "fsync", failing(errno.EINVAL))
        return Location.of(tmp_path / "root")


class TestMountWithoutAppend(StorageContract):
    @pytest.fixture
    def root(self, tmp_path, monkeypatch):
        def open_(path, mode="r", *arguments, **options):
            if "a" in mode and path.exists():
                raise OSError(errno.ENOTSUP, "Operation not supported")
            return real_open(path, mode, *arguments, **options)

        real_open = Path.open
        monkeypatch.setattr(Path, "open", open_)
        return Location.of(tmp_path / "root")


def test_a_lock_file_of_another_user_is_not_got_round_by_a_lease(tmp_path, monkeypatch):
    with (
        monkeypatch.context() as patch,
        pytest.raises(UsageError, match=r"Cannot write in .*Permission denied"),
    ):
        patch.setattr(Path, "open", failing(errno.EACCES))
        with lock(Location.of(tmp_path)):
            pass
