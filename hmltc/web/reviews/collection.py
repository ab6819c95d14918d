"""One version of an index beside its papers' texts. Memory holds a few numbers a paper; the rest is on disk."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
from scipy import sparse

from hmltc.core import progress
from hmltc.core.errors import InputError
from hmltc.core.folders import fingerprint
from hmltc.data.papers import SCHEMA, TEXT_COLUMNS, Papers, rebatch
from hmltc.data.readers.base import Part, Source
from hmltc.data.readers.records import read_part, text_hashes
from hmltc.index.index_versions import Version
from hmltc.index.stored_rows import STORED, read_rows
from hmltc.scoring.decisions.hierarchy import subtrees
from hmltc.web.reviews.selection import uncertainty
from hmltc.web.reviews.spill import SpilledRows

_KEPT = pa.schema(
    map(STORED.field, ("id", "topics", "direct", "ranking", "corrected", "candidates", "evidence"))
)
_TEXTS = pa.schema(map(SCHEMA.field, ("id", *TEXT_COLUMNS)))
_BATCH_ROWS = 32_768
_DECIDING_SETTINGS = ("threshold", "max_topics", "block")


@dataclass
class _RowFacts:
    """Each list has an item for each batch of rows."""

    id_keys: list[np.ndarray] = field(default_factory=list)
    text_hashes: list[np.ndarray] = field(default_factory=list)
    uncertainty: list[np.ndarray] = field(default_factory=list)
    is_corrected: list[np.ndarray] = field(default_factory=list)
    is_unfamiliar: list[np.ndarray] = field(default_factory=list)
    direct: list[sparse.csr_array] = field(default_factory=list)
    knows_familiar: bool = False


@dataclass
class _RecordFacts:
    id_keys: list[np.ndarray] = field(default_factory=list)
    text_hashes: list[np.ndarray] = field(default_factory=list)


class IndexedPapers:
    """A paper is known by the number of its row. All is copied, so a nightly run may delete the version."""

    def __init__(self, version: Version, sources: Sequence[Source]) -> None:
        if not version.manifest["papers"]:
            raise InputError(f"{version.index} has no papers, so there is nothing to review.")
        self.version = version
        self.taxonomy = version.taxonomy

        rows = _RowFacts()
        self._rows = SpilledRows(_index_rows(version, rows), _KEPT)
        self.id_keys = np.concatenate(rows.id_keys)
        self.uncertainty = np.concatenate(rows.uncertainty)
        self.is_corrected = np.concatenate(rows.is_corrected)
        self.is_unfamiliar = np.concatenate(rows.is_unfamiliar)
        self.knows_familiar = rows.knows_familiar
        self.direct = sparse.vstack(rows.direct, format="csr")
        self._by_id = np.argsort(self.id_keys)

        records = _RecordFacts()
        self._texts = SpilledRows(_input_texts(sources, records), _TEXTS)
        self._record, self.is_text_changed = _match(self.id_keys, np.concatenate(rows.text_hashes), records)
        self.is_in_inputs = self._record >= 0
        if not self.is_in_inputs.any():
            raise InputError(
                f"None of the papers of {version.index}, such as {self.row(0)['id']!r}, is in the inputs. "
                "Give the files that classify read, with the same --format and --field."
            )

    def __len__(self) -> int:
        return len(self.id_keys)

    @property
    def model(self) -> str:
        return self.version.manifest["model"]

    @property
    def policy(self) -> str:
        """A fingerprint of the settings by which the model's scores became topics."""
        settings = self.version.manifest["settings"]
        return fingerprint([settings.get(name) for name in _DECIDING_SETTINGS])

    def row(self, number: int) -> dict[str, Any]:
        return self._rows.take([number]).to_pylist()[0]

    def papers(self, numbers: Sequence[int] | np.ndarray) -> Papers:
        """The texts of rows that are `is_in_inputs`."""
        return Papers.cleaned(self._texts.take(self._record[np.asarray(numbers, np.int64)]))

    def numbers(self, ids: Collection[str]) -> np.ndarray:
        """The row of each id, or -1."""
        return _find(_id_keys(pa.array(list(ids), pa.string())), self.id_keys, self._by_id)

    def under(self, topic: str) -> np.ndarray:
        """Whether each paper has this topic, in its own right or as an ancestor."""
        return self.direct @ subtrees(np.array([self.taxonomy.column[topic]]), self.taxonomy)


def _index_rows(version: Version, facts: _RowFacts) -> Iterator[pa.Table]:
    batches = read_rows(version, [*_KEPT.names, "text_hash", "familiar"])
    with progress.task("Reading the index", version.manifest["papers"]) as task:
        for table in rebatch((pa.table(batch) for batch in batches), _BATCH_ROWS):
            (rows,) = table.to_batches()
            facts.id_keys.append(_id_keys(rows["id"]))
            facts.text_hashes.append(rows["text_hash"].fill_null(0).to_numpy())
            facts.uncertainty.append(uncertainty(rows["candidates"]))
            facts.is_corrected.append(rows["corrected"].to_numpy(zero_copy_only=False))
            facts.is_unfamiliar.append(~rows["familiar"].fill_null(True).to_numpy(zero_copy_only=False))
            facts.knows_familiar |= rows["familiar"].null_count < len(rows)
            facts.direct.append(version.taxonomy.matrix(rows["direct"]))
            yield table.select(_KEPT.names).cast(_KEPT)
            task.advance(len(rows))


def _input_texts(sources: Sequence[Source], facts: _RecordFacts) -> Iterator[pa.Table]:
    with progress.task("Reading the papers") as task:
        for batch in (batch for source in sources for batch in read_part(Part(source))):
            is_rejected = batch["problem"].is_valid().to_numpy(zero_copy_only=False)
            is_deleted = batch["deleted"].to_numpy(zero_copy_only=False)
            records = batch.filter(~is_rejected & ~is_deleted & Papers.of(batch).has_text())
            facts.id_keys.append(_id_keys(records["id"]))
            facts.text_hashes.append(text_hashes(records))
            yield pa.table(records.select(_TEXTS.names))
            task.advance(len(records))
            task.detail = f"{task.done:,.0f} read"


def _match(id_keys: np.ndarray, hashes: np.ndarray, records: _RecordFacts) -> tuple[np.ndarray, np.ndarray]:
    """Each row's record or -1, and whether that has another text than the one that was scored.

    The text goes first, since papers that share a citation key have other ids in the index than in their files.
    """
    none = np.zeros(0, np.int64)
    record_hashes = np.concatenate([none, *records.text_hashes])
    record_ids = np.concatenate([none, *records.id_keys])
    found = _find(hashes, record_hashes, np.argsort(record_hashes, kind="stable"))
    lacking = np.flatnonzero(found < 0)
    unclaimed = np.flatnonzero(~np.isin(record_hashes, hashes[found >= 0])) if len(lacking) else none
    by_id = _find(id_keys[lacking], record_ids[unclaimed], np.argsort(record_ids[unclaimed], kind="stable"))
    changed = lacking[by_id >= 0]
    found[changed] = unclaimed[by_id[by_id >= 0]]
    is_changed = np.zeros(len(found), dtype=bool)
    is_changed[changed] = True
    return found, is_changed


def _find(wanted: np.ndarray, keys: np.ndarray, order: np.ndarray) -> np.ndarray:
    """The last position of each wanted key, or -1. `order` sorts the keys."""
    if not len(keys):
        return np.full(len(wanted), -1)
    positions = order[np.searchsorted(keys, wanted, side="right", sorter=order) - 1]
    return np.where(keys[positions] == wanted, positions, -1)


def _id_keys(ids: pa.StringArray) -> np.ndarray:
    return Papers.of(pa.table({"id": ids})).id_keys()
