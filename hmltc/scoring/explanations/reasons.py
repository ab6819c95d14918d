"""Reasons that are not a paper's words: names that matched, like papers, the record's metadata, and passages."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NotRequired, Protocol, TypedDict, TypeGuard, cast, runtime_checkable

import numpy as np
import pyarrow as pa

from hmltc.data.papers import Papers

_NEIGHBOURS_SHOWN = 3
_METADATA_SHOWN = 3
_PASSAGES_SHOWN = 3
_OWNERS = {"authors": "author", "classes": "class"}


class MetadataReason(TypedDict):
    field: str  # authors, venue, publisher, year or classes
    value: str  # as the paper has it
    papers: int  # the training papers with this value
    with_topic: int  # those of them that have the topic
    text: str  # the same in words


class PassageReason(TypedDict):
    start: int  # in characters of the cleaned `body`
    end: int
    score: float


class Reason(TypedDict):
    names: list[str]  # the topic's names and synonyms that were found in the paper
    neighbours: list[str]  # the ids of the nearest training papers that have the topic, nearest first
    metadata: NotRequired[list[MetadataReason]]  # the strongest first
    passages: NotRequired[list[PassageReason]]  # the best first


@runtime_checkable
class GivesReasons(Protocol):
    """A scorer that retrieves its candidates. One that only sometimes can sets `gives_reasons` to say when."""

    def reasons(self, papers: Papers, topics: Sequence[np.ndarray]) -> Iterator[list[Reason]]:
        """For each paper in turn, a reason for each of the columns that `topics` has for it."""


def has_reasons(scorer: object) -> TypeGuard[GivesReasons]:
    return isinstance(scorer, GivesReasons) and getattr(scorer, "gives_reasons", True)


def merge_reasons(reasons: Iterable[Reason]) -> Reason:
    """Everything that any of them gives, in order, and each thing once."""
    merged: Any = Reason(names=[], neighbours=[])
    for reason in reasons:
        for kind, items in cast(dict[str, list[Any]], reason).items():
            known = merged.setdefault(kind, [])
            known += [item for item in items if item not in known]
    return merged


def metadata_reasons(counts: Iterable[tuple[str, str, int, int]]) -> list[MetadataReason]:
    """The values that speak most for a topic. Each is given as its field, itself, `papers` and `with_topic`."""
    # Two more papers in the divisor put 4 of 5 before 1 of 1.
    strongest = sorted((one for one in counts if one[3]), key=lambda one: -one[3] / (one[2] + 2))
    reasons = []
    for field, value, papers, with_topic in strongest[:_METADATA_SHOWN]:
        owner = f"this {_OWNERS.get(field, field)}'s"
        if papers == 1:
            text = f"{owner} one paper has it"
        else:
            text = f"{with_topic:,} of {owner} {papers:,} papers {'has' if with_topic == 1 else 'have'} it"
        reasons.append(
            MetadataReason(field=field, value=value, papers=papers, with_topic=with_topic, text=text)
        )
    return reasons


def neighbour_reasons(ids: pa.Array, by_topic: Sequence[np.ndarray]) -> list[Reason]:
    """A reason for each topic, from `knn.neighbours_by_topic` and the training papers' ids."""
    return [Reason(names=[], neighbours=ids.take(rows[:_NEIGHBOURS_SHOWN]).to_pylist()) for rows in by_topic]


def passage_reasons(start: np.ndarray, end: np.ndarray, scores: np.ndarray) -> list[PassageReason]:
    """The best of a body's passages, by their scores for one topic."""
    best = np.argsort(-scores, kind="stable")[:_PASSAGES_SHOWN]
    return [
        PassageReason(start=int(start[n]), end=int(end[n]), score=round(float(scores[n]), 4)) for n in best
    ]
