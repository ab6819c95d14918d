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

from hmltc.errors import InputError
from hmltc.storage import Location

MAX_EXPANSION = 250  # Text shrinks about fivefold, and wordy XML some twentyfold.
_ALWAYS_ALLOWED = 32 << 20
_LINES_ALWAYS_ALLOWED = 250_000  # Reading takes time by the line, however short.

_KINDS: dict[str, tuple[bytes, Callable[[Any], Any]]] = {
    "gzip": (rb"\x1f\x8b", lambda file: gzip.GzipFile(fileobj=file, mode="rb")),
    "bzip2": (rb"BZh[1-9](1AY&SY|\x17rE8P\x90)", bz2.BZ2File),
    "xz": (rb"\xfd7zXZ\x00", lzma.LZMAFile),
    "zstd": (
        rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18",
        lambda file: pa.CompressedInputStream(file, "zstd"),
    ),
}


def compression_of(opened: pa.NativeFile) -> str | None:
    start = opened.read_at(10, 0) if opened.size() else b""
    opened.seek(0)
    return next((kind for kind, (magic, _) in _KINDS.items() if re.match(magic, start)), None)


def check_expansion(file: Location, packed: int, unpacked: int, lines: int = 0) -> None:
    if unpacked > MAX_EXPANSION * packed and (unpacked > _ALWAYS_ALLOWED or lines > _LINES_ALWAYS_ALLOWED):
        raise InputError(
            f"{file} expands past the limit of {MAX_EXPANSION} times its size. If you trust it, unpack it first."
        )


class Unpacked(io.RawIOBase):
    """What a compressed file holds. Damage is an `InputError`, wherever in the file it lies."""

    def __init__(self, file: Location, opened: pa.NativeFile, kind: str) -> None:
        self._file, self._opened, self._kind = file, opened, kind
        self._given = self._lines = 0
        self._stream = _KINDS[kind][1](opened)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            block = self._stream.read(len(buffer))
        except (OSError, EOFError, MemoryError, zlib.error, lzma.LZMAError, pa.ArrowException) as error:
            raise InputError(f"{self._file} is a damaged or incomplete {self._kind} file: {error}") from None
        self._given += len(block)
        self._lines += block.count(b"\n")
        check_expansion(self._file, self._opened.tell(), self._given, self._lines)
        buffer[: len(block)] = block
        return len(block)

    def close(self) -> None:
        self._stream.close()
        self._opened.close()
        super().close()
