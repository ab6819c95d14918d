"""JSON, within the limits on nesting and on the size of a record.

The standard library's decoder parses every value. Only the brackets round a document's records are walked
here, because ijson does not do the job: it refuses the NaN that Python writes and a tab or line break inside a
string, turns half a surrogate pair into "?", respells a number such as the id 1e5, and tells no line numbers.
"""

import json
import re
from collections.abc import Collection, Iterator
from typing import Any, TextIO

import numpy as np

from hmltc.core.errors import InputError
from hmltc.core.storage import Location
from hmltc.data.files.source import HEAD_BYTES, MAX_DEPTH, MAX_RECORD_BYTES, too_large
from hmltc.data.files.text import open_text

TOO_DEEP = f"JSON is nested past the limit of {MAX_DEPTH} levels"

# Numbers keep their spelling, since an id such as 704.0010 may have been written as one.
DECODER = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=lambda name: None, strict=False)

_MARGIN = 16  # longer than any word or escape of JSON's that the end of a block can cut
_MAX_ENVELOPES = 3
_NOT_SPACE = re.compile(r"[^ \t\n\ufeff]")
_STRINGS = re.compile(rb'"[^"\\]*+(?:\\.[^"\\]*+)*+"?', re.DOTALL)
_STEPS = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")
_NOT_BRACKETS = bytes(set(range(256)) - set(b"[{]}"))


def too_deep(text: str) -> bool:
    """The depth is the running sum of +1 and -1 for the brackets outside strings."""
    if text.count("[") + text.count("{") <= MAX_DEPTH:
        return False
    steps = _STRINGS.sub(b"", text.encode(errors="replace")).translate(_STEPS, _NOT_BRACKETS)
    return bool(np.frombuffer(steps, np.int8).cumsum(dtype=np.int32).max(initial=0) > MAX_DEPTH)


def load_json(file: Location) -> Any:
    with open_text(file) as opened:
        text = opened.read()
    if too_deep(text):
        raise InputError(f"{file}: {TOO_DEEP}.")
    try:
        return json.loads(text)
    except ValueError as error:
        raise InputError(f"{file} is not valid JSON: {error}.") from None


def stream_json(
    file: Location, encoding: str | None, envelopes: Collection[str]
) -> Iterator[tuple[int, Any]]:
    """The file's values with their lines: an array's entries, else the values themselves.

    An object too large to be one record is opened, and what it holds under the keys `envelopes` is streamed.
    """
    with open_text(file, encoding) as text:
        stream = _Stream(file, text, envelopes)
        while stream.peek():
            yield from stream.values(0)


class _TooLarge(Exception):
    pass


class _Stream:
    """Walks a document's outer brackets, and leaves each value within them to the standard decoder."""

    def __init__(self, file: Location, text: TextIO, envelopes: Collection[str]) -> None:
        self._file = file
        self._text = text
        self._envelopes = envelopes
        self._held = ""  # text that has been read from the file
        self._at = 0  # how much of it has been parsed
        self._line = 1

    def _read_more(self) -> bool:
        block = self._text.read(max(HEAD_BYTES, len(self._held) - self._at))
        self._held = self._held[self._at :] + block
        self._at = 0
        return bool(block)

    def _advance(self, to: int) -> None:
        self._line += self._held.count("\n", self._at, to)
        self._at = to

    def peek(self) -> str:
        while not (found := _NOT_SPACE.search(self._held, self._at)):
            self._advance(len(self._held))
            if not self._read_more():
                return ""
        self._advance(found.start())
        return found[0]

    def _take(self, allowed: str) -> str:
        if not (mark := self.peek()) or mark not in allowed:
            raise self._invalid(f"expecting {' or '.join(allowed)}" if mark else "it ends too soon")
        self._at += 1
        return mark

    def _invalid(self, reason: str) -> InputError:
        return InputError(f"{self._file}, line {self._line}: not valid JSON: {reason}.")

    def _too_deep(self) -> InputError:
        return InputError(f"{self._file}, line {self._line}: {TOO_DEEP}.")

    def _decoded(self) -> tuple[Any, int]:
        """The next value and its end. What fails near the end of the text in hand may only be unfinished."""
        more = True
        while True:
            try:
                value, end = DECODER.raw_decode(self._held, self._at)
                if not more or end < len(self._held) - _MARGIN:
                    return value, end
            except RecursionError:
                raise self._too_deep() from None
            except json.JSONDecodeError as error:
                if not more or not (error.pos > len(self._held) - _MARGIN or "Unterminated" in error.msg):
                    self._advance(error.pos)
                    raise self._invalid(error.msg.removesuffix(" at")) from None
            if len(self._held) - self._at > MAX_RECORD_BYTES + _MARGIN:
                raise _TooLarge
            more = self._read_more()

    def _value(self) -> tuple[int, Any]:
        self.peek()
        line = self._line
        value, end = self._decoded()
        if end - self._at > MAX_RECORD_BYTES:
            raise _TooLarge
        if too_deep(self._held[self._at : end]):
            raise self._too_deep()
        self._advance(end)
        return line, value

    def _record(self) -> tuple[int, Any]:
        try:
            return self._value()
        except _TooLarge:
            raise too_large(self._file, self._line) from None

    def _entries(self, opening: str, closing: str) -> Iterator[None]:
        """Stops before each entry, for the caller to read it."""
        self._take(opening)
        if self.peek() == closing:
            self._take(closing)
            return
        yield
        while self._take("," + closing) == ",":
            yield

    def values(self, depth: int) -> Iterator[tuple[int, Any]]:
        if self.peek() == "[":
            yield from (self._record() for _ in self._entries("[", "]"))
            return
        try:
            yield self._value()
        except _TooLarge:
            yield from self._opened(depth)

    def _opened(self, depth: int) -> Iterator[tuple[int, Any]]:
        """The records in an envelope that is too large to be decoded whole."""
        line = self._line
        found = False
        if self.peek() == "{" and depth < _MAX_ENVELOPES:
            for _ in self._entries("{", "}"):
                key = self._record()[1]
                self._take(":")
                if key in self._envelopes and self.peek() in ("[", "{"):
                    found = True
                    yield from self.values(depth + 1)
                else:
                    self._record()
        if not found:
            raise too_large(self._file, line)
