"""One version of an index beside its papers' texts. Memory holds a few numbers a paper; the rest is on disk."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from hmltc.core import progress
from hmltc.core.errors import InputError
from hmltc.data.files.marc_codes import MarcKey
from hmltc.data.ids import comparable_ids
from hmltc.data.papers import SCHEMA, TEXT_COLUMNS, Papers, rebatch
from hmltc.data.readers.base import Part, Source
from hmltc.data.readers.records import read_part, text_hashes
from hmltc.features.csr import from_entries, row_maxima, select
from hmltc.index.index_versions import Version
from hmltc.index.stored_rows import STORED, read_rows, stored_scores, with_columns
from hmltc.scoring.decisions import Policy, to_rows
from hmltc.scoring.decisions.hierarchy import subtrees
from hmltc.web.reviews.selection import uncertainty
from hmltc.web.reviews.spill import SpilledRows

_DECIDED = ("direct", "direct_scores", "ranking", "accepted")
_ROWS = pa.schema(map(STORED.field, ("id", *_DECIDED, "corrected", "candidates", "evidence")))
_RECORDS = pa.schema([*SCHEMA, ("doi", pa.string()), ("agency", pa.string())])
_BATCH_ROWS = 32_768

_Parts = defaultdict[str, list[Any]]  # for each of some arrays, its part from each batch


class KeyLookup:
    """Finds the positions of 64-bit keys. Of equal keys, it finds the last."""

    def __init__(self, keys: np.ndarray) -> None:
        self._keys = keys
        self._order = np.argsort(keys, kind="stable")

    def find(self, wanted: np.ndarray) -> np.ndarray:
        """-1 for a key that is not there."""
        if not len(self._keys):
            return np.full(len(wanted), -1)
        positions = self._order[np.searchsorted(self._keys, wanted, side="right", sorter=self._order) - 1]
        return np.where(self._keys[positions] == wanted, positions, -1)


class IndexedPapers:
    """A paper is known by the number of its row. All is copied, so a nightly run may delete the version.

    A corrected row of the index holds a cataloguer's topics. Given the model's `policy`, it holds the model's
    again here, since a correction is shown against them and may be withdrawn.
    """

    def __init__(self, version: Version, sources: Sequence[Source], policy: Policy | None) -> None:
        if not version.manifest["papers"]:
            raise InputError(f"{version.index} has no papers, so there is nothing to review.")
        self.version = version
        self.taxonomy = version.taxonomy

        rows: _Parts = defaultdict(list)
        self._rows = SpilledRows(_index_rows(version, policy, rows), _ROWS)
        self.id_keys = np.concatenate(rows["id_keys"])
        self.uncertainty = np.concatenate(rows["uncertainty"])
        self.is_unfamiliar = np.concatenate(rows["is_unfamiliar"])
        self.is_unaccepted = np.concatenate(rows["is_unaccepted"])
        self.knows_familiar = any(rows["knows_familiar"])
        self.direct_scores = sparse.vstack(rows["direct_scores"], format="csr")
        comparable_keys = np.concatenate(rows["comparable_keys"])
        self._by_id = KeyLookup(self.id_keys)
        self._by_comparable_id = KeyLookup(comparable_keys)

        records: _Parts = defaultdict(lambda: [np.zeros(0, np.int64)])
        self.records = SpilledRows(_input_records(version, sources, records), _RECORDS)
        self.record_of_row, self.is_text_changed = _match(
            comparable_keys,
            np.concatenate(rows["text_hashes"]),
            np.concatenate(records["comparable_keys"]),
            np.concatenate(records["text_hashes"]),
        )
        self.is_in_inputs = self.record_of_row >= 0
        if not self.is_in_inputs.any():
            raise InputError(
                f"None of the papers of {version.index}, such as {self.row(0)['id']!r}, is in the inputs. "
                "Give the files that classify read."
            )

    def __len__(self) -> int:
        return len(self.id_keys)

    def row(self, number: int) -> dict[str, Any]:
        return self.rows([number]).to_pylist()[0]

    def rows(self, numbers: Sequence[int] | np.ndarray) -> pa.Table:
        return self._rows.take(numbers)

    def texts(self, numbers: Sequence[int] | np.ndarray) -> Papers:
        """The titles, abstracts and keywords of rows that are `is_in_inputs`."""
        return Papers.cleaned(
            self.records.take(self.record_of_row[np.asarray(numbers, np.int64)], TEXT_COLUMNS)
        )

    def record(self, number: int) -> tuple[Papers, str]:
        """All that the inputs have of one paper, and its DOI."""
        record = self.records.take([self.record_of_row[number]])
        return Papers.cleaned(record), record["doi"][0].as_py() or ""

    def marc_key(self, number: int) -> MarcKey:
        """As the paper's record has it. Two agencies' records with one number have other ids in the index."""
        (record,) = self.records.take([self.record_of_row[number]], ["id", "agency"]).to_pylist()
        return MarcKey(record["id"], record["agency"] or "")

    def numbers(self, ids: Collection[str]) -> np.ndarray:
        """The row of each id, in any of its spellings, or -1."""
        written = pa.array(list(ids), pa.string())
        exact = self._by_id.find(id_keys(written))
        return np.where(exact >= 0, exact, self._by_comparable_id.find(id_keys(comparable_ids(written))))

    def subtree(self, topic: str) -> np.ndarray:
        """For each topic, whether it is this one or lies below it."""
        return subtrees(np.array([self.taxonomy.column[topic]]), self.taxonomy)

    def scores_under(self, topic: str) -> np.ndarray:
        """For each paper, the best score of its direct topics in this one's subtree. 0 if it has none there."""
        scores = self.direct_scores
        inside = select(scores, self.subtree(topic)[scores.indices])
        return row_maxima(inside, inside.data.clip(min=np.finfo(np.float32).tiny))


def id_keys(ids: pa.StringArray) -> np.ndarray:
    return Papers.of(pa.table({"id": ids})).id_keys()


def _index_rows(version: Version, policy: Policy | None, parts: _Parts) -> Iterator[pa.Table]:
    batches = read_rows(version, [*_ROWS.names, "text_hash", "familiar", "bare_title"])
    with progress.task("Reading the index", version.manifest["papers"]) as task:
        for table in rebatch((pa.table(batch) for batch in batches), _BATCH_ROWS):
            (rows,) = table.to_batches()
            if policy and rows["corrected"].true_count:
                rows = _without_corrections(rows, policy)
            parts["id_keys"].append(id_keys(rows["id"]))
            parts["comparable_keys"].append(id_keys(comparable_ids(rows["id"])))
            parts["text_hashes"].append(rows["text_hash"].fill_null(0).to_numpy())
            parts["uncertainty"].append(uncertainty(rows["candidates"]))
            parts["is_unfamiliar"].append(_is_false(rows["familiar"]))
            parts["is_unaccepted"].append(_is_false(rows["accepted"]))
            parts["knows_familiar"].append(rows["familiar"].null_count < len(rows))
            parts["direct_scores"].append(_direct_scores(rows, version))
            yield pa.table(rows.select(_ROWS.names)).cast(_ROWS)
            task.advance(len(rows))


def _without_corrections(rows: pa.RecordBatch, policy: Policy) -> pa.RecordBatch:
    corrected = rows.filter(rows["corrected"])
    scores = stored_scores(corrected, policy.model.taxonomy)
    decided = to_rows(corrected["id"], policy.decide(scores, corrected["familiar"]), policy.taxonomy, "")
    positions = np.arange(len(rows))
    positions[pc.indices_nonzero(rows["corrected"])] = len(rows) + np.arange(len(corrected))
    both = {name: pa.concat_arrays([rows[name], decided[name].cast(rows[name].type)]) for name in _DECIDED}
    return with_columns(rows, {name: values.take(positions) for name, values in both.items()})


def _is_false(flags: pa.BooleanArray) -> np.ndarray:
    return ~flags.fill_null(True).to_numpy(zero_copy_only=False)


def _direct_scores(rows: pa.RecordBatch, version: Version) -> sparse.csr_array:
    starts = np.append(0, pc.list_value_length(rows["direct"]).to_numpy().cumsum())
    columns = version.taxonomy.columns(rows["direct"].flatten())
    scores = rows["direct_scores"].flatten().to_numpy().astype(np.float32)
    return from_entries(scores, columns, starts, len(version.taxonomy))


def _input_records(version: Version, sources: Sequence[Source], parts: _Parts) -> Iterator[pa.Table]:
    with progress.task("Reading the papers") as task:
        for batch in (batch for source in sources for batch in read_part(Part(source))):
            is_rejected = batch["problem"].is_valid().to_numpy(zero_copy_only=False)
            is_deleted = batch["deleted"].to_numpy(zero_copy_only=False)
            records = batch.filter(~is_rejected & ~is_deleted & Papers.of(batch).has_text())
            parts["comparable_keys"].append(id_keys(comparable_ids(records["id"])))
            parts["text_hashes"].append(text_hashes(records, version.manifest["fields"]))
            yield pa.table(records.select(_RECORDS.names))
            task.advance(len(records))
            task.detail = f"{task.done:,.0f} read"


def _match(
    row_ids: np.ndarray, row_texts: np.ndarray, record_ids: np.ndarray, record_texts: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """From keys of ids and texts: each row's record or -1, and whether that has another text than was scored.

    A text alone outranks an id alone, since papers that share a citation key have other ids in the index.
    """
    found = KeyLookup(record_ids ^ record_texts).find(row_ids ^ row_texts)
    lacking = np.flatnonzero(found < 0)
    if len(lacking):
        found[lacking] = KeyLookup(record_texts).find(row_texts[lacking])
        lacking = np.flatnonzero(found < 0)
    is_changed = np.zeros(len(found), dtype=bool)
    if len(lacking):
        unclaimed = np.flatnonzero(~np.isin(record_texts, row_texts[found >= 0]))
        by_id = KeyLookup(record_ids[unclaimed]).find(row_ids[lacking])
        changed = lacking[by_id >= 0]
        found[changed] = unclaimed[by_id[by_id >= 0]]
        is_changed[changed] = True
    return found, is_changed
