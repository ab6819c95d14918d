"""Self-training: from the views' similarities to a distribution over the classes for each paper."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse
from scipy.special import softmax

from hmltc.models.base import batch_size
from hmltc.models.self_training.classes import Classes
from hmltc.models.self_training.correction import Correction
from hmltc.models.self_training.views import View, WeightedViews, neighbour_graph, neighbour_view

_SHARPNESS = 20.0  # logits per unit of cosine
_PRIOR_ROUNDS = 2
_KEPT_VIEW_WEIGHT = 0.5  # Without the first views, a class drifts to the nearest large cluster.
_DISCRIMINANT_WEIGHT = 0.25
_NEIGHBOUR_WEIGHT = 1.0
_DEFAULT_TEMPERATURE = 3.0  # Self-training leaves the teacher overconfident.
_MIN_CONFIDENCE = 0.5
_MAX_CONFIDENCE = 0.85
_MIN_PROBABILITY = 0.01
_MAX_CORRECTING_EXAMPLES = 2000  # The correction's cost grows with the cube of their number.
_MAX_CORRECTING_CELLS = 2_000_000  # of examples × classes


@dataclass(frozen=True)
class Teacher:
    """A paper's logits are a weighted sum of the views, plus a bias for each class and any correction."""

    classes: Classes
    views: WeightedViews
    bias: np.ndarray
    correction: Correction | None = None

    def probabilities(self, temperature: float = 1) -> Iterator[tuple[slice, np.ndarray]]:
        """The sample, a batch at a time: its rows, and their papers × classes probabilities."""
        size = batch_size(len(self.classes.taxonomy))
        for start in range(0, self.classes.labels.shape[0], size):
            rows = slice(start, start + size)
            yield rows, self.classes.probabilities(rows, self._logits(rows) / temperature)

    def sparse_probabilities(self, temperature: float = 1) -> sparse.csr_array:
        """The whole sample × classes, without the probabilities under 0.01."""
        parts = []
        for _, batch in self.probabilities(temperature):
            parts.append(sparse.csr_array(batch * (batch >= _MIN_PROBABILITY)))
        return sparse.vstack(parts, "csr")

    def temperature(self) -> float:
        """The default, or the nearest at which the mean top probability lies within the bounds on confidence."""
        last_batch = slice(-batch_size(len(self.classes.taxonomy)), None)  # Unlabelled papers come last.
        logits = self._logits(last_batch)
        temperatures = _DEFAULT_TEMPERATURE * np.geomspace(8, 1 / 4, 21, dtype=np.float32)
        confidence = [softmax(logits / each, axis=1).max(axis=1).mean() for each in temperatures]
        lowest = np.interp(_MAX_CONFIDENCE, confidence, temperatures)
        highest = np.interp(_MIN_CONFIDENCE, confidence, temperatures)
        return float(np.clip(_DEFAULT_TEMPERATURE, lowest, highest))

    def corrected(self, points: np.ndarray) -> Self:
        """This teacher, moved toward the examples' labels for the papers near them."""
        limit = min(_MAX_CORRECTING_EXAMPLES, _MAX_CORRECTING_CELLS // len(self.classes))
        rows = np.flatnonzero(np.diff(self.classes.labels.indptr))[:limit]
        if not len(rows):
            return self
        logits = self._logits(rows) / _DEFAULT_TEMPERATURE
        targets = self.classes.probabilities(rows, logits)
        targets /= targets.sum(axis=1, keepdims=True)
        return replace(self, correction=Correction.fit(points, rows, logits, targets))

    def _logits(self, rows: slice | np.ndarray) -> np.ndarray:
        logits = sum((weight * view.similarity(rows) for weight, view in self.views), self.bias)
        if self.correction is not None:
            logits += _DEFAULT_TEMPERATURE * self.correction.logits(rows)
        return logits


def self_train(
    classes: Classes, views: WeightedViews, bias: np.ndarray, points: np.ndarray, rounds: int
) -> Teacher:
    """Estimate the classes' priors, learn from the teacher's own output for some rounds, then from its errors.

    `points` has a unit vector, or zeros, for each paper of the sample.
    """
    teacher = Teacher(classes, [(_SHARPNESS * weight, view) for weight, view in views], bias)
    for _ in range(_PRIOR_ROUNDS):
        sizes = np.sum([batch.sum(axis=0) for _, batch in teacher.probabilities()], axis=0)
        teacher = replace(teacher, bias=bias + np.log1p(sizes))
    if rounds:
        kept_views = [(_KEPT_VIEW_WEIGHT * weight, view) for weight, view in teacher.views]
        graph = neighbour_graph(points)
    for _ in range(rounds):
        fitted = fit_discriminant(teacher.probabilities(), points, len(classes))
        learned_views = [
            (_DISCRIMINANT_WEIGHT, View(points, fitted.weights)),
            (_NEIGHBOUR_WEIGHT, neighbour_view(graph, teacher.sparse_probabilities())),
        ]
        learned_bias = bias + np.log1p(fitted.sizes) + _DISCRIMINANT_WEIGHT * fitted.offsets
        teacher = Teacher(classes, [*kept_views, *learned_views], learned_bias)
    return teacher.corrected(points)


class Discriminant(NamedTuple):
    sizes: np.ndarray  # the expected number of papers in each class
    weights: np.ndarray  # dimensions × classes
    offsets: np.ndarray  # without the log of the prior


def fit_discriminant(
    batches: Iterator[tuple[slice, np.ndarray]], points: np.ndarray, classes: int, shrinkage: float = 0.1
) -> Discriminant:
    """Linear discriminant analysis with soft labels (Hastie et al. 2009, Eq. 4.10).

    Each batch is some rows of `points`, with their probabilities of each class. The covariance is shrunk toward
    a multiple of the identity.
    """
    width = points.shape[1]
    sizes = np.zeros(classes)
    sums = np.zeros((classes, width))
    scatter = np.zeros((width, width))
    for rows, probabilities in batches:
        sizes += probabilities.sum(axis=0)
        sums += probabilities.T @ points[rows]
        scatter += (points[rows].T * probabilities.sum(axis=1)) @ points[rows]
    means = sums / (sizes[:, None] + 1e-3)
    covariance = (scatter - means.T @ sums) / sizes.sum()
    isotropic = shrinkage * max(np.trace(covariance), 1e-3) / width * np.eye(width)
    weights = np.linalg.solve((1 - shrinkage) * covariance + isotropic, means.T)
    offsets = -0.5 * (means * weights.T).sum(axis=1)
    return Discriminant(sizes.astype(np.float32), weights.astype(np.float32), offsets.astype(np.float32))
