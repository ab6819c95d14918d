"""Compressed files, known by their first bytes."""

import bz2
import gzip
import io
import lzma
import re
import zlib
from collections.abc import Callable
from typing import Any

import pyarrow as pa

from hmltc.core.errors import InputError
from hmltc.core.storage import Location

MAX_EXPANSION = 250  # Text shrinks about fivefold, and wordy XML some twentyfold.
_ALWAYS_ALLOWED = 32 << 20
_LINES_ALWAYS_ALLOWED = 250_000  # Reading takes time by the line, however short.
_BLOCK_BYTES = 1 << 13


class _Streams:
    """Reads bzip2 or xz streams that follow one another, as parallel compressors write them.

    `bz2.BZ2File` and `lzma.LZMAFile` take a later stream that starts with damage for trailing garbage, and
    end there without an error.
    """

    def __init__(self, packed: pa.NativeFile, decompressor: Callable[[], Any], padding: bytes = b"") -> None:
        self._packed = packed
        self._new_decompressor = decompressor
        self._decompressor = decompressor()
        self._padding = padding  # that the format allows between streams

    def read(self, size: int) -> bytes:
        while True:
            data = b""
            if self._decompressor.eof:
                data = self._start_of_next_stream()
                if not data:
                    return b""
                self._decompressor = self._new_decompressor()
            elif self._decompressor.needs_input:
                data = self._packed.read(_BLOCK_BYTES)
                if not data:
                    raise EOFError("it ends in the middle of a stream")
            if block := self._decompressor.decompress(data, size):
                return block

    def _start_of_next_stream(self) -> bytes:
        data = self._decompressor.unused_data.lstrip(self._padding)
        while not data and (block := self._packed.read(_BLOCK_BYTES)):
            data = block.lstrip(self._padding)
        return data

    def close(self) -> None:
        self._packed.close()


_MAGIC = {
    "gzip": rb"\x1f\x8b",
    "bzip2": rb"BZh[1-9](1AY&SY|\x17rE8P\x90)",
    "xz": rb"\xfd7zXZ\x00",
    "zstd": rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18",
}
_OPENERS: dict[str, Callable[[pa.NativeFile], Any]] = {
    "gzip": lambda packed: gzip.GzipFile(fileobj=packed, mode="rb"),
    "bzip2": lambda packed: _Streams(packed, bz2.BZ2Decompressor),
    "xz": lambda packed: _Streams(packed, lambda: lzma.LZMADecompressor(lzma.FORMAT_XZ), padding=b"\0"),
    "zstd": lambda packed: pa.CompressedInputStream(packed, "zstd"),
}


def compression_of(opened: pa.NativeFile) -> str | None:
    start = opened.read_at(10, 0) if opened.size() else b""
    opened.seek(0)
    return next((kind for kind, magic in _MAGIC.items() if re.match(magic, start)), None)


def check_expansion(file: Location, packed: int, unpacked: int, lines: int = 0) -> None:
    if unpacked > MAX_EXPANSION * packed and (unpacked > _ALWAYS_ALLOWED or lines > _LINES_ALWAYS_ALLOWED):
        raise InputError(
            f"{file} expands past the limit of {MAX_EXPANSION} times its size. If you trust it, unpack it first."
        )


class Unpacked(io.RawIOBase):
    """What a compressed file holds. Damage is an `InputError`, wherever in the file it lies."""

    def __init__(self, file: Location, opened: pa.NativeFile, kind: str) -> None:
        self._file = file
        self._opened = opened
        self._kind = kind
        self._stream = _OPENERS[kind](opened)
        self._bytes = 0
        self._lines = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            block = self._stream.read(len(buffer))
        except (OSError, EOFError, MemoryError, zlib.error, lzma.LZMAError, pa.ArrowException) as error:
            raise InputError(
                f"{self._file} is a damaged or incomplete {self._kind} file: {error}. Copy or download it again."
            ) from None
        self._bytes += len(block)
        self._lines += block.count(b"\n")
        check_expansion(self._file, self._opened.tell(), self._bytes, self._lines)
        buffer[: len(block)] = block
        return len(block)

    def close(self) -> None:
        self._stream.close()
        self._opened.close()
        super().close()
