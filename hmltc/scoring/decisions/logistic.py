"""Logistic regression with a prior, for the few weights that are fitted on dev papers, however few those are."""

import numpy as np
from scipy.special import expit


def fit_logistic(
    features: np.ndarray,
    targets: np.ndarray,
    prior: np.ndarray,
    strength: float,
    least: np.ndarray | None = None,
) -> np.ndarray:
    """The most probable weights for features × examples, and targets from 0 to 1.

    The prior is Gaussian, with the precision `strength`. `least` has a lower bound for each weight.
    """
    from scipy.optimize import Bounds, minimize  # Slow to import, and only training needs it.

    features = features.astype(np.float64)
    targets = targets.astype(np.float64)

    def loss_and_gradient(weights: np.ndarray) -> tuple[float, np.ndarray]:
        margins = weights @ features
        offsets = weights - prior
        loss = np.logaddexp(0, margins).sum() - margins @ targets + strength * offsets @ offsets / 2
        return loss, features @ (expit(margins) - targets) + strength * offsets

    bounds = None if least is None else Bounds(least)
    return minimize(loss_and_gradient, prior, jac=True, method="L-BFGS-B", bounds=bounds, tol=1e-7).x


def predict_logistic(weights: np.ndarray, features: np.ndarray) -> np.ndarray:
    """Summed feature by feature, since the rounding of a matrix product depends on the size of the batch."""
    return expit(sum(weight * feature for weight, feature in zip(weights, features, strict=True)))
