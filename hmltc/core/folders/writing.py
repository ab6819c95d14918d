"""Writing a folder without harming what was there: take it, stage the new files, and publish them."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from hmltc.core.errors import InputError, UsageError
from hmltc.core.folders.checksums import file_checksums
from hmltc.core.folders.formats import WRITTEN_VERSIONS
from hmltc.core.folders.manifests import MANIFEST, MARKER, kind_of, new_manifest, with_article, write_manifest
from hmltc.core.folders.schemas import Kind
from hmltc.core.locks import LOCK, check_held, lock
from hmltc.core.storage import Location
from hmltc.core.versioning import check_format_version

STAGED_SUFFIX = ".staged"
"""Publishing takes this off a file's name. With it, no search for finished files finds a staged one."""

_WORK = "_work"
_STAGED = "draft"


def check_output(folder: Location, kind: Kind) -> None:
    """Refuse to write anywhere but a new folder, an empty one, or one that hmltc made for this kind."""
    found = kind_of(folder)
    if found == kind:
        # A damaged manifest may be replaced, but not one that a later release wrote.
        if isinstance(version := _stored_field(folder, "format_version"), int):
            check_format_version(folder, max(version, 1), WRITTEN_VERSIONS[kind])
    elif found:
        raise UsageError(
            f"{folder} is {with_article(found)} folder, not {with_article(kind)}. Choose another output."
        )
    elif folder.exists() and not (folder.is_folder() and all(map(_is_bookkeeping, folder.children()))):
        raise UsageError(f"{folder} exists and hmltc did not make it, so it stays. Choose another output.")


def _stored_field(folder: Location, name: str) -> Any:
    with suppress(InputError, KeyError, TypeError):
        return (folder / MANIFEST).read_json()[name]
    return None


def _is_bookkeeping(entry: Location) -> bool:
    """The lock, or the marker while it is being written."""
    return entry.name.startswith((MARKER, f".{MARKER}"))


@contextmanager
def hold(folder: Location, kind: Kind) -> Iterator[Location]:
    """Take the output for this run, and give a scratch folder in it that outlives a crash."""
    check_output(folder, kind)
    is_new = not folder.exists()
    try:
        folder.make_folder()
    except OSError as error:
        raise UsageError(f"Cannot create {folder}: {error}") from None
    # Loaders take every visible entry of an export's folder.
    work = folder / (f"{MARKER}-draft" if kind == "export" else _WORK)
    with lock(folder):
        if not (folder / MARKER).exists():
            (folder / MARKER).write_json({"kind": kind, "format_version": WRITTEN_VERSIONS[kind]})
        try:
            yield work
        except (InputError, UsageError):
            # A refusal leaves no new folder behind, unless it holds work that a rerun can use.
            if is_new and all(entry.name == _STAGED for entry in work.children()):
                folder.delete()
            raise
        work.delete()


@dataclass(frozen=True)
class StagingFolder:
    """The next content of `target`. Its earlier content stays whole until `publish`."""

    target: Location
    kind: Kind
    work: Location

    @property
    def files(self) -> Location:
        """Where the new content goes."""
        return self.work / _STAGED

    def publish(self, fields: Mapping[str, Any], replaces: re.Pattern[str] | None = None) -> Any:
        """Put the new content in place of the old, and write the manifest last, with each file's checksum.

        The old content is what the last manifest lists, and any entry whose name matches `replaces`.
        """
        entries = [_published_name(entry.name) for entry in self.files.children()]
        checksums = {_published_name(name): found for name, found in file_checksums(self.files).items()}
        manifest = new_manifest(self.kind, **{**fields, "entries": entries, "checksums": checksums})
        outdated = {*entries, *(_stored_field(self.target, "entries") or [])} - {self.work.name, MARKER, LOCK}
        check_held(self.target)
        # All old files go before the first new one comes, so the folder never mixes two runs.
        (self.target / MANIFEST).delete()
        for entry in self.target.children():
            if entry.name in outdated or (replaces and replaces.fullmatch(entry.name)):
                entry.delete()
        for file in self.files.files():
            file.move_to(self.target / _published_name(file.relative_to(self.files)))
        return write_manifest(self.target, manifest)


def _published_name(name: str) -> str:
    return name.removesuffix(STAGED_SUFFIX)


@contextmanager
def staging(folder: Location, kind: Kind) -> Iterator[StagingFolder]:
    """Hold a folder, with an empty place for its next content."""
    with hold(folder, kind) as work:
        staged = StagingFolder(folder, kind, work)
        staged.files.delete()
        yield staged
