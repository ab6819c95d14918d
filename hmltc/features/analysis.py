"""Papers and names as stemmed words. In a script that has no spaces, each character is a word."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Self
from unicodedata import normalize

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from hmltc.data.papers import Papers
from hmltc.data.text.languages import detect_languages, stem
from hmltc.data.text.stopwords import STOP_WORDS
from hmltc.data.text.tokens import TOKENISER, UNSPACED, tokenise
from hmltc.features.concepts.words import Words
from hmltc.features.csr import from_entries
from hmltc.features.hashing import KeyTable, character_grams, extend, key_of_words

GRAM_BUCKETS = 1 << 18
_GRAM_LENGTH = 4
_FUNCTION_WORD_LETTERS = 4
_FUNCTION_WORD_SHARE = 0.001
_FUNCTION_WORD_COUNT = 50
_REMEMBERED_BYTES = 25_000_000  # about half a million words
_NEW_SHARE = 0.002  # Fewer new words than this share of the known ones are not worth copying those.
_ACRONYM_LETTERS = 4  # Longer ones are seldom words too, and are often written as "Unesco".
_FAMILIAR_ACRONYM_COUNT = 10
_CAPITALS_SHARE = 0.03
# Spellings in which related languages differ, so that "Katalysator" shares n-grams with "catalyst".
_RESPELLINGS = {"ph": "f", "th": "t", "c": "k", "z": "k", "y": "i"}


@dataclass(frozen=True)
class StemmedTexts:
    """Several texts as tokens. Text `i` is the distinct words `codes[starts[i]:starts[i + 1]]`."""

    spellings: (
        pa.Array
    )  # each distinct word respelled, with no accents, and in lower case unless it is an acronym
    stems: pa.Array
    is_stop_word: np.ndarray
    codes: np.ndarray
    starts: np.ndarray
    follows_punctuation: np.ndarray  # for each token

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
        buckets, starts = character_grams(self.spellings, _GRAM_LENGTH, GRAM_BUCKETS)
        return from_entries(np.ones(len(buckets)), buckets, starts, GRAM_BUCKETS)


@dataclass(frozen=True)
class Analyser:
    languages: list[str]
    stop_words: list[str]
    acronyms: Sequence[str] = ()  # words that mean something else in capitals: AIDS, WHO
    tokeniser: int = 1  # The first, of release 0.2.0, gives words without their case or punctuation.

    @classmethod
    def learn(
        cls, sample: Papers, names: pa.Array, names_in_use: pa.Array, languages: list[str] | None
    ) -> Self:
        """Detect the sample's languages unless they are given. Find its function words and the names' acronyms."""
        texts = pc.binary_join_element_wise(sample.titles, sample.abstracts, " ")
        if languages is None:
            languages = detect_languages(pc.utf8_trim_whitespace(texts).to_pylist()) or ["en"]
        written = Words.of_texts(texts, TOKENISER)
        stop_words = set(STOP_WORDS) if "en" in languages else set()
        if set(languages) - {"en"}:
            stop_words |= _function_words(written, names_in_use, languages)
        # English goes last: its stemmer would spoil the endings that the others look for.
        languages = sorted(languages, key=lambda code: code == "en")
        return cls(languages, sorted(stop_words), _acronyms(names, written, stop_words), TOKENISER)

    def words(self, texts: pa.Array) -> StemmedTexts:
        if self.tokeniser == 1:
            return self._caseless_words(texts)
        written = Words.of_texts(texts, self.tokeniser)
        follows_punctuation = np.roll(~written.joined(), 1)
        words, spellings, stems = _word_forms(tuple(self.languages))(written.distinct)
        codes = written.code.copy()

        # An acronym is a word of its own, and is kept as it is written.
        tokens, found = self._find_acronyms(texts, written, follows_punctuation)
        acronyms = found.dictionary_encode()
        codes[tokens] = len(written.distinct) + acronyms.indices.to_numpy()
        return StemmedTexts(
            spellings=pa.concat_arrays([spellings, acronyms.dictionary]),
            stems=pa.concat_arrays([stems, acronyms.dictionary]),
            is_stop_word=np.append(_is_in(words, self.stop_words), np.zeros(len(acronyms.dictionary), bool)),
            codes=codes,
            starts=np.searchsorted(written.paper, np.arange(len(texts) + 1)),
            follows_punctuation=follows_punctuation,
        )

    def papers(self, papers: Papers) -> StemmedTexts:
        """Paper `i` becomes text `2i`, its title with its keywords, and text `2i + 1`, its abstract."""
        headings = pc.binary_join_element_wise(papers.titles, pc.binary_join(papers.keywords, "; "), "; ")
        in_turn = np.arange(2 * len(papers)).reshape(2, -1).T.ravel()
        return self.words(pa.concat_arrays([headings, papers.abstracts]).take(in_turn))

    def _find_acronyms(
        self, texts: pa.Array, written: Words, follows_punctuation: np.ndarray
    ) -> tuple[np.ndarray, pa.Array]:
        """The tokens that are acronyms, and each in the singular."""
        singular = pc.ascii_rtrim(written.distinct, "s")
        # "As" and "Is" are no plurals.
        singular = pc.if_else(pc.equal(pc.binary_length(singular), 1), written.distinct, singular)
        tokens = np.flatnonzero(_is_in(singular, self.acronyms)[written.code])
        found = singular.take(written.code[tokens])
        is_article = _is_in(found, ["A"]) & follows_punctuation[tokens]
        is_acronym = ~is_article & ~_is_in_capitals(texts)[written.paper[tokens]]
        return tokens[is_acronym], found.filter(is_acronym)

    def _caseless_words(self, texts: pa.Array) -> StemmedTexts:
        tokens = tokenise(texts, self.tokeniser)
        stems = pa.array(stem(_composed(tokens.words).to_pylist(), self.languages), pa.large_string())
        return StemmedTexts(
            spellings=_respelled(_without_accents(tokens.words)),
            stems=_without_accents(stems),
            is_stop_word=_is_in(tokens.words, self.stop_words),
            codes=tokens.codes,
            starts=tokens.offsets,
            follows_punctuation=np.zeros(len(tokens.codes), bool),
        )


class _WordForms:
    """The forms of the first words that a process meets, which are mostly the commonest.

    Stemming is most of an analysis.
    """

    def __init__(self, languages: Sequence[str]) -> None:
        self._languages = languages
        nothing = pa.array([], pa.large_string())
        self._known = (KeyTable.of(key_of_words(nothing)), self._work_out(nothing))

    def __call__(self, written: pa.Array) -> list[pa.Array]:
        """These distinct words in lower case, as `StemmedTexts.spellings` has them, and their stems."""
        table, forms = self._known  # It is replaced whole, so threads can share it.
        keys = key_of_words(written)
        rows = table.find(keys)
        new = np.flatnonzero(rows < 0)
        if not len(new):
            return [known.take(rows) for known in forms]
        new_forms = self._work_out(written.take(new))
        rows[new] = len(table) + np.arange(len(new))
        if sum(known.nbytes for known in forms) < _REMEMBERED_BYTES and _NEW_SHARE * len(table) < len(new):
            forms = [pa.concat_arrays(both) for both in zip(forms, new_forms, strict=True)]
            self._known = (KeyTable.of(np.append(table.keys, keys[new])), forms)
            return [known.take(rows) for known in forms]
        is_known = rows < len(table)
        order = np.where(is_known, is_known.cumsum() - 1, rows - len(table) + is_known.sum())
        found = zip(forms, new_forms, strict=True)
        return [pa.concat_arrays([known.take(rows[is_known]), more]).take(order) for known, more in found]

    def _work_out(self, written: pa.Array) -> list[pa.Array]:
        words = _lower_case(written, self._languages)
        stems = pa.array(stem(words.to_pylist(), self._languages), words.type)
        return [words, _respelled(_plain_letters(words)), _plain_letters(stems)]


_word_forms = cache(_WordForms)


def _respelled(words: pa.Array) -> pa.Array:
    for old, new in _RESPELLINGS.items():
        words = pc.replace_substring(words, old, new)
    return words


def _is_in_capitals(texts: pa.Array) -> np.ndarray:
    """Whether each text is in capitals throughout, and so does not show its acronyms."""
    is_upper = pc.utf8_is_upper(texts)
    has_word = pc.match_substring_regex(texts.filter(is_upper), f"[A-ZÀ-ÞΑ-ΩА-Я]{{{_ACRONYM_LETTERS + 1}}}")
    return pc.replace_with_mask(is_upper, is_upper, has_word).to_numpy(zero_copy_only=False)


def _acronyms(names: pa.Array, sample: Words, stop_words: set[str]) -> list[str]:
    """The names that are one short word in capitals, and the stop words that a name has in capitals."""
    is_upper = pc.utf8_is_upper(names)
    long_names = pc.greater(pc.utf8_length(names.filter(is_upper)), 2 * _ACRONYM_LETTERS)
    if long_names.true_count > _CAPITALS_SHARE * len(names):
        # Some thesauri write ordinary names in capitals, where SOIL is no acronym.
        names = names.filter(pc.invert(is_upper))
    words = Words.of_texts(names, TOKENISER)
    in_capitals = words.distinct.filter(pc.utf8_is_upper(words.distinct)).to_pylist()
    found = {word for word in in_capitals if word.lower() in stop_words}
    whole = set(names.filter(pc.utf8_is_upper(names)).to_pylist())
    whole = {name for name in whole if name.isalpha() and 1 < len(name) <= _ACRONYM_LETTERS}

    # The sample may show that one is never anything else. Then "hiv" and "Dna" can be understood too.
    counts = dict(zip(sample.distinct.to_pylist(), np.bincount(sample.code), strict=True))
    for name in whole:
        as_word = counts.get(name.lower(), 0) + counts.get(name.title(), 0)
        if counts.get(name, 0) < _FAMILIAR_ACRONYM_COUNT * (1 + 5 * as_word):
            found.add(name)
    return sorted(found)


def _function_words(sample: Words, names: pa.Array, languages: list[str]) -> set[str]:
    """In any language, the short words that are very common and name no topic."""
    words = _lower_case(sample.distinct, languages).dictionary_encode()
    counts = np.bincount(words.indices.to_numpy()[sample.code], minlength=len(words.dictionary))
    common = words.dictionary.filter(counts >= max(_FUNCTION_WORD_COUNT, _FUNCTION_WORD_SHARE * len(sample)))
    is_short = pc.less_equal(pc.utf8_length(common), _FUNCTION_WORD_LETTERS)
    # A character of a script that has no spaces is seldom a whole word.
    short = common.filter(pc.and_not(is_short, pc.match_substring_regex(common, UNSPACED)))
    return set(short.to_pylist()) - set(_lower_case(names, languages).to_pylist())


def _is_in(words: pa.Array, listed: Sequence[str]) -> np.ndarray:
    return pc.is_in(words, pa.array(listed, words.type)).to_numpy(zero_copy_only=False)


def _lower_case(words: pa.Array, languages: Sequence[str]) -> pa.Array:
    if "tr" in languages:
        words = pc.replace_substring(words, "I", "ı")
    others = pc.invert(pc.string_is_ascii(words))
    folded = [
        normalize("NFKC", word).replace("İ", "i").casefold() for word in words.filter(others).to_pylist()
    ]
    return pc.replace_with_mask(pc.ascii_lower(words), others, pa.array(folded, words.type))


def _plain_letters(words: pa.Array) -> pa.Array:
    """Capitals do not tell the Turkish ı from i, unless the language is known."""
    return pc.replace_substring(_without_accents(words), "ı", "i")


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
