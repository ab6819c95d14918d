"""Self-training: from the views' first opinion to a share of each paper for each leaf."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import softmax

from hmltc.models.base import batch_size
from hmltc.models.weak.leaves import Leaves
from hmltc.models.weak.views import View

_SHARPNESS = 20.0  # Logits per unit of cosine.
_SIZE_ROUNDS = 2
_VIEWS_KEPT = 0.5  # Without the views' continued say, a leaf drifts to the nearest large cluster.
_DISCRIMINANT = 0.3
_SHRINKAGE = 0.1
_USUAL_TEMPERATURE = 3.0  # Self-training leaves the teacher far surer than it is right.
_CONFIDENCE = (0.5, 0.85)


@dataclass(frozen=True)
class Teacher:
    """A paper's logits are a weighted sum of the views, plus a bias for each leaf."""

    leaves: Leaves
    views: Sequence[tuple[float, View]]
    bias: np.ndarray

    def shares(self, temperature: float = 1) -> Iterator[tuple[slice, np.ndarray]]:
        """The sample, a batch at a time: its rows, and their papers × leaves shares."""
        size = batch_size(len(self.leaves.taxonomy))
        for start in range(0, self.leaves.labels.shape[0], size):
            rows = slice(start, start + size)
            yield rows, self.leaves.shares(rows, self._logits(rows) / temperature)

    def temperature(self) -> float:
        """The usual one, or the nearest at which a paper's best share is on average neither faint nor certain."""
        logits = self._logits(slice(-batch_size(len(self.leaves.taxonomy)), None))  # Examples come first.
        choices = _USUAL_TEMPERATURE * np.geomspace(8, 1 / 4, 21, dtype=np.float32)
        confidence = [softmax(logits / choice, axis=1).max(axis=1).mean() for choice in choices]
        return float(np.clip(_USUAL_TEMPERATURE, *np.interp(_CONFIDENCE[::-1], confidence, choices)))

    def _logits(self, rows: slice) -> np.ndarray:
        return sum((weight * view.fit(rows) for weight, view in self.views), self.bias)


def self_train(
    leaves: Leaves, views: Sequence[tuple[float, View]], bias: np.ndarray, space: np.ndarray, rounds: int
) -> Teacher:
    """Estimate how large each leaf is, then refit a linear discriminant in `space` to the teacher's own shares."""
    teacher = Teacher(leaves, [(_SHARPNESS * weight, view) for weight, view in views], bias)
    for _ in range(_SIZE_ROUNDS):
        sizes = np.sum([shares.sum(axis=0) for _, shares in teacher.shares()], axis=0)
        teacher = replace(teacher, bias=bias + np.log1p(sizes))
    kept = [(_VIEWS_KEPT * weight, view) for weight, view in teacher.views]
    for _ in range(rounds):
        sizes, weights, offsets = discriminant(teacher.shares(), space, len(leaves))
        learned = (_DISCRIMINANT, View(space, weights))
        teacher = Teacher(leaves, [*kept, learned], bias + np.log1p(sizes) + _DISCRIMINANT * offsets)
    return teacher


def discriminant(
    batches: Iterator[tuple[slice, np.ndarray]], space: np.ndarray, classes: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Sizes, weights and offsets of Gaussians with one covariance (Hastie et al. 2009, Eq. 4.10)."""
    width = space.shape[1]
    sizes, sums, squares = np.zeros(classes), np.zeros((classes, width)), np.zeros((width, width))
    for rows, shares in batches:
        sizes += shares.sum(axis=0)
        sums += shares.T @ space[rows]
        squares += (space[rows].T * shares.sum(axis=1)) @ space[rows]
    means = sums / (sizes[:, None] + 1e-3)
    within = (squares - means.T @ sums) / sizes.sum()
    round_part = _SHRINKAGE * max(np.trace(within), 1e-3) / width * np.eye(width)
    weights = np.linalg.solve((1 - _SHRINKAGE) * within + round_part, means.T)
    offsets = -0.5 * (means * weights.T).sum(axis=1)
    return sizes.astype(np.float32), weights.astype(np.float32), offsets.astype(np.float32)
