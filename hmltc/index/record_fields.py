"""What an index keeps of a record in place of its text: hashes, the kept fields, and which fields it had."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import xxhash

from hmltc.core.folders import ModelManifest
from hmltc.data.papers import Papers
from hmltc.data.readers.kept import as_map
from hmltc.data.readers.records import text_hashes
from hmltc.index.stored_rows import STORED

DERIVED = pa.schema(map(STORED.field, ("text_hash", "kept", "kept_hash", "filled_fields")))

_MOST_WATCHED = 63  # the bits of `filled_fields`
_LONGEST_PLACEHOLDER = 100  # bytes of an abstract such as [No abstract available]
_FULL_ABSTRACT = 500  # bytes. Beside one so long, a body makes no difference to a model that reads none.
_SHORTEST_ABSTRACT = 20  # bytes. Less is what a program wrote for a missing value, such as nan.


@dataclass(frozen=True)
class RecordFields:
    scored: tuple[str, ...]  # those that the model reads
    hashed: tuple[str, ...]  # as `text_hashes` takes them
    watched: tuple[str, ...]  # the field of each bit of `filled_fields`

    @classmethod
    def of(cls, model: ModelManifest, kept: Iterable[str], watched_before: Iterable[str]) -> "RecordFields":
        """A field keeps its bit for good, since stored rows have it."""
        scored = tuple(model["fields"])
        # The start of a body stands in for a missing abstract. Under older models, that must rescore no stored row.
        hashed = (*scored, "lead") if model["format_version"] >= 3 else scored
        watched = dict.fromkeys([*watched_before, *scored, *kept])
        return cls(scored, hashed, tuple(watched)[:_MOST_WATCHED])

    def bits(self, names: Iterable[str]) -> int:
        return sum(1 << self.watched.index(name) for name in set(names) if name in self.watched)

    def derived(self, records: pa.RecordBatch, kept: Mapping[str, pa.StringArray]) -> dict[str, pa.Array]:
        """The columns of `DERIVED`."""
        has = {name: values.is_valid().to_numpy(zero_copy_only=False) for name, values in kept.items()}
        has |= self._scored_fields_present(records)
        filled = np.zeros(len(records), np.int64)
        for name, is_present in has.items():
            filled |= is_present * self.bits([name])
        return {
            "text_hash": pa.array(text_hashes(records, self.hashed)),
            "kept": as_map(kept, len(records)),
            "kept_hash": pa.array(_kept_hashes(kept, len(records))),
            "filled_fields": pa.array(filled),
        }

    def to_score(self, records: pa.RecordBatch, derived: Mapping[str, pa.Array]) -> pa.RecordBatch:
        """The records as they go to be scored. Their text is not yet cleaned."""
        columns = {name: records[name] for name in ("id", *self.scored)}
        if "body" not in columns:  # The classifier reads its start where there is no abstract.
            has_abstract = pc.greater(pc.binary_length(records["abstract"]), _FULL_ABSTRACT)
            columns["body"] = pc.if_else(has_abstract.fill_null(False), None, records["body"])
        return pa.record_batch(columns | dict(derived))

    def _scored_fields_present(self, records: pa.RecordBatch) -> dict[str, np.ndarray]:
        papers = Papers.of(records.select(self.scored))
        present = {name: papers.has(name) for name in self.scored}
        for name in present.keys() & {"title", "abstract", "body"}:
            present[name] &= ~pc.utf8_is_space(papers.column(name)).to_numpy(zero_copy_only=False)
        if "abstract" in present:
            lengths = pc.binary_length(papers.abstracts).to_numpy()
            short = np.flatnonzero(present["abstract"] & (lengths <= _LONGEST_PLACEHOLDER))
            cleaned = Papers.cleaned(records.select(["abstract"]).take(short)).abstracts
            present["abstract"][short] = pc.binary_length(cleaned).to_numpy() >= _SHORTEST_ABSTRACT
        return present


def _kept_hashes(kept: Mapping[str, pa.StringArray], rows: int) -> np.ndarray:
    """A sum over the values that are there, so that neither the fields' order nor an empty field counts."""
    hashes = np.zeros(rows, np.uint64)
    for name, values in kept.items():
        named = pc.binary_join_element_wise(name, values.drop_null(), "\x1f").cast(pa.binary()).to_pylist()
        is_there = values.is_valid().to_numpy(zero_copy_only=False)
        hashes[is_there] += np.fromiter(map(xxhash.xxh3_64_intdigest, named), np.uint64, len(named))
    return hashes.view(np.int64)
