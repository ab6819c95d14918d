"""Immutable topics with their parents, in a column order that does not depend on the file's."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, pairwise
from operator import attrgetter
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from hmltc.core.errors import InputError
from hmltc.core.storage import PathLike
from hmltc.data.taxonomy.columns import (
    GIVEN,
    MAX_TOPICS,
    OPTIONAL,
    fingerprint_topics,
    ordered,
    owners,
    python_strings,
    with_parent_ids,
)


@dataclass(frozen=True)
class Topic:
    """One subject of a taxonomy.

    Attributes:
        id: What identifies the topic in labels and results.
        name: What people call it. Topics may share a name.
        parents: The ids of the topics directly above it. A topic at the top has none.
        description: A definition or scope note, which helps a model that has few examples.
        other_names: Synonyms, and names in other languages.
        other_ids: URIs and notations that also mean this topic.
        kind: What it names, if the vocabulary says: "person", "body", "meeting", "title", "event", "period",
            "topic", "place", "genre", or "class" for a class number. It decides the topic's MARC tag.
        heading: Its MARC subfields, if the vocabulary gives them, such as `$aTides$zMaine$xHistory`.
            A first indicator may stand in front.

    Example:
        >>> Topic("optics", "Optics", parents=("physics",), other_names=("Light",)).name
        'Optics'
    """

    id: str
    name: str
    parents: tuple[str, ...] = ()
    description: str = ""
    other_names: tuple[str, ...] = ()
    other_ids: tuple[str, ...] = ()
    kind: str = ""
    heading: str = ""


class Taxonomy:
    """Topics and their links. Each topic has a column: parents before their children, and otherwise by id.

    It is a collection of `Topic`: `len`, iteration, `id in taxonomy` and `taxonomy[id]` all work. The data are
    held as Arrow arrays, and `topics`, `ids` and `column` are made on first use. Code that must be quick with
    millions of topics uses the arrays and the sparse matrices.

    Args:
        topics: The topics, in any order. Links to parents that are not among them are left out, with a warning.
        replaced: The id of each retired topic, with the ids of those that took its place.
        problems: Warnings about the file that the topics came from.

    Raises:
        InputError: There is no topic, an id comes twice, the links make a cycle, or there are over
            2,000,000 topics or 32 levels.

    Example:
        >>> taxonomy = Taxonomy([Topic("p", "Physics"), Topic("o", "Optics", ("p",))])
        >>> [topic.name for topic in taxonomy.path("o")]
        ['Physics', 'Optics']
    """

    table: pa.RecordBatch  # one row a topic, with the schema `columns.ORDERED`
    replaced: dict[str, tuple[str, ...]]
    problems: tuple[str, ...]
    names_merged: bool = False  # whether topics that shared a name were made one
    language: str | None = None  # of the names, if the user said which
    concept_scheme: str | None = None  # of the file's, if the user said which

    def __init__(
        self,
        topics: Iterable[Topic],
        replaced: Mapping[str, Iterable[str]] | None = None,
        problems: Iterable[str] = (),
    ) -> None:
        self._arrange(topic_table(list(islice(topics, MAX_TOPICS + 1))), replaced or {}, problems)

    def _arrange(
        self, given: pa.RecordBatch, replaced: Mapping[str, Iterable[str]], problems: Iterable[str]
    ) -> None:
        self.table, found = ordered(given)
        self.problems = (*problems, *found)
        self.replaced = {old: tuple(sorted(new)) for old, new in sorted(replaced.items())}

    @staticmethod
    def load(path: PathLike, language: str | None = None, concept_scheme: str | None = None) -> "Taxonomy":
        """Read a taxonomy in any known format, which is found from the content.

        Args:
            path: A file, or a corpus, model or index folder. It may be a URI, such as `s3://…`.
            language: The language of the names, such as "de", where the file has several. By default English.
            concept_scheme: The URI of the scheme to read, where an RDF file has several.

        Raises:
            InputError: The file is missing, damaged or not a taxonomy.
            UsageError: The file has no names in this language, or no such scheme.
        """
        # The readers build taxonomies, so this is the package's one import that goes upward.
        from hmltc.data.taxonomy.formats import read_taxonomy

        return read_taxonomy(path, language, concept_scheme)

    @classmethod
    def from_table(
        cls, given: pa.RecordBatch, replaced: Mapping[str, Iterable[str]], problems: Iterable[str] = ()
    ) -> "Taxonomy":
        """As the constructor, with the topics as a table of the schema `columns.GIVEN`."""
        taxonomy = cls.__new__(cls)
        taxonomy._arrange(given, replaced, problems)
        return taxonomy

    @classmethod
    def restore(
        cls,
        table: pa.RecordBatch,
        replaced: Mapping[str, Sequence[str]],
        fingerprint: str,
        names_merged: bool,
    ) -> "Taxonomy":
        """A taxonomy from the attributes of one that was stored. Nothing is sorted or computed again."""
        taxonomy = cls.__new__(cls)
        taxonomy.table = table
        taxonomy.replaced = {old: tuple(new) for old, new in replaced.items()}
        taxonomy.problems = ()
        taxonomy.fingerprint = fingerprint
        taxonomy.names_merged = names_merged
        return taxonomy

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "Taxonomy":
        """The reverse of `to_json`."""
        return cls((Topic(**fields) for fields in stored["topics"]), stored["replaced"])

    def to_json(self) -> dict[str, Any]:
        """The topics and replacements as plain values. `load` reads a JSON file of them."""
        topics = [
            {name: value for name, value in vars(topic).items() if value or name not in OPTIONAL}
            for topic in self.topics
        ]
        return {"topics": topics, "replaced": self.replaced}

    def __getstate__(self) -> dict[str, Any]:
        """What was made on first use stays behind when a taxonomy is sent to a task."""
        names = ("table", "replaced", "problems", "names_merged", "language", "concept_scheme", "fingerprint")
        return {name: getattr(self, name) for name in names}

    def __len__(self) -> int:
        return len(self.table)

    def __iter__(self) -> Iterator[Topic]:
        return iter(self.topics)

    def __contains__(self, id_: object) -> bool:
        return id_ in self.column

    def __getitem__(self, id_: str) -> Topic:
        return self.topic_at(self.column[id_])

    def __repr__(self) -> str:
        return f"<Taxonomy: {len(self):,} topics in {self.depth} levels>"

    @cached_property
    def fingerprint(self) -> str:
        """A digest of the topics and replacements."""
        return fingerprint_topics(self.table, self.replaced)

    @cached_property
    def topics(self) -> tuple[Topic, ...]:
        rows = with_parent_ids(self.table, self.id_array)
        return tuple(map(Topic, *map(_python_values, rows.columns)))

    @cached_property
    def ids(self) -> tuple[str, ...]:
        return tuple(python_strings(self.id_array))

    @cached_property
    def column(self) -> dict[str, int]:
        """The column of each id."""
        return dict(zip(self.ids, range(len(self)), strict=True))

    @cached_property
    def id_array(self) -> pa.StringArray:
        return self.table["id"]

    @cached_property
    def name_array(self) -> pa.StringArray:
        return self.table["name"]

    @cached_property
    def description_array(self) -> pa.LargeStringArray:
        return self.table["description"]

    @cached_property
    def other_names_array(self) -> pa.ListArray:
        return self.table["other_names"]

    @cached_property
    def other_ids_array(self) -> pa.ListArray:
        return self.table["other_ids"]

    @cached_property
    def parents(self) -> sparse.csr_array:
        """Row `t` marks the parents of topic `t`."""
        lists = self.table["parents"]
        columns = lists.flatten().to_numpy()
        parts = (np.ones(len(columns), dtype=bool), columns, lists.offsets.to_numpy())
        return sparse.csr_array(parts, shape=(len(self), len(self))).sorted_indices()

    @cached_property
    def children(self) -> sparse.csr_array:
        """Row `t` marks the children of topic `t`."""
        return self.parents.T.tocsr()

    @cached_property
    def lineage(self) -> sparse.csr_array:
        """Row `t` marks topic `t` and all its ancestors."""
        reached = sparse.eye_array(len(self), dtype=bool, format="csr")
        frontier = self.parents
        while frontier.nnz:
            reached = reached + frontier
            frontier = frontier @ self.parents
        reached.sort_indices()
        return reached

    @cached_property
    def depth(self) -> int:
        """The number of topics in the longest path."""
        depth = 0
        is_deeper = np.ones(len(self), dtype=bool)
        while is_deeper.any():
            is_deeper = self.parents @ is_deeper
            depth += 1
        return depth

    @cached_property
    def levels(self) -> np.ndarray:
        """Each topic's level along its shortest path, from 1 at the top."""
        levels = (np.diff(self.parents.indptr) == 0).astype(np.int64)
        for level in range(2, self.depth + 1):
            levels[(levels == 0) & (self.parents @ (levels == level - 1))] = level
        return levels

    @cached_property
    def is_leaf(self) -> np.ndarray:
        return np.diff(self.children.indptr) == 0

    @cached_property
    def families(self) -> list[tuple[int, np.ndarray]]:
        """The column of each inner topic with those of its children, from the top down."""
        starts = self.children.indptr
        columns = self.children.indices
        return [(int(t), columns[starts[t] : starts[t + 1]]) for t in np.flatnonzero(~self.is_leaf)]

    def topic_at(self, column: int) -> Topic:
        """The topic of one column, without making all the others."""
        if "topics" in vars(self):
            return self.topics[column]
        parents = self.table["parents"][column].as_py()
        return Topic(
            self.id_array[column].as_py(),
            self.name_array[column].as_py(),
            tuple(self.id_array[parent].as_py() for parent in parents),
            self.description_array[column].as_py(),
            tuple(self.other_names_array[column].as_py()),
            tuple(self.other_ids_array[column].as_py()),
            self.table["kind"][column].as_py(),
            self.table["heading"][column].as_py(),
        )

    def path(self, id_: str) -> list[Topic]:
        """The shortest path from the top down to a topic. Among equals, the parent with the first id."""
        path = [self[id_]]
        while parents := path[-1].parents:
            path.append(self[min(parents, key=lambda parent: self.levels[self.column[parent]])])
        return path[::-1]

    def columns(self, ids: pa.Array) -> np.ndarray:
        """The column of each id, or -1 where it is no topic's."""
        # Hashing the few ids that are asked for is several times quicker than hashing the taxonomy's.
        asked = ids.cast(pa.string()).fill_null("").dictionary_encode()
        positions = pc.index_in(self.id_array, asked.dictionary)
        columns = np.full(len(asked.dictionary), -1, dtype=np.int32)
        columns[positions.drop_null().to_numpy()] = pc.indices_nonzero(positions.is_valid()).to_numpy()
        return columns[asked.indices.to_numpy()]

    def matrix(self, labels: pa.ListArray) -> sparse.csr_array:
        """Lists of topic ids as a papers × topics matrix. Ids that are not topics are left out."""
        columns = self.columns(labels.flatten())
        known = columns >= 0
        rows = owners(labels)[known]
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


def topic_table(topics: Sequence[Topic]) -> pa.RecordBatch:
    """Topics as a table of the schema `columns.GIVEN`."""
    try:
        columns = [pa.array(list(map(attrgetter(field.name), topics)), field.type) for field in GIVEN]
    except (UnicodeError, pa.ArrowException) as error:
        raise InputError(f"A topic has a value that is not text: {error}") from None
    filled = [column.fill_null([] if pa.types.is_list(column.type) else "") for column in columns]
    return pa.record_batch(filled, schema=GIVEN)


def _python_values(column: pa.Array) -> list[Any]:
    """Strings, or a tuple of strings for each list."""
    if not pa.types.is_list(column.type):
        return python_strings(column)
    items = tuple(python_strings(column.values))
    return [items[start:end] for start, end in pairwise(column.offsets.to_numpy().tolist())]
