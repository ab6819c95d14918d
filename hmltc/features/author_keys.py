"""Keys for authors that are the same across spellings: "Palmer, R. B.", "R. B. Palmer" and "Palmer RB".

The keys are part of a stored model's format: a change to them is a new format version.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hmltc.core.compiled import kernel, read_only
from hmltc.data.text.buffers import TextBuffers
from hmltc.data.text.tokens import marks_and_punctuation, rewrite_non_ascii

# Letters whose accents Unicode does not take apart, as a typist without them writes them
_PLAIN_LETTERS = {"ß": "ss", "ø": "o", "ł": "l", "đ": "d", "æ": "ae", "\u0131": "i", "\u2019": "'"}
_MOST_WORDS = 16
_FNV_START = np.uint64(0xCBF29CE484222325)
_FNV_PRIME = np.uint64(0x100000001B3)
_MIXER = np.uint64(0xBF58476D1CE4E5B9)
_IS_LETTER = np.array([byte >= 0x80 or chr(byte).isalpha() for byte in range(256)])
_FIRST_UNSPACED_BYTE = 0xE1  # It leads the UTF-8 of Hangul, and higher ones that of Han and kana.
_A, _E, _J, _O, _R, _S, _U = b"aejorsu"
_APOSTROPHE, _COMMA, _BRACKET, _ANGLE, _COLON, _SLASH = b"',(<:/"


def author_keys(authors: pa.Array, entries: np.ndarray) -> np.ndarray:
    """For these entries, rows of three keys: of the identifier, the whole name, and the surname with one initial.

    A key is 0 where the entry has no identifier, or no name.
    """
    keys = np.zeros((len(entries), 3), np.uint64)
    _fill_keys(*rewrite_non_ascii(TextBuffers.of(authors), _plain), read_only(entries), keys)
    return keys


def _plain(words: pa.Array) -> pa.Array:
    """In lower case and without accents."""
    words = pc.utf8_lower(pc.utf8_normalize(words, "NFKD"))
    words = pc.replace_substring_regex(words, r"[\x{300}-\x{36f}]", "")
    _, punctuation = marks_and_punctuation(words)
    for letter, plain in _PLAIN_LETTERS.items():
        words = pc.replace_substring(words, letter, plain)
    return pc.replace_substring_regex(words, punctuation, " ")


@kernel
def _hash(text: np.ndarray) -> np.uint64:
    """FNV-1a of the letters in lower case, mixed. Mueller is Müller, so an e after a, o or u is left out."""
    key = _FNV_START
    previous = 0
    for byte in text:
        letter = byte | 32 if byte < 0x80 else byte
        is_umlaut = letter == _E and (previous == _A or previous == _O or previous == _U)  # noqa: SIM109
        if _IS_LETTER[byte] and not is_umlaut:
            key = (key ^ np.uint64(letter)) * _FNV_PRIME
        previous = letter
    return (key ^ key >> np.uint64(31)) * _MIXER


@kernel
def _first_letter(word: np.ndarray) -> np.ndarray:
    size = 1
    while size < len(word) and word[size] & 0xC0 == 0x80:  # It continues a character of UTF-8.
        size += 1
    return word[:size]


@kernel
def _split(name: np.ndarray, edges: np.ndarray) -> tuple[int, int]:
    """Put each word's start and end in `edges`. Gives their number, and how many stand before the first comma."""
    has_lower_case = False
    for byte in name:
        has_lower_case |= byte >= _A
    count = 0
    before_comma = 0
    start = 0
    while start < len(name) and name[start] != _BRACKET and count < _MOST_WORDS - 3:
        if not _IS_LETTER[name[start]]:
            before_comma = count if name[start] == _COMMA and not before_comma else before_comma
            start += 1
            continue
        end = start
        is_capitals = True
        while end < len(name) and (_IS_LETTER[name[end]] or name[end] == _APOSTROPHE):
            is_capitals &= name[end] < _A
            end += 1
        is_suffix = end - start == 2 and name[start + 1] == _R and (name[start] | 32) in (_J, _S)  # Jr or Sr
        step = (
            1 if is_capitals and has_lower_case and end - start <= 3 else end - start
        )  # RB is two initials.
        if not is_suffix:
            for first in range(start, end, step):
                edges[count, 0] = first
                edges[count, 1] = first + step
                count += 1
        start = end
    return count, before_comma


@kernel
def _name_keys(name: np.ndarray, edges: np.ndarray) -> tuple[np.uint64, np.uint64]:
    """The keys of the whole name, in any order of its words, and of the surname with the first initial."""
    count, before_comma = _split(name, edges)
    if count == 0:
        return np.uint64(0), np.uint64(0)
    if name[edges[0, 0]] >= _FIRST_UNSPACED_BYTE:  # Such a name has one order, with or without a space.
        whole = _hash(name[: edges[count - 1, 1]])
        return whole, whole * _MIXER
    whole = np.uint64(0)
    surname = count - 1
    last_full_word = -1
    for number in range(count):
        word = name[edges[number, 0] : edges[number, 1]]
        whole += _hash(word)
        if len(word) > len(_first_letter(word)):
            last_full_word = number
    if 0 < before_comma < count:
        surname = before_comma - 1
    elif last_full_word >= 0:
        surname = last_full_word  # Any initials after it are the given names, as in "Palmer R. B."
    given = (surname + 1) % count
    initial = _first_letter(name[edges[given, 0] : edges[given, 1]])
    return whole, _hash(name[edges[surname, 0] : edges[surname, 1]]) * _MIXER + _hash(initial)


@kernel
def _fill_keys(data: np.ndarray, bounds: np.ndarray, entries: np.ndarray, keys: np.ndarray) -> None:
    """An entry is `Name`, `Name <URI>` or `URI`. The URI is hashed from its // on, so http is https."""
    edges = np.empty((_MOST_WORDS, 2), np.int64)
    for row, entry in enumerate(entries):
        text = data[bounds[entry] : bounds[entry + 1]]
        name_end = len(text)
        angle = 0
        for position in range(len(text) - 1):
            if text[position] == _ANGLE:
                angle = position
            elif text[position] == _COLON and text[position + 1] == _SLASH:
                name_end = angle
                key = _FNV_START
                for byte in text[position : len(text) - (angle > 0)]:
                    key = (key ^ np.uint64(byte)) * _FNV_PRIME
                keys[row, 0] = key
                break
        keys[row, 1], keys[row, 2] = _name_keys(text[:name_end], edges)
