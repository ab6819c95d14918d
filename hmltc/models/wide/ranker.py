"""One small network, shared by all topics, from a candidate's features to the probability that it is a label."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.special import expit

from hmltc.core.compiled import read_only, simd_kernel
from hmltc.core.elementary import sigmoid

_ROWS_AT_ONCE = 1500  # so that the hidden layers stay in the CPU's cache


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
        by_feature = read_only(features.T)
        sizes = sizes[sizes > 0]
        starts = np.append(0, sizes.cumsum())
        step = max(1, _ROWS_AT_ONCE * len(sizes) // max(1, len(features)))
        for first in range(0, len(sizes), step):
            own_starts = starts[first : first + step + 1]
            own = slice(own_starts[0], own_starts[-1])
            # With a column for each candidate, even a narrow layer fills the CPU's vectors.
            columns = _clipped(
                by_feature, own.start, own.stop, read_only(self.lowest), read_only(self.highest)
            )
            logits[own] = self.output @ self._hidden(columns, own_starts - own.start) + self.linear @ columns
        return expit(logits + self.bias)

    def _hidden(self, columns: np.ndarray, starts: np.ndarray) -> np.ndarray:
        hidden = self.first.T @ columns
        if self.context is None:
            hidden = np.maximum(hidden + self.first_bias[:, None], 0)
            return np.maximum(self.second.T @ hidden + self.second_bias[:, None], 0)
        papers = len(starts) - 1
        means = _activate(hidden, np.repeat(self.first_bias[:, None], papers, axis=1), starts)
        second = self.second.T @ hidden
        _activate(second, self.context.T @ means + self.second_bias[:, None], starts)
        return second


@simd_kernel
def _clipped(
    features: np.ndarray, first: int, last: int, lowest: np.ndarray, highest: np.ndarray
) -> np.ndarray:
    """These columns of features × candidates. NumPy's own clip is five times as slow."""
    clipped = np.empty((len(features), last - first), np.float32)
    for feature in range(len(features)):
        values = features[feature, first:last]
        low = lowest[feature]
        high = highest[feature]
        for i in range(len(values)):
            value = low if values[i] < low else values[i]
            clipped[feature, i] = high if value > high else value
    return clipped


@simd_kernel
def _activate(units: np.ndarray, biases: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Add each paper's biases to units × candidates, and apply SiLU in place. Gives units × papers: the means."""
    means = np.empty_like(biases)
    for unit in range(len(units)):
        values = units[unit]
        for paper in range(len(starts) - 1):
            own = values[starts[paper] : starts[paper + 1]]
            bias = biases[unit, paper]
            for i in range(len(own)):
                own[i] += bias
        for i in range(len(values)):
            values[i] *= sigmoid(values[i])
        for paper in range(len(starts) - 1):
            own = values[starts[paper] : starts[paper + 1]]
            total = np.float32(0)
            for i in range(len(own)):
                total += own[i]
            means[unit, paper] = total / np.float32(len(own))
    return means
