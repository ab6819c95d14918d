"""What a run that makes a version reports: its counts, and how the topics' shares moved."""

from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any, Literal, NotRequired, TypedDict, cast

import pyarrow as pa

from hmltc.core.folders.schemas import IdConflicts, UnmatchedId
from hmltc.core.storage import Location
from hmltc.data.taxonomy import Taxonomy
from hmltc.index.heading_changes import HeadingChanges
from hmltc.index.index_versions import Version, next_number
from hmltc.index.writer import RowTally
from hmltc.scoring.decisions import STATUSES, SuccessionSummary
from hmltc.scoring.decisions.promise import Promise
from hmltc.scoring.drift import DriftReport

REPORT = "report.json"
_MOVES_LISTED = 20
FATES = (*STATUSES, "unchanged", "duplicate", "deleted", "rejected")  # These add up to `read`.
_COUNTS = (
    *("read", *FATES, "not_parsed", "cut", "made_id", "unmatched_tombstones"),  # of records
    *("scored", "changed", "added", "removed", "removed_by_tombstone", "removed_as_absent"),  # of papers
    *("corrected", "spared", "unproved", "withheld", "withheld_before"),
    *("headings_added", "headings_removed"),
)


class TopicShare(TypedDict):
    id: str
    name: str
    papers: int
    share: float
    change: float | None  # of the share; None in the first version


class HeadingMove(TypedDict):
    """How many papers gained and lost a topic as one of their own."""

    id: str
    name: str
    added: int
    removed: int


class PromiseCheck(TypedDict):
    """The precision that reviewers found in their random sample of the accepted papers."""

    papers: int
    precision: float
    low: float
    high: float
    holds: bool  # unless even `high` is under the precision that was asked for
    summary: str


class ReportHeading(TypedDict):
    format_version: int
    status: Literal["finished", "failed"]
    ended: str
    out: str


class ClassifyResult(ReportHeading):
    """What `hmltc.classify` returns."""

    version: int
    previous_version: int | None
    rolled_back_to: int | None  # the version that `rollback` published again
    model: str
    settings: dict[str, Any]  # those in force, which the index remembers
    settings_changed: dict[str, Any]  # with their earlier values
    kept: list[str]  # the fields that the index carries
    counts: dict[str, int]
    papers: int
    papers_before: int
    totals: dict[str, int]  # the index's rows by status
    index_totals: dict[str, int]  # its `headings`, and the papers that are `accepted` or `unfamiliar`
    topics: list[TopicShare]  # with the papers of their narrower topics
    heading_moves: list[HeadingMove]  # the topics that were most often added or removed
    rejects: list[str]  # the first few
    id_conflicts: IdConflicts
    unmatched_tombstones: list[UnmatchedId]  # the first few
    unmatched_corrections: list[UnmatchedId]
    corrections_passed_over: list[str]
    taxonomy_changes: SuccessionSummary
    notes: list[str]  # on what was passed over
    promise: Promise | None  # None without a precision
    promise_check: PromiseCheck | None
    drift: DriftReport | None  # None in a report of release 0.1.0
    seconds: float
    stage_seconds: dict[str, float]
    papers_per_second: int
    up_to_date: NotRequired[bool]


def report_heading(status: Literal["finished", "failed"], index: Location) -> ReportHeading:
    ended = datetime.now(UTC).isoformat(timespec="seconds")
    return ReportHeading(format_version=1, status=status, ended=ended, out=str(index))


def new_report(
    index: Location,
    previous: Version | None,
    taxonomy: Taxonomy,
    tally: RowTally,
    headings: HeadingChanges,
    **fields: Any,
) -> ClassifyResult:
    """On the version after `previous`, whose rows add up to `tally`. `fields` say what the run did."""
    totals: dict[str, int] = {status: tally.totals[status] for status in STATUSES}
    papers = sum(totals.values())
    withheld_before = sum(map(len, previous.table("withheld"))) if previous else 0
    report = {
        **report_heading("finished", index),
        "version": next_number(previous),
        "previous_version": previous.number if previous else None,
        **fields,
        "counts": fields["counts"] | {"withheld_before": withheld_before},
        "papers": papers,
        "papers_before": previous.manifest["papers"] if previous else 0,
        "totals": totals,
        "index_totals": {name: tally.totals[name] for name in ("headings", "accepted", "unfamiliar")},
        "heading_moves": _heading_moves(headings, taxonomy, previous),
        "topics": topic_shares(+tally.topics, papers, taxonomy, previous),
    }
    return _completed(report)


def read_report(version: Version) -> ClassifyResult:
    """The report of the run that made a version."""
    return _completed((version.folder / REPORT).read_json())


def _completed(report: dict[str, Any]) -> ClassifyResult:
    """What a run, or an earlier release, did not count is zero or empty."""
    blanks: dict[str, Any] = {
        **dict.fromkeys(("rolled_back_to", "promise", "promise_check", "drift")),
        **{name: {} for name in ("settings", "settings_changed", "index_totals", "stage_seconds")},
        **{name: [] for name in ("kept", "rejects", "notes", "corrections_passed_over")},
        **{name: [] for name in ("unmatched_tombstones", "unmatched_corrections", "heading_moves")},
        **dict.fromkeys(("papers_before", "papers_per_second"), 0),
        "id_conflicts": IdConflicts(
            differing_duplicates=0, differing_ids=[], shared_key_papers=0, shared_key_ids=[]
        ),
    }
    missing = {name: blank for name, blank in blanks.items() if name not in report}
    counts = {name: report["counts"].get(name, 0) for name in _COUNTS}
    return cast(ClassifyResult, report | missing | {"counts": counts})


def topic_shares(
    now: Mapping[str, int], papers: int, taxonomy: Taxonomy, previous: Version | None
) -> list[TopicShare]:
    """Every topic that has papers or had them, those that moved most first."""
    before = previous.manifest["topics"] if previous else {}
    ids = sorted(now.keys() | before.keys())
    names = _names(ids, taxonomy, previous)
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


def _heading_moves(
    headings: HeadingChanges, taxonomy: Taxonomy, previous: Version | None
) -> list[HeadingMove]:
    moves = headings.added_by_topic + headings.removed_by_topic
    ids = sorted(moves, key=lambda id_: (-moves[id_], id_))[:_MOVES_LISTED]
    names = _names(ids, taxonomy, previous)
    return [
        HeadingMove(
            id=id_,
            name=names[id_],
            added=headings.added_by_topic[id_],
            removed=headings.removed_by_topic[id_],
        )
        for id_ in ids
    ]


def _names(ids: list[str], taxonomy: Taxonomy, previous: Version | None) -> dict[str, str]:
    """A topic that has left the taxonomy has its name in the version before."""
    columns = taxonomy.columns(pa.array(ids, pa.string()))
    found = columns[columns >= 0]
    names = dict(
        zip(
            taxonomy.id_array.take(found).to_pylist(),
            taxonomy.name_array.take(found).to_pylist(),
            strict=True,
        )
    )
    if previous and len(names) < len(ids):
        return _names(ids, previous.taxonomy, None) | names
    return names
