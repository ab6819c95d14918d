"""Reasons that are not a paper's words: the names that matched, and the nearest training papers."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Protocol, TypedDict, TypeGuard, runtime_checkable

import numpy as np
import pyarrow as pa

from hmltc.data.papers import Papers

_NEIGHBOURS_SHOWN = 3


class Reason(TypedDict):
    names: list[str]  # the topic's names and synonyms that were found in the paper
    neighbours: list[str]  # the ids of the nearest training papers that have the topic, nearest first


@runtime_checkable
class GivesReasons(Protocol):
    """A scorer that retrieves its candidates. One that only sometimes can sets `gives_reasons` to say when."""

    def reasons(self, papers: Papers, topics: Sequence[np.ndarray]) -> Iterator[list[Reason]]:
        """For each paper in turn, a reason for each of the columns that `topics` has for it."""


def has_reasons(scorer: object) -> TypeGuard[GivesReasons]:
    return isinstance(scorer, GivesReasons) and getattr(scorer, "gives_reasons", True)


def merge_reasons(reasons: Iterable[Reason]) -> Reason:
    names: list[str] = []
    neighbours: list[str] = []
    for reason in reasons:
        names += reason["names"]
        neighbours += reason["neighbours"]
    return Reason(names=list(dict.fromkeys(names)), neighbours=list(dict.fromkeys(neighbours)))


def neighbour_reasons(ids: pa.Array, by_topic: Sequence[np.ndarray]) -> list[Reason]:
    """A reason for each topic, from `knn.neighbours_by_topic` and the training papers' ids."""
    return [Reason(names=[], neighbours=ids.take(rows[:_NEIGHBOURS_SHOWN]).to_pylist()) for rows in by_topic]
