"""The two parts of a trained term model: from a paper's vector to its logits, and what each term adds."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from hmltc.core.compiled import read_only
from hmltc.features.quantised import QuantisedTable
from hmltc.models.term_model import kernels
from hmltc.models.term_model.kernels import NORM_EPSILON


@dataclass(frozen=True)
class LinearModel(QuantisedTable):
    """Logistic regression: a term's row holds its weight for each topic."""

    bias: np.ndarray

    def logits(self, vectors: sparse.csr_array) -> np.ndarray:
        return self.weighted_sums(vectors) + self.bias

    def term_weights(self, terms: np.ndarray, values: np.ndarray, topics: np.ndarray) -> np.ndarray:
        """Terms × topics: what each of a paper's terms adds to each logit."""
        return self.weighted_rows(terms, values)[:, topics]


@dataclass(frozen=True)
class ShallowNetwork(QuantisedTable):
    """The sum of the terms' embeddings, then LayerNorm, GELU and a linear layer."""

    gain: np.ndarray  # LayerNorm's
    shift: np.ndarray
    output: np.ndarray  # width × topics
    bias: np.ndarray

    def logits(self, vectors: sparse.csr_array) -> np.ndarray:
        return self.unbiased_logits(vectors) + self.bias

    def unbiased_logits(self, vectors: sparse.csr_array) -> np.ndarray:
        hidden = self.weighted_sums(vectors)
        kernels.activate(hidden, read_only(self.gain), read_only(self.shift))
        return self._from_hidden(hidden)

    def _from_hidden(self, hidden: np.ndarray) -> np.ndarray:
        return hidden @ self.output

    def term_weights(self, terms: np.ndarray, values: np.ndarray, topics: np.ndarray) -> np.ndarray:
        """With LayerNorm's scale (Ali et al. 2022) and GELU's gates held fixed, the network is linear."""
        rows = self.weighted_rows(terms, values)
        rows -= rows.mean(axis=1, keepdims=True)
        hidden = rows.sum(axis=0)
        scale = self.gain / np.sqrt(hidden.var() + NORM_EPSILON)
        inputs = hidden * scale + self.shift
        activations = _gelu(inputs)
        gates = np.divide(activations, inputs, out=np.full_like(inputs, 0.5), where=inputs != 0)
        return rows @ ((scale * gates)[:, None] * self._output_weights(activations, topics))

    def _output_weights(self, hidden: np.ndarray, topics: np.ndarray) -> np.ndarray:
        """Width × topics: the gradient of these logits at one paper's hidden layer."""
        return self.output[:, topics]


@dataclass(frozen=True)
class TwoLayerNetwork(ShallowNetwork):
    """A layer of ReLU units on the first one adds to the logits what a combination of subjects implies."""

    second_input: np.ndarray  # width × units
    second_bias: np.ndarray
    second_output: np.ndarray  # units × topics

    def _from_hidden(self, hidden: np.ndarray) -> np.ndarray:
        logits = super()._from_hidden(hidden)
        units = hidden @ self.second_input
        kernels.add_rectified(units, read_only(self.second_bias), read_only(self.second_output), logits)
        return logits

    def _output_weights(self, hidden: np.ndarray, topics: np.ndarray) -> np.ndarray:
        is_active = hidden @ self.second_input + self.second_bias > 0
        through_second = self.second_input @ (is_active[:, None] * self.second_output[:, topics])
        return super()._output_weights(hidden, topics) + through_second


def network_class(arrays: Mapping[str, np.ndarray], prefix: str = "") -> type[ShallowNetwork]:
    """The kind of network that these stored arrays belong to."""
    return TwoLayerNetwork if f"{prefix}second_input" in arrays else ShallowNetwork


def _gelu(x: np.ndarray) -> np.ndarray:
    """The tanh form of Hendrycks and Gimpel (2016), section 2."""
    return 0.5 * x * (1 + np.tanh(x * (0.7978845608 + 0.0356774081 * x * x)))
