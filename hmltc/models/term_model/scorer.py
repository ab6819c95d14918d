"""A trained term model, served from plain arrays."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, ClassVar, Self

import numpy as np
import pyarrow.compute as pc
from scipy import sparse
from scipy.special import expit

from hmltc.core.arrays import load_versioned, save_versioned
from hmltc.core.compiled import read_only
from hmltc.core.errors import InputError
from hmltc.core.storage import Location
from hmltc.data.paper_fields import TEXT_COLUMNS
from hmltc.data.papers import Papers
from hmltc.features.knn import neighbours_by_topic
from hmltc.features.terms import Terms
from hmltc.features.vocabulary import Vocabulary
from hmltc.models.term_model import kernels
from hmltc.models.term_model.metadata import MetadataStage
from hmltc.models.term_model.neighbours import KnnClassifier
from hmltc.models.term_model.parts import LinearModel, ShallowNetwork, network_class
from hmltc.models.term_model.passages import PassagePooling, scored_passages
from hmltc.scoring.explanations.contributions import Contributions
from hmltc.scoring.explanations.reasons import Reason, neighbour_reasons, passage_reasons
from hmltc.scoring.explanations.terms import term_contributions

# Version 1 has no context, neighbours or second layer. Version 2 has no tokeniser, pooling or metadata.
FORMAT_VERSION = 3
_FILE = "fast.safetensors"


@dataclass(frozen=True)
class TopicContext:
    """How a paper's other scores move a topic's logit. See `last_stage`."""

    parents: np.ndarray
    weights: np.ndarray  # for the parent, the children, the siblings and all topics; then a constant


# The arrays of a part are stored as "PART.FIELD".
_STORED_PARTS = ("vocabulary", "linear", "network", "context", "pooling")


@dataclass(frozen=True)
class FastScorer:
    """Blends the logits of its two parts. Scores are 0 for an untrained topic or with no known term."""

    kind: ClassVar[str] = "fast"
    is_fast: ClassVar[bool] = True

    vocabulary: Vocabulary
    linear: LinearModel
    network: ShallowNetwork
    network_share: float
    trained: np.ndarray
    context: TopicContext | None = None
    knn: KnnClassifier | None = None
    pooling: PassagePooling | None = None
    metadata: MetadataStage | None = None

    @property
    def fields(self) -> tuple[str, ...]:
        return (
            *TEXT_COLUMNS,
            *(self.metadata.fields if self.metadata else ()),
            *(["body"] if self.pooling else []),
        )

    def score(self, papers: Papers) -> np.ndarray:
        return self.score_terms(Terms.of(papers, self.tokeniser), papers)

    def score_terms(self, terms: Terms, papers: Papers) -> np.ndarray:
        """`score` for a caller that has tokenised the papers already. Overwrites `terms.keys`."""
        scores, has_terms = self._with_passages(*self._term_logits(terms), papers)
        if self.metadata is not None:
            self.metadata.update(scores, papers)
        kernels.to_scores(scores, self.trained.astype(np.float32))
        scores[~has_terms] = 0
        return scores

    def short_text_logits(self, papers: Papers) -> tuple[np.ndarray, np.ndarray]:
        """The logits by title, keywords and abstract, and whether each paper has a known term."""
        return self._term_logits(Terms.of(papers, self.tokeniser))

    def text_logits(self, papers: Papers) -> np.ndarray:
        """The logits by all of the text, before metadata."""
        return self._with_passages(*self.short_text_logits(papers), papers)[0]

    def _term_logits(self, terms: Terms) -> tuple[np.ndarray, np.ndarray]:
        vectors = self.vocabulary.unsorted_vectors(terms)
        logits = self.blended_logits(vectors)
        if self.context is not None:
            trained = self.trained.astype(np.float32)
            kernels.add_context(
                logits, trained, read_only(self.context.parents), read_only(self.context.weights)
            )
        return logits, np.diff(vectors.indptr) > 0

    def _with_passages(
        self, logits: np.ndarray, has_terms: np.ndarray, papers: Papers
    ) -> tuple[np.ndarray, np.ndarray]:
        if self.pooling is not None:
            for own in scored_passages(self.short_text_logits, papers):
                logits[own.paper] = self.pooling.pool(logits[own.paper], own.logits)
                has_terms[own.paper] = True
        return logits, has_terms

    def blended_logits(self, vectors: sparse.csr_array) -> np.ndarray:
        share = np.float32(self.network_share)
        shape = (vectors.shape[0], len(self.trained))
        logits = self.linear.weighted_sums(vectors) if share < 1 else np.zeros(shape, np.float32)
        network = self.network.unbiased_logits(vectors) if share > 0 else np.zeros(shape, np.float32)
        kernels.blend(logits, network, share, (1 - share) * self.linear.bias + share * self.network.bias)
        return logits if self.knn is None else self.knn.blend_into(logits, self.knn.nearest(vectors))

    @property
    def term_share(self) -> float:
        """The share of the blended logit that the two parts have together."""
        return 1 if self.knn is None else 1 - self.knn.share

    @property
    def gives_reasons(self) -> bool:
        return any((self.knn, self.metadata, self.pooling))

    def reasons(self, papers: Papers, topics: Sequence[np.ndarray]) -> Iterator[list[Reason]]:
        found = [[Reason(names=[], neighbours=[]) for _ in columns] for columns in topics]
        if self.knn is not None:
            nearest = self.knn.nearest(self.vocabulary.vectors(papers))
            for paper, columns in enumerate(topics):
                by_topic = neighbours_by_topic(nearest, self.knn.targets, paper, columns)
                found[paper] = neighbour_reasons(self.knn.ids, by_topic)
        if self.metadata is not None:
            for reasons, of_paper in zip(found, self.metadata.reasons(papers, topics), strict=True):
                for reason, values in zip(reasons, of_paper, strict=True):
                    if values:
                        reason["metadata"] = values
        if self.pooling is not None:
            body_lengths = pc.utf8_length(papers.bodies).to_numpy()
            for own in scored_passages(self.short_text_logits, papers):
                in_body = own.end <= body_lengths[own.paper]
                if in_body.any():
                    for reason, topic in zip(found[own.paper], topics[own.paper], strict=True):
                        scores = expit(own.logits[in_body, topic])
                        reason["passages"] = passage_reasons(own.start[in_body], own.end[in_body], scores)
        return iter(found)

    @property
    def tokeniser(self) -> int:
        return self.vocabulary.tokeniser

    def contributions(self, papers: Papers, topics: Sequence[np.ndarray]) -> Iterator[Contributions]:
        """Parts of the logit, apart from what neighbours, context, passages and metadata add."""
        return term_contributions(self.vocabulary, self._term_weights, papers, topics)

    def _term_weights(self, terms: np.ndarray, values: np.ndarray, topics: np.ndarray) -> np.ndarray:
        weights = [share * part.term_weights(terms, values, topics) for share, part in self._parts_in_use()]
        return self.term_share * np.sum(weights, axis=0)

    def _parts_in_use(self) -> Iterator[tuple[float, LinearModel | ShallowNetwork]]:
        if self.network_share < 1:
            yield 1 - self.network_share, self.linear
        if self.network_share > 0:
            yield self.network_share, self.network

    def save(self, folder: Location) -> None:
        arrays = {"network_share": np.asarray(self.network_share), "trained": self.trained}
        for name in _STORED_PARTS:
            part = getattr(self, name)
            for field in fields(part) if part is not None else ():
                arrays[f"{name}.{field.name}"] = np.asarray(getattr(part, field.name))
        if self.knn is not None:
            arrays["has_voters"] = np.asarray(True)
            self.knn.save(folder)
        if self.metadata is not None:
            arrays |= {f"metadata.{name}": array for name, array in self.metadata.to_arrays().items()}
        save_versioned(folder / _FILE, FORMAT_VERSION, arrays)

    @classmethod
    def load(cls, folder: Location) -> Self:
        arrays = load_versioned(folder / _FILE, FORMAT_VERSION)
        try:
            parts = {
                "vocabulary": Vocabulary(
                    arrays["vocabulary.keys"],
                    arrays["vocabulary.weights"],
                    int(arrays.get("vocabulary.tokeniser", 1)),
                ),
                "linear": _load_part(LinearModel, "linear", arrays).aligned(),
                "network": _load_part(network_class(arrays, "network."), "network", arrays).aligned(),
            }
            if "context.weights" in arrays:
                parts["context"] = _load_part(TopicContext, "context", arrays)
            if "pooling.weights" in arrays:
                parts["pooling"] = _load_part(PassagePooling, "pooling", arrays)
            if "metadata.prior" in arrays:
                parts["metadata"] = MetadataStage.from_arrays(
                    {name.removeprefix("metadata."): array for name, array in arrays.items()}
                )
            if "has_voters" in arrays:
                parts["knn"] = KnnClassifier.load(folder)
            return cls(**parts, network_share=arrays["network_share"].item(), trained=arrays["trained"])
        except KeyError as missing:
            raise InputError(f"{folder / _FILE} is damaged: it has no array {missing}.") from None


def _load_part(part_class: Any, name: str, arrays: Mapping[str, np.ndarray]) -> Any:
    return part_class(**{field.name: arrays[f"{name}.{field.name}"] for field in fields(part_class)})
