"""Split a batch of texts into words, with no Python loop per text or per word.

A word is a run of letters, digits and combining marks. Compiled code splits the bytes. Before it does, the few
words that are not ASCII are normalised where they stand.

Models store hashes of words, so each keeps the version of these rules that it was trained with. Version 2 adds:

- In a script that is written without spaces, each character or cluster is a word. With the pairs of words that
  models read, that gives the usual character unigrams and bigrams.
- A single letter keeps a following ++ or #, so C, C++ and C# are three words.
- Turkish dotted and dotless i are one letter, since upper case in other languages does not tell them apart.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from hmltc.core.compiled import read_only
from hmltc.data.text import word_kernels
from hmltc.data.text.buffers import TextBuffers
from hmltc.data.text.keys import scramble, word_keys
from hmltc.data.text.stopwords import STOP_WORDS

TOKENISER = 2  # the version for new models

UNSPACED = "|".join(
    [
        # Han and kana
        r"[\x{3005}-\x{3007}\x{3041}-\x{3096}\x{309d}-\x{309f}\x{30a1}-\x{30fa}\x{30fc}-\x{30ff}\x{31f0}-\x{31ff}"
        r"\x{3400}-\x{4dbf}\x{4e00}-\x{9fff}\x{f900}-\x{faff}\x{ff66}-\x{ff9d}\x{20000}-\x{323af}]"
        r"[\x{3099}\x{309a}\x{ff9e}\x{ff9f}]*",
        # A Hangul syllable, composed or not. Korean has spaces, but none before its particles.
        r"[\x{ac00}-\x{d7a3}]|[\x{1100}-\x{115f}][\x{1160}-\x{11ff}]*",
        # A Thai or Lao consonant with the vowels and tone marks around it
        r"[\x{e40}-\x{e44}]?[\x{e01}-\x{e2e}][\x{e30}-\x{e3a}\x{e45}\x{e47}-\x{e4e}]*",
        r"[\x{ec0}-\x{ec4}]?[\x{e81}-\x{eae}][\x{eb0}-\x{ebd}\x{ec8}-\x{ecd}]*",
        # A Khmer or Burmese letter with its signs, and with the letters below it
        r"[\x{1780}-\x{17b3}](?:\x{17d2}[\x{1780}-\x{17b3}]|[\x{17b4}-\x{17d1}\x{17d3}])*",
        r"[\x{1000}-\x{102a}](?:\x{1039}[\x{1000}-\x{102a}]|[\x{102b}-\x{103e}])*",
    ]
)
"""A pattern for one word of a script that is written without spaces."""

_MAY_BE_UNSPACED = r"[\x{e00}-\x{17ff}\x{3000}-\x{10ffff}]"  # far quicker to compile
_INVISIBLE = r"[\x{ad}\x{200c}-\x{200f}\x{2060}\x{fe00}-\x{fe0f}\x{feff}]"
_PLURAL_ENDINGS = {"ies": "y", "sses": "ss", "xes": "x", "shes": "sh", "ches": "ch"}

# Of the characters met so far. RE2 takes ten milliseconds to compile \p{L}, which is too long for each batch.
_kinds: dict[str, Literal["letter or digit", "mark", "other"]] = {}


@dataclass(frozen=True)
class Tokens:
    """Text `i` is the words `words[codes[offsets[i]:offsets[i + 1]]]`.

    Work on `words`, the distinct words of the batch, and spread the result with `codes`.
    """

    words: pa.Array
    codes: NDArray[np.int32]
    offsets: NDArray[np.int64]


@dataclass(frozen=True)
class LocatedTokens(Tokens):
    edges: NDArray[np.int64]  # each token's start and end in the bytes


def tokenise(texts: pa.Array | pa.ChunkedArray, tokeniser: int) -> Tokens:
    """The words of each text, in lower case and Unicode form NFKD. A null text has none."""
    if isinstance(texts, pa.ChunkedArray):
        texts = texts.combine_chunks()
    buffers = rewrite_non_ascii(TextBuffers.of(texts), partial(_normalise, tokeniser=tokeniser))
    split = split_words(buffers, tokeniser, keep_case=False)
    return Tokens(pc.ascii_lower(split.words), split.codes, split.offsets)


def split_words(buffers: TextBuffers, tokeniser: int, *, keep_case: bool) -> LocatedTokens:
    """Cut at ASCII spaces and punctuation. Each distinct word is spelled as where it first appears."""
    room = word_kernels.room_for(buffers.bounds)
    sums = np.empty(_most_words(buffers).sum(), np.uint64)
    edges = np.empty((len(sums), 2), np.int64)
    offsets = np.zeros(len(buffers.bounds), np.int64)
    word_kernels.all_words(*buffers, tokeniser > 1, _hashing(keep_case), room, sums, edges, offsets)
    codes, firsts = _number(sums[: offsets[-1]])
    pieces = _pieces(buffers, edges[firsts].ravel()).to_arrow()
    return LocatedTokens(pieces.take(np.arange(1, len(pieces), 2)), codes, offsets, edges[: offsets[-1]])


def content_keys(texts: pa.Array, tokeniser: int) -> tuple[NDArray[np.uint64], NDArray[np.int64]]:
    """The `word_keys` of the words that are not stop words, after `fold_plurals`; and where each text's start."""
    buffers = rewrite_non_ascii(TextBuffers.of(texts), partial(_normalise, tokeniser=tokeniser))
    room = word_kernels.room_for(buffers.bounds)
    keys = np.empty(_most_words(buffers).sum() + 1, np.uint64)
    starts = np.zeros(len(texts) + 1, np.int64)
    word_kernels.content_keys(
        *buffers, tokeniser > 1, _hashing(keep_case=False), room, _stop_keys(), keys, starts
    )
    return keys[: starts[-1]], starts


def fold_plurals(words: pa.Array) -> pa.Array:
    """Regular English plurals in the singular: theories, classes, graphs; not analysis or gas."""
    plural = pc.and_(pc.ends_with(words, "s"), pc.greater(pc.binary_length(words), 3))
    chosen = words.filter(plural)
    folded = pc.utf8_slice_codeunits(chosen, 0, -1)
    for ending, singular in _PLURAL_ENDINGS.items():
        folded = _swap_ending(chosen, folded, ending, singular)
    for ending in ("ss", "us", "is"):
        folded = pc.if_else(pc.ends_with(chosen, ending), chosen, folded)
    return pc.replace_with_mask(words, plural, folded)


def _swap_ending(words: pa.Array, folded: pa.Array, ending: str, singular: str) -> pa.Array:
    # One letter before the ending is too short a stem: "ties" and "axes" only lose their s.
    long_enough = pc.greater(pc.binary_length(words), len(ending) + 1)
    found = pc.and_(pc.ends_with(words, ending), long_enough)
    swapped = pc.replace_substring_regex(words.filter(found), f"{ending}$", singular)
    return pc.replace_with_mask(folded, found, swapped)


def _normalise(words: pa.Array, tokeniser: int) -> pa.Array:
    words = pc.utf8_lower(pc.utf8_normalize(words, "NFKD"))
    # Upper case does not tell these two from their plain forms, so lower case must not either.
    words = pc.replace_substring(words, "ς", "σ")
    words = pc.replace_substring(words, "ß", "ss")
    words = pc.replace_substring_regex(words, _INVISIBLE, "")
    marks, others = marks_and_punctuation(words)
    words = pc.replace_substring_regex(words, f"{others}{marks}*|^{marks}+", " ")
    if tokeniser == 1:
        return words
    words = pc.replace_substring(words, "\N{LATIN SMALL LETTER DOTLESS I}", "i")
    words = pc.replace_substring(words, "i\N{COMBINING DOT ABOVE}", "i")
    return separate_unspaced(words, " ")


def separate_unspaced(texts: pa.Array, separator: str) -> pa.Array:
    """With `separator` on both sides of each word of a script that has no spaces."""
    if not pc.match_substring_regex(texts, _MAY_BE_UNSPACED).true_count:
        return texts
    return pc.replace_substring_regex(texts, UNSPACED, rf"{separator}\0{separator}")


def marks_and_punctuation(words: pa.Array) -> tuple[str, str]:
    """Patterns for a combining mark, and for any other character but a letter or digit, among these words' own."""
    data, bounds = TextBuffers.of(words)
    # With a space and an accent, neither class is empty.
    characters = {" ", "\u0301", *data[bounds[0] : bounds[-1]].tobytes().decode()}
    new = pa.array([one for one in characters if one not in _kinds], pa.string())
    if len(new):
        in_words = pc.match_substring_regex(new, r"[\p{L}\p{N}]").to_pylist()
        are_marks = pc.match_substring_regex(new, r"\p{M}").to_pylist()
        for character, is_in_words, is_mark in zip(new.to_pylist(), in_words, are_marks, strict=True):
            _kinds[character] = "letter or digit" if is_in_words else "mark" if is_mark else "other"
    marks = "".join(rf"\x{{{ord(one):x}}}" for one in characters if _kinds[one] == "mark")
    others = "".join(rf"\x{{{ord(one):x}}}" for one in characters if _kinds[one] == "other")
    return f"[{marks}]", f"[{others}]"


def rewrite_non_ascii(buffers: TextBuffers, rewrite: Callable[[pa.Array], pa.Array]) -> TextBuffers:
    """The texts with their words that are not ASCII rewritten, each distinct one once.

    Such a word reaches to the next ASCII space or punctuation, so it may hold dashes or quotation marks.
    """
    edges = np.empty(2 * _most_words(buffers).sum(), np.int64)
    edges = edges[: word_kernels.non_ascii_words(*buffers, edges)]
    if not len(edges):
        return buffers
    pieces = _pieces(buffers, edges)
    positions = np.arange(1, len(edges), 2)
    words = pieces.to_arrow().take(positions).dictionary_encode()
    replaced = pieces.replace(positions, rewrite(words.dictionary).take(words.indices))
    # Each text starts in a gap, and keeps its distance from the gap's start.
    gaps = 2 * np.searchsorted(edges[1::2], buffers.bounds, side="right")
    shifts = replaced.bounds - pieces.bounds
    return TextBuffers(replaced.data, read_only(buffers.bounds + shifts[gaps]))


def _pieces(buffers: TextBuffers, edges: np.ndarray) -> TextBuffers:
    """The texts' bytes cut at the starts and ends of some words. Gaps and words alternate, with a gap first."""
    cuts = np.concatenate([buffers.bounds[:1], edges, buffers.bounds[-1:]])
    return TextBuffers(buffers.data, read_only(cuts))


def _most_words(buffers: TextBuffers) -> np.ndarray:
    return (np.diff(buffers.bounds) + 1) // 2


def _number(keys: np.ndarray) -> tuple[NDArray[np.int32], NDArray[np.int64]]:
    """A number for each key, by first appearance; and where each number first appears."""
    codes = pa.array(keys).dictionary_encode().indices.to_numpy().copy()
    is_first = np.diff(np.maximum.accumulate(codes), prepend=-1) > 0
    return codes, np.flatnonzero(is_first)


@cache
def _hashing(keep_case: bool) -> word_kernels.Hashing:
    every_byte = bytes(range(256))
    read_as = np.frombuffer(every_byte if keep_case else every_byte.lower(), np.uint8)
    positions = np.arange(word_kernels.HASHED_POSITIONS, dtype=np.uint64)
    hashes = scramble(positions[:, None] << 8 | read_as)
    hashes[:, 0] = 0  # for the bytes past a word's end
    return read_as, hashes.ravel()


@cache
def _stop_keys() -> np.ndarray:
    """The smallest table, of a power of two cells, in which no two stop words have the same cell."""
    keys = word_keys(pa.array(STOP_WORDS))
    size = 1
    while len(np.unique((keys >> 32) % size)) < len(keys):
        size *= 2
    table = np.zeros(size, np.uint64)
    table[(keys >> 32) % size] = keys
    return table
