"""A file's statements in a temporary SQLite database, so that memory grows with its topics and not its size."""

import sqlite3
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import closing, contextmanager
from typing import NamedTuple

from hmltc.core.errors import ClusterError
from hmltc.data.taxonomy.names import one_line

# A subject, the role of its predicate, and a value. Then the value's language, or None if it is no literal.
Statement = tuple[str, str, str, str | None]

_CACHE_KIB = 200_000
_MAX_LIST_LENGTH = 100
_CONTROLS_TO_SPACES = dict.fromkeys(range(32), " ")


class Text(NamedTuple):
    text: str
    language: str


class Resource:
    """What the file says about one subject."""

    def __init__(self, graph: "Graph", uri: str, statements: Iterable[tuple[str, str, str | None]]) -> None:
        self.uri = uri
        self._graph = graph
        self._values: dict[str, list[tuple[str, str | None]]] = defaultdict(list)
        for role, value, language in statements:
            self._values[role].append((value if language is None else _clean(value), language))

    @property
    def roles(self) -> Collection[str]:
        return self._values.keys()

    def values(self, role: str) -> list[str]:
        return [value for value, _ in self._values.get(role, ()) if value]

    def value(self, role: str) -> str:
        return min(self.values(role), default="")

    def follow(self, role: str) -> list["Resource"]:
        return [self._graph[uri] for uri in self.values(role)]

    def members(self, role: str) -> list["Resource"]:
        """The members of an RDF list."""
        members: list[Resource] = []
        cells = self.follow(role)[:1]
        while cells and len(members) < _MAX_LIST_LENGTH:
            members += cells[0].follow("first")[:1]
            cells = cells[0].follow("rest")[:1]
        return members

    def texts(self, role: str) -> list[Text]:
        """A label or a note is a literal, or a resource that holds one, as in SKOS-XL and MADS/RDF."""
        texts = []
        for value, language in self._values.get(role, ()):
            held = self._graph[value]._values.get("text", ()) if language is None else [(value, language)]
            texts += [Text(text, tag) for text, tag in held if text and tag is not None]
        return texts


def _clean(literal: str) -> str:
    return one_line(literal if literal.isprintable() else literal.translate(_CONTROLS_TO_SPACES))


class Graph:
    def __init__(self, database: sqlite3.Connection, statements: Iterable[Statement]) -> None:
        self._database = database
        database.executescript(
            f"PRAGMA journal_mode = OFF; PRAGMA cache_size = -{_CACHE_KIB};"
            "CREATE TABLE statements (subject TEXT, role TEXT, value TEXT, language TEXT);"
        )
        database.executemany("INSERT INTO statements VALUES (?, ?, ?, ?)", statements)
        database.execute("CREATE INDEX by_subject ON statements (subject)")
        self.roles: set[str] = {role for (role,) in database.execute("SELECT DISTINCT role FROM statements")}

    def __getitem__(self, uri: str) -> Resource:
        rows = self._database.execute(
            "SELECT role, value, language FROM statements WHERE subject = ?", (uri,)
        )
        return Resource(self, uri, dict.fromkeys(rows))  # A dump repeats a heading wherever it is linked to.

    def pairs(self, *roles: str) -> Iterator[tuple[str, str]]:
        """The subject and value of each statement with one of these roles."""
        return self._select("subject, value", roles)

    def languages(self, *roles: str) -> Iterator[tuple[str, str | None]]:
        """The subject and language of each statement with one of these roles."""
        return self._select("subject, language", roles)

    def _select(self, columns: str, roles: Iterable[str]) -> Iterator[tuple[str, str]]:
        if present := list(self.roles.intersection(roles)):  # Each query reads the whole table.
            marks = ", ".join("?" * len(present))
            yield from self._database.execute(
                f"SELECT {columns} FROM statements WHERE role IN ({marks})", present
            )


@contextmanager
def temporary_graph(statements: Iterable[Statement]) -> Iterator[Graph]:
    """With no file name, SQLite keeps a database in memory while it is small, and deletes it however the run ends."""
    try:
        with closing(sqlite3.connect("")) as database:
            yield Graph(database, statements)
    except sqlite3.OperationalError as error:
        raise ClusterError(
            f"Reading a large vocabulary needs temporary files, which cannot be written: {error}. "
            "Set TMPDIR to a folder with as much room as the unpacked file takes."
        ) from None
