"""The manifest of a corpus, and its migrations."""

from typing import Any, TypedDict

from hmltc.core.folders.schemas import (
    DerivedManifest,
    IdConflicts,
    Migration,
    UnmatchedId,
    sizes_without_checksums,
)


class SplitCounts(TypedDict):
    papers: int
    labelled: int


class UnknownLabels(TypedDict, total=False):
    """Empty if every label names a topic."""

    labels: int  # distinct ones
    uses: int
    examples: list[str]
    advice: str


class CorpusSummary(TypedDict):
    """What the Spark job found and wrote."""

    files: dict[str, int]  # the size of each table of papers
    splits: dict[str, SplitCounts]
    counts: dict[str, int]
    fields: dict[str, int]  # how many papers have each optional field; the tables lack those that none has
    predicted_schemes: list[str]  # of the class numbers that were left out, since they give the labels away
    rejects: list[str]
    unknown_labels: UnknownLabels
    labelled_ids_not_found: int
    unmatched_labels: list[UnmatchedId]
    id_conflicts: IdConflicts


class CorpusManifest(DerivedManifest, CorpusSummary):
    fingerprint: str
    splits_given: bool
    notes: list[str]  # on what was passed over in the input
    seconds: float


def _from_1(manifest: dict[str, Any]) -> dict[str, Any]:
    conflicts = {"differing_duplicates": 0, "differing_ids": [], "shared_key_papers": 0, "shared_key_ids": []}
    return sizes_without_checksums(manifest) | {"id_conflicts": conflicts, "unmatched_labels": []}


def _from_2(manifest: dict[str, Any]) -> dict[str, Any]:
    return {"fields": {}, "predicted_schemes": [], "notes": []}


MIGRATIONS: tuple[Migration, ...] = (_from_1, _from_2)
