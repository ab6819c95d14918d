"""The manifest of a version of an index, and its migrations."""

from typing import Any, TypedDict

from hmltc.core.folders.schemas import (
    DerivedManifest,
    FileChecksum,
    IdConflicts,
    Migration,
)


class StoredFile(FileChecksum):
    name: str  # its path within the index, since later versions share it


class TableFile(StoredFile):
    """A Parquet file of one of an index's tables, as a version sees it."""

    rows: int
    changed_in: int  # no row of it changed in a later version
    deleted: int  # how many of its rows no longer count
    deletions: StoredFile | None  # the numbers of those rows


class ScannedPart(TypedDict):
    source: int  # its file's number within the group
    start: int
    stop: int | None
    records: int
    rejected: int
    lines_before: int | None  # in its file; counted only where a reject needs it


class StoredScan(StoredFile):
    """What one task found in the input: a row per record, without the texts."""

    content: str  # a digest of a group of input files, and of the way in which they were read
    parts: list[ScannedPart]
    counts: dict[str, int]
    kept: dict[str, int]  # how many records have each kept field


class SnapshotOutcome(TypedDict):
    """What the same snapshot would find if it came again."""

    contents: list[str]  # of its groups of files, in order
    explained: bool
    counts: dict[str, int]
    id_conflicts: IdConflicts


class IndexManifest(DerivedManifest):
    """Of one version. The index's own manifest only points to it, by `version` and `folder`.

    Its `checksums` leave out the tables and scans, which have their own.
    """

    version: int
    index_id: str | None  # the same in all versions, and new for a rebuilt index; None in format version 1
    history: dict[str, str]  # by number, the stamps of the versions that led to this one
    model: str
    model_source: str | None  # its path or URI
    decisions: str | None  # a digest of all that turns scores into topics, but for corrections
    files: list[str]  # those of the tables that this version wrote, by path within its folder
    tables: dict[str, list[TableFile]]  # not in format version 1; see `Version.table`
    scans: list[StoredScan]  # of the last snapshot
    snapshot: SnapshotOutcome | None  # None if a delta has changed the index since
    kept: dict[str, str]  # a kept field -> the input's name for it
    papers: int
    topics: dict[str, int]
    totals: dict[str, int]  # the rows by status, and those that are `corrected`
    counts: dict[str, int]
    evidence: bool  # whether any row may have it
    longest_ranking: int  # the greatest `limit` that every row's kept scores serve


def _from_1(manifest: dict[str, Any]) -> dict[str, Any]:
    unknown = dict.fromkeys(("index_id", "model_source", "decisions", "snapshot"))
    return unknown | {"checksums": {}, "history": {}, "scans": [], "kept": {}, "longest_ranking": 10}


MIGRATIONS: tuple[Migration, ...] = (_from_1,)
