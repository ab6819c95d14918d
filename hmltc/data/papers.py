"""A batch of cleaned papers, under the one schema from which the Parquet and Spark schemas derive."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from hashlib import blake2b
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hmltc.data.text.clean import clean_abstracts, clean_lists, clean_text

SCHEMA = pa.schema(
    [
        ("id", pa.string()),
        ("title", pa.string()),
        ("abstract", pa.string()),
        ("keywords", pa.list_(pa.string())),
        ("labels", pa.list_(pa.string())),
    ]
)
TEXT_COLUMNS = ("title", "abstract", "keywords")


@dataclass(frozen=True)
class Papers:
    """A batch of papers with clean text, as `hmltc.read` gives and `Classifier.predict` takes.

    Each paper has an `id`, a `title`, an `abstract`, `keywords` and `labels`. There are no nulls: what is
    missing is an empty text or an empty list. Iterating gives a dict per paper.

    Attributes:
        table: The papers as an Arrow table with those five columns.

    Example:
        >>> papers = Papers.from_dicts([{"id": "1", "title": "Tides on <i>Io</i>"}])
        >>> [paper["title"] for paper in papers]
        ['Tides on Io']
    """

    table: pa.Table

    @classmethod
    def of(cls, rows: pa.Table | pa.RecordBatch) -> "Papers":
        """Wrap rows whose text is clean already. Other columns are dropped, and missing ones are empty."""
        columns = [_column(rows, field) for field in SCHEMA]
        return cls(pa.Table.from_arrays(columns, schema=SCHEMA))

    @classmethod
    def cleaned(cls, rows: pa.Table | pa.RecordBatch) -> "Papers":
        """Turn the markup in raw rows into plain text."""
        raw = cls.of(rows)
        text = [clean_text(raw.titles), clean_abstracts(raw.abstracts), clean_lists(raw.keywords)]
        return cls(pa.Table.from_arrays([raw.ids, *text, raw.labels], schema=SCHEMA))

    @classmethod
    def from_dicts(cls, rows: Iterable[Mapping[str, Any]]) -> "Papers":
        """Clean papers from dicts. Other keys are dropped, and missing ones are empty.

        Raises:
            pyarrow.ArrowTypeError: A value is not a text or, for `keywords` and `labels`, a list of texts.
        """
        return cls.cleaned(pa.Table.from_pylist(list(rows), schema=SCHEMA))

    @classmethod
    def concat(cls, batches: Iterable["Papers"]) -> "Papers":
        """The papers of all the batches, in order."""
        return cls(pa.concat_tables([SCHEMA.empty_table(), *(batch.table for batch in batches)]))

    def __len__(self) -> int:
        return self.table.num_rows

    def __iter__(self) -> Iterator[dict[str, Any]]:
        for batch in self.table.to_batches(1024):
            yield from batch.to_pylist()

    def __repr__(self) -> str:
        return f"<Papers: {len(self):,}>"

    @property
    def ids(self) -> pa.StringArray:
        return _whole(self.table["id"])

    @property
    def titles(self) -> pa.StringArray:
        return _whole(self.table["title"])

    @property
    def abstracts(self) -> pa.StringArray:
        return _whole(self.table["abstract"])

    @property
    def keywords(self) -> pa.ListArray:
        return _whole(self.table["keywords"])

    @property
    def labels(self) -> pa.ListArray:
        return _whole(self.table["labels"])

    def has_text(self) -> np.ndarray:
        """Whether each paper has a title, an abstract or a keyword."""
        characters = pc.add(pc.binary_length(self.titles), pc.binary_length(self.abstracts))
        return pc.add(characters, pc.list_value_length(self.keywords)).to_numpy() > 0

    def id_keys(self) -> np.ndarray:
        """A 64-bit hash of each paper's id."""
        return _keys(self.ids)

    def text_keys(self) -> np.ndarray:
        """A number per paper that is the same for texts that differ only in case, spacing or punctuation."""
        text = pc.binary_join_element_wise(self.titles, self.abstracts, "")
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


def rebatch(batches: Iterable[Batch], size: int) -> Iterator[Batch]:
    """Regroup a stream of papers, or of tables, so that every batch but the last has `size` rows."""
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
    if held is not None and len(held):
        yield wrap(held.combine_chunks())


def _whole(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    if not isinstance(column, pa.ChunkedArray):
        return column
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def _column(rows: pa.Table | pa.RecordBatch, field: pa.Field) -> pa.Array | pa.ChunkedArray:
    is_list = pa.types.is_list(field.type)
    if field.name not in rows.schema.names:
        if is_list:
            return pa.ListArray.from_arrays(np.zeros(rows.num_rows + 1, np.int32), pa.array([], pa.string()))
        return pa.repeat("", rows.num_rows)
    empty = pa.scalar([] if is_list else "", field.type)
    column = rows[field.name].cast(field.type)
    return column.fill_null(empty) if column.null_count else column


def _keys(texts: pa.StringArray, ignore: bytes = b"") -> np.ndarray:
    encoded = texts.cast(pa.binary()).to_pylist()
    digests = (blake2b(text.translate(None, ignore), digest_size=8).digest() for text in encoded)
    return np.frombuffer(b"".join(digests), dtype="<i8")
