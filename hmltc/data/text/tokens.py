"""Split a batch of texts into words, with no Python loop per text or per word.

A word is a run of letters, digits and combining marks, so any language written with spaces works. Compiled
code splits the bytes. Before it does, the few words that are not ASCII are normalised where they stand.
"""

from dataclasses import dataclass
from functools import cache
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


def tokenise(texts: pa.Array | pa.ChunkedArray) -> Tokens:
    """The words of each text, in lower case and Unicode form NFKD. A null text has none."""
    if isinstance(texts, pa.ChunkedArray):
        texts = texts.combine_chunks()
    split = split_words(_normalised_buffers(texts), keep_case=False)
    return Tokens(pc.ascii_lower(split.words), split.codes, split.offsets)


def split_words(buffers: TextBuffers, *, keep_case: bool) -> LocatedTokens:
    """Cut at ASCII spaces and punctuation. Each distinct word is spelled as where it first appears."""
    room = word_kernels.room_for(buffers.bounds)
    sums = np.empty(_most_words(buffers).sum(), np.uint64)
    edges = np.empty((len(sums), 2), np.int64)
    offsets = np.zeros(len(buffers.bounds), np.int64)
    word_kernels.all_words(*buffers, _hashing(keep_case), room, sums, edges, offsets)
    codes, firsts = _number(sums[: offsets[-1]])
    pieces = _pieces(buffers, edges[firsts].ravel()).to_arrow()
    return LocatedTokens(pieces.take(np.arange(1, len(pieces), 2)), codes, offsets, edges[: offsets[-1]])


def content_keys(texts: pa.Array) -> tuple[NDArray[np.uint64], NDArray[np.int64]]:
    """The `word_keys` of the words that are not stop words, after `fold_plurals`; and where each text's start."""
    buffers = _normalised_buffers(texts)
    room = word_kernels.room_for(buffers.bounds)
    keys = np.empty(_most_words(buffers).sum() + 1, np.uint64)
    starts = np.zeros(len(texts) + 1, np.int64)
    word_kernels.content_keys(*buffers, _hashing(keep_case=False), room, _stop_keys(), keys, starts)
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


def _normalise(words: pa.Array) -> pa.Array:
    words = pc.utf8_lower(pc.utf8_normalize(words, "NFKD"))
    # Upper case does not tell these two from their plain forms, so lower case must not either.
    words = pc.replace_substring(words, "ς", "σ")
    words = pc.replace_substring(words, "ß", "ss")
    words = pc.replace_substring_regex(words, _INVISIBLE, "")
    return pc.replace_substring_regex(words, _between_words(words), " ")


def _between_words(words: pa.Array) -> str:
    """A pattern for all but letters, digits and the marks on them, made of just the characters of these words."""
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
    return f"[{others}][{marks}]*|^[{marks}]+"


def _normalised_buffers(texts: pa.Array) -> TextBuffers:
    """The texts, with each word that is not ASCII replaced by the normal words that it holds.

    A dash or a quotation mark past ASCII can turn one such word into several, or into none.
    """
    buffers = TextBuffers.of(texts)
    edges = np.empty(2 * _most_words(buffers).sum(), np.int64)
    edges = edges[: word_kernels.non_ascii_words(*buffers, edges)]
    if not len(edges):
        return buffers
    pieces = _pieces(buffers, edges)
    positions = np.arange(1, len(edges), 2)
    words = pieces.to_arrow().take(positions).dictionary_encode()
    replaced = pieces.replace(positions, _normalise(words.dictionary).take(words.indices))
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
