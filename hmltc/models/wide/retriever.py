"""All sources together: from papers to their candidate topics, each with a row of features."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse
from scipy.special import logit

from hmltc.core.storage import Location
from hmltc.data.papers import Papers
from hmltc.features.analysis import Analyser
from hmltc.features.csr import row_maxima, row_sums, with_values
from hmltc.features.mapped import load_mapped, save_mapped
from hmltc.features.stem_vectors import Batch, TermIndex
from hmltc.features.topk import sorted_top_k, top_k
from hmltc.models.wide.ranker import Ranker
from hmltc.models.wide.sources.base import (
    TOP_CANDIDATES,
    Candidates,
    CandidateSource,
    SearchResult,
    add_up,
    log_scale,
    top_candidates,
)
from hmltc.models.wide.sources.table import SOURCES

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


class Proposed(NamedTuple):
    batch: Batch
    results: list[SearchResult]  # of each source
    pairs: sparse.csr_array  # papers × topics: all that any of them proposed, with unsorted indices


@dataclass(frozen=True)
class Shortlist:
    """A cheap first ranker, which spares the sources from describing most candidates."""

    ranker: Ranker  # over `Retriever.quick_features`
    size: np.ndarray  # one number: how many candidates a paper keeps


@dataclass(frozen=True)
class Retriever:
    analyser: Analyser
    statistics: Statistics
    sources: Mapping[str, CandidateSource]
    shortlist: Shortlist | None = None

    @property
    def topics(self) -> int:
        return len(self.statistics.papers_per_topic)

    @property
    def feature_names(self) -> list[str]:
        names = list(_OWN_FEATURES)
        for name, source in self.sources.items():
            names += [f"{name}.{feature}" for feature in source.features]
        return names if self.shortlist is None else [*names, "first_ranker"]

    def read(self, papers: Papers, sentences: np.ndarray | None = None) -> Batch:
        return Batch(self.analyser.papers(papers), self.statistics.terms, papers, sentences)

    def propose(self, papers: Papers, sentences: np.ndarray | None = None) -> Proposed:
        """`sentences` are the papers' vectors, if there is a pretrained source."""
        batch = self.read(papers, sentences)
        results: list[SearchResult] = []
        for source in self.sources.values():
            results.append(source.search(batch, tuple(results)))
        pairs = add_up([result.proposals for result in results])
        return Proposed(batch, results, pairs)

    def quick_features(self, proposed: Proposed) -> np.ndarray:
        """A row for each candidate, from what the searches have worked out already."""
        candidates = Candidates(proposed.pairs, top=sparse.csr_array(proposed.pairs.shape))
        columns = [log_scale(self.statistics.papers_per_topic[candidates.topic], 1)]
        for result in proposed.results:
            if result.quick_scores is None:
                scores = log_scale(candidates.values_in(result.proposals), 0.01)
            else:
                scores = result.quick_scores(candidates)
            columns += [scores, row_maxima(candidates.pairs, scores)[candidates.paper]]
        return np.stack(columns, dtype=np.float32).T

    def retrieve(self, papers: Papers, sentences: np.ndarray | None = None) -> Retrieved:
        proposed = self.propose(papers, sentences)
        batch, results, pairs = proposed
        if self.shortlist is None:
            candidates = Candidates(pairs.sorted_indices(), top_candidates(results, pairs.shape))
        else:
            probabilities = self.shortlist.ranker.probabilities(
                self.quick_features(proposed), np.diff(pairs.indptr)
            )
            pairs = sorted_top_k(with_values(pairs, probabilities), int(self.shortlist.size[0]))
            candidates = Candidates(pairs, top_k(pairs, TOP_CANDIDATES))

        columns = np.empty((len(self.feature_names), candidates.pairs.nnz), np.float32)
        if candidates.pairs.nnz:
            described = self._own_features(batch, candidates)
            for result in results:
                described += result.describe(candidates)
            if self.shortlist is not None:
                described.append(logit(candidates.pairs.data.clip(1e-5, 0.999)))
            np.stack(described, out=columns)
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
            log_scale(examples, 1),
            examples > 0,
            log_scale(candidates.top_score, 0.02),
            row_maxima(top, top.data)[paper],
            np.log1p(row_sums(top, top.data))[paper],
            np.log1p(lengths[:, 0])[paper],
            np.log1p(lengths[:, 1])[paper],
            stop_words[paper],
        ]

    def save(self, folder: Location) -> None:
        stored = {
            "analyser": asdict(self.analyser),
            "sources": list(self.sources),
            "shortlist": self.shortlist is not None,
        }
        (folder / "retriever.json").write_json(stored)
        save_mapped(folder / "statistics", self.statistics)
        for name, source in self.sources.items():
            save_mapped(folder / name, source)
        if self.shortlist is not None:
            save_mapped(folder / "shortlist", self.shortlist)

    @classmethod
    def load(cls, folder: Location) -> Self:
        stored = (folder / "retriever.json").read_json()
        return cls(
            Analyser(**stored["analyser"]),
            load_mapped(folder / "statistics", Statistics),
            {name: load_mapped(folder / name, SOURCES[name]) for name in stored["sources"]},
            load_mapped(folder / "shortlist", Shortlist) if stored.get("shortlist") else None,
        )
