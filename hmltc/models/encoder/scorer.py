"""A trained `encoder` model. Its folder holds the encoder too, so it needs no network."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import ClassVar, NamedTuple, Self

import numpy as np
from scipy import sparse
from scipy.special import expit

from hmltc.core.arrays import load_arrays, save_arrays
from hmltc.core.storage import Location
from hmltc.core.versioning import check_format_version
from hmltc.data.papers import Papers
from hmltc.features.knn import neighbours_by_topic
from hmltc.models.blending import mean_of_logits
from hmltc.models.encoder.neighbours import StoredPapers
from hmltc.models.sentences.encoder import paper_texts
from hmltc.models.sentences.vectors import SentenceVectors
from hmltc.models.term_model.scorer import FastScorer
from hmltc.scoring.explanations.contributions import Contributions
from hmltc.scoring.explanations.reasons import Reason, merge_reasons, neighbour_reasons

FORMAT_VERSION = 1
_BLEND = "blend.json"

WEIGHTS = "head.safetensors"


@dataclass(frozen=True)
class DenseHead:
    """A network of one hidden layer, from the encoder's vectors to the topics."""

    hidden: np.ndarray  # the encoder's width × its own
    hidden_bias: np.ndarray
    output: np.ndarray  # its own width × topics
    bias: np.ndarray

    def probabilities(self, vectors: np.ndarray) -> np.ndarray:
        inputs = vectors @ self.hidden + self.hidden_bias
        return expit((inputs * expit(inputs)) @ self.output + self.bias)  # SiLU between the layers


@dataclass(frozen=True)
class Blend:
    """The weights of the three parts' logits, and how much more a nearer neighbour counts."""

    fast: float
    head: float
    neighbours: float
    sharpness: float

    @property
    def weights(self) -> list[float]:
        return [self.fast, self.head, self.neighbours]


class PartOutputs(NamedTuple):
    """What the parts make of some papers, before they are blended."""

    fast: np.ndarray
    head: np.ndarray
    nearest: sparse.csr_array


@dataclass(frozen=True)
class EncoderScorer:
    kind: ClassVar[str] = "encoder"

    vectors: SentenceVectors
    fast: FastScorer
    head: DenseHead
    stored: StoredPapers
    blend: Blend

    def score(self, papers: Papers) -> np.ndarray:
        return self.score_encoded(papers, self.encode(papers))

    def encode(self, papers: Papers) -> np.ndarray:
        return self.vectors.for_scoring(paper_texts(papers))

    def score_encoded(self, papers: Papers, vectors: np.ndarray) -> np.ndarray:
        scores = self.part_scores(self.part_outputs(papers, vectors), self.blend.sharpness)
        return (mean_of_logits(scores, self.blend.weights) * self.fast.trained).astype(np.float32)

    def part_outputs(self, papers: Papers, vectors: np.ndarray) -> PartOutputs:
        nearest = self.stored.nearest(vectors, self.fast.vocabulary.vectors(papers))
        return PartOutputs(self.fast.score(papers), self.head.probabilities(vectors), nearest)

    def part_scores(self, outputs: PartOutputs, sharpness: float) -> list[np.ndarray]:
        """In the order of `Blend.weights`."""
        return [outputs.fast, outputs.head, self.stored.probabilities(outputs.nearest, sharpness)]

    @property
    def fields(self) -> tuple[str, ...]:
        return self.fast.fields

    @property
    def tokeniser(self) -> int:
        return self.fast.vocabulary.tokeniser

    def contributions(self, papers: Papers, topics: Sequence[np.ndarray]) -> Iterator[Contributions]:
        """Those of `fast`. Occlusion would run the encoder some sixty times for each paper."""
        return self.fast.contributions(papers, topics)

    def reasons(self, papers: Papers, topics: Sequence[np.ndarray]) -> Iterator[list[Reason]]:
        nearest = self.stored.nearest(self.encode(papers), self.fast.vocabulary.vectors(papers))
        for paper, (columns, of_fast) in enumerate(
            zip(topics, self.fast.reasons(papers, topics), strict=True)
        ):
            by_topic = neighbours_by_topic(nearest, self.stored.targets, paper, columns)
            pairs = zip(neighbour_reasons(self.stored.ids, by_topic), of_fast, strict=True)
            yield [merge_reasons(pair) for pair in pairs]

    def save(self, folder: Location) -> None:
        self.vectors.save(folder / "encoder")
        self.fast.save(folder)
        save_arrays(folder / WEIGHTS, asdict(self.head))
        self.stored.save(folder)
        (folder / _BLEND).write_json({"format_version": FORMAT_VERSION, **asdict(self.blend)})

    @classmethod
    def load(cls, folder: Location) -> Self:
        blend = (folder / _BLEND).read_json()
        check_format_version(folder, blend.pop("format_version"), FORMAT_VERSION)
        return cls(
            vectors=SentenceVectors.load(folder / "encoder"),
            fast=FastScorer.load(folder),
            head=DenseHead(**load_arrays(folder / WEIGHTS)),
            stored=StoredPapers.load(folder),
            blend=Blend(**blend),
        )
