"""Finding input files, and opening them."""

import glob
import io
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO

from hmltc.errors import InputError, UsageError
from hmltc.files.compression import Unpacked, compression_of
from hmltc.folders import fingerprint, kind_of
from hmltc.storage import Location, PathLike

MAX_RECORD_BYTES = 16 << 20
MAX_DEPTH = 200  # of JSON and XML
HEAD_BYTES = 1 << 16
TOO_LARGE = f"a record is over the limit of {MAX_RECORD_BYTES >> 20} MB"


def find_files(inputs: Iterable[PathLike]) -> list[Location]:
    """The files that these paths, folders and patterns name, in order."""
    files = [file for given in inputs for file in _expand(Location.of(given))]
    if not files:
        raise UsageError("No input was given.")
    return files


def find_files_with_content(inputs: Iterable[PathLike]) -> list[Location]:
    """The same, where a blank file or a folder with no files is no fault, but has nothing to say."""
    files = (file for given in inputs for file in _expand(Location.of(given), may_be_empty=True))
    return [file for file in files if head_bytes(file).strip(b"\xef\xbb\xbf \t\r\n")]


def _expand(place: Location, *, may_be_empty: bool = False) -> list[Location]:
    if place.is_folder():
        if kind := kind_of(place):
            raise InputError(f"{place} is hmltc's {kind} folder, not an export of papers.")
        files = [file for file in place.files() if not _is_hidden(file.relative_to(place))]
        if not files and not may_be_empty:
            raise InputError(f"{place} holds no files.")
        return files
    if place.exists():
        return [place]
    if place.is_local and (matches := sorted(glob.glob(place.path, recursive=True))):  # noqa: PTH207
        found = (file for match in matches for file in _expand(Location(match), may_be_empty=True))
        files = list(dict.fromkeys(found))  # `**` matches a folder, and then the files in it.
        if not files and not may_be_empty:
            raise InputError(f"{place} matches only folders that hold no files.")
        return files
    raise InputError(f"{place} does not exist.")


def _is_hidden(relative: str) -> bool:
    return any(name.startswith((".", "_")) for name in relative.split("/"))


def stamp(files: Iterable[Location]) -> str:
    """Changes whenever a file does, at the cost of one look-up per file."""
    found = ((str(file), file.info()) for file in files)
    return fingerprint([(name, info.size, info.mtime_ns) for name, info in found])


def open_bytes(file: Location) -> BinaryIO:
    """The file's content, decompressed. Only a file that is not compressed can seek."""
    opened = file.open()
    kind = compression_of(opened)
    return io.BufferedReader(Unpacked(file, opened, kind) if kind else opened, HEAD_BYTES)


def head_bytes(file: Location) -> bytes:
    with open_bytes(file) as opened:
        return opened.read(HEAD_BYTES)


def compression(file: Location) -> str | None:
    with file.open() as opened:
        return compression_of(opened)


@contextmanager
def open_seekable(file: Location) -> Iterator[Any]:
    """The content for a format that is read from its end. A compressed file is unpacked to disk first."""
    if not compression(file):
        with file.open() as opened:
            yield opened
        return
    with open_bytes(file) as packed, tempfile.TemporaryFile() as unpacked:
        shutil.copyfileobj(packed, unpacked)
        unpacked.seek(0)
        yield unpacked


def too_large(file: Location, line: int, start: int = 0) -> InputError:
    where = f"line {line}" + (f" after byte {start:,}" if start else "")
    return InputError(f"{file}, {where}: {TOO_LARGE}.")
