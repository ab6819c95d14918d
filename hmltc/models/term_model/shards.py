"""Training papers turned into vectors once, and streamed from storage by every fit."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from hmltc.core.arrays import load_arrays, save_arrays, sparse_arrays, sparse_from
from hmltc.core.storage import Location
from hmltc.data.papers import Papers
from hmltc.features.csr import from_rows, with_values
from hmltc.features.passages import split_passages
from hmltc.features.terms import Terms
from hmltc.features.vocabulary import Vocabulary, distinct_terms, least_papers
from hmltc.features.weighting import l2_normalise
from hmltc.models.base import Examples, Training
from hmltc.models.counting import count_keys, group_count
from hmltc.models.minibatches import Shard, rows_with_dropout
from hmltc.models.preprocessing import choose_preprocessor
from hmltc.models.term_model.passages import as_abstracts, long_texts

FORMAT_VERSION = 4
SHARD_PAPERS = 2048
SPARK_PAPERS = 300_000  # Fewer are done before Spark would have started.
_WORDS_PER_PAPER = 150
_VOCABULARY = "vocabulary.safetensors"
_SUMMARY = "summary.json"
# Each time that a paper is drawn, it is seen in one of its views: whole, without its keywords, as its title alone,
# or as a passage of its full text. So the model uses all of a record, and depends on no part of it.
_VIEWS = 8
_WITHOUT_KEYWORDS = slice(4, 8)
_TITLE_ALONE = 7
_FIRST_PASSAGE = 2
_PASSAGES = 4


@dataclass(frozen=True)
class VectorShards:
    """A folder of vectors with their targets. Small enough to send to a worker."""

    shards: Sequence[Shard]
    terms: int
    topic_totals: np.ndarray  # the sum of each topic's targets

    @classmethod
    def write(
        cls, job: Training, folder: Location, examples: Examples, terms: int
    ) -> tuple[Self, Vocabulary]:
        """Learn a vocabulary and apply it, unless an earlier run finished doing so in this folder."""
        if not (folder / _SUMMARY).exists():
            preprocessor = choose_preprocessor(job, is_large=len(examples) >= SPARK_PAPERS)
            parts = examples.parts()
            groups = group_count(len(examples) * _WORDS_PER_PAPER)
            with preprocessor.tasks("Counting words and pairs") as tasks:
                counts = count_keys(tasks, parts, _term_keys, groups, least_papers(len(examples)), terms)
            vocabulary = Vocabulary.of_counts(*counts("terms"), len(examples))
            save_arrays(folder / _VOCABULARY, vocabulary.to_arrays())
            with preprocessor.tasks("Making vectors") as tasks:
                written = tasks.map(partial(_write_shards, folder), list(enumerate(parts)))
            totals = np.zeros(len(job.taxonomy))
            for _, own_totals in written:
                totals += own_totals
            shards = [shard for own_shards, _ in written for shard in own_shards]
            (folder / _SUMMARY).write_json({"shards": shards, "totals": totals.tolist()})
        summary = (folder / _SUMMARY).read_json()
        vocabulary = Vocabulary.from_arrays(load_arrays(folder / _VOCABULARY))
        shards_written = Shard.listed(folder, summary["shards"])
        return cls(shards_written, len(vocabulary), np.array(summary["totals"])), vocabulary

    @property
    def papers(self) -> int:
        return sum(shard.papers for shard in self.shards)

    @property
    def entries(self) -> int:
        return sum(shard.entries for shard in self.shards)

    def mean_views(self, terms: int) -> tuple[sparse.csr_array, np.ndarray]:
        """All papers at once, each as the unit mean of its views, with their dense targets."""
        held = HeldVectors.read(self.shards, terms)
        counts = from_rows(np.ones(held.views.shape), held.views, held.vectors.shape[0])
        return l2_normalise(counts @ held.vectors), held.targets.toarray()


@dataclass(frozen=True)
class HeldVectors:
    """Some shards in memory."""

    vectors: sparse.csr_array
    targets: sparse.csr_array
    views: np.ndarray  # papers × views: rows of `vectors`

    @classmethod
    def read(cls, shards: Sequence[Shard], terms: int) -> Self:
        """With only the first so many terms."""
        vectors = []
        targets = []
        views = []
        offset = 0
        for shard in shards:
            stored = load_arrays(shard.file)
            whole = sparse_from(stored, "vectors.")
            vectors.append(whole if terms == whole.shape[1] else whole[:, :terms])
            targets.append(sparse_from(stored, "targets."))
            views.append(offset + stored["views"])
            offset += whole.shape[0]
        return cls(sparse.vstack(vectors, "csr"), sparse.vstack(targets, "csr"), np.vstack(views))

    def batch(
        self, dropout: float, papers: np.ndarray, rng: np.random.Generator
    ) -> tuple[sparse.csr_array, np.ndarray]:
        """A view of each paper, and its dense targets. Inverted dropout leaves serving nothing to correct."""
        rows = self.views[papers, rng.integers(_VIEWS, size=len(papers))]
        vectors = rows_with_dropout(self.vectors, rows, dropout, rng)
        vectors.data /= np.float32(1 - dropout)
        return vectors, self.targets[papers].toarray()


def _term_keys(part: Examples) -> Iterator[tuple[str, np.ndarray]]:
    for papers, _ in part.examples(SHARD_PAPERS):
        yield "terms", distinct_terms(_with_passages(papers))


def _write_shards(
    folder: Location, numbered: tuple[int, Examples]
) -> tuple[list[tuple[str, int, int]], np.ndarray | float]:
    """The shards, and the sum of each topic's targets. A task that runs twice writes the same files."""
    part_number, part = numbered
    vocabulary = Vocabulary.from_arrays(load_arrays(folder / _VOCABULARY))
    shards = []
    totals = 0.0
    for number, (papers, targets) in enumerate(part.examples(SHARD_PAPERS)):
        texts, views = _views(papers)
        vectors = vocabulary.unsorted_vectors(Terms.of(texts, vocabulary.tokeniser))
        arrays = {"views": views}
        arrays |= sparse_arrays(vectors, "vectors.")
        arrays |= sparse_arrays(with_values(targets, targets.data), "targets.")
        name = f"{part_number}-{number}.safetensors"
        save_arrays(folder / name, arrays)
        shards.append((name, len(papers), vectors.nnz))
        totals += targets.sum(axis=0, dtype=np.float64)
    return shards, totals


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
