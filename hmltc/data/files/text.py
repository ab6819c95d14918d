"""Text in any encoding, with any line ends."""

import codecs
import io
import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import count
from typing import Any, BinaryIO, TextIO

from hmltc.core.errors import InputError, UsageError
from hmltc.core.storage import Location
from hmltc.data.files.source import (
    HEAD_BYTES,
    MAX_RECORD_BYTES,
    compression,
    head_bytes,
    open_bytes,
    tail_bytes,
    too_large,
)

_BYTE_ORDER_MARK = "\ufeff"
_SAMPLE_BYTES = 3 * HEAD_BYTES
_STRAY_BYTES = "hmltc-stray-bytes"  # the name of the error handler below


def _read_stray_byte(error: UnicodeError) -> tuple[str, int]:
    """A quote or an accent that was pasted into UTF-8 is read as Windows-1252. Three in a row are another script."""
    if not isinstance(error, UnicodeDecodeError) or error.reason == "unexpected end of data":
        raise error
    following = error.object[error.start : error.start + 12].decode(errors="replace")
    if following.startswith("\ufffd" * 3):
        raise error
    return error.object[error.start : error.end].decode("windows-1252", "replace"), error.end


codecs.register_error(_STRAY_BYTES, _read_stray_byte)


def check_encoding(name: str) -> None:
    try:
        b"\0\0\0\0".decode(name, "replace")
    except (LookupError, ValueError):
        raise UsageError(f"{name!r} is not a text encoding. Try utf-8, utf-16 or windows-1252.") from None


def is_ascii(block: bytes) -> bool:
    """Whether these bytes read the same whatever the encoding turns out to be. NULs are a sign of UTF-16."""
    return block.isascii() and b"\0" not in block


def detect_encoding(file: Location) -> str:
    """The encoding that chardet finds. A file that begins as ASCII is read on until it shows which it is."""
    info = file.info()
    return _detect_encoding(file, version=(info.size, info.mtime_ns, hash(head_bytes(file))))


@lru_cache(maxsize=1024)
def _detect_encoding(file: Location, version: object) -> str:
    import chardet

    with open_bytes(file) as opened:
        sample = opened.read(HEAD_BYTES)
        block = opened.read(HEAD_BYTES)
        while block and sample.isascii() and block.isascii():
            block = opened.read(HEAD_BYTES)
        sample += block + opened.read(HEAD_BYTES + 1)
    if is_ascii(sample) or _is_utf8(sample):
        return "utf-8"
    found = chardet.detect(
        sample,
        encoding_era=chardet.EncodingEra.MODERN_WEB,
        max_bytes=_SAMPLE_BYTES,
        prefer_superset=True,
    )
    # Binary data has no encoding. Read a byte at a time, its signature can still name it.
    name = (found["encoding"] or "windows-1252").lower().removesuffix("-sig")
    if name in ("utf-16", "utf-32"):
        return name + ("-le" if sample.startswith(b"\xff") else "-be")
    return name


def _is_utf8(sample: bytes) -> bool:
    """For one stray byte, chardet takes a whole file for another encoding, and every accent in it is garbled."""
    try:
        codecs.getincrementaldecoder("utf-8")(_STRAY_BYTES).decode(sample)
    except UnicodeDecodeError:
        return False
    marked = sample.decode(errors="replace")
    strays = marked.count("\ufffd")
    fitting = len(marked) - len(marked.encode("ascii", "ignore")) - strays
    # In a few characters of Chinese or Japanese, bytes fit by chance, but then they stand next to those that do not.
    stand_alone = not re.search(r"[^\0-\x7f]\ufffd|\ufffd[^\0-\x7f]", marked)
    return "\0" not in marked and fitting >= (1 if stand_alone else 10) * strays


def head_text(file: Location, encoding: str | None = None) -> str:
    """The start of a file, to tell its format by. Any bytes give a text."""
    head = head_bytes(file)
    name = encoding or ("ascii" if is_ascii(head) else detect_encoding(file))
    try:
        text = head.decode(name, "replace")
    except UnicodeError as error:  # A few codecs, such as idna, cannot replace.
        raise InputError(f"{file} is not valid {name} ({error}).") from None
    return text.lstrip(_BYTE_ORDER_MARK).replace("\r\n", "\n").replace("\r", "\n")


class _AsUtf8(io.RawIOBase):
    """A file's text as UTF-8.

    The encoding is asked for only at the first byte that is not ASCII. Asking at once would read a large
    ASCII file twice, and once more for each of its parts.
    """

    def __init__(self, file: Location, opened: BinaryIO, encoding: str | None, start: int) -> None:
        self._file = file
        self._opened = opened
        self._encoding = encoding
        self._start = start
        self._decoder: codecs.IncrementalDecoder | None = None
        self._pending = io.BytesIO()
        self._line = 1
        self._is_first_block = True

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while not (size := self._pending.readinto(buffer)):
            block = self._opened.read(HEAD_BYTES)
            converted = self._converted(block)
            if not block:
                break
            if self._is_first_block:
                converted = converted.removeprefix(codecs.BOM_UTF8)
                self._is_first_block = False
            self._line += converted.count(b"\n")
            self._pending = io.BytesIO(converted)
        return size

    def _converted(self, block: bytes) -> bytes:
        if self._encoding is None and is_ascii(block):
            return block
        if self._decoder is None:
            is_detected = self._encoding is None
            self._encoding = self._encoding or detect_encoding(self._file)
            errors = _STRAY_BYTES if is_detected and self._encoding == "utf-8" else "strict"
            self._decoder = codecs.getincrementaldecoder(self._encoding)(errors)
        try:
            return self._decoder.decode(block, final=not block).encode()
        except UnicodeError as error:
            raise self._refusal(error) from None

    def _refusal(self, error: UnicodeError) -> InputError:
        line = self._line
        if isinstance(error, UnicodeDecodeError):
            line += error.object.count(b"\n", 0, error.start)
        where = f"line {line}" + (f" after byte {self._start:,}" if self._start else "")
        return InputError(
            f"{self._file}, {where}: not valid {self._encoding} ({getattr(error, 'reason', error)}). "
            "Name its encoding with --encoding. If it is cut short or mixes encodings, export it again."
        )

    def close(self) -> None:
        self._opened.close()
        super().close()


class _LineRange(io.RawIOBase):
    """The lines that begin from one byte up to another."""

    def __init__(self, opened: BinaryIO, start: int, stop: int | None) -> None:
        self._opened = opened
        end = opened.seek(0, io.SEEK_END)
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
    if compression(file):
        return False
    if encoding is None and is_ascii(head_bytes(file)):
        return True
    return "\n".encode(encoding or detect_encoding(file)) == b"\n"


def open_text(file: Location, encoding: str | None = None, start: int = 0, stop: int | None = None) -> TextIO:
    """The text without its byte order mark, and with every line end as a line feed.

    Where `can_split` holds, `start` and `stop` keep it to the lines that begin within those bytes.
    """
    opened = open_bytes(file)
    if start or stop is not None:
        opened = io.BufferedReader(_LineRange(opened, start, stop), HEAD_BYTES)
    return io.TextIOWrapper(io.BufferedReader(_AsUtf8(file, opened, encoding, start), HEAD_BYTES), "utf-8")


def tail_text(file: Location, encoding: str | None = None) -> str:
    """The end of a file. Any bytes give a text."""
    tail = tail_bytes(file)
    name = encoding or ("ascii" if is_ascii(tail) else detect_encoding(file))
    return tail.decode(name, "replace").replace("\r", "\n")


def ends_with_line_end(file: Location, encoding: str | None = None) -> bool:
    """A file that was cut short nearly always ends within a line."""
    return tail_text(file, encoding).endswith("\n")


def text_lines(
    file: Location, encoding: str | None = None, start: int = 0, stop: int | None = None
) -> Iterator[str]:
    """Each line without its end, nor the byte order mark that joining files leaves at its start."""
    with open_text(file, encoding, start, stop) as text:
        for number in count(1):
            line = text.readline(MAX_RECORD_BYTES + 2)
            if not line:
                return
            line = line.removesuffix("\n")
            if len(line) > MAX_RECORD_BYTES // 4 and len(line.encode()) > MAX_RECORD_BYTES:
                raise too_large(file, number, start)
            yield line.removeprefix(_BYTE_ORDER_MARK)
