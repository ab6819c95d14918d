"""Parquet: the rows of the index with their types, for a warehouse to load or merge."""

import io
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq

from hmltc.core.storage import Location
from hmltc.data.papers import rebatch
from hmltc.data.readers.kept import kept_field
from hmltc.exporters.base import Exporter, Names
from hmltc.exporters.rows import Rows
from hmltc.index.index_versions import Version
from hmltc.index.stored_rows import SHOWN

_GROUP_ROWS = 65_536


def _schema(kept: Sequence[str]) -> pa.Schema:
    return pa.schema([*SHOWN, ("deleted", pa.bool_()), *map(kept_field, kept)])


def _render(rows: Rows, names: Names) -> pa.StructArray:
    made = {"topics": rows.topics.lists, "deleted": pa.repeat(rows.are_removed, len(rows))}
    schema = _schema(rows.kept)
    columns = {name: made[name] if name in made else rows[name] for name in schema.names}
    return pa.record_batch(columns).cast(schema).to_struct_array()


class _Buffer(io.RawIOBase):
    """Holds what Arrow writes. It adds a footer even after an error, which would make half a file look whole."""

    def __init__(self) -> None:
        self._pieces: list[bytes] = []

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        self._pieces.append(bytes(data))
        return len(data)

    def drain_to(self, sink: BinaryIO) -> None:
        sink.write(b"".join(self._pieces))
        self._pieces = []


def _write(schema: pa.Schema, batches: Iterable[pa.StructArray], sink: BinaryIO) -> None:
    buffer = _Buffer()
    with pq.ParquetWriter(buffer, schema, compression="zstd") as writer:
        for group in rebatch(map(pa.Table.from_struct_array, batches), _GROUP_ROWS):
            writer.write_table(group)
            buffer.drain_to(sink)
    buffer.drain_to(sink)


def _for_index(exporter: Exporter, version: Version) -> Exporter:
    return replace(exporter, write=partial(_write, _schema(version.kept)))


def _recognises(file: Location) -> bool:
    with file.open() as source:
        try:
            names = pq.read_schema(source).names
        except (pa.ArrowInvalid, OSError):
            return False
    return names[:5] == SHOWN.names[:5] and "deleted" in names


PARQUET = Exporter(_render, recognises=_recognises, for_index=_for_index)
