"""A number for each row that changes whenever what an export shows of the row does.

Stored digests are compared with new ones, so a change to these formulas would export every paper again.
"""

from hashlib import blake2b
from itertools import pairwise

import numpy as np

from hmltc.data.taxonomy import Taxonomy
from hmltc.data.text.keys import scramble
from hmltc.features.entries import ranks_in_rows, values_at
from hmltc.scoring.decisions import Decisions, most_specific, row_numbers

_DIRECT_SALT = np.uint64(1 << 32)  # Sets a position in `direct` apart from the same one in `ranking`.


class RowDigests:
    """Hashes a topic when a row first has it, so that a worker pays only for the topics that are in use."""

    def __init__(self, taxonomy: Taxonomy, model: str, own_labels: bool) -> None:
        self._taxonomy = taxonomy
        self._model_hash = np.uint64(_hash(model))
        self._own_labels = own_labels
        self._topic_hashes = np.zeros(len(taxonomy), np.uint64)  # of the id, the name and the parents
        self._id_hashes = np.zeros(len(taxonomy), np.uint64)

    def of(self, decisions: Decisions, is_corrected: np.ndarray) -> np.ndarray:
        assigned = decisions.topics
        ranked_rows, positions = np.nonzero(decisions.ranking >= 0)
        ranked = decisions.ranking[ranked_rows, positions]
        self._hash_new_topics(np.concatenate([assigned.indices, ranked]))

        digests = scramble(decisions.status.astype(np.uint64) + self._model_hash)
        scores = (assigned.data.astype(np.float64) * 1e4).round().astype(np.uint64)
        np.add.at(digests, row_numbers(assigned), scramble(self._topic_hashes[assigned.indices] + scores))
        np.add.at(digests, ranked_rows, scramble(self._id_hashes[ranked] + positions.astype(np.uint64)))
        if self._own_labels or is_corrected.any():
            self._add_direct(digests, decisions)
        return digests.view(np.int64) + is_corrected

    def _add_direct(self, digests: np.ndarray, decisions: Decisions) -> None:
        """Only what does not follow from `topics` counts, so that rows of format 1 keep their digests."""
        direct = decisions.direct
        rows = row_numbers(direct)
        hashes = self._id_hashes[direct.indices] + _DIRECT_SALT + ranks_in_rows(direct).astype(np.uint64)
        if self._own_labels:
            counts = np.ones(direct.nnz, dtype=bool)
        else:
            counts = ~values_at(most_specific(direct, self._taxonomy), rows, direct.indices)
        np.add.at(digests, rows[counts], scramble(hashes[counts]))

    def _hash_new_topics(self, columns: np.ndarray) -> None:
        new = np.unique(columns[self._id_hashes[columns] == 0])
        if not len(new):
            return
        ids = self._taxonomy.id_array.take(new).to_pylist()
        names = self._taxonomy.name_array.take(new).to_pylist()
        links = self._taxonomy.parents[new]
        parent_ids = self._taxonomy.id_array.take(links.indices).to_pylist()
        starts = links.indptr.tolist()
        parents = (tuple(sorted(parent_ids[start:end])) for start, end in pairwise(starts))
        self._topic_hashes[new] = [_hash(repr(topic)) for topic in zip(ids, names, parents, strict=True)]
        self._id_hashes[new] = [_hash(id_) for id_ in ids]


def _hash(text: str) -> int:
    return int.from_bytes(blake2b(text.encode(), digest_size=8).digest())
