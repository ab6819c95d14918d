"""Finding names and synonyms in texts: as stemmed words and phrases, or at either end of a compound."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
from scipy import sparse

from hmltc.features.analysis import StemmedTexts
from hmltc.features.csr import from_entries, row_numbers
from hmltc.features.hashing import KeyTable, compound_parts, extend
from hmltc.models.wide.topic_names import TopicNames

WHOLE, BEGINNING, ENDING = range(3)
_LONGEST_NAME = 32  # in tokens, which in Thai are letters
_AFTER_PUNCTUATION = np.uint64(0x2C)  # added to the key of a word that follows punctuation within a phrase
_SHORTEST_PART = 4  # of a compound, in bytes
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
        usable = np.flatnonzero((np.diff(words.counts.indptr) > 0) & (lengths <= _LONGEST_NAME))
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
        columns = zip(self._whole(words), self._in_compounds(words), strict=True)
        token, length, phrase, way, is_nested = (np.concatenate(pair) for pair in columns)
        forms = self.forms[phrase]
        each = row_numbers(forms)
        rivals = np.diff(forms.indptr)[each]
        return Matches(token[each], length[each], forms.indices, way[each], is_nested[each], rivals)

    def _is_name(self, phrases: np.ndarray) -> np.ndarray:
        return (phrases >= 0) & (self.forms.indptr[phrases + 1] > self.forms.indptr[phrases])

    def _whole(self, words: StemmedTexts) -> tuple[np.ndarray, ...]:
        """Grow a phrase from every token, a word at a time, for as long as some name begins so."""
        token_keys = _continuing_keys(words)
        text_ends = words.starts[1:][words.text_of_token]
        tokens = np.arange(len(token_keys))
        keys = words.stem_keys[words.codes]
        phrases = self.phrases.find(words.stem_keys)[words.codes]
        found = []
        for length in range(1, _LONGEST_NAME + 1):
            is_name = self._is_name(phrases)
            if length == 1:
                is_name &= ~words.is_stop_word[words.codes]
            found.append((tokens[is_name], np.full(is_name.sum(), length), phrases[is_name]))
            goes_on = (phrases >= 0) & (tokens + length < text_ends[tokens])
            tokens = tokens[goes_on]
            if not len(tokens):
                break
            keys = extend(keys[goes_on], token_keys[tokens + length])
            phrases = self.phrases.find(keys)
        token, lengths, phrase = map(np.concatenate, zip(*found, strict=True))

        # Where the longest match from each token ends, and where the farthest from any earlier token does.
        own_end = np.zeros(len(token_keys), np.int64)
        np.maximum.at(own_end, token, token + lengths)
        earlier_end = np.append(0, np.maximum.accumulate(own_end))
        is_nested = (own_end[token] > token + lengths) | (earlier_end[token] >= token + lengths)
        return token, lengths, phrase, np.full(len(token), WHOLE), is_nested

    def _in_compounds(self, words: StemmedTexts) -> tuple[np.ndarray, ...]:
        keys, word, is_ending, sizes = compound_parts(words.stems, _SHORTEST_PART)
        phrase = self.phrases.find(keys)
        named = np.flatnonzero(phrase >= 0)
        if self.in_compounds is None:
            named = named[self._is_name(phrase[named])]
        else:
            named = named[self.in_compounds[phrase[named]]]
        end_of_word = 2 * word[named] + is_ending[named]
        longest = np.zeros(2 * len(words.stems), np.int32)
        np.maximum.at(longest, end_of_word, sizes[named])
        is_nested = sizes[named] < longest[end_of_word]

        starts = np.searchsorted(word[named], np.arange(len(words.stems) + 1))
        by_word = from_entries(np.ones(len(named)), np.arange(len(named)), starts, max(1, len(named)))
        by_token = by_word[words.codes[words.content]]
        token = words.content[row_numbers(by_token)]
        part = named[by_token.indices]
        way = np.where(is_ending[part], ENDING, BEGINNING)
        return token, np.ones(len(token), np.int64), phrase[part], way, is_nested[by_token.indices]


def _continuing_keys(words: StemmedTexts) -> np.ndarray:
    """Each token's key as a later word of a phrase."""
    return words.stem_keys[words.codes] + words.follows_punctuation * _AFTER_PUNCTUATION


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
