"""Finding input files, and opening them."""

import glob
import io
import os
import re
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import groupby
from pathlib import Path
from typing import Any, BinaryIO

from hmltc.core.errors import InputError, UsageError
from hmltc.core.folders import fingerprint, kind_of
from hmltc.core.folders.checksums import file_checksum
from hmltc.core.storage import Location, PathLike
from hmltc.data.files.compression import Unpacked, compression_of
from hmltc.data.files.lakehouse import is_delta_table, last_commit, with_whole_tables
from hmltc.data.harvest.folder import without_harvest_states

MAX_RECORD_BYTES = 16 << 20
MAX_DEPTH = 200  # of JSON and XML
HEAD_BYTES = 1 << 16
TOO_LARGE = f"a record is over the limit of {MAX_RECORD_BYTES >> 20} MB"

# What programs leave among the data: hidden files, the marks and logs of Spark and Hadoop, and the litter of desktops.
_SYSTEM_NAME = re.compile(
    r"\..*|_(SUCCESS|temporary|delta_log|change_data|(common_|spark_)?metadata|(started|committed)_\w+|\$folder\$)"
    r"|__MACOSX|~\$.*|Thumbs\.db|desktop\.ini"
)


def find_files(inputs: Iterable[PathLike]) -> list[Location]:
    """The files that these paths, folders and patterns name, in order. A Delta table comes as its folder."""
    files = [file for place in _in_order(inputs) for file in _find(place)]
    if not files:
        raise UsageError("No input was given.")
    return files


def find_files_with_content(inputs: Iterable[PathLike]) -> list[Location]:
    """Like `find_files`, but blank files and empty folders are left out instead of refused."""
    files = (file for place in _in_order(inputs) for file in _find(place, may_be_empty=True))
    return [file for file in files if file.is_folder() or head_bytes(file).strip(b"\xef\xbb\xbf \t\r\n")]


def _in_order(inputs: Iterable[PathLike]) -> Iterator[Location]:
    """The order given, but for a pattern that a shell has expanded: it puts delta-10 before delta-9."""
    for _, run in groupby(map(Location.of, inputs), lambda place: re.sub(r"\d+", "0", str(place))):
        places = list(run)
        paths = [place.path for place in places]
        is_expanded = paths in (sorted(paths), sorted(paths, key=lambda path: re.sub(r"[\W_]", "", path)))
        yield from sorted(places, key=_natural_key) if is_expanded else places


def _natural_key(place: Location) -> tuple[list[str | int], str]:
    """Numbers count by their value. This is the order in which later records replace earlier ones."""
    pieces = re.split(r"([0-9]+)", place.path)
    # Each text ends as if a digit followed, so that names without numbers keep their usual order.
    key: list[str | int] = [int(piece) if n % 2 else f"{piece}0" for n, piece in enumerate(pieces[:-1])]
    return [*key, pieces[-1]], place.path


def _find(place: Location, *, may_be_empty: bool = False) -> list[Location]:
    return with_whole_tables(without_harvest_states(_expand(place, may_be_empty=may_be_empty)), place)


def _expand(place: Location, *, may_be_empty: bool = False) -> list[Location]:
    if place.is_local:
        _refuse_dangling_links(Path(place.path))
    if place.is_folder():
        if kind := kind_of(place):
            raise InputError(f"{place} is hmltc's {kind} folder, not an export of papers.")
        if is_delta_table(place):
            return [place]
        files = [file for file in place.files() if not _is_hidden(file.relative_to(place))]
        if not files and not may_be_empty:
            raise InputError(f"{place} holds no files.")
        return sorted(files, key=_natural_key)
    if place.exists():
        return [place]
    if place.is_local and (matches := glob.glob(place.path, recursive=True)):  # noqa: PTH207
        found = (file for match in matches for file in _expand(Location(match), may_be_empty=True))
        files = sorted(set(found), key=_natural_key)  # `**` matches a folder, and then the files in it.
        if not files and not may_be_empty:
            raise InputError(f"{place} matches only folders that hold no files.")
        return files
    raise InputError(f"{place} does not exist.")


def _refuse_dangling_links(top: Path) -> None:
    """A listing leaves such links out, and the papers behind them would be taken for deleted."""
    _check_link(top)
    for folder, subfolders, names in os.walk(top, followlinks=True):
        subfolders[:] = [name for name in subfolders if not _is_hidden(name)]
        for name in names:
            if not _is_hidden(name):
                _check_link(Path(folder, name))


def _check_link(path: Path) -> None:
    if os.path.islink(path) and not os.path.exists(path):  # noqa: PTH110, PTH114 (these never raise)
        raise InputError(
            f"{path} is a link to {path.readlink()}, which does not exist. Restore that, or remove the link."
        )


def _is_hidden(relative: str) -> bool:
    return any(map(_SYSTEM_NAME.fullmatch, relative.split("/")))


def stamp(places: Iterable[Location]) -> str:
    """By sizes and dates, which show whether a file is being written. A file that is copied in may keep both."""
    return _stamp(places, _size_and_date)


def content_stamp(places: Iterable[Location]) -> str:
    """Changes whenever one of these files, or a file in one of these folders, does. Local files are read for it.

    An object store sets the date at every write, so there that is as sure, and saves a download.
    """
    return _stamp(places, lambda file: file_checksum(file) if file.is_local else _size_and_date(file))


def _size_and_date(file: Location) -> tuple[int | None, int | None]:
    info = file.info()
    return info.size, info.mtime_ns


def _stamp(places: Iterable[Location], describe: Callable[[Location], object]) -> str:
    found: list[tuple[str, object]] = []
    for place in places:
        if place.is_folder():
            commit = last_commit(place)  # Files that are not committed are no part of a Delta table.
            found.append((str(place), _stamp([commit] if commit else place.files(), describe)))
        else:
            found.append((str(place), describe(place)))
    return fingerprint(found)


def open_bytes(file: Location) -> BinaryIO:
    """The file's content, decompressed. Only a file that is not compressed can seek."""
    opened = file.open()
    kind = compression_of(opened)
    return io.BufferedReader(Unpacked(file, opened, kind) if kind else opened, HEAD_BYTES)


def head_bytes(file: Location) -> bytes:
    with open_bytes(file) as opened:
        return opened.read(HEAD_BYTES)


def tail_bytes(file: Location) -> bytes:
    """A compressed file is read through for it."""
    tail = b""
    with open_bytes(file) as opened:
        if opened.seekable():
            opened.seek(max(0, opened.seek(0, io.SEEK_END) - HEAD_BYTES))
        while block := opened.read(1 << 20):
            tail = (tail + block)[-HEAD_BYTES:]
    return tail


def compression(file: Location) -> str | None:
    if file.is_folder():
        return None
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
