"""A HierCon model, served from plain arrays. Equations are those of Li et al. 2019."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
from scipy import sparse
from scipy.special import softmax

from hmltc.core.arrays import load_versioned, save_versioned
from hmltc.core.storage import Location
from hmltc.data.papers import Papers
from hmltc.features.concepts.mined_concepts import Concepts
from hmltc.models.hiercon.attention import AUTHORS_GROUPS, ConceptCandidates
from hmltc.models.hiercon.pooling import BIN_WIDTH, BINS, Pooling, bin_weights
from hmltc.models.seeds.stored_seeds import Seeds, with_descendants
from hmltc.scoring.explanations.contributions import Contributions
from hmltc.scoring.explanations.terms import concept_contributions

FORMAT_VERSION = 2
_FILE = "hiercon.safetensors"
CACHED_CELLS = 16_000_000
_BACKGROUND_CONCEPTS = 8000

_SHARPNESS = 36.0  # logits per unit of cosine, at which the top probability is roughly calibrated


@dataclass(frozen=True)
class HierConParameters:
    """The few numbers that HierCon learns (Eq. 4, 6 and 13)."""

    validity: np.ndarray  # W_0 of Eq. 4: log of the length, then the concept's own features
    importance: np.ndarray  # W_1 of Eq. 6: position, log of the length, in the title, log of IDF, quality
    steps: np.ndarray  # ω' of Eq. 13

    @classmethod
    def initial(cls, concepts: Concepts) -> Self:
        """The model for no examples. Evenly rising bin weights make relevance a multiple of mean cosine."""
        validity = np.zeros(1 + concepts.features.shape[1], np.float32)
        validity[0] = 2  # The longest candidate of a super-concept wins.
        importance = np.array([-0.3, 0.7, 0.7, 1.3, 0.7], np.float32)
        steps = np.full(BINS, BIN_WIDTH * _SHARPNESS, np.float32)
        return cls(validity, importance, steps)


@dataclass(frozen=True)
class HierConScorer:
    """Scores are 0 for a paper with no known concept."""

    kind: ClassVar[str] = "hiercon"
    is_fast: ClassVar[bool] = True

    seeds: Seeds
    embeddings: np.ndarray
    parameters: HierConParameters
    background: np.ndarray  # topics × bins: an average paper's histogram, which is subtracted
    gains: np.ndarray  # a factor on each topic's relevance
    bias: np.ndarray  # added to each topic's relevance, whatever the paper
    groups: int  # how many of a paper's super-concepts are read

    @classmethod
    def of(
        cls,
        seeds: Seeds,
        embeddings: np.ndarray,
        parameters: HierConParameters,
        groups: int,
        *,
        centred: bool,
    ) -> Self:
        topics = len(seeds.taxonomy)
        background = _background(seeds, embeddings) if centred else np.zeros((topics, BINS), np.float32)
        gains = np.ones(topics, np.float32)
        bias = np.zeros(topics, np.float32)
        return cls(seeds, embeddings, parameters, background, gains, bias, groups)

    def with_seeds(self, seeds: Seeds, *, centred: bool) -> Self:
        """The gains and biases start anew, since they suit only the seeds that they were fitted with."""
        return self.of(seeds, self.embeddings, self.parameters, self.groups, centred=centred)

    @property
    def concepts(self) -> Concepts:
        return self.seeds.concepts

    def equalise_spread(self, sample: Papers) -> Self:
        """Halve, on a log scale, the differences in how widely the topics' logits vary over these papers."""
        logits = self.logits(self.attention(sample))
        log_spread = np.log(logits.std(axis=0) + 1e-3)
        gains = np.exp((np.median(log_spread) - log_spread) / 2).clip(0.5, 2)
        return replace(self, gains=(self.gains * gains).astype(np.float32))

    def score(self, papers: Papers) -> np.ndarray:
        """The classifier ranks topics by their own probabilities, of which the greatest answers Eq. 3."""
        attention = self.attention(papers)
        probabilities = softmax(self.logits(attention) + self.bias, axis=1)
        probabilities[np.diff(attention.indptr) == 0] = 0
        return with_descendants(probabilities, self.seeds.taxonomy)

    def attention(self, papers: Papers) -> sparse.csr_array:
        """Papers × concepts (Eq. 8)."""
        candidates = ConceptCandidates.of(papers, self.concepts, self.groups)
        return candidates.attend(self.parameters.validity, self.parameters.importance, len(self.concepts))

    def relevance(self, concepts: np.ndarray) -> np.ndarray:
        """Concepts × topics. Times its attention, a row is that concept's exact part in a paper's logits."""
        weights = bin_weights(self.parameters.steps)
        return (self._pooling.relevance(concepts, weights) - self.background @ weights) * self.gains

    def logits(self, attention: sparse.csr_array) -> np.ndarray:
        """Papers × topics (Eq. 10), without the bias."""
        cache = self._cache
        used = np.unique(attention.indices)
        missing = used[cache.is_missing[used]]
        cache.rows[cache.slots[missing]] = self.relevance(missing)
        cache.is_missing[missing] = False
        logits = attention[:, cache.concepts] @ cache.rows

        # Rarer concepts are worked out anew, in blocks no larger than the cache.
        rare = used[cache.slots[used] < 0]
        block_size = len(cache.concepts)
        for first in range(0, len(rare), block_size):
            block = rare[first : first + block_size]
            logits += attention[:, block] @ self.relevance(block)
        return logits

    def contributions(self, papers: Papers, topics: Sequence[np.ndarray]) -> Iterator[Contributions]:
        """Exact parts of the logit's lead over the mean of all topics', which is all that the softmax sees."""
        return concept_contributions(self.seeds, self.attention(papers), self.leads, papers, topics)

    def leads(self, concepts: np.ndarray) -> np.ndarray:
        """Concepts × topics: relevance, less the concept's mean relevance."""
        ones = np.ones(len(concepts), np.float32)
        indptr = np.arange(len(concepts) + 1)
        one_hot = sparse.csr_array((ones, concepts, indptr), shape=(len(concepts), len(self.concepts)))
        relevance = self.logits(one_hot)  # rather than `relevance`, to use the cache
        return relevance - relevance.mean(axis=1, keepdims=True)

    @cached_property
    def _pooling(self) -> Pooling:
        return Pooling(self.seeds.taxonomy, self.embeddings, self.seeds.weights)

    @cached_property
    def _cache(self) -> "_RelevanceCache":
        return _RelevanceCache(self.concepts.papers, len(self.seeds.taxonomy))

    def save(self, folder: Location) -> None:
        self.seeds.save(folder)
        arrays = {
            "embeddings": self.embeddings,
            "background": self.background,
            "gains": self.gains,
            "bias": self.bias,
            "groups": np.array([self.groups]),
        }
        save_versioned(folder / _FILE, FORMAT_VERSION, arrays | vars(self.parameters))

    @classmethod
    def load(cls, folder: Location) -> Self:
        arrays = load_versioned(folder / _FILE, FORMAT_VERSION)
        parameters = HierConParameters(arrays["validity"], arrays["importance"], arrays["steps"])
        gains = arrays["gains"]
        # Format 1 has neither of these.
        bias = arrays.get("bias", np.zeros_like(gains))
        groups = arrays["groups"].item() if "groups" in arrays else AUTHORS_GROUPS
        return cls(
            Seeds.load(folder), arrays["embeddings"], parameters, arrays["background"], gains, bias, groups
        )


def _background(seeds: Seeds, embeddings: np.ndarray) -> np.ndarray:
    """Topics × bins: the histogram of an average paper, estimated from the commonest concepts."""
    concepts = seeds.concepts
    common = np.argsort(concepts.papers, kind="stable")[-_BACKGROUND_CONCEPTS:]
    # Attention favours rare concepts, so frequency alone would overstate the common ones.
    attention = (concepts.papers * np.maximum(concepts.idf, 0.1) ** 2)[common]
    pooling = Pooling(seeds.taxonomy, embeddings, seeds.weights)
    return pooling.mean_histograms(common, attention / attention.sum())


class _RelevanceCache:
    """Bounded room for the relevance of the commonest concepts, each worked out when it is first met."""

    def __init__(self, papers_per_concept: np.ndarray, topics: int) -> None:
        commonest_first = np.argsort(papers_per_concept, kind="stable")[::-1]
        self.concepts = commonest_first[: max(1, CACHED_CELLS // topics)]
        self.rows = np.zeros((len(self.concepts), topics), np.float32)
        self.slots = np.full(len(papers_per_concept), -1)  # each concept's row, or -1
        self.slots[self.concepts] = np.arange(len(self.concepts))
        self.is_missing = self.slots >= 0  # whether it has a row that is not filled yet
