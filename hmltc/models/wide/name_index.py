"""Finding names and synonyms in texts: as stemmed words and phrases, or at either end of a compound."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from hmltc.core.compiled import read_only
from hmltc.data.text.buffers import TextBuffers
from hmltc.features.analysis import StemmedTexts
from hmltc.features.csr import from_entries, kernel_arrays
from hmltc.features.hashing import KeyTable, extend
from hmltc.models.wide import name_kernels
from hmltc.models.wide.topic_names import TopicNames

_FILTER_BITS_PER_KEY = 8
_MOST_TOPICS_PER_NAME = 30  # A name such as "General" tells none of its topics from the others.


class Matches(NamedTuple):
    """Occurrences of forms of names in a batch's tokens."""

    token: np.ndarray  # the first
    length: np.ndarray  # in tokens
    form: np.ndarray
    way: np.ndarray  # WHOLE, BEGINNING or ENDING
    is_nested: np.ndarray  # whether it is part of a longer name's match
    rivals: np.ndarray  # how many topics have this form


@dataclass(frozen=True)
class NameIndex:
    phrases: KeyTable  # the forms, and their first words, so that a search knows when to go on
    forms: sparse.csr_array  # phrases × the forms that read so, one for each topic
    texts: pa.Array
    topic: np.ndarray
    is_synonym: np.ndarray
    in_compounds: np.ndarray | None = None  # whether each phrase is looked for in compounds; if None, all are

    @classmethod
    def of(cls, names: TopicNames) -> Self:
        words = names.forms
        lengths = np.diff(words.starts)
        usable = np.flatnonzero((np.diff(words.counts.indptr) > 0) & (lengths <= name_kernels.LONGEST_NAME))
        # A text may leave out a name's punctuation, but may not add any.
        plain_keys = words.stem_keys[words.codes]
        keys, prefixes = _phrase_keys(words, usable, plain_keys)
        punctuated_keys, more_prefixes = _phrase_keys(words, usable, _continuing_keys(words))
        phrases = KeyTable.of(np.unique(np.concatenate([*prefixes, *more_prefixes])))

        phrase = phrases.find(np.column_stack([keys, punctuated_keys]).ravel()).astype(np.int64)
        form = np.repeat(usable, 2)
        distinct = np.unique(phrase << 32 | names.topic[form], return_index=True)[1]
        sizes = np.bincount(phrase[distinct], minlength=len(phrases))
        distinct = distinct[sizes[phrase[distinct]] <= _MOST_TOPICS_PER_NAME]
        starts = np.searchsorted(phrase[distinct], np.arange(len(phrases) + 1))
        kept, column = np.unique(form[distinct], return_inverse=True)
        forms = from_entries(np.ones(len(distinct)), column, starts, len(kept))
        return cls(phrases, forms, names.texts.take(kept), names.topic[kept], names.is_synonym[kept])

    def without_compounds(self, is_useless: np.ndarray) -> Self:
        """It passes over a phrase in compounds if each topic that has the phrase is marked here."""
        return replace(self, in_compounds=self.forms @ ~is_useless[self.topic] > 0)

    def match(self, words: StemmedTexts) -> Matches:
        """In the order of the tokens."""
        table = (read_only(self.phrases.slots), read_only(self.phrases.keys))
        _, forms, form_starts = kernel_arrays(self.forms)
        codes = read_only(words.codes)
        find_whole = partial(
            name_kernels.whole_phrases,
            table,
            self._all_phrases,
            form_starts,
            words.stem_keys,
            self.phrases.find(words.stem_keys),
            read_only(words.is_stop_word),
            codes,
            read_only(words.starts.astype(np.int64, copy=False)),
            words.follows_punctuation,
        )
        room = len(codes)
        while len((whole := find_whole(room))[0]) > room:
            room *= 2
        stems = TextBuffers.of(pc.if_else(words.is_stop_word, "", words.stems))
        parts = name_kernels.compound_parts(table, *self._compound_phrases, *stems)
        part_starts = np.append(0, np.bincount(parts[0], minlength=len(words.stems)).cumsum())
        return Matches(*name_kernels.matches(whole, parts, part_starts, codes, form_starts, forms))

    @cached_property
    def _all_phrases(self) -> np.ndarray:
        return _filter(self.phrases.keys)

    @cached_property
    def _compound_phrases(self) -> tuple[np.ndarray, np.ndarray]:
        is_wanted = np.diff(self.forms.indptr) > 0 if self.in_compounds is None else self.in_compounds
        return _filter(self.phrases.keys[is_wanted]), read_only(is_wanted)


def _filter(keys: np.ndarray) -> np.ndarray:
    return name_kernels.key_filter(read_only(keys), _FILTER_BITS_PER_KEY << len(keys).bit_length())


def _continuing_keys(words: StemmedTexts) -> np.ndarray:
    """Each token's key as a later word of a phrase."""
    return words.stem_keys[words.codes] + words.follows_punctuation * name_kernels.AFTER_PUNCTUATION


def _phrase_keys(
    words: StemmedTexts, texts: np.ndarray, token_keys: np.ndarray
) -> tuple[np.ndarray, list[np.ndarray]]:
    """The keys of these texts, and those of all their beginnings."""
    starts = words.starts[texts]
    lengths = words.starts[texts + 1] - starts
    keys = words.stem_keys[words.codes[starts]]
    prefixes = [keys.copy()]
    for position in range(1, lengths.max(initial=0)):
        longer = np.flatnonzero(lengths > position)
        keys[longer] = extend(keys[longer], token_keys[starts[longer] + position])
        prefixes.append(keys[longer])
    return keys, prefixes
