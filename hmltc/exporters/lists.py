"""A list of topics for each paper of a batch."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hmltc.data.taxonomy.columns import with_items

_SCORE_STEPS = 10_000  # The index rounds scores to four decimals.


@dataclass(frozen=True)
class TopicLists:
    """Wraps lists of topic ids, or of structs with `id`, `name` and `score`.

    The arrays that it gives have a value per entry: the first paper's topics, then the second's, and so on.
    """

    lists: pa.ListArray

    @cached_property
    def papers(self) -> np.ndarray:
        """The row of each entry's paper."""
        return pc.list_parent_indices(self.lists).to_numpy()

    @cached_property
    def ids(self) -> pa.StringArray:
        entries = self.lists.flatten()
        return entries.field("id") if pa.types.is_struct(entries.type) else entries

    @property
    def names(self) -> pa.StringArray:
        return self.lists.flatten().field("name")

    @property
    def scores(self) -> pa.DoubleArray:
        return self.lists.flatten().field("score")

    def per_topic(self, text_of: Callable[[str], str]) -> pa.StringArray:
        """A text for each entry, made once for each distinct topic id."""
        return map_distinct(text_of, self.ids)

    def per_paper(self, texts: pa.StringArray, separator: str) -> pa.StringArray:
        """Join the texts of each paper's entries."""
        return pc.binary_join(with_items(self.lists, texts), separator)

    def find(self, other: "TopicLists") -> pa.Int32Array:
        """For each entry, the entry of `other` with the same paper and topic, or null."""
        distinct = pc.unique(pa.concat_arrays([self.ids, other.ids]))

        def keys(lists: TopicLists) -> pa.Int64Array:
            return pa.array(lists.papers * len(distinct) + pc.index_in(lists.ids, distinct).to_numpy())

        return pc.index_in(keys(self), keys(other))


def map_distinct(convert: Callable[[str], str], texts: pa.StringArray) -> pa.StringArray:
    """Apply a Python function once to each distinct text."""
    encoded = texts.dictionary_encode()
    return pa.array(map(convert, encoded.dictionary.to_pylist()), pa.string()).take(encoded.indices)


def score_texts(scores: pa.DoubleArray) -> pa.StringArray:
    steps = scores.to_numpy().clip(0, 1) * _SCORE_STEPS
    return _score_texts().take(steps.round().astype(int))


@cache
def _score_texts() -> pa.StringArray:
    """Always with a decimal point: a search engine that first sees `1` takes the field for whole numbers."""
    return pa.array([repr(step / _SCORE_STEPS) for step in range(_SCORE_STEPS + 1)])
