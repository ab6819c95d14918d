"""LaTeX's accents, symbols and font changes as plain text. Mathematics is left as it is.

One abstract in ten from arXiv has such commands, so the work is compiled. It reads and writes UTF-8.
"""

import string
import unicodedata

import numpy as np
import pyarrow as pa

from hmltc.core.compiled import kernel
from hmltc.data.text.buffers import TextBuffers

_ACCENTS = dict(
    zip(
        "`'^~=u.\"rHvdckb",
        "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0323\u0327\u0328\u0331",
        strict=True,
    )
)
_SYMBOLS = {
    "ss": "ß",
    "ae": "æ",
    "AE": "Æ",
    "oe": "œ",
    "OE": "Œ",
    "aa": "å",
    "AA": "Å",
    "o": "ø",
    "O": "Ø",
    "l": "ł",
    "L": "Ł",
    "i": "ı",
    "textendash": "–",
    "textemdash": "—",
    "textquoteleft": "‘",
    "textquoteright": "’",
    "textquotesingle": "'",
    "textquotedbl": '"',
    "textquotedblleft": "“",
    "textquotedblright": "”",
    "textless": "<",
    "textgreater": ">",
    "textcopyright": "©",
    "copyright": "©",
    "textregistered": "®",
    "texttrademark": "™",
    "textdegree": "°",
    "texttimes": "×",
    "textpm": "±",
    "textmu": "µ",
    "textasciitilde": "~",
}
_FONTS = ("bf", "it", "rm", "sc", "sf", "sl", "tt", "normal", "subscript", "superscript")
_STYLES = ["emph", "mbox", "underline", *(f"text{font}" for font in _FONTS)]
_SWITCHES = ["em", "it", "bf", "rm", "sc", "sf", "sl", "tt", "itshape", "bfseries"]

_NAME_BASE = 257  # A command's name is known by its letters as the digits of a number.
_NAME_MASK = 2**54 - 1
_SPACE, _DOLLAR, _BACKSLASH, _OPEN, _CLOSE, _TIE = b" $\\{}~"
_ESCAPED = tuple(b"%&_#$")
_SPACES = tuple(code for code in range(0x3001) if chr(code).isspace())


def _name_keys(names: list[str]) -> np.ndarray:
    values = [
        sum(ord(letter) * _NAME_BASE**power for power, letter in enumerate(name[::-1])) for name in names
    ]
    return np.array([value & _NAME_MASK for value in values])


def _packed(text: str) -> int:
    """A short text's bytes as a number, with the first byte lowest."""
    return int.from_bytes(unicodedata.normalize("NFC", text).encode(), "little")


_SYMBOL_KEYS = _name_keys(list(_SYMBOLS))
_SYMBOL_TEXTS = np.array([_packed(text) for text in _SYMBOLS.values()])
_STYLE_KEYS = _name_keys(_STYLES)
_SWITCH_KEYS = _name_keys(_SWITCHES)
_ACCENT_BYTES = np.array([ord(accent) for accent in _ACCENTS])
_ACCENTED = np.array([[_packed(chr(code) + mark) for code in range(128)] for mark in _ACCENTS.values()])
_IS_LETTER = np.array([chr(byte) in string.ascii_letters for byte in range(256)])
_IS_SPECIAL = np.array([byte in b"$\\{}~" for byte in range(256)])


def plain_latex(text: str, *, ungroup: bool = False) -> str:
    """With `ungroup`, BibTeX's ties and bare braces go too. In other formats, braces are sets."""
    data = np.frombuffer(text.encode(errors="surrogatepass"), np.uint8)
    plain = np.empty_like(data)
    size = _convert(data, ungroup, np.empty_like(data), plain)
    return plain[:size].tobytes().decode(errors="surrogatepass")


def plain_latex_texts(texts: pa.Array) -> pa.Array:
    """`plain_latex` for each text."""
    data, bounds = TextBuffers.of(texts)
    plain = np.empty(bounds[-1] - bounds[0], np.uint8)  # No command is shorter than its text.
    plain_bounds = np.zeros(len(bounds), np.int64)
    _convert_each(data, bounds, np.empty_like(plain), plain, plain_bounds)
    return TextBuffers(plain, plain_bounds).to_arrow().cast(texts.type)


@kernel
def _at(text: np.ndarray, index: int) -> int:
    return text[index] if index < len(text) else 0


@kernel
def _find(table: np.ndarray, value: int) -> int:
    for position in range(len(table)):
        if table[position] == value:
            return position
    return -1


@kernel
def _name(text: np.ndarray, start: int) -> tuple[int, int]:
    """The key and the end of a run of letters, which may be empty."""
    key = 0
    end = start
    while _IS_LETTER[_at(text, end)]:
        key = (key * _NAME_BASE + text[end]) & _NAME_MASK
        end += 1
    return key, end


@kernel
def _space_length(text: np.ndarray, index: int) -> int:
    """The bytes of the white space character that starts here, or 0."""
    code = _at(text, index)
    length = 1 if code < 0x80 else 2 if code < 0xE0 else 3
    if length > 1:
        if not 0xC0 <= code < 0xF0:
            return 0
        code &= 0x1F
        for offset in range(1, length):
            code = code << 6 | _at(text, index + offset) & 0x3F
    return length if code in _SPACES else 0


@kernel
def _math_end(text: np.ndarray, start: int) -> int:
    """Where the mathematics that starts here ends, or -1. It gives up at the next opening mark."""
    second = _at(text, start + 1)
    if text[start] == _DOLLAR:
        marks = 2 if second == _DOLLAR else 1
        end = start + marks
        while end < len(text) and text[end] != _DOLLAR:
            end += 2 if text[end] == _BACKSLASH else 1
        return end + marks if end > start + marks and _at(text, end + marks - 1) == _DOLLAR else -1
    if text[start] != _BACKSLASH or (second != ord("(") and second != ord("[")):
        return -1
    closer = ord(")") if second == ord("(") else ord("]")
    end = start + 2
    while end < len(text):
        if text[end] == _BACKSLASH:
            end += 1
            if _at(text, end) == closer:
                return end + 1
            if _at(text, end) == second:
                break
        end += 1
    return -1


@kernel
def _past_terminator(text: np.ndarray, end: int) -> int:
    """A space or empty braces only end a command's name."""
    if _at(text, end) == _OPEN and _at(text, end + 1) == _CLOSE:
        return end + 2
    return end + (_at(text, end) == _SPACE)


@kernel
def _character(text: np.ndarray, start: int) -> tuple[int, int]:
    """The packed text and the end of the accent, symbol or escape whose backslash is here. The end may be -1."""
    command = _at(text, start + 1)
    if command in _ESCAPED:
        return command, start + 2
    end = start + 2
    accent = _find(_ACCENT_BYTES, command)
    if accent < 0 or (_IS_LETTER[command] and _at(text, end) != _SPACE and _at(text, end) != _OPEN):
        key, end = _name(text, start + 1)
        symbol = _find(_SYMBOL_KEYS, key)
        return (_SYMBOL_TEXTS[symbol], _past_terminator(text, end)) if symbol >= 0 else (0, -1)
    end += _at(text, end) == _SPACE and command != ord(".") and command != ord("=")
    is_braced = _at(text, end) == _OPEN
    end += is_braced
    letter = _at(text, end)
    end += 1
    if letter == _BACKSLASH and not _IS_LETTER[_at(text, end + 1)]:
        letter = _at(text, end)
        if letter != ord("i") and letter != ord("j"):  # the two letters that have dotless forms
            return 0, -1
        end = _past_terminator(text, end + 1)
    if not _IS_LETTER[letter] or (is_braced and _at(text, end) != _CLOSE):
        return 0, -1
    return _ACCENTED[accent, letter], end + is_braced


@kernel
def _wrapped_character(text: np.ndarray, start: int) -> tuple[int, int]:
    """`_character`, which may stand alone in braces, as BibTeX likes it to."""
    is_wrapped = text[start] == _OPEN
    if _at(text, start + is_wrapped) != _BACKSLASH:
        return 0, -1
    packed, end = _character(text, start + is_wrapped)
    if end < 0 or (is_wrapped and _at(text, end) != _CLOSE):
        return 0, -1
    return packed, end + is_wrapped


@kernel
def _style_end(text: np.ndarray, start: int) -> int:
    """Where the text begins of a font change that starts here, as a command or as a switch in braces; or -1."""
    if text[start] == _OPEN and _at(text, start + 1) == _BACKSLASH:
        key, end = _name(text, start + 2)
        return end + (_at(text, end) == _SPACE) if _find(_SWITCH_KEYS, key) >= 0 else -1
    if text[start] != _BACKSLASH:
        return -1
    key, end = _name(text, start + 1)
    if _find(_STYLE_KEYS, key) < 0:
        return -1
    while _space_length(text, end):
        end += _space_length(text, end)
    return end + 1 if _at(text, end) == _OPEN else -1


@kernel
def _means_about(text: np.ndarray, token_end: int, tie: int) -> bool:
    """Whether a tilde follows a space or a bracket that is plain text, where it is no tie."""
    for length in range(1, min(3, tie - token_end) + 1):
        if _space_length(text, tie - length) == length:
            return True
    before = text[tie - 1]
    return tie > token_end and (before == ord("(") or before == ord("/") or before == ord("="))


@kernel
def _convert(text: np.ndarray, ungroup: bool | np.bool_, keeps_closer: np.ndarray, plain: np.ndarray) -> int:
    """Write the plain text and give its length. `keeps_closer` is room for a stack of the open groups."""
    start = 0
    written = 0
    depth = 0
    token_end = 0
    argument_end = -1  # A group right after an argument is another argument.
    while start < len(text):
        byte = text[np.uint64(start)]
        if not _IS_SPECIAL[byte] or byte == _TIE:
            is_tie = ungroup and byte == _TIE and not _means_about(text, token_end, start)
            plain[np.uint64(written)] = _SPACE if is_tie else byte
            written += 1
            start += 1
            continue

        packed, character_end = _wrapped_character(text, start)
        math_end = _math_end(text, start)
        style_end = _style_end(text, start)
        kept_from = start  # The token ends at `end`, and is copied from here.
        if character_end >= 0:
            end = character_end
            kept_from = end
            while packed:
                plain[written] = packed & 0xFF
                written += 1
                packed >>= 8
        elif math_end >= 0:
            end = math_end
        elif style_end >= 0:
            end = style_end
            kept_from = end
            keeps_closer[depth] = False
            depth += 1
        elif byte == _BACKSLASH:
            end = _name(text, start + 1)[1]
            if end > start + 1 and _at(text, end) == _OPEN:
                end += 1
                keeps_closer[depth] = True
                depth += 1
            else:
                end = min(start + 1 + max(_space_length(text, start + 1), 1), len(text))
                kept_from += ungroup and (text[end - 1] == _OPEN or text[end - 1] == _CLOSE)  # type: ignore[assignment]
        else:
            end = start + 1
            if byte == _OPEN:
                keeps_closer[depth] = not ungroup or start == argument_end
                kept_from += not keeps_closer[depth]
                depth += 1
            elif byte == _CLOSE:
                is_kept = depth == 0 or keeps_closer[depth - 1] != 0
                depth = max(depth - 1, 0)
                kept_from += not is_kept
                argument_end = end if is_kept else -1
        for index in range(kept_from, end):
            plain[written] = text[index]
            written += 1
        start = end
        token_end = end
    return written


@kernel
def _convert_each(
    data: np.ndarray, bounds: np.ndarray, stack: np.ndarray, plain: np.ndarray, plain_bounds: np.ndarray
) -> None:
    for number in range(len(bounds) - 1):
        text = data[bounds[number] : bounds[number + 1]]
        written = plain_bounds[number]
        plain_bounds[number + 1] = written + _convert(text, np.bool_(False), stack, plain[written:])
