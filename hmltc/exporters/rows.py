"""The rows of an index, a batch at a time, as the formats take them."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hmltc.data.taxonomy import Taxonomy
from hmltc.data.taxonomy.columns import with_items, with_parent_ids
from hmltc.exporters.lists import TopicLists, score_texts
from hmltc.exporters.options import ExportOptions
from hmltc.index.index_versions import Version


@dataclass(frozen=True)
class Rows:
    batch: pa.RecordBatch
    version: Version
    options: ExportOptions
    are_changes: bool  # and not part of the whole index
    are_removed: bool = False  # papers that have left the index: they have no topics and no model

    def __len__(self) -> int:
        return len(self.batch)

    def __getitem__(self, column: str) -> pa.Array:
        return self.batch[column]

    def filter(self, mask: "pa.BooleanArray | np.ndarray") -> "Rows":
        return replace(self, batch=self.batch.filter(mask))

    @property
    def kept(self) -> list[str]:
        """The names of the columns that `classify --keep` has added."""
        return self.version.kept

    @cached_property
    def taxonomy(self) -> Taxonomy:
        """Only the topics of these papers, which include their ancestors, however large the index's taxonomy.

        Rows hold their topics' names, so some formats never load it.
        """
        whole = self.version.taxonomy
        used = whole.table.take(whole.columns(pc.unique(self.assigned.ids)))
        part = Taxonomy.from_table(with_parent_ids(used, whole.id_array), {})
        _ = part.topics  # All will be looked up, and making them together is several times quicker.
        return part

    @property
    def topics(self) -> TopicLists:
        """The topics that the options ask for."""
        return self.direct if self.options.direct_only else self.assigned

    @property
    def scores(self) -> pa.StringArray:
        """One for each of `topics`. A direct topic shows its own score, which a narrower topic does not raise."""
        topics = self.topics
        direct_scores = self["direct_scores"].flatten().take(topics.find(self.direct))
        return score_texts(pc.coalesce(direct_scores, topics.scores))

    @cached_property
    def assigned(self) -> TopicLists:
        """Each paper's topics with their ancestors."""
        return TopicLists(self["topics"])

    @cached_property
    def direct(self) -> TopicLists:
        """The topics that each paper gets in their own right, best first, with their `direct_scores`."""
        direct = TopicLists(self["direct"])
        names = self.assigned.names.take(direct.find(self.assigned))
        columns = [direct.ids, names, self["direct_scores"].flatten()]
        entries = pa.StructArray.from_arrays(columns, fields=list(self["topics"].type.value_type))
        return TopicLists(with_items(direct.lists, entries))

    @cached_property
    def ranking(self) -> TopicLists:
        return TopicLists(self["ranking"])

    def id_field(self, field: str) -> TopicLists:
        """The topics whose ids fill a catalogue's field `ids`, `direct` or `ranking`."""
        return self.topics if field == "ids" else getattr(self, field)


def without_topics(batch: pa.RecordBatch, is_cleared: np.ndarray) -> pa.RecordBatch:
    """The rows, with all lists of topics emptied where this says so."""
    for name in ("topics", "ranking", "direct", "direct_scores"):
        if name in batch.schema.names:
            emptied = pc.if_else(is_cleared, pa.scalar([], batch[name].type), batch[name])
            batch = batch.set_column(batch.schema.get_field_index(name), batch.schema.field(name), emptied)
    return batch
