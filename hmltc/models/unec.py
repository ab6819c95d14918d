"""UNEC (Li, Zha, Su and Yan, SDM 2018), with personalised PageRank as in HierCon's section VI."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import ClassVar, Self

import numpy as np
from pydantic import Field
from scipy import sparse

from hmltc.core.arrays import fingerprint_arrays, load_versioned, save_versioned, sparse_arrays, sparse_from
from hmltc.core.storage import Location
from hmltc.data.papers import Papers
from hmltc.features.concepts.mined_concepts import Concepts
from hmltc.features.topk import top_k
from hmltc.features.weighting import l1_normalise
from hmltc.models.base import Fitted, Training
from hmltc.models.costs import BASE_MEMORY, CorpusSize, Cost
from hmltc.models.plan import Fit, FitContext
from hmltc.models.seeds.seeds_recipe import SeededRecipe, fitted_on_seeds
from hmltc.models.seeds.stored_seeds import Seeds, with_descendants
from hmltc.scoring.explanations.contributions import Contributions
from hmltc.scoring.explanations.terms import concept_contributions

FORMAT_VERSION = 1
_FILE = "unec.safetensors"
_BLOCK_CELLS = 4_000_000
_MAX_RANKS = 10_000_000
_TOLERANCE = 1e-3
_SHARPNESS = 1.5  # A topic's probability goes by this power of its relevance.

_SECONDS_PER_COSINE = 3e-9
_SECONDS_PER_LINK = 0.1e-9  # for each topic, at each step of the walk


@dataclass(frozen=True)
class UnecScorer:
    """A topic's score grows with the TF-IDF-weighted sum of the ranks that it gives the paper's concepts."""

    kind: ClassVar[str] = "unec"
    is_fast: ClassVar[bool] = True

    seeds: Seeds
    ranks: sparse.csr_array  # concepts × topics

    def score(self, papers: Papers) -> np.ndarray:
        sums = (self._tf_idf(papers) @ self.ranks).tocsr()
        relevance = l1_normalise(sums)
        probabilities = l1_normalise(relevance.power(_SHARPNESS))
        return with_descendants(probabilities.toarray(), self.seeds.taxonomy)

    def contributions(self, papers: Papers, topics: Sequence[np.ndarray]) -> Iterator[Contributions]:
        """Exact parts of the topic's sum of ranks."""
        return concept_contributions(self.seeds, self._tf_idf(papers), self._dense_ranks, papers, topics)

    def _dense_ranks(self, concepts: np.ndarray) -> np.ndarray:
        return self.ranks[concepts].toarray()

    def _tf_idf(self, papers: Papers) -> sparse.csr_array:
        """Raw counts times IDF, as UNEC has it, where `weighting.tfidf` takes their logarithm."""
        concepts = self.seeds.concepts
        counts = concepts.matcher.match(papers).counts(len(papers), len(concepts))
        return (counts @ sparse.diags_array(concepts.idf.astype(float))).tocsr()

    def save(self, folder: Location) -> None:
        self.seeds.save(folder)
        save_versioned(folder / _FILE, FORMAT_VERSION, sparse_arrays(self.ranks))

    @classmethod
    def load(cls, folder: Location) -> Self:
        return cls(Seeds.load(folder), _read_ranks(folder))


class UnecRecipe(SeededRecipe):
    """Spreads each topic's seed concepts over a graph of similar concepts. It uses no labels."""

    name: ClassVar[str] = "unec"
    needs_torch: ClassVar[bool] = False

    dimensions: int = Field(50, ge=2)
    neighbours: int = Field(100, ge=1)
    min_cosine: float = Field(0.6, gt=0, le=1)
    damping: float = Field(0.85, gt=0, le=0.99)

    def estimate(self, size: CorpusSize) -> Cost:
        links = size.concepts * self.neighbours
        steps = math.log(_TOLERANCE) / math.log(self.damping)
        seconds = size.concepts**2 * _SECONDS_PER_COSINE + links * steps * size.topics * _SECONDS_PER_LINK
        return Cost(seconds, BASE_MEMORY + 24 * links)

    def fit(self, job: Training) -> Fitted:
        seeds = self.find_seeds(job.taxonomy, Concepts.open(job.concepts()))
        embeddings = seeds.concepts.embeddings(dimensions=self.dimensions)
        data = fingerprint_arrays([embeddings, *sparse_arrays(seeds.weights).values()])
        work = partial(self._rank_on_worker, embeddings, seeds.weights)
        inputs = [FORMAT_VERSION, data, self.model_dump()]
        done = job.run([Fit(self.name, work, inputs, needs_torch=False)])
        scorer = UnecScorer(seeds, _read_ranks(done[self.name].folder))
        return fitted_on_seeds(scorer, seeds, job.corpus.labelled())

    def _rank_on_worker(
        self, embeddings: np.ndarray, seeds: sparse.csr_array, context: FitContext
    ) -> dict[str, float]:
        graph = link_concepts(embeddings, self.neighbours, self.min_cosine)
        topics = seeds.shape[0]
        ranks_per_topic = max(1, _MAX_RANKS // topics)
        step = max(1, _BLOCK_CELLS // len(embeddings))
        blocks = []
        for first in range(0, topics, step):
            ranks = page_ranks(graph, seeds[first : first + step].toarray(), self.damping)
            blocks.append(top_k(sparse.csr_array(ranks), ranks_per_topic))
            context.report(min(1, (first + step) / topics))
        by_concept = sparse.vstack(blocks).T.tocsr()
        save_versioned(context.out / _FILE, FORMAT_VERSION, sparse_arrays(by_concept))
        return {"links": graph.nnz}


def _read_ranks(folder: Location) -> sparse.csr_array:
    return sparse_from(load_versioned(folder / _FILE, FORMAT_VERSION))


def link_concepts(embeddings: np.ndarray, neighbours: int, min_cosine: float) -> sparse.csr_array:
    """Row `c` holds the cosines of the concepts nearest to `c`.

    Few concepts reach `min_cosine`, so filtering by it first is quicker than `knn.nearest_rows`.
    """
    step = max(1, _BLOCK_CELLS // len(embeddings))
    blocks = []
    for first in range(0, len(embeddings), step):
        cosines = embeddings[first : first + step] @ embeddings.T
        np.fill_diagonal(cosines[:, first:], 0)
        cells = np.flatnonzero(cosines >= min_cosine)
        rows, columns = np.divmod(cells, len(embeddings))
        near = sparse.csr_array((cosines.take(cells), (rows, columns)), shape=cosines.shape)
        blocks.append(top_k(near, neighbours))
    return sparse.vstack(blocks, format="csr")


def page_ranks(graph: sparse.csr_array, seeds: np.ndarray, damping: float) -> np.ndarray:
    """Topics × concepts, by power iteration. A walk restarts at the topic's seeds at random, or at a dead end."""
    transitions = (damping * l1_normalise(graph).T).tocsr().astype(np.float32)
    visits = np.ascontiguousarray(seeds.T)
    ranks = visits.copy()
    while visits.sum(axis=0).max() > _TOLERANCE:
        visits = transitions @ visits
        ranks += visits
    return (ranks / np.maximum(ranks.sum(axis=0), 1e-30)).T
