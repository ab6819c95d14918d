"""The fields that the kinds of manifest share."""

from collections.abc import Callable
from typing import Any, Literal, NotRequired, TypeAlias, TypedDict

Kind: TypeAlias = Literal["corpus", "concepts", "model", "index", "export"]

Migration: TypeAlias = Callable[[dict[str, Any]], dict[str, Any]]
"""Takes a manifest of one format version, and gives the fields to add or replace for the next."""


class FileChecksum(TypedDict):
    size: int
    xxh3: str | None  # None in a folder of format version 1


class Manifest(TypedDict):
    """On disk it also has a `checksum` of these fields."""

    kind: Kind
    format_version: int
    created: str
    checksums: dict[str, FileChecksum]  # by path within the folder
    entries: NotRequired[list[str]]  # what hmltc wrote at the top of the folder; the rest is the user's
    libraries: dict[str, str]


class DerivedManifest(Manifest):
    inputs: dict[str, str]  # a fingerprint of each
    settings: dict[str, Any]


class IdConflicts(TypedDict):
    """Records that came under one id. The lists hold the first few ids."""

    differing_duplicates: int  # records that lost to a later one with another text
    differing_ids: list[str]
    shared_key_papers: int  # papers that got an id of their own, since another paper has their local key
    shared_key_ids: list[str]


class UnmatchedId(TypedDict):
    """An id in a table of labels or corrections that no paper has."""

    id: str
    near: str | None  # a paper's id that a spreadsheet may have turned into it


class ConceptsManifest(DerivedManifest):
    fingerprint: str
    counts: dict[str, int]
    min_papers: int
    seconds: float


def sizes_without_checksums(manifest: dict[str, Any]) -> dict[str, Any]:
    """Format version 1 knew only the sizes of a folder's files."""
    sizes = manifest.get("files", {})
    return {"checksums": {name: {"size": size, "xxh3": None} for name, size in sizes.items()}}
