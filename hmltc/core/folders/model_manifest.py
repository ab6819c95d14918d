"""The manifest of a model, and its migrations."""

from typing import Any, TypedDict

from hmltc.core.folders.schemas import DerivedManifest, FileChecksum, Migration, sizes_without_checksums


class ModelFiles(TypedDict):
    """What a manifest says of a saved classifier: all that loading it needs."""

    scorer: str  # its kind
    fields: list[str]  # those of a paper that it reads
    fingerprint: str
    files: dict[str, int]  # the size of each file that the fingerprint covers
    checksums: dict[str, FileChecksum]


class ModelManifest(DerivedManifest, ModelFiles):
    recipe: str
    calibrated: bool
    counts: dict[str, int]
    untrained_topics: list[str]
    dev: dict[str, float]
    details: dict[str, Any]
    seconds: float


def _reads_text_alone(manifest: dict[str, Any]) -> dict[str, Any]:
    """Up to format version 2, every model read the same fields. Version 3 also adds a file of estimates."""
    return {"fields": ["title", "abstract", "keywords"]}


MIGRATIONS: tuple[Migration, ...] = (sizes_without_checksums, _reads_text_alone)
