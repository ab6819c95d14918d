"""Turn a model's scores into probabilities, by Platt scaling (Platt 1999) and a curve that all topics share."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from scipy.special import expit, logit

from hmltc.core.compiled import kernel, read_only
from hmltc.core.elementary import log, sigmoid
from hmltc.features.csr import Matrix, with_values
from hmltc.features.logistic import fit_logistic
from hmltc.scoring.decisions.dev_scores import DevScores

_EPSILON = np.float32(1e-7)  # About as close to 1 as float32 can come.
_MIN_SLOPE = 0.05  # Calibration may flatten a topic's scores, but never reverses their order.
_SHARED_SAMPLE = 1_000_000  # scores to which the shared line is fitted
_FULL_WEIGHT_PROBABILITY = 0.25
_TOLERANCE = 1e-4
# Precisions of the Gaussian priors on (slope, intercept).
_PRECISION_AT_IDENTITY = np.array([2.0, 1.0])
_PRECISION_AT_SHARED = np.array([80.0, 20.0])

# A curve is its value at 0, and its slopes from the logits -_BEND, 0 and _BEND up. Below those it is
# straight: no such score is assigned, and bending them made rankings worse.
_BEND = np.float32(1.5)
_STRAIGHT = np.array([0, 1, 1, 1], np.float32)
_PRECISION_AT_STRAIGHT = 20


@dataclass(frozen=True)
class Calibration:
    """probability = sigmoid(curve(slope × logit(score) + intercept)), with one float32 line for each topic."""

    slope: np.ndarray
    intercept: np.ndarray
    curve: np.ndarray = field(default_factory=_STRAIGHT.copy)

    @classmethod
    def identity(cls, n_topics: int) -> Self:
        """The calibration that changes nothing, for a model with no dev papers."""
        return cls(np.ones(n_topics, np.float32), np.zeros(n_topics, np.float32))

    @property
    def is_identity(self) -> bool:
        return bool((self.slope == 1).all() and not self.intercept.any())

    @property
    def lines_alone(self) -> Self:
        return replace(self, curve=_STRAIGHT)

    @property
    def curve_alone(self) -> Self:
        return replace(self.identity(len(self.slope)), curve=self.curve)

    @classmethod
    def fit(cls, scores: Matrix, truth: Matrix, is_pooled: np.ndarray | None = None) -> Self:
        """Fit one line to all dev papers × topics, and with that as its prior, a line for each topic.

        The topics that `is_pooled` marks keep the shared line.
        """
        dev = DevScores.of(scores, truth)
        everything = _Regression.of(*dev.sample(_SHARED_SAMPLE))
        rough = everything.fit(np.array([1.0, 0.0]), _PRECISION_AT_IDENTITY)
        shared = everything.reweighted(rough).fit(rough, _PRECISION_AT_IDENTITY)
        lines = np.repeat(shared[:, None], len(dev.positives), axis=1).astype(np.float32)
        separate = np.arange(len(dev.positives)) if is_pooled is None else np.flatnonzero(~is_pooled)
        for topic in separate.tolist():
            regression = _Regression.of(*dev.of_topic(topic)).reweighted(rough)
            lines[:, topic] = regression.fit(shared, _PRECISION_AT_SHARED)
        return cls(lines[0], lines[1])

    def with_curve(self, probabilities: np.ndarray, is_true: np.ndarray) -> Self:
        """Bend the lines to fit what they gave for papers that they were not fitted on.

        No line is right over the whole range: most are too sure near 1, and not sure enough below a half.
        """
        is_used = probabilities >= expit(-_BEND)
        logits = logit(probabilities[is_used].clip(max=1 - _EPSILON))
        pieces = [
            np.ones_like(logits),
            logits.clip(-_BEND, 0),
            logits.clip(0, _BEND),
            np.maximum(logits - _BEND, 0),
        ]
        curve = fit_logistic(np.column_stack(pieces), is_true[is_used], _STRAIGHT, _PRECISION_AT_STRAIGHT)
        curve[1:] = curve[1:].clip(min=_MIN_SLOPE)
        return replace(self, curve=curve.astype(np.float32))

    def apply(self, scores: Matrix) -> Matrix:
        """Probabilities for papers × topics, dense or sparse. A score of 0 marks an untrained topic and stays 0."""
        if isinstance(scores, np.ndarray):
            return _platt(scores, self.slope, self.intercept, self.curve)
        topics = scores.indices
        return with_values(
            scores, _platt(scores.data, self.slope[topics], self.intercept[topics], self.curve)
        )


def _platt(scores: np.ndarray, slope: np.ndarray, intercept: np.ndarray, curve: np.ndarray) -> np.ndarray:
    """The last axis of the scores matches the lines."""
    assert scores.shape[-1] == len(slope)  # The kernel checks no index.
    probabilities = np.empty(scores.shape, np.float32)
    rows = read_only(np.atleast_2d(scores).astype(np.float32, copy=False))
    _fill_platt(rows, read_only(slope), read_only(intercept), read_only(curve), np.atleast_2d(probabilities))
    return probabilities


@kernel
def _fill_platt(
    scores: np.ndarray, slope: np.ndarray, intercept: np.ndarray, curve: np.ndarray, probabilities: np.ndarray
) -> None:
    zero = np.float32(0)
    one = np.float32(1)
    at_zero, low, high, highest = curve
    for row in range(len(scores)):
        # Two short loops run faster than one long chain of steps that wait for each other.
        for topic in range(len(slope)):
            score = min(max(scores[row, topic], _EPSILON), one - _EPSILON)
            probabilities[row, topic] = slope[topic] * log(score / (one - score)) + intercept[topic]
        for topic in range(len(slope)):
            straight = probabilities[row, topic]
            # Written as changes of slope, so that a straight curve changes no bit.
            bent = at_zero + low * straight + (one - low) * min(straight + _BEND, zero)
            bent += (high - low) * max(straight, zero) + (highest - high) * max(straight - _BEND, zero)
            probabilities[row, topic] = np.float32(scores[row, topic] > 0) * sigmoid(bent)


@dataclass(frozen=True)
class _Regression:
    """A weighted logistic regression of the truth on (logit of the score, 1).

    Unlike `fit_logistic`, it keeps the slope above a bound while it fits the intercept.
    """

    inputs: np.ndarray
    truth: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(cls, scores: np.ndarray, truth: np.ndarray) -> "_Regression":
        is_scored = scores > 0
        logits = logit(np.clip(scores[is_scored], _EPSILON, 1 - _EPSILON).astype(np.float64))
        ones = np.ones_like(logits)
        return cls(np.stack([logits, ones]), truth[is_scored], ones)

    def reweighted(self, line: np.ndarray) -> "_Regression":
        """With less weight on what `line` finds unlikely.

        No line fits the whole range, and the many near-zero scores would outvote the few that users see.
        """
        weights = np.minimum(1, expit(line @ self.inputs) / _FULL_WEIGHT_PROBABILITY)
        is_kept = weights > 1e-3
        return _Regression(self.inputs[:, is_kept], self.truth[is_kept], weights[is_kept])

    def fit(self, prior: np.ndarray, precision: np.ndarray) -> np.ndarray:
        """The most probable (slope, intercept), by Newton's method with step halving."""

        def loss(line: np.ndarray) -> float:
            margins = line @ self.inputs
            log_loss = self.weights @ (np.logaddexp(0, margins) - margins * self.truth)
            return float(log_loss + precision @ (line - prior) ** 2 / 2)

        line = prior
        current_loss = loss(prior)
        for _ in range(50):
            step = self._newton_step(line, prior, precision)
            while abs(step).max() > _TOLERANCE and (new_loss := loss(line - step)) >= current_loss:
                step /= 2
            if abs(step).max() <= _TOLERANCE:
                break
            line = line - step
            current_loss = new_loss
        return line

    def _newton_step(self, line: np.ndarray, prior: np.ndarray, precision: np.ndarray) -> np.ndarray:
        fitted = expit(line @ self.inputs)
        gradient = self.inputs @ (self.weights * (fitted - self.truth)) + precision * (line - prior)
        hessian = self.inputs * (self.weights * fitted * (1 - fitted)) @ self.inputs.T + np.diag(precision)
        step = np.linalg.solve(hessian, gradient)
        largest_slope_step = line[0] - _MIN_SLOPE
        if step[0] > largest_slope_step:
            intercept_step = (gradient[1] - hessian[1, 0] * largest_slope_step) / hessian[1, 1]
            return np.array([largest_slope_step, intercept_step])
        return step
