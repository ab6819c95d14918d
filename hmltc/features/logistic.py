"""Logistic regression with a few weights, which stay near a prior where examples are few."""

import numpy as np
from scipy.special import expit

_MOST_STEPS = 50
_TOLERANCE = 1e-5  # of the loss


def fit_logistic(
    features: np.ndarray,
    targets: np.ndarray,
    prior: np.ndarray,
    precision: float,
    sample_weight: np.ndarray | float = 1.0,
) -> np.ndarray:
    """The most probable weights under a Gaussian prior, by Newton's method. Targets may lie between 0 and 1."""
    features = features.astype(np.float64, copy=False)

    def loss(weights: np.ndarray) -> float:
        logits = features @ weights
        log_loss = np.sum(sample_weight * (np.logaddexp(0, logits) - targets * logits))
        return log_loss + precision / 2 * np.sum((weights - prior) ** 2)

    weights = prior.astype(np.float64)
    least = loss(weights)
    for _ in range(_MOST_STEPS):
        fitted = expit(features @ weights)
        gradient = features.T @ (sample_weight * (fitted - targets)) + precision * (weights - prior)
        hessian = features.T * (sample_weight * fitted * (1 - fitted)) @ features + precision * np.eye(
            len(prior)
        )
        step = np.linalg.solve(hessian, gradient)
        if step @ gradient < _TOLERANCE:
            break
        while (reached := loss(weights - step)) > least:  # Far from the optimum, a whole step overshoots.
            step /= 2
        weights -= step
        least = reached
    return weights
