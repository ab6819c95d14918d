"""One small network, shared by all topics, from a candidate's features to the probability that it is a label."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.special import expit

from hmltc.features.csr import from_entries

_PAPERS_AT_ONCE = 48  # so that the hidden layers stay in the CPU's cache


class RankerExamples(NamedTuple):
    """Candidates, paper by paper."""

    features: np.ndarray
    is_label: np.ndarray
    sizes: np.ndarray  # how many each paper has

    @classmethod
    def concat(cls, parts: Iterable[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


@dataclass(frozen=True)
class Ranker:
    """Two layers, beside a linear term. Features are clipped to the range that training saw."""

    lowest: np.ndarray
    highest: np.ndarray
    linear: np.ndarray
    first: np.ndarray
    first_bias: np.ndarray
    second: np.ndarray
    second_bias: np.ndarray
    output: np.ndarray
    bias: np.ndarray
    # From the mean of a paper's first layers to each of its second layers, so that a candidate is judged among
    # its rivals. A ranker without it, as in release 0.2.0, has ReLU layers in place of SiLU.
    context: np.ndarray | None = None

    @classmethod
    def of_weights(cls, weights: np.ndarray) -> Self:
        """With the linear term alone. The last weight is the bias."""

        def zeros(*shape: int) -> np.ndarray:
            return np.zeros(shape, np.float32)

        features = len(weights) - 1
        return cls(
            lowest=zeros(features) - np.inf,
            highest=zeros(features) + np.inf,
            linear=weights[:-1].astype(np.float32),
            first=zeros(features, 1),
            first_bias=zeros(1),
            second=zeros(1, 1),
            second_bias=zeros(1),
            output=zeros(1),
            bias=weights[-1:].astype(np.float32),
        )

    def probabilities(self, features: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        """`sizes` says how many of the rows each paper has."""
        logits = np.empty(len(features), np.float32)
        sizes = sizes[sizes > 0]
        starts = np.append(0, sizes.cumsum())
        for first in range(0, len(sizes), _PAPERS_AT_ONCE):
            own_sizes = sizes[first : first + _PAPERS_AT_ONCE]
            own = slice(starts[first], starts[first + len(own_sizes)])
            rows = features[own].clip(self.lowest, self.highest)
            logits[own] = self._hidden(rows, own_sizes) @ self.output + rows @ self.linear + self.bias
        return expit(logits)

    def _hidden(self, rows: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        hidden = rows @ self.first
        hidden += self.first_bias
        if self.context is None:
            return np.maximum(np.maximum(hidden, 0) @ self.second + self.second_bias, 0)
        hidden = _silu(hidden)
        starts = np.append(0, sizes.cumsum())
        means = from_entries(np.repeat(1 / sizes, sizes), np.arange(len(rows)), starts, len(rows)) @ hidden
        return _silu(hidden @ self.second + np.repeat(means @ self.context + self.second_bias, sizes, axis=0))


def _silu(values: np.ndarray) -> np.ndarray:
    """In place. NumPy's exponential is several times as fast as SciPy's sigmoid."""
    divisors = np.exp(np.minimum(-values, 80))
    divisors += 1
    values /= divisors
    return values
