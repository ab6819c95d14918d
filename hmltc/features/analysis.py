"""Papers and names as stemmed words, in any language that is written with spaces."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self
from unicodedata import normalize

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from hmltc.data.papers import Papers
from hmltc.data.text.languages import detect_languages, stem
from hmltc.data.text.stopwords import STOP_WORDS
from hmltc.data.text.tokens import tokenise
from hmltc.features.csr import from_entries
from hmltc.features.hashing import character_grams, extend, key_of_words

GRAM_BUCKETS = 1 << 18
_GRAM_LENGTH = 4
_FUNCTION_WORD_LETTERS = 4
_FUNCTION_WORD_SHARE = 0.001
_FUNCTION_WORD_COUNT = 50
# Spellings in which related languages differ, so that "Katalysator" shares n-grams with "catalyst".
_RESPELLINGS = {"ph": "f", "th": "t", "c": "k", "z": "k", "y": "i"}


@dataclass(frozen=True)
class StemmedTexts:
    """Several texts as tokens. Text `i` is the distinct words `codes[starts[i]:starts[i + 1]]`."""

    spellings: pa.Array  # each distinct word in lower case, with no accents
    stems: pa.Array
    is_stop_word: np.ndarray
    codes: np.ndarray
    starts: np.ndarray

    def __len__(self) -> int:
        return len(self.starts) - 1

    @cached_property
    def stem_keys(self) -> np.ndarray:
        return key_of_words(self.stems)

    @cached_property
    def text_of_token(self) -> np.ndarray:
        return np.repeat(np.arange(len(self), dtype=np.int32), np.diff(self.starts))

    @cached_property
    def content(self) -> np.ndarray:
        """The tokens that are not stop words."""
        return np.flatnonzero(~self.is_stop_word[self.codes])

    def terms(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each content word, then each pair of successive ones: its key, and its first and last token."""
        keys = self.stem_keys[self.codes[self.content]]
        paired = np.flatnonzero(np.diff(self.text_of_token[self.content]) == 0)
        return (
            np.concatenate([keys, extend(keys[paired], keys[paired + 1])]),
            np.concatenate([self.content, self.content[paired]]),
            np.concatenate([self.content, self.content[paired + 1]]),
        )

    @cached_property
    def counts(self) -> sparse.csr_array:
        """Texts × distinct words, with an entry for each token that is not a stop word."""
        starts = np.searchsorted(self.content, self.starts)
        return from_entries(np.ones(len(self.content)), self.codes[self.content], starts, len(self.stems))

    @cached_property
    def grams(self) -> sparse.csr_array:
        """Distinct words × buckets of character n-grams."""
        spellings = self.spellings
        for old, new in _RESPELLINGS.items():
            spellings = pc.replace_substring(spellings, old, new)
        buckets, starts = character_grams(spellings, _GRAM_LENGTH, GRAM_BUCKETS)
        return from_entries(np.ones(len(buckets)), buckets, starts, GRAM_BUCKETS)


@dataclass(frozen=True)
class Analyser:
    languages: list[str]
    stop_words: list[str]

    @classmethod
    def learn(cls, sample: Papers, names: pa.Array, languages: list[str] | None) -> Self:
        """Detect the sample's languages unless they are given, and find their function words."""
        texts = pc.binary_join_element_wise(sample.titles, sample.abstracts, " ")
        if languages is None:
            languages = detect_languages(pc.utf8_trim_whitespace(texts).to_pylist()) or ["en"]
        stop_words = set(STOP_WORDS) if "en" in languages else set()
        if set(languages) - {"en"}:
            stop_words |= _function_words(texts, names)
        # English goes last: its stemmer would spoil the endings that the others look for.
        return cls(sorted(languages, key=lambda code: code == "en"), sorted(stop_words))

    def words(self, texts: pa.Array) -> StemmedTexts:
        tokens = tokenise(texts)
        composed = _composed(tokens.words)
        stems = pa.array(stem(composed.to_pylist(), self.languages), pa.large_string())
        is_stop_word = pc.is_in(tokens.words, pa.array(self.stop_words, tokens.words.type))
        return StemmedTexts(
            spellings=_without_accents(tokens.words),
            stems=_without_accents(stems),
            is_stop_word=is_stop_word.to_numpy(zero_copy_only=False),
            codes=tokens.codes,
            starts=tokens.offsets,
        )

    def papers(self, papers: Papers) -> StemmedTexts:
        """Paper `i` becomes text `2i`, its title with its keywords, and text `2i + 1`, its abstract."""
        headings = pc.binary_join_element_wise(papers.titles, pc.binary_join(papers.keywords, " "), " ")
        in_turn = np.arange(2 * len(papers)).reshape(2, -1).T.ravel()
        return self.words(pa.concat_arrays([headings, papers.abstracts]).take(in_turn))


def _function_words(texts: pa.Array, names: pa.Array) -> set[str]:
    """In any language, the short words that are very common and name no topic."""
    tokens = tokenise(texts)
    counts = np.bincount(tokens.codes, minlength=len(tokens.words))
    is_common = counts >= max(_FUNCTION_WORD_COUNT, _FUNCTION_WORD_SHARE * len(tokens.codes))
    common = tokens.words.filter(is_common)
    short = common.filter(pc.less_equal(pc.utf8_length(_without_accents(common)), _FUNCTION_WORD_LETTERS))
    is_name = pc.is_in(_composed(short), pc.utf8_lower(names).cast(short.type))
    return set(short.filter(pc.invert(is_name)).to_pylist())


def _composed(words: pa.Array) -> pa.Array:
    """Snowball expects ä as one character. Arrow's own normaliser does not compose."""
    accented = pc.invert(pc.string_is_ascii(words))
    composed = [normalize("NFC", word) for word in words.filter(accented).to_pylist()]
    return pc.replace_with_mask(words, accented, pa.array(composed, words.type))


def _without_accents(words: pa.Array) -> pa.Array:
    accented = pc.invert(pc.string_is_ascii(words))
    decomposed = pc.utf8_normalize(words.filter(accented), "NFKD")
    return pc.replace_with_mask(
        words, accented, pc.replace_substring_regex(decomposed, r"[\x{300}-\x{36f}]", "")
    )
