"""`fast` with mined concepts as further inputs: each concept in a paper adds a token that names its cluster."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import Field
from scipy import sparse

from hmltc.core.arrays import fingerprint_arrays, load_versioned, save_versioned
from hmltc.core.errors import InputError
from hmltc.core.folders import fingerprint
from hmltc.core.storage import Location
from hmltc.data.papers import Papers
from hmltc.features.concepts.mined_concepts import Concepts
from hmltc.models.base import Examples, Fitted, Training
from hmltc.models.fast.fast_recipe import FastRecipe
from hmltc.models.term_model.scorer import FastScorer
from hmltc.scoring.explanations.contributions import Contributions
from hmltc.scoring.explanations.terms import on_concepts

FORMAT_VERSION = 1
_FILE = "groups.safetensors"
_CLUSTERED_DIMENSIONS = 100
_MIN_MEAN_CLUSTER_SIZE = 4


@dataclass(frozen=True)
class ConceptClusters:
    concepts: Concepts
    cluster_of: np.ndarray  # each concept's cluster

    @classmethod
    def find(cls, concepts: Concepts, max_clusters: int, seed: int) -> Self:
        """K-means on the concepts' embeddings."""
        from sklearn.cluster import MiniBatchKMeans  # Serving does not need scikit-learn.

        if not len(concepts):
            raise InputError("No concept was mined from this corpus. Use the recipe fast.")
        count = max(1, min(max_clusters, len(concepts) // _MIN_MEAN_CLUSTER_SIZE))
        k_means = MiniBatchKMeans(count, random_state=seed)
        return cls(concepts, k_means.fit_predict(concepts.embeddings(_CLUSTERED_DIMENSIONS)))

    def added_to(self, papers: Papers) -> Papers:
        """Append a token such as `concept12x` to the abstract for each occurrence of a concept."""
        papers = papers.with_lead_as_abstract()
        found = self.concepts.matcher.match(papers)
        clusters = pa.array(self.cluster_of[found.concept]).cast(pa.string())
        tokens = pc.binary_join_element_wise("concept", clusters, "x", "")
        offsets = np.searchsorted(found.paper, np.arange(len(papers) + 1)).astype(np.int32)
        suffixes = pc.binary_join(pa.ListArray.from_arrays(offsets, tokens), " ")
        return papers.replace(abstract=pc.binary_join_element_wise(papers.abstracts, suffixes, " "))


@dataclass(frozen=True)
class _ExamplesWithClusters:
    plain: Examples
    clusters: ConceptClusters

    def __len__(self) -> int:
        return len(self.plain)

    @property
    def fingerprint(self) -> str:
        arrays = fingerprint_arrays([self.clusters.cluster_of, self.clusters.concepts.vectors])
        return fingerprint(self.plain.fingerprint, arrays)

    def parts(self) -> list[Self]:
        return [replace(self, plain=part) for part in self.plain.parts()]

    def examples(self, size: int) -> Iterator[tuple[Papers, sparse.csr_array]]:
        for papers, targets in self.plain.examples(size):
            yield self.clusters.added_to(papers), targets


@dataclass(frozen=True)
class FastConceptsScorer:
    kind: ClassVar[str] = "fast-concepts"
    is_fast: ClassVar[bool] = True

    fast: FastScorer
    clusters: ConceptClusters

    def score(self, papers: Papers) -> np.ndarray:
        return self.fast.score(self.clusters.added_to(papers))

    @property
    def fields(self) -> tuple[str, ...]:
        return self.fast.fields

    @property
    def tokeniser(self) -> int:
        return self.fast.vocabulary.tokeniser

    def contributions(self, papers: Papers, topics: Sequence[np.ndarray]) -> Iterator[Contributions]:
        """Those of `fast`, with the weight of each added token moved to the concept that added it."""
        by_token = self.fast.contributions(self.clusters.added_to(papers), topics)
        return on_concepts(by_token, papers, self.clusters.concepts.matcher.match(papers), self.tokeniser)

    def save(self, folder: Location) -> None:
        self.fast.save(folder)
        self.clusters.concepts.save(folder)
        save_versioned(folder / _FILE, FORMAT_VERSION, {"groups": self.clusters.cluster_of})

    @classmethod
    def load(cls, folder: Location) -> Self:
        cluster_of = load_versioned(folder / _FILE, FORMAT_VERSION)["groups"]
        return cls(FastScorer.load(folder), ConceptClusters(Concepts.load(folder), cluster_of))


class FastConceptsRecipe(FastRecipe):
    """Trades some of the speed of `fast` for accuracy."""

    name: ClassVar[str] = "fast-concepts"

    groups: int = Field(1000, ge=1, le=100_000)

    @property
    def needs_concepts(self) -> bool:
        return True

    def fit(self, job: Training) -> Fitted:
        clusters = ConceptClusters.find(Concepts.open(job.concepts()), self.groups, self.seed)
        train = job.corpus.labelled("train")
        dev = job.corpus.labelled("dev")
        scorer, details = self.learn(
            job, _ExamplesWithClusters(train, clusters), _ExamplesWithClusters(dev, clusters)
        )
        return Fitted(FastConceptsScorer(scorer, clusters), train, dev, details=details)
