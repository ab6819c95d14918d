"""The Parquet files of an index's tables. A file never changes: a version lists the rows of it that are deleted."""

import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from hmltc.core.errors import InputError
from hmltc.core.folders.checksums import file_checksum
from hmltc.core.folders.index_manifest import StoredFile, TableFile
from hmltc.core.folders.parts import read_shard
from hmltc.core.storage import Location

Table = Literal[
    "rows",
    "removed",  # the papers that have left the index
    "withheld",  # papers with no row, since a new model has not seen their text; catalogues still have them
    "keys",  # which paper has which id, where ids come from local keys
]
TABLES: tuple[Table, ...] = get_args(Table)

_BATCH_ROWS = 8192


def new_file(folder: Location, prefix: str) -> Location:
    """A name that no other task, nor another attempt of this one, has."""
    return folder / f"{prefix}-{uuid.uuid4().hex}.parquet"


def stored_file(index: Location, file: Location) -> StoredFile:
    return StoredFile(name=file.relative_to(index), **file_checksum(file))


@dataclass(frozen=True)
class IndexFile:
    index: Location
    entry: TableFile

    @classmethod
    def unlisted(cls, index: Location, file: Location, changed_in: int) -> "IndexFile":
        """A file of which no manifest holds the facts: one of format version 1, or one that a dead run left."""
        with file.open() as source:
            try:
                rows = pq.read_metadata(source).num_rows
            except (pa.ArrowInvalid, OSError) as error:
                raise InputError(f"{file} is damaged, or cannot be read: {error}") from None
            stored = StoredFile(name=file.relative_to(index), size=source.size(), xxh3=None)
        return cls(index, TableFile(**stored, rows=rows, changed_in=changed_in, deleted=0, deletions=None))

    @property
    def file(self) -> Location:
        return self.index / self.entry["name"]

    def __len__(self) -> int:
        """The rows that count."""
        return self.entry["rows"] - self.entry["deleted"]

    def live_mask(self) -> np.ndarray:
        is_live = np.ones(self.entry["rows"], dtype=bool)
        if deletions := self.entry["deletions"]:
            is_live[(self.index / deletions["name"]).read_table()["row"].to_numpy()] = False
        return is_live

    def batches(self, columns: list[str] | None, mask: np.ndarray | None = None) -> Iterator[pa.RecordBatch]:
        """The rows that count, or those of `mask`. A column may be a path into a nested one."""
        return _masked(self.file.read_batches(_BATCH_ROWS, columns), self._or_live(mask))

    def typed_batches(self, schema: pa.Schema, mask: np.ndarray | None = None) -> Iterator[pa.RecordBatch]:
        """The same with this schema. A column that the file lacks is null."""
        return _masked(read_shard(self.file, schema, 0, 1), self._or_live(mask))

    def _or_live(self, mask: np.ndarray | None) -> np.ndarray:
        return self.live_mask() if mask is None else mask

    def with_deletions(self, is_live: np.ndarray, folder: Location) -> TableFile:
        """Write the numbers of all the rows that no longer count, and give the file's new entry."""
        deleted = np.flatnonzero(~is_live).astype(np.int32)
        file = new_file(folder, "deletions")
        with file.create() as sink:
            options = {"use_dictionary": False, "column_encoding": "DELTA_BINARY_PACKED"}
            pq.write_table(pa.table({"row": deleted}), sink, write_page_checksum=True, **options)
        entry = self.entry.copy()
        entry["deleted"] = len(deleted)
        entry["deletions"] = stored_file(self.index, file)
        return entry


def _masked(batches: Iterator[pa.RecordBatch], mask: np.ndarray) -> Iterator[pa.RecordBatch]:
    """Reads no further than the last row that is wanted."""
    left = int(mask.sum())
    offset = 0
    while left:
        batch = next(batches)
        is_wanted = mask[offset : offset + len(batch)]
        offset += len(batch)
        if wanted := int(is_wanted.sum()):
            left -= wanted
            yield batch if wanted == len(batch) else batch.filter(is_wanted)
