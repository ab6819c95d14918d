"""The local classifier, a convolutional network (Kim 2014), as the arrays that scoring needs."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Self

import numpy as np
from scipy.special import softmax

from hmltc.core.compiled import simd_kernel
from hmltc.models.weshclass.words import PADDING, Documents, WordSpace

_HIDDEN_UNITS = 20
_WEIGHT_BESIDE_MEAN = 0.3  # of the filters' logits


@dataclass(frozen=True)
class WordBatch:
    """Documents renumbered by their distinct words, so that a filter meets each of those only once."""

    words: np.ndarray
    vectors: np.ndarray  # of the distinct words

    @classmethod
    def of(cls, words: np.ndarray, vectors: np.ndarray) -> Self:
        is_used = np.zeros(len(vectors) + 1, dtype=bool)
        is_used[words] = True
        numbers = np.cumsum(is_used, dtype=np.int32) - 1
        numbers[PADDING] = PADDING
        return cls(numbers[words], vectors[is_used[:-1]])


@dataclass(frozen=True)
class LocalClassifier:
    """Chooses among one topic's children: filters, the maximum over the text, a hidden layer and a softmax."""

    filters: np.ndarray  # dimensions × offsets × filters, and zero at the offsets past a filter's width
    hidden_weights: np.ndarray
    hidden_bias: np.ndarray
    output_weights: np.ndarray
    output_bias: np.ndarray
    mean_weights: np.ndarray  # from a document's mean vector straight to the logits

    @classmethod
    def untrained(
        cls, space: WordSpace, filter_widths: np.ndarray, children: int, random: np.random.Generator
    ) -> Self:
        def noise(*shape: int, spread: float) -> np.ndarray:
            return random.normal(0, spread, shape).astype(np.float32)

        dimensions = space.vectors.shape[1]
        is_within_width = np.arange(filter_widths.max())[:, None] < filter_widths
        return cls(
            filters=noise(dimensions, *is_within_width.shape, spread=0.01) * is_within_width,
            hidden_weights=noise(len(filter_widths), _HIDDEN_UNITS, spread=len(filter_widths) ** -0.5),
            hidden_bias=np.zeros(_HIDDEN_UNITS, np.float32),
            output_weights=noise(_HIDDEN_UNITS, children, spread=_HIDDEN_UNITS**-0.5),
            output_bias=np.zeros(children, np.float32),
            mean_weights=np.zeros((dimensions if space.with_means else 0, children), np.float32),
        )

    def probabilities(self, documents: Documents, vectors: np.ndarray) -> np.ndarray:
        """Documents × children."""
        batch = WordBatch.of(documents.words, vectors)
        dimensions, offsets, filters = self.filters.shape
        responses = batch.vectors @ self.filters.reshape(dimensions, offsets * filters)
        pooled = np.zeros((len(documents), filters), np.float32)
        _max_over_windows(responses.reshape(-1, offsets, filters), batch.words, pooled)
        hidden = np.maximum(pooled @ self.hidden_weights + self.hidden_bias, 0)
        logits = hidden @ self.output_weights + self.output_bias
        if documents.means.size:
            logits = _WEIGHT_BESIDE_MEAN * logits + documents.means @ self.mean_weights
        return softmax(logits, axis=1)


def classifier_arrays(classifiers: Mapping[int, LocalClassifier]) -> dict[str, np.ndarray]:
    """The classifiers of some topics, as named arrays for one file."""
    return {
        f"{topic}.{name}": array
        for topic, classifier in classifiers.items()
        for name, array in vars(classifier).items()
    }


def classifiers_from(arrays: Mapping[str, np.ndarray]) -> dict[int, LocalClassifier]:
    """The inverse of `classifier_arrays`. Other arrays are passed over."""
    topics = sorted(int(name.removesuffix(".filters")) for name in arrays if name.endswith(".filters"))
    names = [field.name for field in fields(LocalClassifier)]
    return {topic: LocalClassifier(*(arrays[f"{topic}.{name}"] for name in names)) for topic in topics}


@simd_kernel
def _max_over_windows(responses: np.ndarray, documents: np.ndarray, pooled: np.ndarray) -> None:
    """Raise `pooled` to each filter's best response. A window starts at every word, and may run over the end."""
    _, offsets, filters = responses.shape
    window = np.empty(filters, np.float32)
    for row in range(len(documents)):
        words = documents[row]
        best = pooled[row]
        length = (words >= 0).sum()
        for start in range(length):
            for i in range(filters):
                window[i] = 0
            for offset in range(min(offsets, length - start)):
                response = responses[words[start + offset], offset]
                for i in range(filters):
                    window[i] += response[i]
            for i in range(filters):
                best[i] = max(best[i], window[i])
