"""One small network, shared by all topics, from a candidate's features to the probability that it is a label."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import expit

_ROWS_AT_ONCE = 4096  # so that the hidden layers stay in the CPU's cache


@dataclass(frozen=True)
class Ranker:
    """Two ReLU layers, beside a linear term. Features are clipped to the range that training saw."""

    lowest: np.ndarray
    highest: np.ndarray
    linear: np.ndarray
    first: np.ndarray
    first_bias: np.ndarray
    second: np.ndarray
    second_bias: np.ndarray
    output: np.ndarray
    bias: np.ndarray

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

    def probabilities(self, features: np.ndarray) -> np.ndarray:
        logits = np.empty(len(features), np.float32)
        for start in range(0, len(features), _ROWS_AT_ONCE):
            rows = features[start : start + _ROWS_AT_ONCE].clip(self.lowest, self.highest)
            hidden = _relu_layer(rows, self.first, self.first_bias)
            hidden = _relu_layer(hidden, self.second, self.second_bias)
            logits[start : start + _ROWS_AT_ONCE] = hidden @ self.output + rows @ self.linear + self.bias
        return expit(logits)


def _relu_layer(inputs: np.ndarray, weights: np.ndarray, bias: np.ndarray) -> np.ndarray:
    outputs = inputs @ weights
    outputs += bias
    return np.maximum(outputs, 0, out=outputs)
