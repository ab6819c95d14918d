"""What a scorer tells of its reasons: runs of a paper's words, each with a weight for some topics."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

import numpy as np

from hmltc.data.papers import Papers

SEPARATOR = "; "  # between a paper's texts; as long as the two line breaks that `Words` puts there


@dataclass(frozen=True)
class Contributions:
    """Runs of one paper's words. They may overlap and repeat.

    Words are numbered from 0 in each paper, as `Words.of` cuts them with the scorer's `tokeniser`, or else with 1.
    """

    first: np.ndarray
    last: np.ndarray
    weights: np.ndarray  # runs × the topics asked for


@runtime_checkable
class Explains(Protocol):
    """A scorer that knows which words counted. Any other is explained by occlusion."""

    def contributions(self, papers: Papers, topics: Sequence[np.ndarray]) -> Iterator[Contributions]:
        """For each paper in turn, and the columns that `topics` has for it."""


def by_paper(paper: np.ndarray, count: int) -> list[slice]:
    """Each paper's part of arrays that are sorted by paper."""
    starts = np.searchsorted(paper, np.arange(count + 1)).tolist()
    return list(map(slice, starts, starts[1:]))


def split_among_occurrences(
    occurrences: np.ndarray, features: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Divide each feature's row of `weights` equally among its occurrences. `features` must be sorted.

    Gives the positions of the occurrences that are of these features, and a row of weights for each.
    """
    found = np.flatnonzero(np.isin(occurrences, features))
    rows = np.searchsorted(features, occurrences[found])
    return found, weights[rows] / np.bincount(rows)[rows, None]
