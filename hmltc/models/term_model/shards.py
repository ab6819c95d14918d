"""Training papers turned into vectors once, and streamed from storage by every fit."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow.compute as pc
from scipy import sparse

from hmltc.core import progress
from hmltc.core.arrays import load_arrays, save_arrays, sparse_arrays, sparse_from
from hmltc.core.storage import Location
from hmltc.data.papers import Papers
from hmltc.features.vocabulary import Vocabulary
from hmltc.models.base import Examples

FORMAT_VERSION = 2
SHARD_PAPERS = 2048
_WINDOW_SHARDS = 128
MAX_PAPERS_IN_MEMORY = SHARD_PAPERS * _WINDOW_SHARDS
_SUMMARY = "summary.safetensors"
_KEYWORD_DROPOUT = 0.5  # so that the model uses keywords, but does not depend on them

Batches = Iterator[tuple[sparse.csr_array, np.ndarray]]
"""Papers × terms vectors, with their dense papers × topics targets."""


@dataclass(frozen=True)
class VectorShards:
    """A folder of vectors with their targets. Small enough to send to a worker."""

    folder: Location
    count: int
    papers: int
    terms: int
    topic_totals: np.ndarray  # the sum of each topic's targets

    @classmethod
    def write(cls, folder: Location, examples: Examples, topics: int, terms: int) -> tuple[Self, Vocabulary]:
        """Learn a vocabulary and apply it, unless an earlier run finished doing so in this folder."""
        if not (folder / _SUMMARY).exists():
            with progress.task("Finding words and pairs", 2 * len(examples)) as task:
                first_pass = (papers for papers, _ in _with_progress(examples, task))
                vocabulary = Vocabulary.learn(first_pass, terms)
                _write_shards(folder, _with_progress(examples, task), vocabulary, topics)
        summary = load_arrays(folder / _SUMMARY)
        vocabulary = Vocabulary.from_arrays(summary)
        sizes = summary["sizes"]
        shards = cls(folder, len(sizes), int(sizes.sum()), len(vocabulary), summary["totals"])
        return shards, vocabulary

    def batches(
        self, size: int, terms: int, rng: np.random.Generator, window_shards: int = _WINDOW_SHARDS
    ) -> Batches:
        """Endless shuffled epochs, over the first `terms` terms. Papers are shuffled within a window of shards."""
        windows = math.ceil(self.count / window_shards)
        only_window = self._read(range(self.count), terms) if windows == 1 else None
        while True:
            for numbers in np.array_split(rng.permutation(self.count), windows):
                # No name holds the window, so it is freed before the next one is read.
                yield from (only_window or self._read(numbers.tolist(), terms)).batches(size, rng)

    def _read(self, numbers: Sequence[int], terms: int) -> "_Window":
        vectors = []
        targets = []
        full_rows = []
        bare_rows = []
        offset = 0
        for number in numbers:
            stored = load_arrays(self.folder / f"{number}.safetensors")
            vectors.append(sparse_from(stored, "vectors.")[:, :terms])
            targets.append(sparse_from(stored, "targets."))
            full_rows.append(offset + np.arange(len(stored["bare_rows"])))
            bare_rows.append(offset + stored["bare_rows"])
            offset += vectors[-1].shape[0]
        return _Window(
            vectors=sparse.vstack(vectors, "csr"),
            targets=sparse.vstack(targets, "csr"),
            full_rows=np.concatenate(full_rows),
            bare_rows=np.concatenate(bare_rows),
        )


@dataclass(frozen=True)
class _Window:
    """Some shards in memory."""

    vectors: sparse.csr_array
    targets: sparse.csr_array
    full_rows: np.ndarray  # each paper's row in `vectors`, with its keywords
    bare_rows: np.ndarray  # and without them

    def batches(self, size: int, rng: np.random.Generator) -> Batches:
        count = self.targets.shape[0]
        rows = np.where(rng.random(count) < _KEYWORD_DROPOUT, self.bare_rows, self.full_rows)
        for papers in np.array_split(rng.permutation(count), math.ceil(count / size)):
            yield self.vectors[rows[papers]], self.targets[papers].toarray()


def _with_progress(examples: Examples, task: progress.Task) -> Iterator[tuple[Papers, sparse.csr_array]]:
    for papers, targets in examples.examples(SHARD_PAPERS):
        yield papers, targets
        task.advance(len(papers))


def _write_shards(
    folder: Location, batches: Iterator[tuple[Papers, sparse.csr_array]], vocabulary: Vocabulary, topics: int
) -> None:
    sizes = []
    totals = np.zeros(topics)
    for number, (papers, targets) in enumerate(batches):
        both, bare_rows = _with_and_without_keywords(papers)
        arrays = {"bare_rows": bare_rows}
        arrays |= sparse_arrays(_as_32_bit(vocabulary.vectors(both)), "vectors.")
        arrays |= sparse_arrays(_as_32_bit(targets), "targets.")
        save_arrays(folder / f"{number}.safetensors", arrays)
        sizes.append(len(papers))
        totals += targets.sum(axis=0)
    summary = {
        **vocabulary.to_arrays(),
        "totals": totals,
        "sizes": np.array(sizes, np.int64),
    }
    save_arrays(folder / _SUMMARY, summary)


def _with_and_without_keywords(papers: Papers) -> tuple[Papers, np.ndarray]:
    """The papers, then those that have keywords again without them; and each paper's row without."""
    has_keywords = pc.list_value_length(papers.keywords).to_numpy() > 0
    bare = papers.replace(keywords=pc.list_slice(papers.keywords, 0, 0)).take(has_keywords)
    bare_rows = np.arange(len(papers))
    bare_rows[has_keywords] = len(papers) + np.arange(len(bare))
    return Papers.concat([papers, bare]), bare_rows


def _as_32_bit(matrix: sparse.csr_array) -> sparse.csr_array:
    indices, indptr = sparse.safely_cast_index_arrays(matrix, np.int32)
    return sparse.csr_array((matrix.data.astype(np.float32), indices, indptr), shape=matrix.shape)
