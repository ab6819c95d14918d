"""What a run of `classify` reports: its counts, and how the topics' shares moved."""

from collections.abc import Mapping
from typing import Any, Literal, NotRequired, TypedDict, cast

import pyarrow as pa

from hmltc.core.folders.schemas import IdConflicts, UnmatchedId
from hmltc.data.taxonomy import Taxonomy
from hmltc.index.index_versions import Version
from hmltc.scoring.decisions import STATUSES, SuccessionSummary
from hmltc.scoring.drift import DriftReport

REPORT = "report.json"
FATES = (*STATUSES, "unchanged", "duplicate", "deleted", "rejected")  # These add up to `read`.
_OTHER_COUNTS = (
    "scored",
    "changed",
    "removed",
    "corrected",
    "cut",
    "made_id",
    "spared",
    "withheld",
    "unproved",
    "not_parsed",
)


class TopicShare(TypedDict):
    id: str
    name: str
    papers: int
    share: float
    change: float | None  # of the share; None in the first version


class ReportHeading(TypedDict):
    format_version: int
    status: Literal["finished", "failed"]
    ended: str
    out: str


class IndexFigures(TypedDict):
    counts: dict[str, int]
    papers: int
    totals: dict[str, int]  # the index's rows by status
    rejects: list[str]  # the first few
    stage_seconds: dict[str, float]
    previous_version: int | None
    topics: list[TopicShare]


class ClassifyResult(ReportHeading, IndexFigures):
    """What `hmltc.classify` returns."""

    version: int
    model: str
    id_conflicts: IdConflicts
    unmatched_corrections: list[UnmatchedId]
    corrections_passed_over: list[str]
    taxonomy_changes: SuccessionSummary
    notes: list[str]  # on what was passed over in the input
    kept: list[str]  # the fields that the index carries
    drift: DriftReport | None  # None in a report of release 0.1.0
    seconds: float
    papers_per_second: int
    up_to_date: NotRequired[bool]


def read_report(version: Version) -> ClassifyResult:
    """The report of the run that made a version. What release 0.1.0 did not count is zero or empty."""
    stored = (version.folder / REPORT).read_json()
    conflicts = IdConflicts(differing_duplicates=0, differing_ids=[], shared_key_papers=0, shared_key_ids=[])
    added: dict[str, Any] = {
        "id_conflicts": conflicts,
        "unmatched_corrections": [],
        "corrections_passed_over": [],
        "notes": [],
        "kept": [],
        "drift": None,
    }
    stored["counts"] = dict.fromkeys(_OTHER_COUNTS, 0) | stored["counts"]
    return cast(ClassifyResult, added | stored)


def summarise(found: Mapping[str, Any], taxonomy: Taxonomy, previous: Version | None) -> IndexFigures:
    totals: dict[str, int] = {status: found["counts"].get(f"all_{status}", 0) for status in STATUSES}
    papers = sum(totals.values())
    return IndexFigures(
        counts={name: found["counts"].get(name, 0) for name in ("read", *FATES, *_OTHER_COUNTS)},
        papers=papers,
        totals=totals,
        rejects=found["rejects"],
        stage_seconds=found["stage_seconds"],
        previous_version=previous.number if previous else None,
        topics=_shares(found["topics"], papers, taxonomy, previous),
    )


def _shares(
    now: Mapping[str, int], papers: int, taxonomy: Taxonomy, previous: Version | None
) -> list[TopicShare]:
    """Every topic that has papers or had them, those that moved most first."""
    before = previous.manifest["topics"] if previous else {}
    ids = sorted(now.keys() | before.keys())
    names = _names(ids, taxonomy)
    if previous and len(names) < len(ids):
        names = _names(ids, previous.taxonomy) | names
    entries = []
    for id_ in ids:
        count = now.get(id_, 0)
        share = count / max(papers, 1)
        change = None
        if previous:
            change = round(share - before.get(id_, 0) / max(previous.manifest["papers"], 1), 6)
        entries.append(
            TopicShare(id=id_, name=names[id_], papers=count, share=round(share, 6), change=change)
        )
    return sorted(entries, key=lambda entry: (-abs(entry["change"] or 0), -entry["papers"]))


def _names(ids: list[str], taxonomy: Taxonomy) -> dict[str, str]:
    """Of those among the ids that the taxonomy has."""
    columns = taxonomy.columns(pa.array(ids, pa.string()))
    found = columns[columns >= 0]
    names = taxonomy.name_array.take(found).to_pylist()
    return dict(zip(taxonomy.id_array.take(found).to_pylist(), names, strict=True))
