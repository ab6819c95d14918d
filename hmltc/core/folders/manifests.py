"""A folder is finished once it has a manifest. Writing that file, and opening a folder by it."""

import json
import platform
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache
from importlib import metadata
from typing import Any, Literal, overload

from hmltc import __version__
from hmltc.core.errors import InputError
from hmltc.core.folders.checksums import check_files, fingerprint, manifest_checksum
from hmltc.core.folders.corpus_manifest import CorpusManifest
from hmltc.core.folders.formats import WRITTEN_VERSIONS, migrated
from hmltc.core.folders.model_manifest import ModelManifest
from hmltc.core.folders.schemas import ConceptsManifest, Kind
from hmltc.core.redaction import redact_settings
from hmltc.core.storage import Location
from hmltc.core.versioning import check_format_version

MANIFEST = "manifest.json"
MARKER = ".hmltc"  # Tells the kind of a folder that is not finished.
_LIBRARIES = ("numpy", "scipy", "pyarrow", "pyspark", "ray", "torch", "transformers", "mlflow")
_MAY_HOLD_ADDRESSES = ("settings", "inputs", "details", "model_source")
_REMEDY = "Copy or make it again."


def new_manifest(kind: Kind, **fields: Any) -> dict[str, Any]:
    """These fields, with the date and the versions of the format and the libraries."""
    created = datetime.now(UTC).isoformat(timespec="seconds")
    head = {"kind": kind, "format_version": WRITTEN_VERSIONS[kind], "created": created}
    return head | _without_secrets(fields) | {"libraries": _library_versions()}


def _without_secrets(fields: Mapping[str, Any]) -> dict[str, Any]:
    """Only what may hold an address that the user gave. Ids of papers and topics must stay as they are."""
    return {
        key: redact_settings(value) if key in _MAY_HOLD_ADDRESSES else value for key, value in fields.items()
    }


@cache
def _library_versions() -> dict[str, str]:
    versions = {"hmltc": __version__, "python": platform.python_version()}
    for library in _LIBRARIES:
        with suppress(metadata.PackageNotFoundError):
            versions[library] = metadata.version(library)
    return versions


def write_manifest(folder: Location, manifest: Mapping[str, Any]) -> Any:
    """Write a manifest with a checksum of its own, in one step. Gives it as it will be read."""
    stored = json.loads(json.dumps(manifest))
    (folder / MANIFEST).write_json(stored | {"checksum": manifest_checksum(stored)})
    return stored


def kind_of(folder: Location) -> Kind | None:
    """What hmltc made this folder for, finished or not. None if it is not hmltc's."""
    if not folder.is_folder():
        return None
    for name in (MANIFEST, MARKER):
        with suppress(InputError, KeyError, TypeError):
            stored = (folder / name).read_json()
            if stored["kind"] in WRITTEN_VERSIONS and "format_version" in stored:
                return stored["kind"]
    return None


def with_article(kind: Kind) -> str:
    return f"an {kind}" if kind in ("index", "export") else f"a {kind}"


def read_manifest(folder: Location, kind: Kind) -> Any:
    """The manifest of a finished folder of this kind, in today's form. The other files are not checked."""
    file = folder / MANIFEST
    if not folder.exists():
        raise InputError(f"{folder} does not exist; expected {with_article(kind)} folder.")
    found = kind_of(folder)
    if found and found != kind:
        raise InputError(f"{folder} is not {with_article(kind)} folder: it is {with_article(found)} folder.")
    if not found:
        fault = "is damaged, or was not written by hmltc" if file.exists() else "is missing"
        raise InputError(f"{folder} is not {with_article(kind)} folder: its {MANIFEST} {fault}.")
    if not file.exists():
        raise InputError(f"{folder} is not finished: it has no {MANIFEST}. Rerun the command that writes it.")
    manifest = file.read_json()
    version = manifest.get("format_version") if isinstance(manifest, dict) else None
    check_format_version(file, version, WRITTEN_VERSIONS[kind])
    checksum = manifest.pop("checksum", None)
    if (checksum or version != 1) and checksum != manifest_checksum(manifest):
        raise InputError(f"{folder} is damaged: {MANIFEST} does not match its checksum. {_REMEDY}")
    return migrated(kind, manifest)


@overload
def open_folder(folder: Location, kind: Literal["corpus"]) -> CorpusManifest: ...
@overload
def open_folder(folder: Location, kind: Literal["concepts"]) -> ConceptsManifest: ...
@overload
def open_folder(folder: Location, kind: Literal["model"]) -> ModelManifest: ...
def open_folder(folder: Location, kind: Kind) -> Any:
    """The manifest of a finished folder whose files are all as they were written."""
    manifest = read_manifest(folder, kind)
    check_files(folder, manifest["checksums"], _REMEDY)
    return manifest


def current_manifest(folder: Location, kind: Kind, origin: Mapping[str, Any]) -> Any:
    """The manifest of an undamaged folder that was made from these very inputs and settings, or else None."""
    if kind_of(folder) != kind or not (folder / MANIFEST).exists():
        return None
    manifest = read_manifest(folder, kind)
    if not has_origin(manifest, origin):
        return None
    try:
        check_files(folder, manifest["checksums"], _REMEDY)
    except InputError:
        return None
    return manifest


def has_origin(manifest: Mapping[str, Any], origin: Mapping[str, Any]) -> bool:
    """Compared as JSON, in which a tuple equals a list."""
    stored = {key: manifest.get(key) for key in origin}
    return fingerprint(_without_secrets(stored)) == fingerprint(_without_secrets(origin))
