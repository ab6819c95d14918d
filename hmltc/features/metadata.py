"""A record's authors, venue, publisher, year and classes as keys. A model holds these, and never a name.

The keys are part of a stored model's format: a change to them is a new format version.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hmltc.data.papers import Papers
from hmltc.data.text.keys import scramble, word_keys
from hmltc.data.text.tokens import tokenise
from hmltc.features.author_keys import author_keys
from hmltc.features.hashing import key_of_words

MOST_VALUES = 12  # of one paper's field. A collaboration's first dozen authors say as much as its thousand.
_TOKENISER = 2


class FieldKeys(NamedTuple):
    """A row for each value of one field. Paper `i` has the rows from `starts[i]` up to `starts[i + 1]`.

    A value has a key at each level, from the narrowest to the broadest, or 0. An author has the identifier, the
    whole name, and the surname with one initial. A class has its number, that number before its first point,
    and its first two characters. The other fields have one level. No key stands at two levels.
    """

    keys: np.ndarray  # values × levels
    starts: np.ndarray

    @property
    def paper(self) -> np.ndarray:
        """The paper of each value."""
        return np.repeat(np.arange(len(self.starts) - 1), np.diff(self.starts))


def field_keys(papers: Papers, field: str) -> FieldKeys:
    values, entries, starts = _values(papers, field)
    return FieldKeys(_KEYS_OF[field](values, entries), starts)


def field_values(papers: Papers, field: str) -> list[str]:
    """The value in each row of `field_keys`, for explanations."""
    values, entries, _ = _values(papers, field)
    return values.take(entries).cast(pa.string()).to_pylist()


def _values(papers: Papers, field: str) -> tuple[pa.Array, np.ndarray, np.ndarray]:
    """All of the field's values, the positions of those that are read, and where each paper's start among those."""
    column = papers.column(field)
    if not pa.types.is_list(column.type):
        has_value = papers.has(field)
        return column, np.flatnonzero(has_value), np.append(0, has_value.cumsum())
    lengths = pc.list_value_length(column).to_numpy()
    kept = np.minimum(lengths, MOST_VALUES)
    starts = np.append(0, kept.cumsum())
    skipped_before = np.append(0, (lengths - kept).cumsum())[:-1]
    return column.flatten(), np.arange(starts[-1]) + np.repeat(skipped_before, kept), starts


def _title_keys(titles: pa.Array, entries: np.ndarray) -> np.ndarray:
    """Of a journal or a publisher: the sum of its words' keys, whatever their case and punctuation."""
    distinct = titles.take(entries).dictionary_encode()
    tokens = tokenise(distinct.dictionary, _TOKENISER)
    sums = np.append(np.uint64(0), word_keys(tokens.words)[tokens.codes].cumsum())
    return np.diff(sums[tokens.offsets])[distinct.indices.to_numpy(), None]


def _year_keys(years: pa.Array, entries: np.ndarray) -> np.ndarray:
    return scramble(years.take(entries).to_numpy().astype(np.uint64))[:, None]


def _class_keys(classes: pa.Array, entries: np.ndarray) -> np.ndarray:
    """`ddc:658.406` is also of `ddc:658` and of `ddc:65`."""
    distinct = classes.take(entries).dictionary_encode()
    whole = pc.utf8_lower(distinct.dictionary)
    before_point = pc.replace_substring_regex(whole, r"^((?:[^:]*:)?[^. ]*).*", r"\1")
    first_two = pc.replace_substring_regex(whole, r"^((?:[^:]*:)?.?.?).*", r"\1")
    levels = [
        key_of_words(texts) + np.uint64(level) for level, texts in enumerate([whole, before_point, first_two])
    ]
    return scramble(np.column_stack(levels))[distinct.indices.to_numpy()]


_KEYS_OF: dict[str, Callable[[pa.Array, np.ndarray], np.ndarray]] = {
    "authors": author_keys,
    "venue": _title_keys,
    "publisher": _title_keys,
    "year": _year_keys,
    "classes": _class_keys,
}
KEYED_FIELDS = tuple(_KEYS_OF)
"""The fields that a model can read. A new one goes last in the table, and is ignored until it is there."""
