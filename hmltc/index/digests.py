"""Telling which rows have changed: two numbers for each row cover all that an export shows of it.

Stored digests are compared with new ones, so a change to these formulas would export every paper again.
"""

from dataclasses import replace
from hashlib import blake2b
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hmltc.data.taxonomy import Taxonomy, Topic
from hmltc.data.text.keys import scramble
from hmltc.features.csr import ranks_in_rows, values_at
from hmltc.index.index_versions import Version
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
        scores = _as_shown(assigned.data)
        np.add.at(digests, row_numbers(assigned), scramble(self._topic_hashes[assigned.indices] + scores))
        np.add.at(digests, ranked_rows, scramble(self._id_hashes[ranked] + positions.astype(np.uint64)))
        if self._own_labels or is_corrected.any():
            self._add_direct(digests, decisions)
        return digests.view(np.int64) + is_corrected

    def of_estimates(self, decisions: Decisions) -> np.ndarray:
        """For what format 3 added. It stands apart, so that rows of earlier formats keep their digests."""
        direct = decisions.direct
        self._hash_new_topics(direct.indices)
        digests = scramble(
            scramble(_as_shown(decisions.expected_precision)) + _as_shown(decisions.expected_recall)
        )
        hashes = scramble(self._id_hashes[direct.indices] + ranks_in_rows(direct).astype(np.uint64))
        np.add.at(digests, row_numbers(direct), scramble(hashes + _as_shown(decisions.direct_scores)))
        return digests.view(np.int64)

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


def changed_in(
    rows: pa.RecordBatch, earlier: pa.RecordBatch, number: int, recoded: pa.StringArray
) -> pa.Array:
    """For each row, `number` if it differs from its earlier state or has a recoded topic, and else as it was."""
    has_same_digest = pc.equal(rows["digest"], earlier["digest"]).fill_null(False)
    has_same_estimates = pc.equal(rows["estimates_digest"], earlier["estimates_digest"]).fill_null(True)
    is_same = pc.and_(has_same_digest, has_same_estimates).to_numpy(zero_copy_only=False)
    if len(recoded):
        topics = rows["topics"]
        is_recoded = pc.is_in(topics.flatten().field("id"), recoded)
        is_same[pc.list_parent_indices(topics).filter(is_recoded).to_numpy()] = False
    return pc.if_else(is_same, earlier["changed_in"], pa.scalar(number, pa.int32()))


def recoded_topics(version: Version, new: Taxonomy) -> pa.StringArray:
    """Those of a version's topics that exports would write in another way, such as with another URI or heading."""

    def as_exported(taxonomy: Taxonomy, id_: str) -> Topic:
        return replace(taxonomy[id_], description="", other_names=())

    old = version.taxonomy
    standing = (
        []
        if old.fingerprint == new.fingerprint
        else [id_ for id_ in version.manifest["topics"] if id_ in new]
    )
    return pa.array([id_ for id_ in standing if as_exported(old, id_) != as_exported(new, id_)], pa.string())


def _as_shown(scores: np.ndarray) -> np.ndarray:
    """Whole numbers, of as many digits as a row shows. No score gives 2."""
    return (np.nan_to_num(scores.astype(np.float64), nan=2) * 1e4).round().astype(np.uint64)


def _hash(text: str) -> int:
    return int.from_bytes(blake2b(text.encode(), digest_size=8).digest())
