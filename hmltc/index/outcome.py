"""What a night adds up to: the new version's files, its counts, and what matched no paper."""

from collections import Counter
from dataclasses import dataclass

from hmltc.core.errors import ClusterError
from hmltc.core.folders.index_manifest import SnapshotOutcome, StoredScan, TableFile
from hmltc.core.folders.schemas import IdConflicts, UnmatchedId
from hmltc.index.data_files import TABLES, Table
from hmltc.index.heading_changes import HeadingChanges
from hmltc.index.index_versions import Version
from hmltc.index.matching import FieldLosses
from hmltc.index.writer import RowTally
from hmltc.scoring.decisions import STATUSES


@dataclass(frozen=True)
class VersionContents:
    """A version's files, and what their rows add up to. Totals are carried forward, never counted again."""

    tables: dict[str, list[TableFile]]
    tally: RowTally

    @classmethod
    def starting_from(cls, previous: Version | None) -> "VersionContents":
        """With no files yet, and the totals of the version whose files are to be shared."""
        tally = RowTally(
            totals=Counter(dict.fromkeys(("headings", "accepted", "unfamiliar", "corrected"), 0))
        )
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

    @property
    def topics(self) -> dict[str, int]:
        """The papers of each topic that has any."""
        return dict(sorted((+self.tally.topics).items()))

    def counts(self, headings: HeadingChanges) -> dict[str, int]:
        return {
            "changed": self.tally.tonight["changed"],
            "corrected": self.tally.totals["corrected"],
            "withheld": self.rows_in("withheld"),
            "headings_added": headings.added,
            "headings_removed": headings.removed.total(),
        }


@dataclass(frozen=True)
class NightOutcome:
    contents: VersionContents
    scans: list[StoredScan]
    snapshot: SnapshotOutcome | None
    counts: Counter[str]
    headings: HeadingChanges
    field_losses: FieldLosses
    notes: list[str]  # on what was passed over in the input
    rejects: list[str]  # the first few
    id_conflicts: IdConflicts
    unmatched_corrections: list[UnmatchedId]
    unmatched_tombstones: list[UnmatchedId]  # the first few
    stage_seconds: dict[str, float]

    @property
    def papers(self) -> int:
        return self.contents.rows_in("rows")

    @property
    def totals(self) -> Counter[str]:
        return self.contents.tally.totals


def night_counts(counted: Counter[str], stored: VersionContents, headings: HeadingChanges) -> Counter[str]:
    """`counted` has the counts of the scans and of the matching."""
    scored: dict[str, int] = {status: stored.tally.tonight[status] for status in STATUSES}
    if (found := sum(scored.values())) != counted["wanted"]:
        raise ClusterError(
            f"{counted['wanted']:,} papers needed scores, and storage holds {found:,}. Run again."
        )
    derived = {
        "scored": counted["wanted"] - counted["resumed"],
        "removed": counted["removed_by_tombstone"] + counted["removed_as_absent"],
    }
    return Counter({**counted, **scored, **stored.counts(headings), **derived})
