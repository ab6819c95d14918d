"""A topic as a mixture of von Mises-Fisher distributions, fitted as in Banerjee et al. (JMLR 2005)."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ive, logsumexp, softmax
from scipy.stats import vonmises_fisher

from hmltc.features.weighting import l2_normalise

_MAX_STEPS = 50
_TOLERANCE = 1e-3  # of the mean log-likelihood
# A component with one point would have an infinite concentration, and one with opposite points no direction.
_MEAN_LENGTHS = (0.01, 0.99)


@dataclass(frozen=True)
class VmfMixture:
    weights: np.ndarray
    means: np.ndarray  # components × dimensions, each of length 1
    concentrations: np.ndarray

    @classmethod
    def fit(cls, points: np.ndarray, masses: np.ndarray) -> Self:
        """Expectation-maximisation. `masses` is points × components: each point's weight, shared out by a guess."""
        points = points.astype(np.float64)
        point_weights = masses.sum(axis=1, keepdims=True) / masses.sum()
        likelihood = -np.inf
        for _ in range(_MAX_STEPS):
            mixture = cls.maximise(points, masses)
            log_joint = mixture.log_joint(points)
            masses = point_weights * softmax(log_joint, axis=1)
            previous = likelihood
            likelihood = point_weights[:, 0] @ logsumexp(log_joint, axis=1)
            if likelihood - previous < _TOLERANCE:
                break
        return mixture

    @classmethod
    def maximise(cls, points: np.ndarray, masses: np.ndarray) -> Self:
        """The M step. Components that have lost all their points are dropped."""
        masses = masses[:, masses.sum(axis=0) > 1e-9 * masses.sum()]
        sizes = masses.sum(axis=0)
        sums = masses.T @ points
        lengths = np.linalg.norm(sums, axis=1)
        means = l2_normalise(sums)
        means[lengths < 1e-9] = points[0]
        mean_lengths = np.clip(lengths / sizes, *_MEAN_LENGTHS)
        # Banerjee's approximation to the inverse of the ratio of Bessel functions
        concentrations = (mean_lengths * points.shape[1] - mean_lengths**3) / (1 - mean_lengths**2)
        return cls(sizes / sizes.sum(), means, concentrations)

    def log_joint(self, points: np.ndarray) -> np.ndarray:
        """Points × components: the log of the component's weight times its density."""
        kappa = self.concentrations
        order = points.shape[1] / 2 - 1
        log_bessel = np.log(ive(order, kappa).clip(min=1e-300)) + kappa
        log_normaliser = order * np.log(kappa) - (order + 1) * np.log(2 * np.pi) - log_bessel
        return np.log(self.weights) + log_normaliser + kappa * (points @ self.means.T)

    def sample(self, count: int, random: np.random.Generator) -> np.ndarray:
        counts = random.multinomial(count, self.weights)
        parts = [
            vonmises_fisher(l2_normalise(mean), kappa).rvs(size, random_state=random)
            for mean, kappa, size in zip(self.means, self.concentrations, counts, strict=True)
            if size
        ]
        return np.vstack(parts)
