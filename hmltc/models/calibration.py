"""Turn a model's scores into probabilities, topic by topic (Platt 1999)."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit

_EDGE = np.float32(1e-7)  # About as close to 1 as float32 can come.
_MIN_SLOPE = 0.05  # Calibration may flatten a topic's scores, but never reverses their order.
_SHARED_CELLS = 2_000_000
# Precisions of the Gaussian priors on (slope, intercept).
_PULL_TO_IDENTITY = np.array([2.0, 1.0])
_PULL_TO_SHARED = np.array([30.0, 10.0])


@dataclass(frozen=True)
class Calibration:
    """probability = sigmoid(slope * logit(score) + intercept), with one line for each topic."""

    slope: NDArray[np.float32]
    intercept: NDArray[np.float32]

    @classmethod
    def identity(cls, n_topics: int) -> Self:
        """The calibration that changes nothing, for a model with no dev papers."""
        return cls(np.ones(n_topics, np.float32), np.zeros(n_topics, np.float32))

    @classmethod
    def fit(cls, scores: NDArray[np.floating], truth: NDArray[np.bool_]) -> Self:
        """Fit to dev papers x topics. Topics with little evidence stay near a line shared by all."""
        stride = scores.size // _SHARED_CELLS + 1
        shared = _fit_line(
            scores[::stride].ravel(), truth[::stride].ravel(), np.array([1.0, 0]), _PULL_TO_IDENTITY
        )
        lines = np.empty((2, scores.shape[1]), np.float32)
        for topic in range(scores.shape[1]):
            lines[:, topic] = _fit_line(scores[:, topic], truth[:, topic], shared, _PULL_TO_SHARED)
        return cls(lines[0], lines[1])

    def apply(self, scores: NDArray[np.floating]) -> NDArray[np.float32]:
        """Probabilities for papers x topics. A score of 0 marks an untrained topic and stays 0."""
        # Written out in place: NumPy's log and exp are several times as fast as logit and expit.
        odds = np.clip(scores, _EDGE, 1 - _EDGE, dtype=np.float32)
        np.divide(1 - odds, odds, out=odds)
        np.log(odds, out=odds)
        odds *= self.slope
        odds -= self.intercept
        np.exp(np.minimum(odds, 80, out=odds), out=odds)
        odds += 1
        return np.divide(scores > 0, odds, out=odds)


def _fit_line(
    scores: NDArray[np.floating],
    truth: NDArray[np.bool_],
    prior: NDArray[np.float64],
    pull: NDArray[np.float64],
) -> NDArray[np.float64]:
    """The most probable (slope, intercept), by Newton's method with step halving."""
    scored = scores > 0
    logits = logit(np.clip(scores[scored], _EDGE, 1 - _EDGE).astype(np.float64))
    inputs, wanted = np.stack([logits, np.ones_like(logits)]), truth[scored]

    def cost(line: NDArray[np.float64]) -> float:
        margins = line @ inputs
        misfit = np.logaddexp(0, margins).sum() - margins[wanted].sum()
        return float(misfit + pull @ (line - prior) ** 2 / 2)

    line, current = prior, cost(prior)
    for _ in range(50):
        fitted = expit(line @ inputs)
        gradient = inputs @ (fitted - wanted) + pull * (line - prior)
        step = np.linalg.solve(inputs * (fitted * (1 - fitted)) @ inputs.T + np.diag(pull), gradient)
        step *= _share_allowed(line[0], step[0])
        while abs(step).max() > 1e-4 and (lower := cost(line - step)) >= current:
            step /= 2
        if abs(step).max() <= 1e-4:
            break
        line, current = line - step, lower
    return line


def _share_allowed(slope: float, fall: float) -> float:
    """How much of a step can be taken before the slope reaches its floor."""
    room = max(slope - _MIN_SLOPE, 0.0)
    return room / fall if fall > room else 1.0
