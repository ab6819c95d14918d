"""Format versions: those that this release writes, the check against them, and migrations from older ones."""

from collections.abc import Callable
from typing import Any, Literal, TypeAlias

from hmltc import __version__
from hmltc.core.errors import InputError

Kind: TypeAlias = Literal["corpus", "concepts", "model", "index", "export"]
_Fields: TypeAlias = dict[str, Any]

FORMAT_VERSIONS: dict[Kind, int] = {"corpus": 2, "concepts": 2, "model": 2, "index": 2}
"""The folders that hmltc reads back, and that every later release must open."""

WRITTEN_VERSIONS: dict[Kind, int] = FORMAT_VERSIONS | {"export": 1}


def check_format_version(where: object, found: object, newest: int) -> None:
    """Refuse a file or folder that a later release wrote. `where` is only named in the message."""
    if not isinstance(found, int) or found < 1:
        raise InputError(f"{where} is damaged: it has no format version.")
    if found > newest:
        raise InputError(
            f"{where} has the newer format version {found}, and hmltc {__version__} reads it up to "
            f"version {newest}. Upgrade hmltc."
        )


def migrated(kind: Kind, manifest: _Fields) -> _Fields:
    """A manifest with all of today's fields. Its `format_version` still tells what is on disk."""
    for version in range(manifest["format_version"], WRITTEN_VERSIONS[kind]):
        manifest = manifest | _MIGRATIONS[kind, version](manifest)
    return manifest


def _sizes_without_checksums(manifest: _Fields) -> _Fields:
    sizes = manifest.get("files", {})
    return {"checksums": {name: {"size": size, "xxh3": None} for name, size in sizes.items()}}


def _corpus_from_1(manifest: _Fields) -> _Fields:
    conflicts = {"differing_duplicates": 0, "differing_ids": [], "shared_key_papers": 0, "shared_key_ids": []}
    return _sizes_without_checksums(manifest) | {"id_conflicts": conflicts, "unmatched_labels": []}


def _index_from_1(manifest: _Fields) -> _Fields:
    unknown = dict.fromkeys(("index_id", "model_source", "decisions", "snapshot"))
    return unknown | {"checksums": {}, "history": {}, "scans": [], "kept": {}, "longest_ranking": 10}


# By kind and version: the fields to add or replace for the next version.
_MIGRATIONS: dict[tuple[Kind, int], Callable[[_Fields], _Fields]] = {
    ("corpus", 1): _corpus_from_1,
    ("concepts", 1): _sizes_without_checksums,
    ("model", 1): _sizes_without_checksums,
    ("index", 1): _index_from_1,
}
