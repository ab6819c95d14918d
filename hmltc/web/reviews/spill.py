"""Rows that are read back by number from a temporary file, so that memory does not grow with their size."""

import mmap
import tempfile
from collections.abc import Collection, Iterable, Iterator, Sequence

import numpy as np
import pyarrow as pa

from hmltc.data.papers import rebatch


class SpilledRows:
    """The file has no name, so it goes when the process ends, however it ends."""

    def __init__(self, tables: Iterable[pa.Table], schema: pa.Schema, block_rows: int = 128) -> None:
        """Reading a row decompresses its whole block, so only a table that is scanned wants large ones."""
        self._schema = schema
        self._block_rows = block_rows
        options = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
        with tempfile.TemporaryFile(prefix="hmltc-") as file:
            with pa.ipc.new_file(file, schema, options=options) as writer:
                for block in rebatch(tables, block_rows):
                    writer.write_table(block)
            file.flush()
            self._content = pa.py_buffer(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))

    def take(self, numbers: Sequence[int] | np.ndarray, columns: Collection[str] = ()) -> pa.Table:
        """These rows, in this order. With `columns`, the others are not decompressed."""
        wanted = np.asarray(numbers, np.int64)
        order = np.argsort(wanted)
        blocks, offsets = np.divmod(wanted[order], self._block_rows)
        reader = self._reader(columns)
        found = [reader.get_batch(int(block)).take(offsets[blocks == block]) for block in np.unique(blocks)]
        return pa.Table.from_batches(found, reader.schema).take(np.argsort(order))

    def blocks(self, columns: Collection[str] = ()) -> Iterator[pa.RecordBatch]:
        reader = self._reader(columns)
        return map(reader.get_batch, range(reader.num_record_batches))

    def _reader(self, columns: Collection[str]) -> pa.ipc.RecordBatchFileReader:
        """Threads cannot share one."""
        fields = sorted(map(self._schema.get_field_index, columns))
        options = pa.ipc.IpcReadOptions(use_threads=False, included_fields=fields or None)
        return pa.ipc.open_file(self._content, options=options)
