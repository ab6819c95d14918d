"""Logistic regression that stays near given weights until the examples say otherwise."""

import numpy as np
from scipy.special import expit

_NEWTON_STEPS = 30


def fit_logistic(
    features: np.ndarray, is_label: np.ndarray, prior: np.ndarray, strength: float
) -> np.ndarray:
    """A weight for each feature and then the bias, under a Gaussian prior whose mean has the same form.

    `strength` is that prior's precision for a standardised feature. The bias is nearly free.
    """
    mean = features.mean(axis=0, dtype=np.float64)
    spread = features.std(axis=0, dtype=np.float64).clip(min=0.1)
    inputs = np.column_stack([(features - mean) / spread, np.ones(len(features))])
    offsets = features @ prior[:-1] + prior[-1]
    penalty = np.append(np.full(len(mean), strength), 1.0)

    def loss(change: np.ndarray) -> float:
        logits = offsets + inputs @ change
        return float(np.logaddexp(0, logits).sum() - logits[is_label].sum() + penalty @ change**2 / 2)

    change = np.zeros(len(prior))
    for _ in range(_NEWTON_STEPS):
        probabilities = expit(offsets + inputs @ change)
        gradient = inputs.T @ (probabilities - is_label) + penalty * change
        hessian = (inputs.T * (probabilities * (1 - probabilities))) @ inputs + np.diag(penalty)
        step = np.linalg.solve(hessian, gradient)
        before = loss(change)
        while loss(change - step) > before:
            step /= 2
        change -= step
        if np.abs(step).max() < 1e-3:
            break
    weights = change[:-1] / spread
    return prior + np.append(weights, change[-1] - mean @ weights)
