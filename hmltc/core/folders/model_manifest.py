"""The manifest of a model, and its migrations."""

from typing import Any

from hmltc.core.folders.schemas import DerivedManifest, Migration, sizes_without_checksums


class ModelManifest(DerivedManifest):
    fingerprint: str
    files: dict[str, int]  # the size of each file that the fingerprint covers
    recipe: str
    scorer: str
    calibrated: bool
    counts: dict[str, int]
    untrained_topics: list[str]
    dev: dict[str, float]
    details: dict[str, Any]
    seconds: float


MIGRATIONS: tuple[Migration, ...] = (sizes_without_checksums,)
