"""Paths and URIs, all reached through `pyarrow.fs`."""

import errno
import json
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import fs

from hmltc.core import uris
from hmltc.core.errors import ClusterError, InputError
from hmltc.core.redaction import redact

PathLike: TypeAlias = "str | os.PathLike[str] | Location"

_MOST_INDENTED = 2 << 20  # Characters of JSON. Indenting takes the pure-Python encoder, which is far slower.


def _flush_to_disk(path: str) -> None:
    with Path(path).open("rb") as written:
        try:
            os.fsync(written.fileno())
        except OSError as error:  # A mounted object store may have no fsync, and uploads on closing.
            if error.errno not in (errno.EINVAL, errno.ENOSYS, errno.ENOTSUP):
                raise


def _copy_permissions(source: str, target: str) -> None:
    # There may be no earlier file, a mount may have no modes, and only root may give a file away.
    with suppress(OSError):
        earlier = Path(source).stat()
        Path(target).chmod(earlier.st_mode)
        os.chown(target, earlier.st_uid if os.geteuid() == 0 else -1, earlier.st_gid)


@dataclass(frozen=True, order=True)
class Location:
    """A file or folder, on this machine or in a store. Small enough to send to a worker."""

    path: str
    origin: str = ""  # such as s3://bucket; empty for a local path
    options: str = ""  # the URI's query

    @classmethod
    def of(cls, where: PathLike) -> "Location":
        if isinstance(where, Location):
            return where
        return cls(*uris.parse(os.fspath(where)))

    def __str__(self) -> str:
        return redact(self.origin) + self.path if self.origin else self.path

    def __repr__(self) -> str:
        return f"Location({str(self)!r})"

    def __truediv__(self, name: str) -> "Location":
        return self._at(f"{self.path.rstrip('/')}/{name}")

    def _at(self, path: str) -> "Location":
        return Location(path, self.origin, self.options)

    @property
    def is_local(self) -> bool:
        return not self.origin

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    @property
    def parent(self) -> "Location":
        return self._at(self.path.rpartition("/")[0] or ("/" if self.is_local else ""))

    @property
    def _fs(self) -> fs.FileSystem:
        return uris.filesystem(self.origin, self.options)

    @property
    def _bucket(self) -> str:
        return uris.bucket_of(self.origin)

    @property
    def _key(self) -> str:
        return self._bucket + self.path

    def resolved(self) -> "Location":
        """What this path names once links are followed."""
        return self._at(os.path.realpath(self.path)) if self.is_local else self

    def resolve(self) -> tuple[fs.FileSystem, str]:
        return self._fs, self._key

    def info(self) -> fs.FileInfo:
        return self._fs.get_file_info(self._key)

    def exists(self) -> bool:
        return self.info().type != fs.FileType.NotFound

    def is_folder(self) -> bool:
        return self.info().type == fs.FileType.Directory

    def children(self) -> list["Location"]:
        # On GCS, Arrow's plain listing leaves out the folders that have no marker.
        listed = self._list(recursive=self.origin.startswith(("gs:", "gcs:")))
        names = {self._listed(info).relative_to(self).partition("/")[0] for info in listed}
        return [self / name for name in sorted(names) if name]

    def files(self) -> list["Location"]:
        """Every file below this folder, in the order of their paths."""
        return [self._listed(info) for info in self._list(recursive=True) if info.is_file]

    def _listed(self, info: fs.FileInfo) -> "Location":
        return self._at(info.path.removeprefix(self._bucket))

    def _list(self, *, recursive: bool) -> list[fs.FileInfo]:
        selector = fs.FileSelector(self._key, recursive=recursive, allow_not_found=True)
        return sorted(self._fs.get_file_info(selector), key=lambda info: info.path)

    def relative_to(self, folder: "Location") -> str:
        return self.path.removeprefix(folder.path).lstrip("/")

    def make_folder(self) -> None:
        if not self._bucket:
            self._fs.create_dir(self._key, recursive=True)

    def delete(self) -> None:
        """Remove this file or folder, if it is there."""
        try:
            if self.is_folder() and not (self.is_local and Path(self.path).is_symlink()):
                self._fs.delete_dir(self._key)
            else:
                self._fs.delete_file(self._key)
        except OSError:  # For what is missing, HDFS raises no FileNotFoundError.
            if self.exists():
                raise

    def move_to(self, target: "Location") -> None:
        """Move a file within one store."""
        target.parent.make_folder()
        try:
            if self.origin.startswith("abfss:"):  # Arrow can rename only in a hierarchical namespace.
                self._fs.copy_file(self._key, target._key)
                self._fs.delete_file(self._key)
            else:
                self._fs.move(self._key, target._key)
        except OSError as error:
            if self.is_local or isinstance(error, FileNotFoundError):
                raise
            raise ClusterError(f"The store did not put {target} in place. Run again. ({error})") from None

    def copy_to(self, target: "Location") -> None:
        """Copy this file, or every file below this folder, to any store."""
        if self.is_folder():
            for file in self.files():
                file.copy_to(target / file.relative_to(self))
            return
        with self.open() as source, target.create() as sink:
            while block := source.read(8 << 20):
                sink.write(block)

    def open(self) -> pa.NativeFile:
        try:
            return self._fs.open_input_file(self._key)
        except FileNotFoundError:
            raise InputError(f"{self} does not exist.") from None
        except OSError as error:
            raise InputError(f"Cannot read {self}: {error}") from None

    @contextmanager
    def create(self) -> Iterator[pa.NativeFile]:
        """Write a file that appears whole or not at all. One that is replaced keeps its links and its mode."""
        target = self.resolved()
        target.parent.make_folder()
        staged = target.parent / f".{target.name}.{uuid.uuid4().hex[:8]}.tmp"
        try:
            with self._fs.open_output_stream(staged._key, compression=None) as sink:
                if self.is_local:
                    _copy_permissions(target.path, staged.path)
                yield sink
            if self.is_local:
                _flush_to_disk(staged.path)
            staged.move_to(target)
        except BaseException:
            with suppress(OSError):  # The first error is the one to report.
                staged.delete()
            raise

    def read_bytes(self) -> bytes:
        with self.open() as source:
            return source.read()

    def write_bytes(self, content: bytes) -> None:
        with self.create() as sink:
            sink.write(content)

    def read_json(self) -> Any:
        try:
            return json.loads(self.read_bytes())
        except ValueError as error:
            raise InputError(f"{self} is damaged: {error}") from None

    def write_json(self, value: Any) -> None:
        text = json.dumps(value, ensure_ascii=False, allow_nan=False)
        if len(text) <= _MOST_INDENTED:
            text = json.dumps(value, indent=1, ensure_ascii=False)
        self.write_bytes(text.encode() + b"\n")

    @contextmanager
    def _parquet(self) -> Iterator[pq.ParquetFile]:
        with self.open() as source:
            try:
                yield pq.ParquetFile(source, page_checksum_verification=True)
            except (pa.ArrowInvalid, OSError) as error:
                raise InputError(f"{self} is damaged, or cannot be read: {error}") from None

    def read_table(self, columns: list[str] | None = None) -> pa.Table:
        with self._parquet() as file:
            return file.read(columns=columns)

    def read_batches(self, size: int, columns: list[str] | None = None) -> Iterator[pa.RecordBatch]:
        with self._parquet() as file:
            yield from file.iter_batches(size, columns=columns, use_threads=False)

    def write_table(self, table: pa.Table) -> None:
        with self.create() as sink:
            pq.write_table(table, sink, compression="zstd")
