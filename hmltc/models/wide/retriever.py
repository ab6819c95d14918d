"""All sources together: from papers to their candidate topics, each with a row of features."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from hmltc.core.storage import Location
from hmltc.data.papers import Papers
from hmltc.features.analysis import Analyser
from hmltc.features.csr import from_entries, row_maxima, row_numbers, row_sums
from hmltc.features.stem_vectors import Batch, TermIndex
from hmltc.features.topk import top_k
from hmltc.models.wide.mapped import load_mapped, save_mapped
from hmltc.models.wide.sources.base import Candidates, CandidateSource, SearchResult, log_scale
from hmltc.models.wide.sources.table import SOURCES

_TOP_CANDIDATES = 12
_OWN_FEATURES = (
    "examples",
    "has_examples",
    "top_score",
    "best_top_score",
    "total_top_score",
    "title_length",
    "abstract_length",
    "stop_words",
)


class Retrieved(NamedTuple):
    pairs: sparse.csr_array  # papers × topics, with sorted indices
    features: np.ndarray  # a float32 row for each entry of `pairs`


@dataclass(frozen=True)
class Statistics:
    """What the training papers say of terms and topics."""

    terms: TermIndex
    papers_per_topic: np.ndarray


@dataclass(frozen=True)
class Retriever:
    analyser: Analyser
    statistics: Statistics
    sources: Mapping[str, CandidateSource]

    @property
    def topics(self) -> int:
        return len(self.statistics.papers_per_topic)

    @property
    def feature_names(self) -> list[str]:
        of_sources = (
            f"{name}.{feature}" for name, source in self.sources.items() for feature in source.features
        )
        return [*_OWN_FEATURES, *of_sources]

    def read(self, papers: Papers, sentences: np.ndarray | None = None) -> Batch:
        return Batch(self.analyser.papers(papers), self.statistics.terms, sentences)

    def retrieve(self, papers: Papers, sentences: np.ndarray | None = None) -> Retrieved:
        """`sentences` are the papers' vectors, if there is a pretrained source."""
        batch = self.read(papers, sentences)
        probabilities = sparse.csr_array((len(papers), self.topics), dtype=np.float32)
        top = probabilities
        results: list[SearchResult] = []
        for source in self.sources.values():
            results.append(source.search(batch, top))
            if results[-1].probabilities is not None:
                probabilities = _sum([probabilities, results[-1].probabilities])
                top = top_k(probabilities, _TOP_CANDIDATES)

        candidates = Candidates(_sum([result.proposals for result in results]), top)
        columns = np.empty((len(self.feature_names), candidates.pairs.nnz), np.float32)
        if candidates.pairs.nnz:
            described = [column for result in results for column in result.describe(candidates)]
            np.stack([*self._own_features(batch, candidates), *described], out=columns)
        return Retrieved(candidates.pairs, columns.T)

    def _own_features(self, batch: Batch, candidates: Candidates) -> list[np.ndarray]:
        paper = candidates.paper
        top = candidates.top
        examples = self.statistics.papers_per_topic[candidates.topic]
        lengths = np.diff(batch.words.starts).reshape(-1, 2)
        content_words = np.diff(batch.words.counts.indptr[::2])
        # Where only some languages' stop words are known, their share also hints at the paper's language.
        stop_words = 1 - content_words / np.maximum(lengths.sum(axis=1), 1)
        return [
            np.log1p(examples),
            examples > 0,
            log_scale(candidates.top_score, 0.02),
            row_maxima(top, top.data)[paper],
            np.log1p(row_sums(top, top.data))[paper],
            np.log1p(lengths[:, 0])[paper],
            np.log1p(lengths[:, 1])[paper],
            stop_words[paper],
        ]

    def save(self, folder: Location) -> None:
        (folder / "retriever.json").write_json(
            {"analyser": asdict(self.analyser), "sources": list(self.sources)}
        )
        save_mapped(folder / "statistics", self.statistics)
        for name, source in self.sources.items():
            save_mapped(folder / name, source)

    @classmethod
    def load(cls, folder: Location) -> Self:
        stored = (folder / "retriever.json").read_json()
        sources = {name: load_mapped(folder / name, SOURCES[name]) for name in stored["sources"]}
        return cls(Analyser(**stored["analyser"]), load_mapped(folder / "statistics", Statistics), sources)


def _sum(matrices: list[sparse.csr_array]) -> sparse.csr_array:
    """With sorted indices. SciPy's own sum of unsorted matrices takes time for every topic."""
    cells = np.concatenate([row_numbers(rows).astype(np.int64) << 32 | rows.indices for rows in matrices])
    distinct, cell = np.unique(cells, return_inverse=True)
    sums = np.bincount(cell, np.concatenate([rows.data for rows in matrices]), len(distinct))
    papers, topics = matrices[0].shape
    starts = np.searchsorted(distinct >> 32, np.arange(papers + 1))
    return from_entries(sums, distinct & 0xFFFFFFFF, starts, topics)
