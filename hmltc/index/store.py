"""An index folder: its versions, and the pointer that publishes one."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pyarrow as pa

from hmltc.folders import MANIFEST, new_manifest, read_manifest
from hmltc.locks import check_held
from hmltc.storage import Location, PathLike
from hmltc.taxonomy import Taxonomy


def version_folder(index: Location, number: int) -> Location:
    return index / f"versions/{number:06d}"


@dataclass(frozen=True)
class Version:
    """One published state of an index."""

    index: Location
    manifest: Mapping[str, Any]

    @classmethod
    def current(cls, path: PathLike) -> "Version":
        index = Location.of(path)
        number = read_manifest(index, "index")["version"]
        return cls(index, read_manifest(version_folder(index, number), "index"))

    @classmethod
    def current_if_any(cls, index: Location) -> "Version | None":
        """The version to build on. Its files are opened here, where a damaged one gets a clear error."""
        if not (index / MANIFEST).exists():
            return None
        version = cls.current(index)
        for name in version.manifest["files"]:
            (version.folder / name).read_table([])
        return version

    @property
    def number(self) -> int:
        return self.manifest["version"]

    @property
    def folder(self) -> Location:
        return version_folder(self.index, self.number)

    @cached_property
    def taxonomy(self) -> Taxonomy:
        return Taxonomy.from_json((self.folder / "taxonomy.json").read_json())

    def files(self, table: str) -> list[Location]:
        """The Parquet files of `rows`, or of `removed`: the papers that have left the index."""
        return [self.folder / name for name in self.manifest["files"] if name.startswith(f"{table}/")]

    def batches(self, table: str, columns: list[str] | None = None) -> Iterator[pa.RecordBatch]:
        for file in self.files(table):
            yield from file.read_batches(4096, columns)


def start_version(index: Location, previous: Version | None) -> tuple[int, Location]:
    """The next number and its folder, cleared of whatever a dead run left there."""
    number = previous.number + 1 if previous else 1
    version_folder(index, number).delete()
    return number, version_folder(index, number)


def publish(index: Location, number: int, fields: Mapping[str, Any], keep: int) -> Version:
    """Finish a version and point to it. Replacing that one small file is the only step that readers see."""
    check_held(index)
    folder = version_folder(index, number)
    for file in (file for table in ("rows", "removed") for file in (folder / table).files()):
        if file.relative_to(folder) not in fields["files"]:
            file.delete()  # A task that failed, or ran twice, wrote it.
    manifest = new_manifest("index", version=number, **fields)
    (folder / MANIFEST).write_json(manifest)
    pointer = {key: manifest[key] for key in ("kind", "format_version", "version", "created")}
    (index / MANIFEST).write_json(pointer | {"folder": folder.relative_to(index)})
    for old in (index / "versions").children():
        if old.name.isdigit() and int(old.name) <= number - keep:
            (old / MANIFEST).delete()
            old.delete()
    return Version(index, manifest)
