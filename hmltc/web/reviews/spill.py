"""Rows that are read back by number from a temporary file, so that memory does not grow with their size."""

import mmap
import tempfile
from collections.abc import Iterable, Sequence

import numpy as np
import pyarrow as pa

from hmltc.data.papers import rebatch

_BLOCK_ROWS = 128  # Reading a row decompresses its whole block.


class SpilledRows:
    """The file has no name, so it goes when the process ends, however it ends."""

    def __init__(self, tables: Iterable[pa.Table], schema: pa.Schema) -> None:
        self._schema = schema
        options = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
        with tempfile.TemporaryFile(prefix="hmltc-") as file:
            with pa.ipc.new_file(file, schema, options=options) as writer:
                for block in rebatch(tables, _BLOCK_ROWS):
                    writer.write_table(block)
            file.flush()
            self._content = pa.py_buffer(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))

    def take(self, numbers: Sequence[int] | np.ndarray) -> pa.Table:
        """These rows, in this order."""
        wanted = np.asarray(numbers, np.int64)
        order = np.argsort(wanted)
        blocks, offsets = np.divmod(wanted[order], _BLOCK_ROWS)
        reader = pa.ipc.open_file(self._content, options=pa.ipc.IpcReadOptions(use_threads=False))
        found = [reader.get_batch(int(block)).take(offsets[blocks == block]) for block in np.unique(blocks)]
        return pa.Table.from_batches(found, self._schema).take(np.argsort(order))
