"""The format version of each kind of folder, and how older manifests are brought up to it."""

from typing import Any

from hmltc.core.folders import corpus_manifest, index_manifest, model_manifest
from hmltc.core.folders.schemas import Kind, Migration, sizes_without_checksums

# The first migration leads from version 1 to version 2, and so on. Adding one makes a new version.
_MIGRATIONS: dict[Kind, tuple[Migration, ...]] = {
    "corpus": corpus_manifest.MIGRATIONS,
    "concepts": (sizes_without_checksums,),
    "model": model_manifest.MIGRATIONS,
    "index": index_manifest.MIGRATIONS,
}

FORMAT_VERSIONS: dict[Kind, int] = {kind: len(steps) + 1 for kind, steps in _MIGRATIONS.items()}
"""The folders that hmltc reads back, and that every later release must open."""

WRITTEN_VERSIONS: dict[Kind, int] = FORMAT_VERSIONS | {"export": 1}


def migrated(kind: Kind, manifest: dict[str, Any]) -> dict[str, Any]:
    """A manifest with all of today's fields. Its `format_version` still tells what is on disk."""
    for migration in _MIGRATIONS.get(kind, ())[manifest["format_version"] - 1 :]:
        manifest = manifest | migration(manifest)
    return manifest
