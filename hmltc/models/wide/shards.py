"""The training papers as arrays, which are made once and streamed from storage by every fit."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import pyarrow as pa
from scipy import sparse

from hmltc.core.storage import Location
from hmltc.data.papers import Papers
from hmltc.features.analysis import GRAM_BUCKETS
from hmltc.features.csr import from_lists, to_lists
from hmltc.models.minibatches import Shard

SHARD_PAPERS = 4096
_MATRICES = ("labels", "term_counts", "title_grams")


@dataclass(frozen=True)
class PaperArrays:
    records: Papers  # ids and metadata, without the texts
    labels: sparse.csr_array  # as given: no ancestors are added
    term_counts: sparse.csr_array
    title_grams: sparse.csr_array

    def save(self, file: Location, fields: Sequence[str]) -> Shard:
        """As an Arrow stream, which is read many times as fast as Parquet."""
        columns = {name: self.records.column(name) for name in ("id", *fields)}
        entries = 0
        for name in _MATRICES:
            matrix = getattr(self, name)
            columns[f"{name}.values"], columns[f"{name}.columns"] = to_lists(matrix)
            entries += matrix.nnz
        table = pa.table(columns)
        with file.create() as sink, pa.ipc.new_stream(sink, table.schema) as stream:
            stream.write_table(table)
        return Shard(file, len(table), entries)

    @classmethod
    def read(cls, shard: Shard, topics: int, terms: int) -> Self:
        table = pa.ipc.open_stream(shard.file.read_bytes()).read_all()
        matrices = [
            from_lists(table[f"{name}.values"], table[f"{name}.columns"], width)
            for name, width in zip(_MATRICES, (topics, terms, GRAM_BUCKETS), strict=True)
        ]
        return cls(
            Papers.of(table.select([name for name in table.column_names if "." not in name])), *matrices
        )
