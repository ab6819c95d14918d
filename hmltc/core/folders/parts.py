"""The Parquet files of a large table: written batch by batch, and read a share at a time."""

from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from hmltc.core.errors import InputError
from hmltc.core.storage import Location

_GROUP_ROWS = 32_768
_GROUP_BYTES = 16 << 20
_BATCH_ROWS = 4096


class PartFile:
    """A Parquet file that is made only if it gets rows. It appears when `stack` closes without an error.

    `options` are those of `pyarrow.parquet.ParquetWriter`.
    """

    def __init__(self, file: Location, stack: ExitStack, **options: Any) -> None:
        self._file = file
        self._stack = stack
        self._options = {"compression": "zstd", "use_dictionary": False, "write_statistics": False} | options
        self._pending: list[pa.RecordBatch] = []
        self._rows = 0
        self._bytes = 0
        self._writer: pq.ParquetWriter | None = None

    def add(self, rows: pa.RecordBatch) -> None:
        if not len(rows):
            return
        self._pending.append(rows)
        self._rows += len(rows)
        self._bytes += rows.nbytes
        if self._rows >= _GROUP_ROWS or self._bytes >= _GROUP_BYTES:
            self._flush()

    def finish(self, root: Location) -> list[str]:
        """The file's name within `root`, if it was made."""
        self._flush()
        return [self._file.relative_to(root)] if self._writer else []

    def _flush(self) -> None:
        if not self._pending:
            return
        table = pa.Table.from_batches(self._pending)
        self._pending = []
        self._rows = 0
        self._bytes = 0
        if self._writer is None:
            sink = self._stack.enter_context(self._file.create())
            writer = pq.ParquetWriter(sink, table.schema, write_page_checksum=True, **self._options)
            self._writer = self._stack.enter_context(writer)
        self._writer.write_table(table)


def read_shard(file: Location, schema: pa.Schema, shard: int, shards: int) -> Iterator[pa.RecordBatch]:
    """One of `shards` runs of the file's row groups. A column of `schema` that the file lacks is null."""
    with file.open() as source:
        try:
            parquet = pq.ParquetFile(source, page_checksum_verification=True)
            groups = np.array_split(np.arange(parquet.num_row_groups), shards)[shard].tolist()
            stored = [name for name in schema.names if name in parquet.schema_arrow.names]
            for rows in (
                parquet.iter_batches(_BATCH_ROWS, groups, stored, use_threads=False) if groups else ()
            ):
                columns = [rows[name] if name in stored else pa.nulls(len(rows)) for name in schema.names]
                yield pa.record_batch(columns, names=schema.names).cast(schema)
        except (pa.ArrowInvalid, OSError) as error:
            raise InputError(f"{file} is damaged, or cannot be read: {error}") from None
