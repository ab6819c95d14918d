"""A teacher's scores as examples for a student: worked out once, stored sparse, streamed many times."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
from scipy import sparse

from hmltc.core.storage import Location
from hmltc.data.papers import Papers, rebatch
from hmltc.data.taxonomy import Taxonomy

FORMAT_VERSION = 1
_SUMMARY = "taught.json"
_MIN_SCORE = 0.01

SoftLabels = Iterable[tuple[Papers, np.ndarray]]
"""Batches of papers, each with a teacher's papers × topics scores from 0 to 1."""


@dataclass(frozen=True)
class DistillationSet:
    """`Examples` whose targets are a teacher's scores. Those under 0.01 are stored as 0."""

    folder: Location
    files: int
    papers: int
    topics: int

    @classmethod
    def write(
        cls, folder: Location, soft_labels: SoftLabels, taxonomy: Taxonomy, part_papers: int = 8192
    ) -> Self:
        """Store the soft labels, unless an earlier run finished doing so: then they are not even read.

        The folder's name is the fingerprint, so it must identify both the teacher and the papers.
        """
        if not (folder / _SUMMARY).exists():
            _write_parts(folder, soft_labels, taxonomy, part_papers)
        sizes = (folder / _SUMMARY).read_json()["sizes"]
        return cls(folder, len(sizes), sum(sizes), len(taxonomy))

    def __len__(self) -> int:
        return self.papers

    @property
    def fingerprint(self) -> str:
        return self.folder.name

    def examples(self, size: int) -> Iterator[tuple[Papers, sparse.csr_array]]:
        parts = ((self.folder / f"{part}.parquet").read_table() for part in range(self.files))
        for rows in rebatch(parts, size):
            yield Papers.of(rows), self._targets(rows)

    def parts(self) -> list[Self]:
        return [self]

    def _targets(self, rows: pa.Table) -> sparse.csr_array:
        topics = rows["topics"].combine_chunks()
        values = np.array(rows["scores"].combine_chunks().flatten())
        indices = np.array(topics.flatten())
        indptr = np.append(0, topics.value_lengths().to_numpy().cumsum())
        return sparse.csr_array((values, indices, indptr), shape=(rows.num_rows, self.topics))


def _write_parts(folder: Location, soft_labels: SoftLabels, taxonomy: Taxonomy, part_papers: int) -> None:
    tables = (_with_targets(papers, scores, taxonomy) for papers, scores in soft_labels)
    sizes = []
    for number, part in enumerate(rebatch(tables, part_papers)):
        (folder / f"{number}.parquet").write_table(part)
        sizes.append(part.num_rows)
    (folder / _SUMMARY).write_json({"format_version": FORMAT_VERSION, "sizes": sizes})


def _with_targets(papers: Papers, scores: np.ndarray, taxonomy: Taxonomy) -> pa.Table:
    """The papers' table with two more columns: the topics that have a score, and those scores."""
    kept = np.where(scores >= _MIN_SCORE, np.minimum(scores, 1), 0).astype(np.float32)
    targets = sparse.csr_array(taxonomy.raise_parents(kept))
    offsets = targets.indptr.astype(np.int32)
    values = pa.ListArray.from_arrays(offsets, targets.data)
    topics = pa.ListArray.from_arrays(offsets, targets.indices.astype(np.int32))
    return papers.table.append_column("scores", values).append_column("topics", topics)
