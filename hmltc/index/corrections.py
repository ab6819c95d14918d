"""A cataloguer's corrections, which outrank the model. An index remembers them from version to version."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from hmltc.data.ids import comparable_ids, trimmed_ids
from hmltc.data.paper_fields import SCHEMA
from hmltc.data.taxonomy import Taxonomy
from hmltc.scoring.decisions import Decisions, successors

CORRECTIONS = "corrections.parquet"


def correction_keys(table: pa.Table) -> pa.StringArray:
    """The comparable form of each correction's id. Release 0.1.0 kept the spaces round an id."""
    return comparable_ids(trimmed_ids(table["id"].combine_chunks()))


def recorrected_keys(earlier: pa.Table | None, now: pa.Table) -> list[str]:
    """Of the papers whose correction is new, changed or withdrawn."""
    before = _labels_by_key(earlier) if earlier else {}
    after = _labels_by_key(now)
    return sorted(key for key in before.keys() | after.keys() if before.get(key) != after.get(key))


def _labels_by_key(table: pa.Table) -> dict[str, list[str]]:
    return dict(zip(correction_keys(table).to_pylist(), table["labels"].to_pylist(), strict=True))


@dataclass(frozen=True)
class Corrections:
    table: pa.Table  # with `id` and `labels`
    taxonomy: Taxonomy

    @cached_property
    def keys(self) -> pa.StringArray:
        return correction_keys(self.table)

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
        if not len(self.table):
            return decisions, np.zeros(len(ids), dtype=bool)
        rows = pc.index_in(comparable_ids(ids), self.keys).fill_null(len(self.table)).to_numpy()
        is_corrected = rows < len(self.table)
        if not is_corrected.any():
            return decisions, is_corrected
        return decisions.overrule(is_corrected, self._labels[rows], self.taxonomy), is_corrected

    def lost_topics(self) -> list[str]:
        """A line on each correction with a topic that has left the taxonomy, and has no successor."""
        lines = []
        for row in self.table.select(["id", "labels"]).to_pylist():
            lost = [id_ for id_ in row["labels"] if not successors(id_, self.taxonomy)]
            if lost:
                outcome = "has no topic" if len(lost) == len(row["labels"]) else "keeps its other topics"
                topics = ", ".join(map(repr, lost))
                lines.append(f"{row['id']}: the taxonomy no longer has {topics}, so the paper {outcome}")
        return lines
