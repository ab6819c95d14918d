"""What the `prepare` job is given and gives. A corpus that is up to date is found without importing Spark."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from hmltc.core.folders.corpus_manifest import CorpusSummary
from hmltc.core.storage import Location
from hmltc.data.readers.base import Source
from hmltc.data.taxonomy.labels import LabelResolver

RecordNotes = list[tuple[Source, list[str]]]  # as `reading_notes` takes them


@dataclass(frozen=True)
class PrepareJob:
    sources: Mapping[str, Sequence[Source]]  # by split
    resolver: LabelResolver
    max_rejects: float
    labels: Sequence[Source] = ()  # tables that replace every paper's labels
    corrections: Sequence[Source] = ()  # tables that replace those of the papers that they name
    known_keys: Sequence[Location] = ()  # the table `keys` of the index that the corrections come from
    needs_corrected: bool = True  # Corrections that fit no paper at all are a mistake.

    @property
    def splits_given(self) -> bool:
        return "dev" in self.sources or "test" in self.sources


@dataclass(frozen=True)
class Prepared:
    summary: CorpusSummary
    content: str  # a digest of the papers
    notes: RecordNotes
