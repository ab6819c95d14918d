"""The tables of an index version, and reading the rows of any format version."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hmltc.core.folders.index_manifest import RENAMED_KEPT
from hmltc.data.readers.kept import KEPT, from_map, kept_field
from hmltc.data.taxonomy import Taxonomy
from hmltc.features.csr import values_at
from hmltc.index.data_files import IndexFile, Table
from hmltc.index.index_versions import Version
from hmltc.index.local_keys import KEYS
from hmltc.scoring.decisions import CANDIDATE, ROWS, Scores, most_specific, read_candidates
from hmltc.scoring.decisions.scores import SCORE_DECIMALS

EVIDENCE = pa.list_(pa.struct([("id", pa.string()), ("words", pa.list_(pa.string()))]))
SHOWN = pa.schema([*ROWS, ("corrected", pa.bool_())])  # The last is whether a cataloguer gave the topics.
STORED = pa.schema(
    [
        *SHOWN,
        ("candidates", pa.list_(CANDIDATE)),
        ("bare_title", pa.bool_()),  # Its only text was a title. Null before format version 3.
        ("text_hash", pa.int64()),  # of the fields that were scored
        ("digest", pa.int64()),  # With the next, it covers all that an export shows of the row.
        ("estimates_digest", pa.int64()),  # null in rows from before format version 3
        ("changed_in", pa.int32()),  # the last version in which the digests changed
        ("evidence", EVIDENCE),  # null where it was never asked for
        ("kept", KEPT),
        ("kept_hash", pa.int64()),  # 0 for a row with no kept value
        (
            "filled_fields",
            pa.int64(),
        ),  # a bit for each of the manifest's `watched_fields` that the record had
        ("signals", pa.binary()),  # for the drift check of the night that scored it; a rewrite drops them
    ]
)
SCHEMAS: dict[Table, pa.Schema] = {
    "rows": STORED,
    "removed": pa.schema(map(STORED.field, ("id", "changed_in"))),
    "withheld": pa.schema([STORED.field("id")]),
    "keys": KEYS,
}


def row_schema(version: Version, columns: Sequence[str]) -> pa.Schema:
    return pa.schema(kept_field(name) if name in version.kept else STORED.field(name) for name in columns)


def read_rows(version: Version, columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
    """A row per paper, in no set order, with these columns of `STORED` or of `version.kept`."""
    for data in version.table("rows"):
        yield from read_file_rows(version, data, columns)


def read_file_rows(
    version: Version, data: IndexFile, columns: Sequence[str], mask: np.ndarray | None = None
) -> Iterator[pa.RecordBatch]:
    """The rows that count, or those of `mask`.

    Rows of format 1 have no `direct`, and get their most specific topics. Before format 3 they have no
    `direct_scores`, and get them from the scores that they do have.
    """
    format_version = version.manifest["format_version"]
    kept = [name for name in columns if name in version.kept]
    needs_scores = "direct_scores" in columns and format_version < 3
    needs_direct = format_version == 1 and ("direct" in columns or needs_scores)
    stored = {"id", *columns}.difference(kept)
    if kept:
        stored.add("kept")
    if needs_direct or needs_scores:
        stored |= {"topics", "direct", "corrected", "candidates"}
    for batch in data.typed_batches(pa.schema(map(STORED.field, sorted(stored))), mask):
        rows = batch
        if needs_direct:
            rows = with_columns(rows, {"direct": _most_specific_ids(rows["topics"], version.taxonomy)})
        if needs_scores:
            rows = with_columns(rows, {"direct_scores": _direct_scores(rows)})
        if kept:
            rows = with_columns(rows, {name: _kept_values(batch["kept"], name) for name in kept})
        yield rows.select(columns)


def stored_scores(rows: pa.RecordBatch, model_taxonomy: Taxonomy) -> Scores:
    """What the model gave these papers, from their `candidates` and `bare_title`."""
    is_bare_title = rows["bare_title"].fill_null(False).to_numpy(zero_copy_only=False)
    return replace(read_candidates(rows["candidates"], model_taxonomy), is_bare_title=is_bare_title)


def with_columns(rows: pa.RecordBatch, columns: dict[str, pa.Array]) -> pa.RecordBatch:
    """A copy in which these columns are replaced or added."""
    return pa.record_batch(dict(zip(rows.schema.names, rows.columns, strict=True)) | columns)


def _kept_values(kept: pa.MapArray, name: str) -> pa.Array:
    stored_names = [name, *(old for old, new in RENAMED_KEPT.items() if new == name)]
    return pc.coalesce(*(from_map(kept, stored) for stored in stored_names))


def _direct_scores(rows: pa.RecordBatch) -> pa.ListArray:
    """In `topics`, a narrower topic raises a score. So the lower of that and the candidate's is the topic's own."""
    direct = rows["direct"]
    own = _scores_of(direct, rows["candidates"]).cast(pa.float64())
    lowest = pc.min_element_wise(_scores_of(direct, rows["topics"]), pc.round(own, SCORE_DECIMALS))
    is_corrected = rows["corrected"].take(pc.list_parent_indices(direct))
    starts = np.append(0, pc.list_value_length(direct).to_numpy().cumsum()).astype(np.int32)
    return pa.ListArray.from_arrays(starts, pc.if_else(is_corrected, 1.0, lowest))


def _scores_of(ids: pa.ListArray, scored: pa.ListArray) -> pa.Array:
    """For each of each row's ids, its score in that row of `scored`, or null."""
    entries = scored.flatten()
    wanted, offered = pair_codes(ids, ids.flatten(), scored, entries.field("id"))
    return entries.field("score").take(pc.index_in(wanted, pa.array(offered)))


def pair_codes(
    first: pa.ListArray, first_ids: pa.StringArray, second: pa.ListArray, second_ids: pa.StringArray
) -> list[np.ndarray]:
    """For the items of two columns of lists, numbers that are equal where both the row and the id are."""
    codes = pa.concat_arrays([first_ids, second_ids]).dictionary_encode()
    rows = np.concatenate([pc.list_parent_indices(first), pc.list_parent_indices(second)]).astype(np.int64)
    return np.split(rows * len(codes.dictionary) + codes.indices.to_numpy(), [len(first_ids)])


def _most_specific_ids(topics: pa.ListArray, taxonomy: Taxonomy) -> pa.ListArray:
    """In the order of `topics`, which is best first."""
    ids = topics.flatten().field("id")
    counts = pc.list_value_length(topics).to_numpy()
    starts = np.append(0, counts.cumsum()).astype(np.int32)
    specific = most_specific(taxonomy.matrix(pa.ListArray.from_arrays(starts, ids)), taxonomy)
    is_specific = values_at(specific, np.repeat(np.arange(len(topics)), counts), taxonomy.columns(ids))
    return pa.ListArray.from_arrays(specific.indptr, ids.filter(is_specific))
