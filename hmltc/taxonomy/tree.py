"""Immutable topics with their parents, in a column order that does not depend on the file's."""

import hashlib
import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from hmltc.errors import InputError
from hmltc.storage import PathLike

MAX_TOPICS = 500_000
MAX_LEVELS = 32


@dataclass(frozen=True)
class Topic:
    id: str
    name: str
    parents: tuple[str, ...] = ()
    description: str = ""
    other_names: tuple[str, ...] = ()  # synonyms, and names in other languages
    other_ids: tuple[str, ...] = ()  # URIs and notations that also mean this topic


class Taxonomy:
    """Topics in columns: parents before their children, and otherwise by id.

    `replaced` maps the id of a retired topic to those that took its place. `problems` are warnings about
    the file that the topics came from.
    """

    def __init__(
        self,
        topics: Iterable[Topic],
        replaced: Mapping[str, Iterable[str]] | None = None,
        problems: Iterable[str] = (),
    ) -> None:
        by_id = _by_id(topics)
        self.problems = (*problems, *_drop_undefined_parents(by_id))
        generations = _generations(by_id)
        self.topics = tuple(by_id[id_] for generation in generations for id_ in generation)
        self.ids = tuple(topic.id for topic in self.topics)
        self.column = {id_: column for column, id_ in enumerate(self.ids)}
        self.depth = len(generations)
        self.replaced = {old: tuple(sorted(new)) for old, new in sorted((replaced or {}).items())}

    @staticmethod
    def load(path: PathLike, language: str | None = None) -> "Taxonomy":
        """Read a taxonomy file in any known format, with its names in this language where it has several."""
        from hmltc.taxonomy.formats import read_taxonomy

        return read_taxonomy(path, language)

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "Taxonomy":
        def topic(fields: Mapping[str, Any]) -> Topic:
            frozen: dict[str, Any] = {k: tuple(v) if isinstance(v, list) else v for k, v in fields.items()}
            return Topic(**frozen)

        return cls(map(topic, stored["topics"]), stored["replaced"])

    def to_json(self) -> dict[str, Any]:
        return {"topics": [asdict(topic) for topic in self.topics], "replaced": self.replaced}

    def __len__(self) -> int:
        return len(self.topics)

    def __iter__(self) -> Iterator[Topic]:
        return iter(self.topics)

    def __contains__(self, id_: object) -> bool:
        return id_ in self.column

    def __getitem__(self, id_: str) -> Topic:
        return self.topics[self.column[id_]]

    def __repr__(self) -> str:
        return f"<Taxonomy: {len(self):,} topics in {self.depth} levels>"

    @cached_property
    def fingerprint(self) -> str:
        return hashlib.sha256(json.dumps(self.to_json()).encode()).hexdigest()[:16]

    @cached_property
    def id_array(self) -> pa.StringArray:
        return pa.array(self.ids, pa.string())

    @cached_property
    def name_array(self) -> pa.StringArray:
        return pa.array([topic.name for topic in self.topics], pa.string())

    @cached_property
    def parents(self) -> sparse.csr_array:
        """Row `t` marks the parents of topic `t`."""
        return _marks([[self.column[parent] for parent in topic.parents] for topic in self.topics])

    @cached_property
    def children(self) -> sparse.csr_array:
        """Row `t` marks the children of topic `t`."""
        return self.parents.T.tocsr()

    @cached_property
    def lineage(self) -> sparse.csr_array:
        """Row `t` marks topic `t` and all its ancestors."""
        reached = sparse.eye_array(len(self), dtype=bool, format="csr")
        for _ in range(self.depth - 1):
            reached = reached + reached @ self.parents
        reached.sort_indices()
        return reached

    @cached_property
    def levels(self) -> np.ndarray:
        """Each topic's level along its shortest path, from 1 at the top."""
        levels: dict[str, int] = {}
        for topic in self.topics:
            levels[topic.id] = 1 + min((levels[parent] for parent in topic.parents), default=0)
        return np.array(list(levels.values()))

    @cached_property
    def is_leaf(self) -> np.ndarray:
        return np.diff(self.children.indptr) == 0

    def path(self, id_: str) -> list[Topic]:
        """The shortest path from the top down to a topic. Among equals, the parent with the first id."""
        path = [self[id_]]
        while parents := path[-1].parents:
            path.append(self[min(parents, key=lambda parent: self.levels[self.column[parent]])])
        return path[::-1]

    def matrix(self, labels: pa.ListArray) -> sparse.csr_array:
        """Lists of topic ids as a papers × topics matrix. Ids that are not topics are left out."""
        columns = pc.index_in(labels.flatten(), self.id_array).fill_null(-1).to_numpy()
        known = columns >= 0
        rows = pc.list_parent_indices(labels).to_numpy()[known]
        marks = np.ones(len(rows), dtype=bool)
        return sparse.csr_array((marks, (rows, columns[known])), shape=(len(labels), len(self)))

    def closed(self, marks: sparse.csr_array) -> sparse.csr_array:
        """A papers × topics matrix of booleans, with every ancestor of a marked topic marked too."""
        return marks.astype(bool) @ self.lineage

    def raise_parents(self, scores: np.ndarray) -> np.ndarray:
        """Raise, in place, each topic's score to that of its best descendant."""
        for parent, children in self.families[::-1]:
            np.maximum(scores[:, parent], scores[:, children].max(axis=1), out=scores[:, parent])
        return scores

    @cached_property
    def families(self) -> list[tuple[int, np.ndarray]]:
        """The column of each inner topic with those of its children, from the top down."""
        starts, columns = self.children.indptr, self.children.indices
        return [(int(t), columns[starts[t] : starts[t + 1]]) for t in np.flatnonzero(~self.is_leaf)]


def _marks(rows: list[list[int]]) -> sparse.csr_array:
    starts = np.cumsum([0, *map(len, rows)])
    columns = np.array([column for row in rows for column in sorted(row)], dtype=np.int32)
    return sparse.csr_array((np.ones(len(columns), dtype=bool), columns, starts), shape=(len(rows),) * 2)


def _by_id(topics: Iterable[Topic]) -> dict[str, Topic]:
    by_id: dict[str, Topic] = {}
    for topic in topics:
        if topic.id in by_id:
            raise InputError(f"The topic id {topic.id!r} is defined twice.")
        if len(by_id) == MAX_TOPICS:
            raise InputError(f"The taxonomy is over the limit of {MAX_TOPICS:,} topics.")
        by_id[topic.id] = replace(
            topic,
            parents=tuple(sorted(set(topic.parents))),
            other_names=tuple(sorted(set(topic.other_names) - {topic.name})),
            other_ids=tuple(sorted(set(topic.other_ids) - {topic.id})),
        )
    if not by_id:
        raise InputError("The taxonomy has no topics.")
    return by_id


def _drop_undefined_parents(by_id: dict[str, Topic]) -> list[str]:
    undefined = {parent for topic in by_id.values() for parent in topic.parents} - by_id.keys()
    if not undefined:
        return []
    for topic in by_id.values():
        by_id[topic.id] = replace(topic, parents=tuple(p for p in topic.parents if p not in undefined))
    counted = "1 parent is" if len(undefined) == 1 else f"{len(undefined):,} parents are"
    examples = ", ".join(map(repr, sorted(undefined)[:3]))
    return [f"{counted} named but never defined ({examples}); the links to them are left out."]


def _generations(by_id: Mapping[str, Topic]) -> list[list[str]]:
    sorter = TopologicalSorter({id_: topic.parents for id_, topic in by_id.items()})
    try:
        sorter.prepare()
    except CycleError as error:
        cycle = " > ".join(error.args[1])
        raise InputError(f"The taxonomy has a cycle: {cycle}. Remove one of these links.") from None
    generations: list[list[str]] = []
    while ready := sorter.get_ready():
        if len(generations) == MAX_LEVELS:
            raise InputError(f"The taxonomy is over the limit of {MAX_LEVELS} levels, at {ready[0]!r}.")
        generations.append(sorted(ready))
        sorter.done(*ready)
    return generations
