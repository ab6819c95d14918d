"""The corrections that `prepare` learns from: tables of them, and an index with its reviewers' decisions."""

from collections.abc import Sequence
from dataclasses import dataclass

import pyarrow as pa

from hmltc.core.errors import UsageError
from hmltc.core.folders import fingerprint, kind_of
from hmltc.core.storage import Location, PathLike
from hmltc.data.ids import comparable_ids
from hmltc.data.taxonomy import Taxonomy
from hmltc.index.correction_tables import LABELS, CorrectionsRead, read_corrections
from hmltc.index.corrections import CORRECTIONS
from hmltc.index.index_versions import Version
from hmltc.web.reviews.corrections import merge_corrections

_FAULTS_SHOWN = 5


@dataclass(frozen=True)
class TrainingCorrections:
    table: pa.Table  # of `id` and `labels`, with one row for each paper
    index: Version | None
    notes: list[str]

    @classmethod
    def read(cls, given: Sequence[PathLike], taxonomy: Taxonomy) -> "TrainingCorrections":
        """A later source wins. Between an index and the tables after it, the rules of `classify` decide."""
        positions = [number for number, path in enumerate(given) if kind_of(Location.of(path)) == "index"]
        if len(positions) > 1:
            raise UsageError("Give only one index as corrections. Export the others' as tables.")
        position = positions[0] if positions else len(given)
        earlier = _read_tables(given[:position], taxonomy)
        if not positions:
            return cls(earlier.table(), None, earlier.notes + _note_on_faults(earlier.passed_over))

        index = Version.current(given[position])
        index.check()
        stored = (index.folder / CORRECTIONS).read_table()
        merged = merge_corrections(
            index.index, stored, _read_tables(given[position + 1 :], taxonomy), taxonomy
        )
        own = merged.corrections.table.select(LABELS.names).cast(LABELS)
        notes = [_note_on_index(own, index), *earlier.notes, *merged.notes]
        notes += _note_on_faults(earlier.passed_over + merged.passed_over)
        table = pa.Table.from_pylist(list((_by_key(earlier.table()) | _by_key(own)).values()), LABELS)
        return cls(table, index, notes)

    @property
    def digest(self) -> str:
        """Of what they say, wherever they came from."""
        return fingerprint({key: sorted(row["labels"]) for key, row in _by_key(self.table).items()})


def _read_tables(paths: Sequence[PathLike], taxonomy: Taxonomy) -> CorrectionsRead:
    found = CorrectionsRead()
    for path in paths:
        table = read_corrections(path, [taxonomy])
        found.by_key.update(table.by_key)
        found.passed_over.extend(f"{Location.of(path)}, {fault}" for fault in table.passed_over)
        found.notes.extend(table.notes)
    return found


def _by_key(table: pa.Table) -> dict[str, dict]:
    keys = comparable_ids(table["id"].combine_chunks()).to_pylist()
    return dict(zip(keys, table.to_pylist(), strict=True))


def _note_on_index(corrections: pa.Table, index: Version) -> str:
    if not corrections:
        return f"{index.index} has no corrections and no decisions of review, so no labels come from it."
    note = f"Papers with labels from the corrections and decisions of {index.index}: {len(corrections):,}."
    if without_topics := corrections["labels"].to_pylist().count([]):
        note += f" Of those, {without_topics:,} got no topic, and count as unlabelled."
    return note


def _note_on_faults(faults: Sequence[str]) -> list[str]:
    if not faults:
        return []
    more = f"; and {len(faults) - _FAULTS_SHOWN:,} more" if len(faults) > _FAULTS_SHOWN else ""
    return [f"Corrections that are not used: {'; '.join(faults[:_FAULTS_SHOWN])}{more}."]
