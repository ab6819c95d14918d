"""The files of a repository's copy: a folder, a zip or tar file, or the web address of such a file."""

import logging
import lzma
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from typing import IO

import httpx2

from hmltc.core import progress
from hmltc.core.errors import ClusterError, InputError
from hmltc.core.redaction import redact
from hmltc.core.storage import Location, PathLike

log = logging.getLogger(__name__)

_TIMEOUT_SECONDS = 120

Members = Iterator[tuple[str, bytes]]  # each file's path and content


def read_members(source: PathLike, is_wanted: Callable[[str], object]) -> Members:
    """Nothing is unpacked to disk: a repository may hold hundreds of thousands of small files."""
    if isinstance(source, str) and source.lower().startswith(("http://", "https://")):
        with tempfile.TemporaryFile() as archive:
            _download(source, archive)
            yield from _archive_members(archive, source, is_wanted)
        return
    place = Location.of(source)
    if place.is_folder():
        yield from ((file.path, file.read_bytes()) for file in place.files() if is_wanted(file.path))
        return
    with place.open() as opened:
        yield from _archive_members(opened, str(place), is_wanted)


def _download(url: str, archive: IO[bytes]) -> None:
    log.info("Downloading %s", redact(url))
    try:
        with (
            httpx2.stream("GET", url, follow_redirects=True, timeout=_TIMEOUT_SECONDS) as response,
            progress.task("Downloading") as task,
        ):
            response.raise_for_status()
            for block in response.iter_bytes():
                archive.write(block)
                task.detail = f"{archive.tell() / 1e6:,.0f} MB"
    except (httpx2.HTTPError, httpx2.InvalidURL) as error:
        reason = str(error).partition("\n")[0] or type(error).__name__
        raise ClusterError(
            f"Cannot download {url}: {reason}. Fetch the repository some other way, and give its folder or archive."
        ) from None


def _archive_members(archive: IO[bytes], name: str, is_wanted: Callable[[str], object]) -> Members:
    archive.seek(0)
    is_zip = archive.read(2) == b"PK"
    archive.seek(0)
    try:
        if is_zip:
            with zipfile.ZipFile(archive) as zipped:
                yield from ((path, zipped.read(path)) for path in zipped.namelist() if is_wanted(path))
            return
        with tarfile.open(fileobj=archive) as tar:
            for member in tar:
                if is_wanted(member.name) and member.isfile() and (content := tar.extractfile(member)):
                    yield member.name, content.read()
    except (tarfile.TarError, zipfile.BadZipFile, EOFError, OSError, zlib.error, lzma.LZMAError):
        raise InputError(f"{name} is not a whole zip or tar file. Download the repository again.") from None
