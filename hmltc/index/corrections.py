"""A cataloguer's corrections, which outrank the model. An index remembers them from version to version."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from hmltc.data.papers import SCHEMA
from hmltc.data.taxonomy import Taxonomy
from hmltc.data.taxonomy.labels import LabelResolver
from hmltc.scoring.decisions import Decisions, successors

log = logging.getLogger(__name__)

CORRECTIONS = "corrections.parquet"
_TABLE = pa.schema(map(SCHEMA.field, ("id", "labels")))


@dataclass(frozen=True)
class MergedCorrections:
    table: pa.Table
    given: frozenset[str]  # the ids that the file corrects
    passed_over: list[str]  # each of the file's rows that has no effect, with the reason


def merge_corrections(
    earlier: pa.Table | None, records: Iterable[pa.RecordBatch], resolvers: Sequence[LabelResolver]
) -> MergedCorrections:
    """The earlier corrections, with those of a file in their place, and without those that it marks as deleted.

    A row that cannot be understood is passed over with a warning, so that a typo does not stop the night's run.
    """
    # Release 0.1.0 kept the spaces round an id.
    kept = {row["id"].strip(): row["labels"] for row in earlier.to_pylist()} if earlier else {}
    given: dict[str, list[str]] = {}
    passed_over = []
    for row in (row for batch in records for row in batch.to_pylist()):
        topics = {label: _resolved(label, resolvers) for label in row["labels"] or []}
        if fault := _fault(row, topics):
            passed_over.append(f"line {row['line']}: {fault}")
        elif row["deleted"]:
            kept.pop(row["id"], None)
            given.pop(row["id"], None)
        else:
            given.setdefault(row["id"], []).extend(topic for found in topics.values() for topic in found)
    if passed_over:
        log.warning("Passed over %d of the corrections; the first is at %s", len(passed_over), passed_over[0])
    merged = dict(sorted((kept | given).items()))
    labels = [list(dict.fromkeys(topics)) for topics in merged.values()]
    return MergedCorrections(pa.table([list(merged), labels], schema=_TABLE), frozenset(given), passed_over)


def recorrected_ids(earlier: pa.Table | None, now: pa.Table) -> list[str]:
    """The papers whose correction is new, changed or withdrawn."""
    before = _labels_by_id(earlier) if earlier else {}
    after = _labels_by_id(now)
    return sorted(id_ for id_ in before.keys() | after.keys() if before.get(id_) != after.get(id_))


def _labels_by_id(table: pa.Table) -> dict[str, list[str]]:
    return dict(zip(table["id"].to_pylist(), table["labels"].to_pylist(), strict=True))


def _fault(row: Mapping[str, Any], topics: Mapping[str, Sequence[str]]) -> str | None:
    if row["problem"]:
        return row["problem"]
    for label, found in topics.items():
        if not found:
            return f"no topic {label!r}"
    return "no id" if row["made_id"] else None


def _resolved(label: str, resolvers: Sequence[LabelResolver]) -> list[str]:
    """The topics that the first resolver to know the whole label gives."""
    written = pa.array([[label]], SCHEMA.field("labels").type)
    for resolver in resolvers:
        known, unknown = resolver.resolve(written)
        if len(known[0]) and not len(unknown[0]):
            return known[0].as_py()
    return []


@dataclass(frozen=True)
class Corrections:
    table: pa.Table
    taxonomy: Taxonomy

    @cached_property
    def _labels(self) -> sparse.csr_array:
        """A row per correction, then an empty one for the papers that have none."""
        labels = [
            [successor for id_ in row for successor in successors(id_, self.taxonomy)]
            for row in self.table["labels"].to_pylist()
        ]
        return self.taxonomy.matrix(pa.array([*labels, []], SCHEMA.field("labels").type))

    def apply(self, ids: pa.StringArray, decisions: Decisions) -> tuple[Decisions, np.ndarray]:
        """The decisions with these papers' corrections in place, at a score of 1; and which are corrected."""
        rows = pc.index_in(ids, self.table["id"].combine_chunks()).fill_null(len(self.table)).to_numpy()
        is_corrected = rows < len(self.table)
        if not is_corrected.any():
            return decisions, is_corrected
        return decisions.overrule(is_corrected, self._labels[rows], self.taxonomy), is_corrected
