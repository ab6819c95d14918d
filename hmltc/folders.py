"""Finished folders: their manifests, and how one is written without harming what was there."""

import hashlib
import json
import platform
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib import metadata
from typing import Any

from hmltc import __version__
from hmltc.errors import InputError, UsageError
from hmltc.locks import LOCK, check_held, lock
from hmltc.storage import Location

FORMAT_VERSIONS = {"corpus": 1, "concepts": 1, "model": 1, "index": 1}
MANIFEST = "manifest.json"
_MARKER = ".hmltc"
_WORK, _DRAFT = "_work", "draft"
_LIBRARIES = ("numpy", "scipy", "pyarrow", "pyspark", "ray", "torch", "transformers", "mlflow")


def fingerprint(*values: Any) -> str:
    """A short, stable digest of JSON values."""
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:16]


def fingerprint_files(files: list[Location]) -> str:
    """A digest of the files' content, whatever they are called."""
    digests = []
    for file in files:
        digest = hashlib.sha256()
        with file.open() as source:
            while block := source.read(8 << 20):
                digest.update(block)
        digests.append(digest.hexdigest())
    return fingerprint(digests)


def file_sizes(folder: Location) -> dict[str, int]:
    return {file.relative_to(folder): file.info().size for file in folder.files()}


def check_sizes(folder: Location, sizes: Mapping[str, int]) -> None:
    """A folder that was copied in part may well have its manifest."""
    for name, size in sizes.items():
        if (folder / name).info().size != size:
            raise InputError(f"{folder} is damaged: {name} is missing or cut short. Copy or make it again.")


def new_manifest(kind: str, **fields: Any) -> dict[str, Any]:
    libraries = {"hmltc": __version__, "python": platform.python_version()}
    for library in _LIBRARIES:
        with suppress(metadata.PackageNotFoundError):
            libraries[library] = metadata.version(library)
    created = datetime.now(UTC).isoformat(timespec="seconds")
    head = {"kind": kind, "format_version": FORMAT_VERSIONS[kind], "created": created}
    return head | fields | {"libraries": libraries}


def kind_of(folder: Location) -> str | None:
    """What hmltc made this folder for, finished or not. None if it is not hmltc's."""
    if not folder.is_folder():
        return None
    for name in (MANIFEST, _MARKER):
        with suppress(InputError, KeyError, TypeError):
            stored = (folder / name).read_json()
            if stored["kind"] in FORMAT_VERSIONS and "format_version" in stored:
                return stored["kind"]
    return None


def read_manifest(folder: Location, kind: str, name: str = MANIFEST) -> dict[str, Any]:
    """The manifest of a finished folder of this kind, in a format that this release can read."""
    if not folder.exists():
        raise InputError(f"{folder} does not exist; expected {_a(kind)} folder.")
    found = kind_of(folder)
    if found != kind:
        what = f"it is {_a(found)} folder" if found else f"it has no {MANIFEST} written by hmltc"
        raise InputError(f"{folder} is not {_a(kind)} folder: {what}.")
    if not (folder / name).exists():
        raise InputError(f"{folder} is not finished: it has no {name}. Rerun the command that writes it.")
    manifest = (folder / name).read_json()
    _check_version(folder, kind, manifest)
    return manifest


def current_manifest(folder: Location, kind: str, origin: Mapping[str, Any]) -> dict[str, Any] | None:
    """The manifest of a finished folder that was made from these very inputs and settings."""
    if kind_of(folder) != kind or not (folder / MANIFEST).exists():
        return None
    manifest = read_manifest(folder, kind)
    return (
        manifest if fingerprint({key: manifest.get(key) for key in origin}) == fingerprint(origin) else None
    )


def _check_version(folder: Location, kind: str, manifest: Any) -> None:
    version = manifest.get("format_version") if isinstance(manifest, dict) else None
    if not isinstance(version, int):
        raise InputError(f"{folder} is damaged: its manifest has no format version.")
    if version > FORMAT_VERSIONS[kind]:
        raise InputError(
            f"{folder} has format version {version}, and hmltc {__version__} reads {kind} folders up to "
            f"version {FORMAT_VERSIONS[kind]}. Upgrade hmltc."
        )


def _a(kind: str) -> str:
    return f"an {kind}" if kind == "index" else f"a {kind}"


def check_output(folder: Location, kind: str) -> None:
    """Refuse to write anywhere but a new folder, an empty one, or one that hmltc made for this kind."""
    found = kind_of(folder)
    if found == kind:
        if (folder / MANIFEST).exists():
            with suppress(ValueError):
                _check_version(folder, kind, json.loads((folder / MANIFEST).read_bytes()))
    elif found:
        raise UsageError(f"{folder} is {_a(found)} folder, not {_a(kind)}. Choose another output.")
    elif folder.exists() and not (folder.is_folder() and all(map(_is_bookkeeping, folder.children()))):
        raise UsageError(f"{folder} exists and hmltc did not make it, so it stays. Choose another output.")


def _is_bookkeeping(entry: Location) -> bool:
    """The lock, or the marker while it is being written."""
    return entry.name.startswith((_MARKER, f".{_MARKER}"))


@contextmanager
def hold(folder: Location, kind: str) -> Iterator[Location]:
    """Take the output for this run, and give a scratch folder in it that outlives a crash."""
    check_output(folder, kind)
    is_new = not folder.exists()
    try:
        folder.make_folder()
    except OSError as error:
        raise UsageError(f"Cannot create {folder}: {error}") from None
    with lock(folder):
        if not (folder / _MARKER).exists():
            (folder / _MARKER).write_json({"kind": kind, "format_version": FORMAT_VERSIONS[kind]})
        try:
            yield folder / _WORK
        except (InputError, UsageError):
            # A refusal leaves no new folder behind, unless it holds work that a rerun can use.
            if is_new and all(entry.name == _DRAFT for entry in (folder / _WORK).children()):
                folder.delete()
            raise
        (folder / _WORK).delete()


@dataclass(frozen=True)
class Draft:
    """A folder being written. Its earlier content stays whole until `finish`."""

    target: Location
    kind: str
    work: Location

    @property
    def files(self) -> Location:
        """Where the new content goes."""
        return self.work / _DRAFT

    def finish(self, fields: Mapping[str, Any]) -> dict[str, Any]:
        """Put the new content in place of the old, and write the manifest last."""
        check_held(self.target)
        names = [entry.name for entry in self.files.children()]
        manifest = new_manifest(self.kind, **fields, entries=names)
        outdated = {*names, *self._earlier_entries()}
        (self.target / MANIFEST).delete()
        for entry in self.target.children():
            if entry.name in outdated - {_WORK, _MARKER, LOCK}:
                entry.delete()
        for file in self.files.files():
            file.move_to(self.target / file.relative_to(self.files))
        (self.target / MANIFEST).write_json(manifest)
        return manifest

    def _earlier_entries(self) -> list[str]:
        """What the last run wrote. Anything else in the folder is the user's."""
        with suppress(InputError, KeyError, TypeError):
            return (self.target / MANIFEST).read_json()["entries"]
        return []


@contextmanager
def draft(folder: Location, kind: str) -> Iterator[Draft]:
    with hold(folder, kind) as work:
        started = Draft(folder, kind, work)
        started.files.delete()
        yield started
