"""What a new version does to the headings of the one before. A heading is one of a paper's direct topics."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hmltc.core.folders.index_manifest import TableFile
from hmltc.core.tasks import Emitted, Grouped
from hmltc.data.taxonomy import Taxonomy
from hmltc.index.data_files import IndexFile
from hmltc.index.index_versions import Version
from hmltc.index.matching import as_mask
from hmltc.index.runner import TaskRunner, bucket_count, in_buckets, one_batch
from hmltc.index.stored_rows import STORED, pair_codes, read_file_rows
from hmltc.index.writer import value_counts
from hmltc.scoring.decisions import successors

_COMPARED = pa.schema(map(STORED.field, ("id", "status", "direct", "corrected", "text_hash")))
_IDS = pa.schema([STORED.field("id")])
_EXAMPLES = 3


class Cause(Enum):
    """Why a heading is removed, as a message says it. The first that holds is taken."""

    PAPER_LEFT = "the paper is deleted"
    TOPIC_REPLACED = "the topic has a successor"
    TOPIC_LEFT = "the topic is not in the taxonomy"
    EMPTIED = "a correction gives the paper no topic"
    CORRECTED = "a correction gives the paper other topics"
    UNTRAINED = "the new model has not learned the topic"
    NO_TEXT = "the record has no text"
    NEW_TEXT = "the record's text has changed"
    REDECIDED = "the model or a setting has changed"


class LostHeading(NamedTuple):
    paper: str
    topic: str


@dataclass
class HeadingChanges:
    added: int = 0
    removed: Counter[Cause] = field(default_factory=Counter)
    added_by_topic: Counter[str] = field(
        default_factory=Counter
    )  # Neither of these is counted on a first night.
    removed_by_topic: Counter[str] = field(default_factory=Counter)
    examples: dict[Cause, list[LostHeading]] = field(default_factory=dict)
    lost_text: int = 0  # papers that had text, and now have none
    lost_text_ids: list[str] = field(default_factory=list)  # the first few

    def add(self, other: "HeadingChanges") -> None:
        self.added += other.added
        self.removed.update(other.removed)
        self.added_by_topic.update(other.added_by_topic)
        self.removed_by_topic.update(other.removed_by_topic)
        for cause, examples in other.examples.items():
            self.examples[cause] = sorted(self.examples.get(cause, []) + examples)[:_EXAMPLES]
        self.lost_text += other.lost_text
        self.lost_text_ids = sorted(self.lost_text_ids + other.lost_text_ids)[:_EXAMPLES]


class HeadingComparison:
    """Reads only the rows that the two versions do not share, so its cost follows what has changed."""

    def __init__(
        self,
        before: Version,
        tables: Mapping[str, Sequence[TableFile]],
        taxonomy: Taxonomy,
        model: str,
        untrained: pa.StringArray,
    ) -> None:
        """The new version has these tables, this taxonomy and this model, which cannot give the `untrained` topics."""
        self._before = before
        self._has_same_model = model == before.manifest["model"]
        old = {data.entry["name"]: data for data in before.table("rows")}
        self._new = {entry["name"]: IndexFile(before.index, entry) for entry in tables["rows"]}
        self._files = [
            *(("old", data) for name, data in old.items() if self._new.get(name) != data),
            *(("new", data) for name, data in self._new.items() if name not in old),
        ]
        self.rows = sum(len(data) - len(self._shared(side, data) or ()) for side, data in self._files)
        if self._files:
            self._files += [("withheld", IndexFile(before.index, entry)) for entry in tables["withheld"]]

        in_use = pa.array(before.manifest["topics"], pa.string())
        gone = in_use.filter(taxonomy.columns(in_use) < 0).to_pylist()
        self._gone = pa.array(gone, pa.string())
        self._replaced = pa.array([id_ for id_ in gone if successors(id_, taxonomy)], pa.string())
        self._untrained = in_use.filter(pc.is_in(in_use, untrained))
        self._buckets = 1

    def run(self, runner: TaskRunner) -> HeadingChanges:
        self._buckets = bucket_count(self.rows, runner)
        changes = HeadingChanges()
        for own in runner.regroup(self._emit, self._files, self._compare, self._buckets):
            changes.add(own)
        return changes

    def _shared(self, side: str, data: IndexFile) -> IndexFile | None:
        """An old file as the new version has it."""
        return self._new.get(data.entry["name"]) if side == "old" else None

    def _emit(self, item: tuple[str, IndexFile]) -> Iterator[Emitted]:
        side, data = item
        if side == "old":
            shared = self._shared(side, data)
            mask = data.live_mask() & ~shared.live_mask() if shared is not None else None
            batches = read_file_rows(self._before, data, _COMPARED.names, mask)
        else:
            batches = data.typed_batches(_COMPARED if side == "new" else _IDS)
        for rows in batches:
            yield side, in_buckets(rows, rows["id"], self._buckets)

    def _compare(self, _bucket: int, rows: Grouped) -> HeadingChanges:
        old = one_batch(rows, "old", _COMPARED)
        written = one_batch(rows, "new", _COMPARED)
        new = written.take(
            pc.index_in(old["id"], written["id"])
        )  # For each old row. Nulls if the paper left.
        topics = old["direct"].flatten()
        papers = pc.list_parent_indices(old["direct"]).to_numpy()
        old_pairs, new_pairs = pair_codes(old["direct"], topics, new["direct"], new["direct"].flatten())
        is_kept = np.isin(old_pairs, new_pairs)
        # Catalogues keep the headings of a paper that is withheld.
        is_withheld = as_mask(pc.is_in(old["id"], one_batch(rows, "withheld", _IDS)["id"]))
        is_lost = ~is_kept & ~is_withheld[papers]

        added = value_counts(written["direct"].flatten()) - value_counts(topics.filter(is_kept))
        changes = HeadingChanges(
            added.total(), added_by_topic=added, removed_by_topic=value_counts(topics.filter(is_lost))
        )
        for cause, holds in self._causes(old, new, topics, papers).items():
            entries = np.flatnonzero(is_lost & holds)
            is_lost &= ~holds
            if len(entries):
                changes.removed[cause] = len(entries)
                first = entries[np.unique(papers[entries], return_index=True)[1][:_EXAMPLES]]
                ids = old["id"].take(papers[first]).to_pylist()
                changes.examples[cause] = list(map(LostHeading, ids, topics.take(first).to_pylist()))

        # A corrected paper has topics with or without a text.
        had_text = as_mask(pc.and_not(pc.not_equal(old["status"], "no_text"), old["corrected"]))
        lost_text = old["id"].filter(had_text & as_mask(pc.equal(new["status"], "no_text")))
        changes.lost_text = len(lost_text)
        changes.lost_text_ids = lost_text[:_EXAMPLES].to_pylist()
        return changes

    def _causes(
        self, old: pa.RecordBatch, new: pa.RecordBatch, topics: pa.StringArray, papers: np.ndarray
    ) -> dict[Cause, np.ndarray]:
        """For each old heading, whether each cause holds. Another model may hash other fields."""
        has_no_topic = pc.equal(pc.list_value_length(new["direct"]), 0)
        has_new_text = as_mask(pc.not_equal(old["text_hash"], new["text_hash"])) & self._has_same_model
        return {
            Cause.PAPER_LEFT: as_mask(new["id"].is_null())[papers],
            Cause.TOPIC_REPLACED: as_mask(pc.is_in(topics, self._replaced)),
            Cause.TOPIC_LEFT: as_mask(pc.is_in(topics, self._gone)),
            Cause.EMPTIED: as_mask(pc.and_(new["corrected"], has_no_topic))[papers],
            Cause.CORRECTED: as_mask(pc.or_(old["corrected"], new["corrected"]))[papers],
            Cause.UNTRAINED: as_mask(pc.is_in(topics, self._untrained)) & (not self._has_same_model),
            Cause.NO_TEXT: as_mask(pc.equal(new["status"], "no_text"))[papers],
            Cause.NEW_TEXT: has_new_text[papers],
            Cause.REDECIDED: np.ones(len(topics), dtype=bool),
        }
