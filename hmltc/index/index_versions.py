"""An index folder: its versions, and the pointer that publishes one."""

import logging
import uuid
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pyarrow as pa

from hmltc.core.errors import InputError
from hmltc.core.folders import (
    MANIFEST,
    IndexManifest,
    check_files,
    fingerprint,
    new_manifest,
    read_manifest,
    write_manifest,
)
from hmltc.core.folders.checksums import file_checksums
from hmltc.core.folders.index_manifest import StoredFile, VersionFacts
from hmltc.core.locks import check_held
from hmltc.core.storage import Location, PathLike
from hmltc.data.taxonomy import Taxonomy
from hmltc.data.taxonomy.stored_taxonomy import open_taxonomy
from hmltc.index.data_files import IndexFile, Table
from hmltc.index.shared_files import check_shared_files, delete_unlisted, listed_files

log = logging.getLogger(__name__)

_HISTORY_LENGTH = 1000


def version_folder(index: Location, number: int) -> Location:
    return index / f"versions/{number:06d}"


@dataclass(frozen=True)
class Version:
    """One published state of an index."""

    index: Location
    manifest: IndexManifest

    @classmethod
    def current(cls, path: PathLike) -> "Version":
        """The version that the index points to. Call `check` before relying on its files."""
        index = Location.of(path)
        return cls.numbered(index, read_manifest(index, "index")["version"])

    @classmethod
    def numbered(cls, index: Location, number: int) -> "Version":
        return cls(index, read_manifest(version_folder(index, number), "index"))

    @classmethod
    def current_if_any(cls, index: Location, *, thorough: bool = True) -> "Version | None":
        """The version to build on, checked. For the run that holds the index, since it may mend the pointer."""
        has_pointer = (index / MANIFEST).exists()
        pointed = read_manifest(index, "index")["version"] if has_pointer else 0
        newest = max([pointed, *finished_numbers(index)])
        if not newest:
            _check_nothing_was_published(index)
            return None
        version = cls.numbered(index, newest)
        version.check(thorough=thorough)
        if newest != pointed:
            fault = f"pointed to version {pointed}" if has_pointer else "was missing"
            log.warning("%s %s. Going on from the newest whole version, %d.", index / MANIFEST, fault, newest)
            _point_to(version)
        return version

    def check(self, *, thorough: bool = True) -> None:
        """Refuse a version in which a file is not as it was written.

        Unless `thorough`, the checksums of a large index take turns from version to version.
        """
        remedy = (
            f"Restore that file from a backup. Or move away {self.index / MANIFEST}, the folder of the version "
            "that holds the file, and those of later ones. Then classify a full snapshot: it goes on from the "
            "version before, if one is kept."
        )
        check_files(self.folder, self.manifest["checksums"], remedy)
        if self.manifest["format_version"] == 1:  # It has no checksums, but a cut file has no footer.
            for name in self.manifest["files"]:
                (self.folder / name).read_table([])
        else:
            check_shared_files(self.index, self.shared_files, remedy, turn=None if thorough else self.number)

    @property
    def number(self) -> int:
        return self.manifest["version"]

    @property
    def folder(self) -> Location:
        return version_folder(self.index, self.number)

    @property
    def kept(self) -> list[str]:
        """The names of the fields that `classify --keep` carries."""
        return list(self.manifest["settings"]["keep"])

    @property
    def stamp(self) -> str:
        """Tells this version from any other that had its number. The names of its files are random."""
        return fingerprint(self.manifest["created"], self.manifest["files"])

    @cached_property
    def lineage(self) -> dict[int, str]:
        """By number, the stamps of this version and of those that led to it, as far back as is known."""
        stamps = {int(number): stamp for number, stamp in self.manifest["history"].items()}
        if self.manifest["format_version"] == 1:  # It has no history, but its forerunners may still be kept.
            for number in finished_numbers(self.index):
                if number < self.number:
                    with suppress(InputError):
                        stamps[number] = Version.numbered(self.index, number).stamp
        return stamps | {self.number: self.stamp}

    @cached_property
    def taxonomy(self) -> Taxonomy:
        return open_taxonomy(self.folder)

    @property
    def shared_files(self) -> list[StoredFile]:
        """Those that may lie in an earlier version's folder."""
        if self.manifest["format_version"] == 1:
            return []
        return listed_files(self.manifest["tables"], self.manifest["scans"])

    def table(self, name: Table) -> list[IndexFile]:
        if self.manifest["format_version"] > 1:
            return [IndexFile(self.index, entry) for entry in self.manifest["tables"][name]]
        own = (self.folder / file for file in self.manifest["files"] if file.startswith(f"{name}/"))
        return [IndexFile.unlisted(self.index, file, self.number) for file in own]

    def files(self, table: Table) -> list[Location]:
        """Only the files of `keys` are sure to hold no deleted rows. Read the others through `batches`."""
        return [data.file for data in self.table(table)]

    def batches(self, table: Table, columns: list[str] | None = None) -> Iterator[pa.RecordBatch]:
        for data in self.table(table):
            yield from data.batches(columns)


def _numbers(index: Location) -> list[int]:
    return sorted(int(entry.name) for entry in (index / "versions").children() if entry.name.isdecimal())


def finished_numbers(index: Location) -> list[int]:
    return [number for number in _numbers(index) if (version_folder(index, number) / MANIFEST).exists()]


def _check_nothing_was_published(index: Location) -> None:
    """A first run that died leaves version 1 unfinished. Any later number held papers and corrections."""
    newest = max(_numbers(index), default=0)
    if newest > 1:
        raise InputError(
            f"{index} is damaged: neither it nor {version_folder(index, newest)} has a {MANIFEST}. "
            "Restore the index from a backup, or classify into a new folder."
        )


def next_number(previous: Version | None) -> int:
    """`previous` comes from `Version.current_if_any`, so no later version has a manifest."""
    return previous.number + 1 if previous else 1


def publish(index: Location, number: int, facts: VersionFacts, keep: int | None) -> Version:
    """Finish a version and point to it. Replacing that one small file is the only step that readers see.

    Then the newest `keep` versions stay, or all of them. So does the version before each of the last `keep - 1`
    changes, or a quiet weekend would clear the way back from a bad Friday.
    """
    folder = version_folder(index, number)
    shared = {index / entry["name"] for entry in listed_files(facts["tables"], facts["scans"])}
    check_held(index)
    delete_unlisted(folder, shared)
    own = sorted(file.relative_to(folder) for file in shared if file.parent.parent == folder)
    checksums = file_checksums(folder, without=shared)
    manifest = new_manifest(
        "index",
        version=number,
        **_ancestry(index, number, facts["counts"]),
        **facts,
        files=own,
        checksums=checksums,
    )
    version = Version(index, write_manifest(folder, manifest))
    try:
        _point_to(version)
    except BaseException:
        _withdraw_if_unpublished(version)
        raise
    if keep:
        undo_points = version.manifest["undo_points"][::-1][: keep - 1]
        _collect_garbage(index, kept={*range(max(1, number - keep + 1), number + 1), *undo_points})
    return version


def _collect_garbage(index: Location, kept: set[int]) -> None:
    """Of the other versions, only the files stay that a kept version lists."""
    numbers = _numbers(index)
    in_use: set[Location] = set()
    for number in numbers:
        if number in kept:
            with suppress(InputError):  # Nobody can read a version whose manifest is lost or damaged.
                in_use |= {index / entry["name"] for entry in Version.numbered(index, number).shared_files}
    folders_in_use = {file.parent.parent for file in in_use}
    older = [version_folder(index, number) for number in numbers if number not in kept]
    for folder in older:  # All of these first, so that no version outlives a file that it lists.
        (folder / MANIFEST).delete()
    for folder in older:
        if folder in folders_in_use:
            for file in set(folder.files()) - in_use:
                file.delete()
        else:
            folder.delete()


def _ancestry(index: Location, number: int, counts: dict[str, int]) -> dict[str, Any]:
    if number == 1:
        return {"index_id": uuid.uuid4().hex, "history": {}, "undo_points": []}
    previous = Version.numbered(index, number - 1)
    undo_points = previous.manifest["undo_points"]
    if counts["changed"] or counts["removed"]:
        undo_points = [*undo_points, previous.number]
    return {
        "index_id": previous.manifest["index_id"] or uuid.uuid4().hex,
        "history": dict(sorted(previous.lineage.items())[-_HISTORY_LENGTH:]),
        "undo_points": undo_points[-_HISTORY_LENGTH:],
    }


def _point_to(version: Version) -> None:
    pointer = new_manifest("index", version=version.number, folder=version.folder.relative_to(version.index))
    del pointer["libraries"]
    write_manifest(version.index, pointer)


def _withdraw_if_unpublished(version: Version) -> None:
    """Else the next run would go on from the version of a run that reported failure."""
    with suppress(OSError, InputError):
        if not (version.index / MANIFEST).exists() or Version.current(version.index).number < version.number:
            (version.folder / MANIFEST).delete()
