"""The index's precision, estimated from the decisions on a random sample of its papers."""

from collections.abc import Sequence
from typing import TypedDict

import numpy as np

_Z = 1.959964  # for 95%


class PrecisionEstimate(TypedDict):
    papers: int
    topics: int  # that the model gave those papers in their own right
    precision: float
    low: float
    high: float


def estimate_precision(right: Sequence[int], given: Sequence[int]) -> PrecisionEstimate | None:
    """From each paper's number of right topics and of given ones. None if no topic was given.

    A paper's topics tend to be right or wrong together. So Wilson's interval gets the effective sample size that
    the variance between papers implies, as Korn and Graubard (1998) do for surveys.
    """
    totals = np.array(given, dtype=float)
    hits = np.array(right, dtype=float)[totals > 0]
    totals = totals[totals > 0]
    if not len(totals):
        return None
    precision = hits.sum() / totals.sum()
    variance = np.square(hits - precision * totals).sum() / totals.sum() ** 2
    # With no spread to go by, assume the worst: that a paper's topics count as one.
    size = min(totals.sum(), precision * (1 - precision) / variance) if variance > 1e-12 else len(totals)
    centre = (precision + _Z**2 / (2 * size)) / (1 + _Z**2 / size)
    margin = _Z * np.sqrt(precision * (1 - precision) / size + (_Z / (2 * size)) ** 2) / (1 + _Z**2 / size)
    return PrecisionEstimate(
        papers=len(totals),
        topics=int(totals.sum()),
        precision=float(precision),
        low=max(0.0, float(centre - margin)),
        high=min(1.0, float(centre + margin)),
    )
