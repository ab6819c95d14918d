"""Reasons that are not a paper's words: the names that matched, and the nearest training papers."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Protocol, TypedDict, TypeGuard, runtime_checkable

import numpy as np

from hmltc.data.papers import Papers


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
