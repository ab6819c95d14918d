"""What a run of `classify` is to do, and what it gives back for the manifest and the report."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from hmltc.core.folders import FORMAT_VERSIONS
from hmltc.core.folders.index_manifest import SnapshotOutcome, StoredScan, TableFile
from hmltc.core.folders.schemas import IdConflicts, UnmatchedId
from hmltc.core.storage import Location
from hmltc.data.readers.base import Source
from hmltc.index.index_versions import Version
from hmltc.index.writer import Destination, RowMaker
from hmltc.scoring.drift import DriftSums


@dataclass(frozen=True)
class ClassifyJob:
    sources: Sequence[Source]
    delta: bool
    previous: Version | None
    keeps_scores: bool  # whether the last version's scores can be used
    model: Location
    is_slow: bool
    explain: bool
    maker: RowMaker
    destination: Destination
    scratch: Location
    corrected_tonight: frozenset[str]  # the ids in this run's file of corrections
    recorrected: Sequence[str]  # the ids whose correction is new, changed or withdrawn
    max_rejects: float
    max_deletions: float

    @property
    def indexed(self) -> int:
        return self.previous.manifest["papers"] if self.previous else 0

    @property
    def scored_prefix(self) -> str:
        """Files of new scores are named so that the next run can use them if this one dies."""
        return f"{'explained' if self.explain else 'scored'}-{self.maker.model}-{FORMAT_VERSIONS['index']}"


@dataclass(frozen=True)
class NightOutcome:
    tables: dict[str, list[TableFile]]
    scans: list[StoredScan]
    snapshot: SnapshotOutcome | None
    totals: dict[str, int]
    topics: dict[str, int]  # papers per topic
    counts: dict[str, int]
    kept: dict[str, int]  # how many records had each kept field
    drift: DriftSums
    rejects: list[str]  # the first few
    id_conflicts: IdConflicts
    unmatched_corrections: list[UnmatchedId]
    stage_seconds: dict[str, float]

    def figures(self) -> dict[str, Any]:
        """As `report.summarise` takes them."""
        counts = self.counts | {f"all_{name}": count for name, count in self.totals.items()}
        return {
            "counts": counts,
            "topics": self.topics,
            "rejects": self.rejects,
            "stage_seconds": self.stage_seconds,
        }
