"""The manifest of a version of an index, and its migrations."""

from typing import Any, TypedDict

from hmltc.core.folders.schemas import FileChecksum, IdConflicts, Manifest, Migration

RENAMED_KEPT = {"accepted": "source_accepted"}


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
    notes: list[str]  # on what was passed over in its records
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


class ModelFacts(TypedDict):
    """What a later run needs to know of a version's model, which may be gone by then."""

    taxonomy: str  # the fingerprint of its own
    f1: float  # of its direct topics on its dev papers; 0 if it had none
    own_labels: bool


class NightInputs(TypedDict):
    papers: str  # a digest of their content, and of the way in which they were read
    delta: bool


class VersionFacts(TypedDict):
    """All that the run which makes a version says of it."""

    first_format: int  # in which the index began, since later releases make some ids in another way
    inputs: NightInputs | None  # None before format version 3
    settings: dict[str, Any]  # the fields of `IndexSettings`
    model: str
    model_source: str | None  # its path or URI
    model_facts: ModelFacts | None  # None before format version 3
    fields: list[str]  # what the model reads of a paper, as `text_hashes` takes it
    watched_fields: list[str]  # the field of each bit of a row's `filled_fields`. The list only grows.
    id_fields: dict[str, str]  # by format, where the ids were read from
    decisions: str | None  # a digest of all that turns scores into topics, but for corrections
    tables: dict[str, list[TableFile]]  # not in format version 1; see `Version.table`
    scans: list[StoredScan]  # of the last snapshot
    snapshot: SnapshotOutcome | None  # None if a delta has changed the index since
    papers: int
    topics: dict[str, int]
    totals: dict[
        str, int
    ]  # the rows by status, those `corrected`, `accepted` or `unfamiliar`, and `headings`
    counts: dict[str, int]
    evidence: bool  # whether any row may have it
    longest_ranking: int  # the greatest `limit` that every row's kept scores serve


class IndexManifest(Manifest, VersionFacts):
    """Of one version. The index's own manifest only points to it, by `version` and `folder`.

    Its `checksums` leave out the tables and scans, which have their own.
    """

    version: int
    index_id: str | None  # the same in all versions, and new for a rebuilt index; None in format version 1
    history: dict[str, str]  # by number, the stamps of the versions that led to this one
    undo_points: list[int]  # the number of the version before each of the latest runs that changed a paper
    files: list[str]  # those of the tables that this version wrote, by path within its folder


def _from_1(manifest: dict[str, Any]) -> dict[str, Any]:
    unknown = dict.fromkeys(("index_id", "model_source", "decisions", "snapshot"))
    return unknown | {"checksums": {}, "history": {}, "scans": [], "kept": {}, "longest_ranking": 10}


def _from_2(manifest: dict[str, Any]) -> dict[str, Any]:
    """The settings of the last run become those that the index remembers."""
    if "folder" in manifest:  # It is the pointer.
        return {}
    last_run = manifest["settings"]
    remembered = ("threshold", "max_topics", "limit", "block", "format", "encoding", "fields", "explain")
    settings = {name: last_run[name] for name in remembered if name in last_run}
    # Rows now have an `accepted` of their own. `read_file_rows` finds the old values under the new name.
    keep = {RENAMED_KEPT.get(name, name): column for name, column in manifest["kept"].items()}
    id_field = last_run["fields"].get("id")
    return {
        "first_format": 2,
        "undo_points": [],
        "inputs": None,
        "settings": {"precision": None, "recall": None, "keep": keep, **settings},
        "model_facts": None,
        "fields": ["title", "abstract", "keywords"],
        "watched_fields": [],
        "id_fields": {"": id_field} if id_field else {},
        "decisions": None,  # So the next run writes every row again, with the columns that are new.
        "snapshot": None,
    }


MIGRATIONS: tuple[Migration, ...] = (_from_1, _from_2)
