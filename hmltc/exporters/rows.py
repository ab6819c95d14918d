"""The rows of an index, a batch at a time, as the formats take them."""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property

import pyarrow as pa
import pyarrow.compute as pc

from hmltc.data.taxonomy import Taxonomy
from hmltc.data.taxonomy.columns import with_items, with_parent_ids
from hmltc.exporters.lists import TopicLists
from hmltc.exporters.options import ExportOptions
from hmltc.index import stored_rows
from hmltc.index.data_files import IndexFile, Table
from hmltc.index.index_versions import Version

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ExportContext:
    """What all batches of one export share."""

    version: Version
    options: ExportOptions
    are_changes: bool  # and not the whole index
    _warned: set[str] = field(default_factory=set)

    def warn_once(self, message: str, *arguments: object) -> None:
        if message not in self._warned:
            self._warned.add(message)
            log.warning(message, *arguments)


@dataclass(frozen=True)
class Rows:
    batch: pa.RecordBatch
    context: ExportContext
    are_removed: bool = False  # papers that have left the index: they have no topics and no model

    def __len__(self) -> int:
        return len(self.batch)

    def __getitem__(self, column: str) -> pa.Array:
        return self.batch[column]

    @property
    def kept(self) -> list[str]:
        """The names of the columns that `classify --keep` has added."""
        return self.context.version.kept

    @cached_property
    def taxonomy(self) -> Taxonomy:
        """Only the topics of these papers, which include their ancestors, however large the index's taxonomy.

        Rows hold their topics' names, so some formats never load it.
        """
        whole = self.context.version.taxonomy
        used = whole.table.take(whole.columns(pc.unique(self.assigned.ids)))
        part = Taxonomy.from_table(with_parent_ids(used, whole.id_array), {})
        _ = part.topics  # All will be looked up, and making them together is several times quicker.
        return part

    @property
    def topics(self) -> TopicLists:
        """The topics that the options ask for."""
        return self.direct if self.context.options.direct_only else self.assigned

    @cached_property
    def assigned(self) -> TopicLists:
        """Each paper's topics with their ancestors."""
        return TopicLists(self["topics"])

    @cached_property
    def direct(self) -> TopicLists:
        """The topics that each paper gets in their own right, best first."""
        direct = TopicLists(self["direct"])
        entries = self["topics"].flatten().take(direct.find(self.assigned))
        return TopicLists(with_items(direct.lists, entries))

    @cached_property
    def ranking(self) -> TopicLists:
        return TopicLists(self["ranking"])

    def id_field(self, field: str) -> TopicLists:
        """The topics whose ids fill a catalogue's field `ids`, `direct` or `ranking`."""
        return self.topics if field == "ids" else getattr(self, field)


def read_rows(
    version: Version, since: int | None, *, with_removed: bool, options: ExportOptions | None = None
) -> Iterator[Rows]:
    """The papers that changed after version `since`, or all of them. Those that were removed come last."""
    context = ExportContext(version, options or ExportOptions(), are_changes=since is not None)
    columns = [*stored_rows.SHOWN.names, *version.kept]
    schema = stored_rows.row_schema(version, columns)
    for data in _files_changed(version, "rows", since):
        for batch in _changed(stored_rows.read_file_rows(version, data, [*columns, "changed_in"]), since):
            shown = batch.filter(pc.invert(_is_unfamiliar(batch))) if context.options.familiar_only else batch
            if len(shown):
                yield Rows(shown, context)
    if with_removed:
        for ids in _removed_ids(version, since, context.options):
            yield Rows(_emptied(ids, schema), context, are_removed=True)


def _files_changed(version: Version, table: Table, since: int | None) -> list[IndexFile]:
    """Those that may hold a change after that version. The others need not be opened."""
    return [data for data in version.table(table) if data.entry["changed_in"] > (since or -1)]


def _removed_ids(version: Version, since: int | None, options: ExportOptions) -> Iterator[pa.StringArray]:
    for data in _files_changed(version, "removed", since):
        yield from (batch["id"] for batch in _changed(data.batches(["id", "changed_in"]), since))
    # A catalogue may have topics for a paper from before it became unfamiliar.
    for data in _files_changed(version, "rows", since) if options.familiar_only else ():
        rows = stored_rows.read_file_rows(version, data, ["id", "familiar", "corrected", "changed_in"])
        unfamiliar = (batch["id"].filter(_is_unfamiliar(batch)) for batch in _changed(rows, since))
        yield from filter(len, unfamiliar)


def _is_unfamiliar(rows: pa.RecordBatch) -> pa.BooleanArray:
    """A cataloguer's topics hold however odd the text is."""
    return pc.invert(pc.or_(rows["familiar"].fill_null(True), rows["corrected"]))


def _changed(batches: Iterable[pa.RecordBatch], since: int | None) -> Iterator[pa.RecordBatch]:
    for stored in batches:
        batch = stored.filter(pc.greater(stored["changed_in"], since)) if since else stored
        if len(batch):
            yield batch


def _emptied(ids: pa.StringArray, schema: pa.Schema) -> pa.RecordBatch:
    row = {"topics": [], "direct": [], "ranking": [], "corrected": False}
    blank = pa.RecordBatch.from_pylist([row], schema)
    return blank.take(pa.repeat(0, len(ids))).set_column(0, "id", ids)
