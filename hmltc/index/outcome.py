"""Adding up a night: the new version's files, its counts, and the corrections that match no paper."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

from hmltc.core.errors import ClusterError
from hmltc.core.folders.index_manifest import TableFile
from hmltc.core.folders.schemas import UnmatchedId
from hmltc.index.data_files import TABLES, IndexFile, Table
from hmltc.index.index_versions import Version
from hmltc.index.job import ClassifyJob
from hmltc.index.near_ids import near_ids
from hmltc.index.report import read_report
from hmltc.index.work_lists import WorkList
from hmltc.index.writer import RowTally
from hmltc.scoring.decisions import STATUSES

_AS_COUNTED = (
    "read",
    "unchanged",
    "duplicate",
    "deleted",
    "rejected",
    "cut",
    "made_id",
    "spared",
    "unproved",
)


@dataclass(frozen=True)
class VersionContents:
    """A version's files, and what their rows add up to. Totals are carried forward, never counted again."""

    tables: dict[str, list[TableFile]]
    tally: RowTally

    @classmethod
    def starting_from(cls, previous: Version | None) -> "VersionContents":
        """With no files yet, and the totals of the version whose files are to be shared."""
        tally = RowTally()
        if previous:
            tally.totals.update(previous.manifest["totals"])
            tally.topics.update(previous.manifest["topics"])
        return cls({table: [] for table in TABLES}, tally)

    def add(self, table: Table, entry: TableFile, tally: RowTally | None = None) -> None:
        self.tables[table].append(entry)
        if tally:
            self.tally.add(tally)

    def subtract(self, dropped: RowTally) -> None:
        self.tally.totals.subtract(dropped.totals)
        self.tally.topics.subtract(dropped.topics)

    def rows_in(self, table: Table) -> int:
        return sum(entry["rows"] - entry["deleted"] for entry in self.tables[table])


def night_counts(counted: Counter[str], stored: VersionContents) -> dict[str, int]:
    """`counted` has the counts of the scans and of the matching."""
    scored: dict[str, int] = {status: stored.tally.tonight[status] for status in STATUSES}
    if (found := sum(scored.values())) != counted["wanted"]:
        raise ClusterError(
            f"{counted['wanted']:,} papers needed scores, and storage holds {found:,}. Run again."
        )
    return {
        **{name: counted[name] for name in _AS_COUNTED},
        **scored,
        "scored": counted["wanted"] - counted["resumed"],
        "changed": stored.tally.tonight["changed"],
        "removed": counted["lacking"] + counted["trimmed"],
        "corrected": stored.tally.totals["corrected"],
        "withheld": stored.rows_in("withheld"),
        "not_parsed": counted["not_parsed"],
    }


def unmatched_corrections(
    job: ClassifyJob, todo: WorkList, find_near: Callable[[list[str], bool], dict[str, str]]
) -> list[UnmatchedId]:
    """Those for which the index has no paper. An old one whose paper has since left is no news.

    `find_near` is told whether it may keep to the files that this run wrote.
    """
    matched = todo.corrected_here | (todo.corrected_gone - job.corrected_tonight)
    unmatched = sorted(set(job.maker.corrections.table["id"].to_pylist()) - matched)
    if not unmatched:
        return []
    earlier = read_report(job.previous)["unmatched_corrections"] if job.previous else []
    without_near = {entry["id"] for entry in earlier if entry["near"] is None}
    near = find_near(unmatched, without_near.issuperset(unmatched))
    return [UnmatchedId(id=id_, near=near.get(id_)) for id_ in unmatched]


def near_ids_in(unmatched: list[str], data: IndexFile) -> dict[str, str]:
    return near_ids(unmatched, (rows["id"] for rows in data.batches(["id"])))
