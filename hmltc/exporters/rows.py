"""A batch of index rows, and the means to turn it into text without a Python loop per paper."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache

import pyarrow as pa
import pyarrow.compute as pc

from hmltc.classifier.decisions import ROWS
from hmltc.index.store import Version
from hmltc.taxonomy import Taxonomy

_COLUMNS = pa.schema([*ROWS, ("corrected", pa.bool_())])
# Topics with several parents can double the number of paths at every level.
_MOST_PATHS = 64


@dataclass(frozen=True)
class Rows:
    batch: pa.RecordBatch
    taxonomy: Taxonomy
    are_changes: bool  # and not the whole index
    are_removed: bool = False  # papers that have left the index: they have no topics and no model

    def __len__(self) -> int:
        return len(self.batch)

    def __getitem__(self, column: str) -> pa.Array:
        return self.batch[column]

    @cached_property
    def owners(self) -> pa.Array:
        """The paper of each assigned topic. This and the next two run through all papers' topics in turn."""
        return pc.list_parent_indices(self["topics"])

    @cached_property
    def scores(self) -> pa.StringArray:
        steps = self["topics"].flatten().field("score").to_numpy().clip(0, 1) * 10_000
        return _score_texts().take(steps.round().astype(int))

    def topics(self, text_of: Callable[[str], str]) -> pa.StringArray:
        """A text for each assigned topic, made once for each distinct topic id."""
        texts = pa.array(map(text_of, self._topic_ids.dictionary.to_pylist()), pa.string())
        return texts.take(self._topic_ids.indices)

    def per_paper(self, texts: pa.StringArray, separator: str) -> pa.StringArray:
        """Join the texts of each paper's topics."""
        return join_lists(self["topics"], texts, separator)

    @cached_property
    def _topic_ids(self) -> pa.DictionaryArray:
        return self["topics"].flatten().field("id").dictionary_encode()


def read_rows(version: Version, since: int | None, *, with_removed: bool) -> Iterator[Rows]:
    """The papers that changed after version `since`, or all of them. Those that were removed come last."""
    for table in ("rows", "removed") if with_removed else ("rows",):
        for stored in version.batches(
            table, [*(_COLUMNS.names if table == "rows" else ["id"]), "changed_in"]
        ):
            batch = stored.filter(pc.greater(stored["changed_in"], since)) if since else stored
            if len(batch):
                batch = batch if table == "rows" else _emptied(batch["id"])
                yield Rows(batch, version.taxonomy, since is not None, table == "removed")


def _emptied(ids: pa.StringArray) -> pa.RecordBatch:
    blank = pa.RecordBatch.from_pylist([{"topics": [], "ranking": [], "corrected": False}], _COLUMNS)
    return blank.take(pa.repeat(0, len(ids))).set_column(0, "id", ids)


@cache
def _score_texts() -> pa.StringArray:
    """Always with a decimal point: a search engine that first sees `1` takes the field for whole numbers."""
    return pa.array([repr(step / 10_000) for step in range(10_001)])


def concat(*pieces: "pa.StringArray | str") -> pa.StringArray:
    return pc.binary_join_element_wise(*pieces, "")


def join_lists(lists: pa.ListArray, texts: pa.StringArray, separator: str) -> pa.StringArray:
    """Join, for each list, the texts that stand for its entries."""
    starts = pc.subtract(lists.offsets, lists.offsets[0])
    return pc.binary_join(pa.ListArray.from_arrays(starts, texts), separator)


def json_text(text: str | None) -> str:
    """Also escapes the characters that some readers take for the end of a line."""
    written = json.dumps(text, ensure_ascii=False)
    return written.replace("\x85", r"\u0085").replace("\u2028", r"\u2028").replace("\u2029", r"\u2029")


def json_texts(texts: pa.StringArray) -> pa.StringArray:
    is_hard = pc.match_substring_regex(texts, r'["\\\x00-\x1f\x{85}\x{2028}\x{2029}]').fill_null(False)
    escaped = pa.array(map(json_text, texts.filter(is_hard).to_pylist()), pa.string())
    return pc.replace_with_mask(concat('"', texts, '"'), is_hard, escaped).fill_null("null")


def csv_cells(texts: pa.StringArray) -> pa.StringArray:
    """RFC 4180. Semicolons and tabs are quoted too, since spreadsheets may split at them."""
    quoted = concat('"', pc.replace_substring(texts, '"', '""'), '"')
    return pc.if_else(pc.match_substring_regex(texts, r'[",;\t\r\n]'), quoted, texts)


def facet_terms(taxonomy: Taxonomy, id_: str) -> list[str]:
    """Such as `1/A/B/`: the depth and the ids from the top down, along each path to the topic."""
    return [f"{path.count('/') - 1}/{path}" for path in _paths(taxonomy, id_)]


@lru_cache(maxsize=65_536)
def _paths(taxonomy: Taxonomy, id_: str) -> list[str]:
    above = [path for parent in taxonomy[id_].parents for path in _paths(taxonomy, parent)] or [""]
    step = id_.replace("%", "%25").replace("/", "%2F")
    return [f"{path}{step}/" for path in sorted(above, key=lambda path: path.count("/"))[:_MOST_PATHS]]
