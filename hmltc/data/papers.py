"""A batch of cleaned papers."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from hashlib import blake2b
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hmltc.data.paper_fields import FIELDS, OPTIONAL_FIELDS, SCHEMA, TEXT_COLUMNS
from hmltc.data.text.clean import MAX_CHARACTERS

__all__ = ["SCHEMA", "TEXT_COLUMNS", "Papers", "rebatch"]

_LEAD_CHARACTERS = 2000  # about an abstract's length


@dataclass(frozen=True)
class Papers:
    """A batch of papers with clean text, as `hmltc.read` gives and `Classifier.predict` takes.

    Each paper has an `id`, a `title`, an `abstract`, `keywords` and `labels`, and also `authors`, a `venue`, a
    `publisher`, a `year`, `classes` and a `body`. What is missing is an empty text or an empty list; only the
    year may be null. Iterating gives a dict per paper.

    Attributes:
        table: The papers as an Arrow table with those columns.

    Example:
        >>> papers = Papers.from_dicts([{"id": "1", "title": "Tides on <i>Io</i>"}])
        >>> [paper["title"] for paper in papers]
        ['Tides on Io']
    """

    table: pa.Table

    @classmethod
    def of(cls, rows: pa.Table | pa.RecordBatch) -> "Papers":
        """Wrap rows whose text is clean already. Other columns are dropped, and missing ones are empty."""
        return cls._from_columns(_filled_columns(rows), rows.num_rows)

    @classmethod
    def cleaned(cls, rows: pa.Table | pa.RecordBatch) -> "Papers":
        """Turn the markup in raw rows into plain text.

        A title or an abstract of over 100,000 characters is a full text, and goes on in the `body`.
        """
        columns = {name: _whole(column) for name, column in _filled_columns(rows).items()}
        for name in ("abstract", "title"):
            if name in columns and (rest := _overflow(columns[name])) is not None:
                columns["body"] = pc.binary_join_element_wise(rest, columns.get("body", ""), " ")
        for name, column in columns.items():
            if clean := FIELDS[name].clean:
                columns[name] = clean(column)
        return cls._from_columns(columns, rows.num_rows)

    @classmethod
    def from_dicts(cls, rows: Iterable[Mapping[str, Any]]) -> "Papers":
        """Clean papers from dicts. Other keys are dropped, and missing ones are empty.

        Raises:
            pyarrow.ArrowTypeError: An id, a title or an abstract is not a text, or `keywords` or `labels` are not
                a list of texts.
        """
        rows = list(rows)
        given = {"id"}.union(*rows)
        columns = {name: as_column(name, [row.get(name) for row in rows]) for name in FIELDS if name in given}
        return cls.cleaned(pa.table(columns))

    @classmethod
    def concat(cls, batches: Iterable["Papers"]) -> "Papers":
        """The papers of all the batches, in order."""
        return cls(pa.concat_tables([SCHEMA.empty_table(), *(batch.table for batch in batches)]))

    @classmethod
    def _from_columns(cls, columns: Mapping[str, pa.Array | pa.ChunkedArray], count: int) -> "Papers":
        arrays = [columns[f.name] if f.name in columns else _empty(f.type, count) for f in SCHEMA]
        return cls(pa.Table.from_arrays(arrays, schema=SCHEMA))

    def __len__(self) -> int:
        return self.table.num_rows

    def __iter__(self) -> Iterator[dict[str, Any]]:
        for batch in self.table.to_batches(1024):
            yield from batch.to_pylist()

    def __repr__(self) -> str:
        return f"<Papers: {len(self):,}>"

    def column(self, name: str) -> pa.Array:
        """One field of every paper, such as `authors`."""
        return _whole(self.table[name])

    @property
    def ids(self) -> pa.StringArray:
        return self.column("id")

    @property
    def titles(self) -> pa.StringArray:
        return self.column("title")

    @property
    def abstracts(self) -> pa.StringArray:
        return self.column("abstract")

    @property
    def keywords(self) -> pa.ListArray:
        return self.column("keywords")

    @property
    def labels(self) -> pa.ListArray:
        return self.column("labels")

    @property
    def bodies(self) -> pa.StringArray:
        return self.column("body")

    def has(self, name: str) -> np.ndarray:
        """Whether each paper has this field."""
        column = self.column(name)
        if pa.types.is_list(column.type):
            return pc.list_value_length(column).to_numpy() > 0
        if pa.types.is_string(column.type):
            return pc.binary_length(column).to_numpy() > 0
        return column.is_valid().to_numpy(zero_copy_only=False)

    def has_text(self) -> np.ndarray:
        """Whether each paper has a title, an abstract, a keyword or a body."""
        return np.logical_or.reduce([self.has(name) for name in (*TEXT_COLUMNS, "body")])

    def with_lead_as_abstract(self) -> "Papers":
        """For a model that reads no `body`: a paper without an abstract gets the start of its body as one."""
        lacks_abstract = self.has("body") & ~self.has("abstract")
        if not lacks_abstract.any():
            return self
        leads = pc.utf8_slice_codeunits(self.bodies, 0, _LEAD_CHARACTERS)
        return self.replace(abstract=pc.if_else(lacks_abstract, leads, self.abstracts))

    def id_keys(self) -> np.ndarray:
        """A 64-bit hash of each paper's id."""
        return _keys(self.ids)

    def text_keys(self) -> np.ndarray:
        """A number per paper that is the same for texts that differ only in case, spacing or punctuation."""
        text = pc.binary_join_element_wise(self.titles, self.with_lead_as_abstract().abstracts, "")
        text = pc.if_else(pc.equal(text, ""), pc.binary_join(self.keywords, ""), text)
        return _keys(pc.utf8_lower(text), ignore=b" .,;:!?'\"`-()[]{}$")

    def take(self, rows: np.ndarray) -> "Papers":
        """The papers at these positions, or where this mask is true."""
        return Papers(self.table.filter(rows) if rows.dtype == bool else self.table.take(rows))

    def replace(self, **columns: pa.Array) -> "Papers":
        """A copy with other values in the named columns, which are not cleaned."""
        kept = {name: self.table[name] for name in SCHEMA.names}
        return Papers(pa.table(kept | columns, schema=SCHEMA))

    def batches(self, size: int) -> Iterator["Papers"]:
        """The papers, `size` at a time."""
        for start in range(0, len(self), size):
            yield Papers(self.table.slice(start, size).combine_chunks())


Batch = TypeVar("Batch", Papers, pa.Table)


def rebatch(batches: Iterable[Batch], size: int, max_bytes: float = math.inf) -> Iterator[Batch]:
    """Regroup a stream of papers, or of tables, so that every batch but the last has `size` rows.

    With `max_bytes`, a batch also ends once it has grown that large, as one of full texts soon does.
    """
    held: pa.Table | None = None
    wrap: Callable[[pa.Table], Any] = lambda table: table  # noqa: E731
    for batch in batches:
        table = batch
        if isinstance(batch, Papers):
            table = batch.table
            wrap = Papers
        held = table if held is None else pa.concat_tables([held, table])
        while len(held) >= size:
            yield wrap(held.slice(0, size).combine_chunks())
            held = held.slice(size)
        if max_bytes < math.inf and held.nbytes >= max_bytes:
            yield wrap(held.combine_chunks())
            held = None
    if held is not None and len(held):
        yield wrap(held.combine_chunks())


def _whole(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    if not isinstance(column, pa.ChunkedArray):
        return column
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def as_column(name: str, values: Iterable[Any]) -> pa.Array:
    """Python's values as a field's column. An optional field takes them in any form, such as "2019" for a year."""
    if parse := OPTIONAL_FIELDS.get(name):
        values = [None if value is None else parse(value) for value in values]
    return pa.array(values, FIELDS[name].type)


def parsed_column(name: str, column: pa.Array | pa.ChunkedArray) -> pa.Array:
    """An Arrow column of another type as an optional field's. Years repeat, so each is parsed once."""
    if pa.types.is_nested(column.type) or name != "year":
        return as_column(name, column.to_pylist())
    if isinstance(column, pa.ChunkedArray):
        column = column.combine_chunks()
    encoded = column.dictionary_encode()
    return as_column(name, encoded.dictionary.to_pylist()).take(encoded.indices)


def _filled_columns(rows: pa.Table | pa.RecordBatch) -> dict[str, pa.Array | pa.ChunkedArray]:
    """The fields that any of the rows has, each in its own type, and with empty values in place of nulls."""
    columns = {}
    for name, column in zip(rows.schema.names, rows.columns, strict=True):
        if name not in FIELDS or column.null_count == len(column):
            continue
        kind = FIELDS[name].type
        if column.type != kind:
            column = parsed_column(name, column) if name in OPTIONAL_FIELDS else column.cast(kind)
        columns[name] = column.fill_null(_empty(kind, 1)[0]) if column.null_count else column
    return columns


@lru_cache(maxsize=16)  # Most papers lack most fields, and most batches have one size.
def _empty(kind: pa.DataType, count: int) -> pa.Array:
    if pa.types.is_list(kind):
        return pa.ListArray.from_arrays(np.zeros(count + 1, np.int32), pa.array([], kind.value_type))
    return pa.repeat("", count) if pa.types.is_string(kind) else pa.nulls(count, kind)


def _overflow(texts: pa.StringArray) -> pa.StringArray | None:
    """What cleaning cuts off each text. None if all are short enough."""
    if pc.max(pc.binary_length(texts)).as_py() <= MAX_CHARACTERS:
        return None
    return pc.utf8_slice_codeunits(texts, MAX_CHARACTERS)


def _keys(texts: pa.StringArray, ignore: bytes = b"") -> np.ndarray:
    encoded = texts.cast(pa.binary()).to_pylist()
    digests = (blake2b(text.translate(None, ignore), digest_size=8).digest() for text in encoded)
    return np.frombuffer(b"".join(digests), dtype="<i8")
