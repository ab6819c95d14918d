"""The tables of an index version, and reading the rows of any format version."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hmltc.core.errors import UsageError
from hmltc.data.readers.kept import KEPT, from_map, kept_field
from hmltc.data.taxonomy import Taxonomy
from hmltc.features.entries import values_at
from hmltc.index.data_files import IndexFile, Table
from hmltc.index.index_versions import Version
from hmltc.index.local_keys import KEYS
from hmltc.scoring.decisions import CANDIDATE, LONGEST_RANKING, ROWS, most_specific

EVIDENCE = pa.list_(pa.struct([("id", pa.string()), ("words", pa.list_(pa.string()))]))
SHOWN = pa.schema([*ROWS, ("corrected", pa.bool_())])  # The last is whether a cataloguer gave the topics.
STORED = pa.schema(
    [
        *SHOWN,
        ("candidates", pa.list_(CANDIDATE)),
        ("text_hash", pa.int64()),  # of the text that was scored
        ("digest", pa.int64()),  # of all that an export shows of the row
        ("changed_in", pa.int32()),  # the last version in which the digest changed
        ("evidence", EVIDENCE),  # null where it was never asked for
        ("kept", KEPT),
        ("kept_hash", pa.int64()),  # 0 for a row with no kept value
        (
            "signals",
            pa.binary(),
        ),  # for the drift check of the night that scored it; a later rewrite drops them
    ]
)
SCHEMAS: dict[Table, pa.Schema] = {
    "rows": STORED,
    "removed": pa.schema(map(STORED.field, ("id", "changed_in"))),
    "withheld": pa.schema([STORED.field("id")]),
    "keys": KEYS,
}


def check_index_limit(limit: int) -> None:
    if limit > LONGEST_RANKING:
        raise UsageError(
            f"An index keeps each paper's scores for a ranking of up to {LONGEST_RANKING}, so the limit cannot "
            f"be {limit}. For a longer ranking, use suggest or predict."
        )


def row_schema(version: Version, columns: Sequence[str]) -> pa.Schema:
    return pa.schema(kept_field(name) if name in version.kept else STORED.field(name) for name in columns)


def read_rows(version: Version, columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
    """A row per paper, in no set order, with these columns of `STORED` or of `version.kept`."""
    for data in version.table("rows"):
        yield from read_file_rows(version, data, columns)


def read_file_rows(version: Version, data: IndexFile, columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
    """Rows of format 1 have no `direct`, and get their most specific topics."""
    kept = [name for name in columns if name in version.kept]
    needs_direct = "direct" in columns and version.manifest["format_version"] == 1
    stored = {"id", *columns}.difference(kept)
    if kept:
        stored.add("kept")
    if needs_direct:
        stored = stored - {"direct"} | {"topics"}
    for batch in data.typed_batches(pa.schema(map(STORED.field, sorted(stored)))):
        rows = _with_direct(batch, version.taxonomy) if needs_direct else batch
        for name in kept:
            rows = rows.append_column(kept_field(name), from_map(batch["kept"], name))
        yield rows.select(columns)


def _with_direct(rows: pa.RecordBatch, taxonomy: Taxonomy) -> pa.RecordBatch:
    return rows.append_column(STORED.field("direct"), _most_specific_ids(rows["topics"], taxonomy))


def _most_specific_ids(topics: pa.ListArray, taxonomy: Taxonomy) -> pa.ListArray:
    """In the order of `topics`, which is best first."""
    ids = topics.flatten().field("id")
    counts = pc.list_value_length(topics).to_numpy()
    starts = np.append(0, counts.cumsum()).astype(np.int32)
    specific = most_specific(taxonomy.matrix(pa.ListArray.from_arrays(starts, ids)), taxonomy)
    is_specific = values_at(specific, np.repeat(np.arange(len(topics)), counts), taxonomy.columns(ids))
    return pa.ListArray.from_arrays(specific.indptr, ids.filter(is_specific))
