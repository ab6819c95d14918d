"""MARC-8, the character set of records whose leader does not say Unicode. pymarc cannot write it."""

import re
import unicodedata
from functools import cache

from pymarc.marc8 import MARC8ToUnicode
from pymarc.marc8_mapping import CODESETS

from hmltc.data.files.marc import dereferenced

MARC8 = "MARC-8"

_ASCII = ord("B")
_ANSEL = ord("E")  # Latin letters and accents, which are in force beside whichever set is chosen
_EAST_ASIAN = ord("1")
# Greek, Cyrillic, Hebrew, Arabic and East Asian, by the last byte of the escape sequence that chooses each
_OTHER_SCRIPTS = b"SN231"
_BACK_TO_ASCII = b"\x1b(B"
# pymarc drops these: the marks round an article that is not sorted by, and the joiners.
_CONTROLS = re.compile(b"([\x1f\x88\x89\x8d\x8e])")
# It also drops a control that MARC-8 lacks, and an accent that no letter follows.
_DROPPED = re.compile(b"[\x00-\x1a\x1c-\x1e\x81-\x9f]|[\xe0-\xfe]\\Z")


def decode_marc8(data: bytes) -> str:
    """A field's content, subfield marks included. Where pymarc would lose something, this raises `UnicodeError`."""
    texts = []
    decoder = MARC8ToUnicode(quiet=True)
    for piece in _CONTROLS.split(data):
        if piece == b"\x1f":
            texts.append("\x1f")
            decoder = MARC8ToUnicode(quiet=True)  # Each subfield starts in ASCII.
        elif _CONTROLS.fullmatch(piece):
            texts.append(chr(CODESETS[_ANSEL][piece[0]][0]))
        else:
            texts.append(_translated(piece, decoder))
    return dereferenced("".join(texts))


def _translated(data: bytes, decoder: MARC8ToUnicode) -> str:
    try:
        text = decoder.translate(data)
    except (IndexError, TypeError):
        raise UnicodeError("An escape sequence is cut short.") from None
    if _DROPPED.search(data) or text.count(" ") > data.count(b" "):  # An unknown byte becomes a space.
        raise UnicodeError("A byte is not MARC-8.")
    return text


def encode_marc8(text: str) -> bytes:
    """A character that MARC-8 lacks becomes a reference such as `&#x2603;`, which is MARC 21's lossless way."""
    if text.isascii():
        return text.encode()
    return b"".join(map(_encode_character, unicodedata.normalize("NFC", text)))


@cache
def _encode_character(character: str) -> bytes:
    letters, accents = _tables()
    if character in letters:
        return letters[character]
    base, *marks = list(unicodedata.normalize("NFD", character))
    if base in letters and all(mark in accents for mark in marks):
        return b"".join(accents[mark] for mark in marks) + letters[base]  # Accents stand before their letter.
    return f"&#x{ord(character):04X};".encode()


@cache
def _tables() -> tuple[dict[str, bytes], dict[str, bytes]]:
    """The bytes of each letter, and of each accent."""
    letters: dict[str, bytes] = {}
    accents: dict[str, bytes] = {}
    for codeset in (_ASCII, _ANSEL, *_OTHER_SCRIPTS):
        for code, (point, is_accent) in CODESETS[codeset].items():
            if not is_accent:
                letters.setdefault(chr(point), _in_codeset(codeset, code))
            elif codeset == _ANSEL:
                accents.setdefault(chr(point), bytes([code]))
    return letters, accents


def _in_codeset(codeset: int, code: int) -> bytes:
    if codeset in (_ASCII, _ANSEL):
        return bytes([code])
    if codeset == _EAST_ASIAN:
        return b"\x1b$1" + code.to_bytes(3) + _BACK_TO_ASCII
    return b"\x1b(" + bytes([codeset, code]) + _BACK_TO_ASCII
