"""Carrying a model's topics over to a newer taxonomy."""

from dataclasses import dataclass
from functools import cached_property
from typing import TypedDict

import numpy as np
import pyarrow.compute as pc
from scipy import sparse

from hmltc.data.taxonomy import Taxonomy
from hmltc.features.csr import from_entries, row_numbers, select
from hmltc.scoring.decisions.scores import Scores


class SuccessionSummary(TypedDict):
    renamed: list[str]
    removed: list[str]
    replaced: dict[str, list[str]]
    untrained: list[str]  # new topics that the model cannot give


def successors(id_: str, taxonomy: Taxonomy) -> list[str]:
    """The topic itself if it still stands, else those that replaced it, however many steps later."""
    found = set()
    seen = {id_}
    waiting = [id_]
    while waiting:
        current = waiting.pop()
        if current in taxonomy:
            found.add(current)
        else:
            waiting += set(taxonomy.replaced.get(current, ())) - seen
            seen.update(waiting)
    return sorted(found)


@dataclass(frozen=True)
class Succession:
    old: Taxonomy
    new: Taxonomy

    @cached_property
    def matrix(self) -> sparse.csr_array:
        """Old × new topics: row `t` marks the successors of `t`."""
        standing = np.flatnonzero(self._new_columns >= 0)
        replacements = [
            (self.old.column[id_], self.new.column[successor])
            for id_, found in self._retired.items()
            for successor in found
        ]
        pairs = np.array(replacements, dtype=np.int64).reshape(-1, 2)
        rows = np.concatenate([standing, pairs[:, 0]])
        columns = np.concatenate([self._new_columns[standing], pairs[:, 1]])
        shape = (len(self.old), len(self.new))
        return sparse.csr_array((np.ones(len(rows), dtype=bool), (rows, columns)), shape=shape)

    def carry_scores(self, scores: Scores) -> Scores:
        """The scores in the new columns, not closed under the new ancestors. Of merged topics the best wins."""
        old = scores.probabilities
        links = self.matrix[old.indices]
        sources = row_numbers(links)
        cells = row_numbers(old)[sources] * len(self.new) + links.indices
        order = np.argsort(cells, kind="stable")
        cells, firsts = np.unique(cells[order], return_index=True)
        values = np.maximum.reduceat(old.data[sources[order]], firsts)
        rank_scores = np.maximum.reduceat(scores.rank_scores[sources[order]], firsts)
        starts = np.searchsorted(cells, np.arange(len(scores) + 1) * len(self.new))
        carried = from_entries(values, cells % len(self.new), starts, len(self.new))
        direct_scores = None
        if scores.direct_scores is not None:
            # Nothing tells which part of a split topic is the label, so the parts share its probability.
            shares = scores.direct_scores / np.diff(links.indptr).clip(min=1).astype(np.float32)
            direct_scores = np.maximum.reduceat(shares[sources[order]], firsts)
        return Scores(carried, rank_scores, scores.has_text, direct_scores)

    def carry_labels(self, labels: sparse.csr_array) -> sparse.csr_array:
        """The labels in the new columns. That of a split topic is dropped, since it proves no part right."""
        has_one_successor = np.diff(self.matrix.indptr) == 1
        return select(labels, has_one_successor[labels.indices]) @ self.matrix

    def carry_thresholds(self, thresholds: np.ndarray) -> np.ndarray:
        """Of merged topics the lowest wins. A topic that the model does not know is given only as an ancestor."""
        carried = np.full(len(self.new), np.inf, dtype=thresholds.dtype)
        np.minimum.at(carried, self.matrix.indices, thresholds[row_numbers(self.matrix)])
        return carried

    def describe(self, trained: np.ndarray) -> SuccessionSummary:
        """`trained` marks the old topics that the model can give."""
        standing = np.flatnonzero(self._new_columns >= 0)
        new_names = self.new.name_array.take(self._new_columns[standing])
        is_renamed = pc.not_equal(self.old.name_array.take(standing), new_names)
        is_untrained = ~(trained @ self.matrix)
        is_untrained[self._new_columns[standing]] = False
        return {
            "renamed": self.old.id_array.take(standing).filter(is_renamed).to_pylist(),
            "removed": [id_ for id_, found in self._retired.items() if not found],
            "replaced": {id_: found for id_, found in self._retired.items() if found},
            "untrained": self.new.id_array.filter(is_untrained).to_pylist(),
        }

    @cached_property
    def _new_columns(self) -> np.ndarray:
        """For each old topic, the new column with the same id, or -1."""
        return self.new.columns(self.old.id_array)

    @cached_property
    def _retired(self) -> dict[str, list[str]]:
        """The successors of each old topic that the new taxonomy lacks."""
        ids = self.old.id_array.filter(self._new_columns < 0).to_pylist()
        return {id_: successors(id_, self.new) for id_ in ids}
