"""All of a batch's metadata as one bag of keys for each paper."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from hmltc.data.papers import Papers
from hmltc.features.csr import from_entries
from hmltc.features.hashing import KeyTable
from hmltc.features.metadata import KEYED_FIELDS, field_keys
from hmltc.features.terms import is_first_in_run

_AUTHORS = KEYED_FIELDS.index("authors")


@dataclass(frozen=True)
class RecordKeys:
    """Paper `i` has the distinct `keys[starts[i]:starts[i + 1]]`. The other arrays have an entry for each key."""

    keys: np.ndarray
    starts: np.ndarray
    field: np.ndarray  # its place in `KEYED_FIELDS`
    value: np.ndarray  # its row and column in that field's `FieldKeys`
    level: np.ndarray

    @classmethod
    def of(cls, papers: Papers, fields: Sequence[str] = KEYED_FIELDS) -> Self:
        nothing = np.zeros(0, np.int32)
        columns: list[tuple[np.ndarray, ...]] = [(np.zeros(0, np.uint64), nothing, nothing, nothing, nothing)]
        for name in fields:
            if not papers.has(name).any():
                continue
            found = field_keys(papers, name)
            value, level = np.nonzero(found.keys)
            number = KEYED_FIELDS.index(name)
            # A series may be called like a publisher.
            keys = found.keys[value, level] + np.uint64(number)
            columns.append((keys, found.paper[value], np.full(len(keys), number), value, level))
        keys, paper, field, value, level = map(np.concatenate, zip(*columns, strict=True))
        order = np.argsort(paper, kind="stable")
        starts = np.searchsorted(paper[order], np.arange(len(papers) + 1))
        is_first = is_first_in_run(keys[order], starts)
        kept = order[is_first]
        return cls(keys[kept], np.append(0, is_first.cumsum())[starts], field[kept], value[kept], level[kept])

    def find(self, table: KeyTable) -> np.ndarray:
        """Each key's row in the table, or -1. An author whose identifier is known is not taken for a namesake."""
        rows = table.find(self.keys)
        is_author = self.field == _AUTHORS
        identified = self.value[is_author & (self.level == 0) & (rows >= 0)]
        rows[is_author & (self.level > 0) & np.isin(self.value, identified)] = -1
        return rows

    def marks(self, rows: np.ndarray, width: int) -> sparse.csr_array:
        """Papers × a table's rows, from each key's row or -1."""
        known = np.flatnonzero(rows >= 0)
        return from_entries(np.ones(len(known)), rows[known], np.searchsorted(known, self.starts), width)
