"""Training papers turned into vectors once, and streamed from storage by every fit."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from hmltc.core import progress
from hmltc.core.arrays import load_arrays, save_arrays, sparse_arrays, sparse_from
from hmltc.core.storage import Location
from hmltc.data.papers import Papers
from hmltc.features.csr import from_rows, with_values
from hmltc.features.passages import split_passages
from hmltc.features.vocabulary import Vocabulary
from hmltc.features.weighting import l2_normalise
from hmltc.models.base import Examples
from hmltc.models.term_model.passages import as_abstracts, long_texts

FORMAT_VERSION = 3
SHARD_PAPERS = 2048
_WINDOW_SHARDS = 128
MAX_PAPERS_IN_MEMORY = SHARD_PAPERS * _WINDOW_SHARDS
_SUMMARY = "summary.safetensors"
# Each time that a paper is drawn, it is seen in one of its views: whole, without its keywords, as its title alone,
# or as a passage of its full text. So the model uses all of a record, and depends on no part of it.
_VIEWS = 8
_WITHOUT_KEYWORDS = slice(4, 8)
_TITLE_ALONE = 7
_FIRST_PASSAGE = 2
_PASSAGES = 4

Batches = Iterator[tuple[sparse.csr_array, np.ndarray]]
"""Papers × terms vectors, with their dense papers × topics targets."""


@dataclass(frozen=True)
class VectorShards:
    """A folder of vectors with their targets. Small enough to send to a worker."""

    folder: Location
    count: int
    papers: int
    terms: int
    terms_per_paper: float  # over all its views
    topic_totals: np.ndarray  # the sum of each topic's targets

    @classmethod
    def write(cls, folder: Location, examples: Examples, topics: int, terms: int) -> tuple[Self, Vocabulary]:
        """Learn a vocabulary and apply it, unless an earlier run finished doing so in this folder."""
        if not (folder / _SUMMARY).exists():
            with progress.task("Finding words and pairs", 2 * len(examples)) as task:
                first_pass = (_with_passages(papers) for papers, _ in _with_progress(examples, task))
                vocabulary = Vocabulary.learn(first_pass, terms)
                _write_shards(folder, _with_progress(examples, task), vocabulary, topics)
        summary = load_arrays(folder / _SUMMARY)
        vocabulary = Vocabulary.from_arrays(summary)
        sizes = summary["sizes"]
        papers = int(sizes.sum())
        shards = cls(
            folder,
            len(sizes),
            papers,
            len(vocabulary),
            summary["entries"] / max(1, papers),
            summary["totals"],
        )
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

    def mean_views(self, terms: int) -> tuple[sparse.csr_array, np.ndarray]:
        """All papers at once, each as the unit mean of its views, with their dense targets."""
        window = self._read(range(self.count), terms)
        counts = from_rows(np.ones(window.views.shape), window.views, window.vectors.shape[0])
        return l2_normalise(counts @ window.vectors), window.targets.toarray()

    def _read(self, numbers: Sequence[int], terms: int) -> "_Window":
        vectors = []
        targets = []
        views = []
        offset = 0
        for number in numbers:
            stored = load_arrays(self.folder / f"{number}.safetensors")
            vectors.append(sparse_from(stored, "vectors.")[:, :terms])
            targets.append(sparse_from(stored, "targets."))
            views.append(offset + stored["views"])
            offset += vectors[-1].shape[0]
        return _Window(
            vectors=sparse.vstack(vectors, "csr"),
            targets=sparse.vstack(targets, "csr"),
            views=np.vstack(views),
        )


@dataclass(frozen=True)
class _Window:
    """Some shards in memory."""

    vectors: sparse.csr_array
    targets: sparse.csr_array
    views: np.ndarray  # papers × views: rows of `vectors`

    def batches(self, size: int, rng: np.random.Generator) -> Batches:
        count = self.targets.shape[0]
        rows = self.views[np.arange(count), rng.integers(_VIEWS, size=count)]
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
    entries = 0
    totals = np.zeros(topics)
    for number, (papers, targets) in enumerate(batches):
        texts, views = _views(papers)
        arrays = {"views": views}
        arrays |= sparse_arrays(vocabulary.vectors(texts), "vectors.")
        arrays |= sparse_arrays(with_values(targets, targets.data), "targets.")
        save_arrays(folder / f"{number}.safetensors", arrays)
        sizes.append(len(papers))
        entries += len(arrays["vectors.data"])
        totals += targets.sum(axis=0)
    summary = {
        **vocabulary.to_arrays(),
        "totals": totals,
        "entries": np.asarray(entries),
        "sizes": np.array(sizes, np.int64),
    }
    save_arrays(folder / _SUMMARY, summary)


def _with_passages(papers: Papers) -> Papers:
    """For counting terms: the passages that are learned from count as texts of their papers."""
    rows, texts = long_texts(papers)
    if not len(rows):
        return papers
    passages = split_passages(texts, most=_PASSAGES)
    offsets = np.searchsorted(rows[passages.row], np.arange(len(papers) + 1)).astype(np.int32)
    joined = pc.binary_join(pa.ListArray.from_arrays(offsets, passages.texts), " ")
    abstracts = papers.with_lead_as_abstract().abstracts
    return papers.replace(abstract=pc.binary_join_element_wise(abstracts, joined, " "))


def _views(papers: Papers) -> tuple[Papers, np.ndarray]:
    """The distinct views of these papers, and papers × views: their rows."""
    whole = papers.with_lead_as_abstract()
    parts = [whole]
    views = np.repeat(np.arange(len(papers), dtype=np.int32)[:, None], _VIEWS, axis=1)

    def add(texts: Papers) -> np.ndarray:
        first = sum(map(len, parts))
        parts.append(texts)
        return first + np.arange(len(texts))

    rows = np.flatnonzero(whole.has("keywords"))
    views[rows, _WITHOUT_KEYWORDS] = add(Papers.of(whole.table.select(["title", "abstract"]).take(rows)))[
        :, None
    ]
    rows = np.flatnonzero(whole.has("title") & whole.has("abstract"))
    views[rows, _TITLE_ALONE] = add(Papers.of(whole.table.select(["title"]).take(rows)))
    rows, texts = long_texts(papers)
    passages = split_passages(texts, most=_PASSAGES)
    number_in_text = np.arange(len(passages.row)) - np.searchsorted(passages.row, passages.row)
    views[rows[passages.row], _FIRST_PASSAGE + number_in_text] = add(as_abstracts(passages))
    return Papers.concat(parts), views
