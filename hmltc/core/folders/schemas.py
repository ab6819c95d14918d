"""The fields of each kind of manifest."""

from typing import Any, NotRequired, TypedDict

from hmltc.core.versioning import Kind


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


class _Derived(Manifest):
    inputs: dict[str, str]  # a fingerprint of each
    settings: dict[str, Any]


class SplitCounts(TypedDict):
    papers: int
    labelled: int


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


class CorpusManifest(_Derived):
    fingerprint: str
    files: dict[str, int]  # the size of each table of papers
    splits_given: bool
    splits: dict[str, SplitCounts]
    counts: dict[str, int]
    rejects: list[str]
    unknown_labels: dict[str, Any]
    labelled_ids_not_found: int
    unmatched_labels: list[UnmatchedId]
    id_conflicts: IdConflicts
    seconds: float


class ConceptsManifest(_Derived):
    fingerprint: str
    counts: dict[str, int]
    min_papers: int
    seconds: float


class ModelManifest(_Derived):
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


class IndexManifest(_Derived):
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
