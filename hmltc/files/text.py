"""Text in any encoding, with any line ends."""

import codecs
import io
import re
from collections.abc import Iterator
from typing import Any, BinaryIO, TextIO

from hmltc.errors import InputError, UsageError
from hmltc.files.source import HEAD_BYTES, MAX_RECORD_BYTES, compression, head_bytes, open_bytes, too_large
from hmltc.storage import Location

_MARKS = {  # UTF-32 first, since one of its marks begins with one of UTF-16's.
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}
_WINDOWS = "windows-1252"
_ONE_BYTE_LINE_ENDS = ("utf-8", "cp1252", "ascii", "iso8859-1")


def _as_windows(error: Any) -> tuple[str, int]:
    byte = error.object[error.start : error.start + 1]
    return byte.decode(_WINDOWS, "ignore") or byte.decode("latin-1"), error.start + 1


codecs.register_error("hmltc-windows", _as_windows)


def check_encoding(name: str) -> None:
    try:
        b"\0\0\0\0".decode(name, "replace")
    except (LookupError, ValueError):
        raise UsageError(f"{name!r} is not a text encoding. Try utf-8, utf-16 or windows-1252.") from None


def _guess(head: bytes) -> str:
    if marked := next((name for mark, name in _MARKS.items() if head.startswith(mark)), None):
        return marked
    even, odd = head[::2].count(0), head[1::2].count(0)
    if max(even, odd) > max(1, len(head) / 10, 8 * min(even, odd)):
        return "utf-16-le" if odd > even else "utf-16-be"
    text = codecs.getincrementaldecoder("utf-8")("replace").decode(head, len(head) < HEAD_BYTES)
    invalid = text.count("\ufffd") - head.count("\ufffd".encode())
    return _WINDOWS if invalid and 2 * invalid > len(text) - len(text.encode("ascii", "ignore")) else "utf-8"


def detect_encoding(file: Location) -> str:
    """The encoding's name. A file that begins as ASCII is read on until it shows which it is."""
    with open_bytes(file) as opened:
        block = opened.read(HEAD_BYTES)
        if not block.isascii() or _guess(block) != "utf-8":
            return _guess(block)
        while block and block.isascii():
            block = opened.read(HEAD_BYTES)
        return _WINDOWS if _guess(block + opened.read(HEAD_BYTES)) == _WINDOWS else "utf-8"


def _codec(head: bytes, encoding: str | None) -> tuple[str, str]:
    """The encoding, and what to do with a byte that is not in it.

    Without a given encoding, a byte that is not UTF-8 is read as Windows-1252. So a file is read in one pass
    however late its first accent comes, and so is one that was joined from both.
    """
    if encoding:
        return encoding, "strict"
    guessed = _guess(head)
    return guessed, "hmltc-windows" if guessed in ("utf-8", _WINDOWS) else "strict"


def head_text(file: Location, encoding: str | None = None) -> str:
    """The start of a file, to tell its format by. Any bytes give a text."""
    head = head_bytes(file)
    name, errors = _codec(head, encoding)
    try:
        text = head.decode(name, "replace" if errors == "strict" else errors)
    except UnicodeError:
        text = head.decode("latin-1")
    return text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def _check_western(file: Location, head: bytes) -> None:
    """Western languages have accents here and there. Whole words of them are another script."""
    in_runs = sum(map(len, re.findall(rb"[\x80-\xff]{4,}", head)))
    if in_runs > max(12, len(re.findall(rb"[\x80-\xff]", head)) / 3):
        raise InputError(
            f"{file} is neither Unicode nor Windows-1252. "
            "Name its encoding with --encoding (such as cp1251, gbk or shift_jis), or save it as UTF-8."
        )


class _Text(io.TextIOWrapper):
    file: Location

    def read(self, size: int | None = -1, /) -> str:
        try:
            return super().read(size)
        except UnicodeError as error:
            raise self._refusal(error) from None

    def readline(self, size: int = -1, /) -> str:  # type: ignore[override]
        try:
            return super().readline(size)
        except UnicodeError as error:
            raise self._refusal(error) from None

    def _refusal(self, error: UnicodeError) -> InputError:
        reason = getattr(error, "reason", error)
        return InputError(
            f"{self.file} is not valid {self.encoding} ({reason}). Name its encoding with --encoding."
        )


class _Span(io.RawIOBase):
    """The lines that begin from one byte up to another."""

    def __init__(self, opened: BinaryIO, start: int, stop: int | None) -> None:
        self._opened, end = opened, opened.seek(0, io.SEEK_END)
        last = end if stop is None or stop >= end else self._line_start(stop)
        self._left = last - opened.seek(self._line_start(start))

    def _line_start(self, offset: int) -> int:
        if not offset:
            return 0
        self._opened.seek(offset - 1)
        while (rest := self._opened.readline(HEAD_BYTES)) and not rest.endswith(b"\n"):
            pass
        return self._opened.tell()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        block = self._opened.read(min(len(buffer), self._left))
        buffer[: len(block)] = block
        self._left -= len(block)
        return len(block)

    def close(self) -> None:
        self._opened.close()
        super().close()


def can_split(file: Location, encoding: str | None = None) -> bool:
    """Whether lines can be read from the middle of the file."""
    head = head_bytes(file)
    return not compression(file) and codecs.lookup(_codec(head, encoding)[0]).name in _ONE_BYTE_LINE_ENDS


def open_text(file: Location, encoding: str | None = None, start: int = 0, stop: int | None = None) -> TextIO:
    """The text without its byte order mark, and with every line end as a line feed.

    Where `can_split` holds, `start` and `stop` keep it to the lines that begin within those bytes.
    """
    head = head_bytes(file)
    name, errors = _codec(head, encoding)
    if name == _WINDOWS and not encoding:
        _check_western(file, head)
    opened = open_bytes(file)
    if start or stop is not None:
        opened = io.BufferedReader(_Span(opened, start, stop), HEAD_BYTES)
    text = _Text(opened, name, errors)
    text.file = file
    if not start and _starts_with_mark(head, name):
        text.read(1)
    return text


def _starts_with_mark(head: bytes, encoding: str) -> bool:
    return head.startswith(tuple(_MARKS)) and head[:8].decode(encoding, "ignore").startswith("\ufeff")


def text_lines(
    file: Location, encoding: str | None = None, start: int = 0, stop: int | None = None
) -> Iterator[str]:
    """Each line without its end, nor the byte order mark that joining files leaves at its start."""
    with open_text(file, encoding, start, stop) as text:
        number = 0
        while line := text.readline(MAX_RECORD_BYTES + 2):
            number, line = number + 1, line.removesuffix("\n")
            if len(line) > MAX_RECORD_BYTES // 4 and len(line.encode(errors="replace")) > MAX_RECORD_BYTES:
                raise too_large(file, number, start)
            yield line.removeprefix("\ufeff")
