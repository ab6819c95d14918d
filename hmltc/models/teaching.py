"""A teacher's scores as examples for a student: worked out once, stored sparse, streamed many times."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
from scipy import sparse

from hmltc.papers import Papers
from hmltc.storage import Location
from hmltc.taxonomy import Taxonomy

FORMAT_VERSION = 1
_SUMMARY = "taught.json"
_LEAST_SCORE = 0.01
_PART_PAPERS = 8192

Lessons = Iterable[tuple[Papers, np.ndarray]]
"""Batches of papers, each with a teacher's papers × topics scores from 0 to 1."""


@dataclass(frozen=True)
class Taught:
    """`Examples` whose targets are a teacher's scores. Those under 0.01 are stored as 0."""

    folder: Location
    parts: int
    papers: int
    topics: int

    @classmethod
    def write(cls, folder: Location, lessons: Lessons, taxonomy: Taxonomy) -> Self:
        """Store the lessons, unless an earlier run finished doing so: then they are not even read.

        The folder's name is the fingerprint, so it must identify both the teacher and the papers.
        """
        if not (folder / _SUMMARY).exists():
            sizes = list[int]()
            for part in _regrouped((_rows(*lesson, taxonomy) for lesson in lessons), _PART_PAPERS):
                (folder / f"{len(sizes)}.parquet").write_table(part)
                sizes.append(part.num_rows)
            (folder / _SUMMARY).write_json({"format_version": FORMAT_VERSION, "sizes": sizes})
        sizes = (folder / _SUMMARY).read_json()["sizes"]
        return cls(folder, len(sizes), sum(sizes), len(taxonomy))

    def __len__(self) -> int:
        return self.papers

    @property
    def fingerprint(self) -> str:
        return self.folder.name

    def examples(self, size: int) -> Iterator[tuple[Papers, sparse.csr_array]]:
        parts = ((self.folder / f"{part}.parquet").read_table() for part in range(self.parts))
        for rows in _regrouped(parts, size):
            topics, scores = (rows[name].combine_chunks() for name in ("topics", "scores"))
            starts = np.append(0, topics.value_lengths().to_numpy().cumsum())
            cells = np.array(scores.flatten()), np.array(topics.flatten()), starts
            yield Papers.of(rows), sparse.csr_array(cells, shape=(rows.num_rows, self.topics))


def _rows(papers: Papers, scores: np.ndarray, taxonomy: Taxonomy) -> pa.Table:
    kept = np.where(scores >= _LEAST_SCORE, np.minimum(scores, 1), 0).astype(np.float32)
    targets = sparse.csr_array(taxonomy.raise_parents(kept))
    starts = targets.indptr.astype(np.int32)
    rows = papers.table.append_column("scores", pa.ListArray.from_arrays(starts, targets.data))
    return rows.append_column("topics", pa.ListArray.from_arrays(starts, targets.indices.astype(np.int32)))


def _regrouped(tables: Iterable[pa.Table], size: int) -> Iterator[pa.Table]:
    """Every table but the last has `size` rows."""
    held = None
    for table in tables:
        held = table if held is None else pa.concat_tables([held, table])
        while held.num_rows >= size:
            yield held.slice(0, size).combine_chunks()
            held = held.slice(size)
    if held is not None and held.num_rows:
        yield held.combine_chunks()
