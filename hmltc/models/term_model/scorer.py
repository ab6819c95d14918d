"""A trained term model, served from plain arrays."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse

from hmltc.core.arrays import load_versioned, save_versioned
from hmltc.core.compiled import read_only
from hmltc.core.errors import InputError
from hmltc.core.storage import Location
from hmltc.data.papers import Papers
from hmltc.features.knn import neighbours_by_topic
from hmltc.features.terms import Terms
from hmltc.features.vocabulary import Vocabulary
from hmltc.models.term_model import kernels
from hmltc.models.term_model.neighbours import KnnClassifier
from hmltc.models.term_model.parts import LinearModel, ShallowNetwork, network_class
from hmltc.scoring.explanations.contributions import Contributions
from hmltc.scoring.explanations.reasons import Reason, neighbour_reasons
from hmltc.scoring.explanations.terms import term_contributions

# Version 1 has no context, neighbours or second layer. Version 2 names no tokeniser.
FORMAT_VERSION = 3
_FILE = "fast.safetensors"


@dataclass(frozen=True)
class TopicContext:
    """How a paper's other scores move a topic's logit. See `last_stage`."""

    parents: np.ndarray
    weights: np.ndarray  # for the parent, the children, the siblings and all topics; then a constant


# The arrays of a part are stored as "PART.FIELD".
_STORED_PARTS = ("vocabulary", "linear", "network", "context")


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

    def score(self, papers: Papers) -> np.ndarray:
        return self.score_terms(Terms.of(papers, self.tokeniser))

    def score_terms(self, terms: Terms) -> np.ndarray:
        """`score` for a caller that has tokenised the papers already. Overwrites `terms.keys`."""
        vectors = self.vocabulary.unsorted_vectors(terms)
        trained = self.trained.astype(np.float32)
        scores = self.blended_logits(vectors)
        if self.context is not None:
            kernels.add_context(
                scores, trained, read_only(self.context.parents), read_only(self.context.weights)
            )
        kernels.to_scores(scores, trained)
        scores[np.diff(vectors.indptr) == 0] = 0
        return scores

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
        return self.knn is not None

    def reasons(self, papers: Papers, topics: Sequence[np.ndarray]) -> Iterator[list[Reason]]:
        assert self.knn is not None
        nearest = self.knn.nearest(self.vocabulary.vectors(papers))
        for paper, columns in enumerate(topics):
            yield neighbour_reasons(
                self.knn.ids, neighbours_by_topic(nearest, self.knn.targets, paper, columns)
            )

    @property
    def tokeniser(self) -> int:
        return self.vocabulary.tokeniser

    def contributions(self, papers: Papers, topics: Sequence[np.ndarray]) -> Iterator[Contributions]:
        """Parts of the logit, apart from what neighbours and context add."""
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
            if "has_voters" in arrays:
                parts["knn"] = KnnClassifier.load(folder)
            return cls(**parts, network_share=arrays["network_share"].item(), trained=arrays["trained"])
        except KeyError as missing:
            raise InputError(f"{folder / _FILE} is damaged: it has no array {missing}.") from None


def _load_part(part_class: Any, name: str, arrays: Mapping[str, np.ndarray]) -> Any:
    return part_class(**{field.name: arrays[f"{name}.{field.name}"] for field in fields(part_class)})
