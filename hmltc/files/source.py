"""Finding input files, and opening them."""

import glob
import io
from collections.abc import Iterable
from typing import BinaryIO

from hmltc.errors import InputError, UsageError
from hmltc.folders import fingerprint, kind_of
from hmltc.storage import Location, PathLike

MAX_RECORD_BYTES = 16 << 20


def find_files(inputs: Iterable[PathLike]) -> list[Location]:
    """The files that these paths, folders and patterns name, in order."""
    files = [file for given in inputs for file in _expand(Location.of(given))]
    if not files:
        raise UsageError("No input was given.")
    return files


def _expand(place: Location) -> list[Location]:
    if place.is_folder():
        if kind := kind_of(place):
            raise InputError(f"{place} is hmltc's {kind} folder, not an export of papers.")
        files = [file for file in place.files() if not _is_hidden(file.relative_to(place))]
        if not files:
            raise InputError(f"{place} holds no files.")
        return files
    if place.exists():
        return [place]
    if place.is_local and (matches := sorted(glob.glob(place.path, recursive=True))):  # noqa: PTH207
        return [file for match in matches for file in _expand(Location(match))]
    raise InputError(f"{place} does not exist.")


def _is_hidden(relative: str) -> bool:
    return any(name.startswith((".", "_")) for name in relative.split("/"))


def stamp(files: Iterable[Location]) -> str:
    """Changes whenever a file does, at the cost of one look-up per file."""
    found = ((str(file), file.info()) for file in files)
    return fingerprint([(name, info.size, info.mtime_ns) for name, info in found])


def open_bytes(file: Location) -> BinaryIO:
    return io.BufferedReader(file.open(), 1 << 20)
