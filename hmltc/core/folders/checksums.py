"""Digests. Fingerprints (SHA-256) identify content; checksums (XXH3) find damage, at the speed of reading."""

import hashlib
import json
import sys
from collections.abc import Collection, Iterator, Mapping
from typing import Any

import xxhash

from hmltc.core.errors import InputError
from hmltc.core.folders.schemas import FileChecksum
from hmltc.core.storage import Location

_BLOCK_BYTES = 1 << 20  # Small enough to stay in the CPU's cache between reading and hashing.
_FOR_PEOPLE = (
    "dropped/",
    "rejects/",
    "unmatched/",
)  # hmltc never reads these tables, so they may be deleted.


def fingerprint(*values: Any) -> str:
    """A short, stable digest of JSON values."""
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:16]


def fingerprint_files(files: list[Location]) -> str:
    """A digest of the files' content, whatever they are called."""
    digests = []
    for file in files:
        digest = hashlib.sha256()
        for block in _blocks(file):
            digest.update(block)
        digests.append(digest.hexdigest())
    return fingerprint(digests)


def file_sizes(folder: Location) -> dict[str, int]:
    return {file.relative_to(folder): file.info().size for file in folder.files()}


def file_checksum(file: Location) -> FileChecksum:
    return FileChecksum(size=file.info().size, xxh3=_checksum(file))


def file_checksums(folder: Location, without: Collection[Location] = ()) -> dict[str, FileChecksum]:
    """Of every file below the folder but hidden ones and Spark's markers, which a copy may well leave out."""
    return {
        file.relative_to(folder): file_checksum(file)
        for file in folder.files()
        if not file.name.startswith(".") and file.name != "_SUCCESS" and file not in without
    }


def content_digest(file: Location, start: int, length: int) -> str:
    """Of a range of an input's bytes. With 128 bits, two contents never share one by chance."""
    digest = xxhash.xxh3_128()
    for block in _blocks(file, start, length):
        digest.update(block)
    return digest.hexdigest()


def check_files(folder: Location, checksums: Mapping[str, FileChecksum], remedy: str) -> None:
    """Refuse a folder in which a file is not as it was written. `remedy` ends the message."""
    for name, expected in checksums.items():
        file = folder / name
        size = file.info().size
        if size is None and name.startswith(_FOR_PEOPLE):
            continue
        if size is None or size < expected["size"]:
            raise InputError(f"{folder} is damaged: {name} is missing or cut short. {remedy}")
        if size > expected["size"] or (expected["xxh3"] and _checksum(file) != expected["xxh3"]):
            raise InputError(f"{folder} is damaged: {name} does not match its checksum. {remedy}")


def manifest_checksum(manifest: Mapping[str, Any]) -> str:
    """Of the values, so that other indentation or line ends are no damage."""
    return xxhash.xxh3_64_hexdigest(json.dumps(manifest, sort_keys=True).encode())


def _checksum(file: Location) -> str:
    digest = xxhash.xxh3_64()
    for block in _blocks(file):
        digest.update(block)
    return digest.hexdigest()


def _blocks(file: Location, start: int = 0, length: int = sys.maxsize) -> Iterator[bytes]:
    # Each read from an object store is a request of its own.
    size = _BLOCK_BYTES if file.is_local else 16 * _BLOCK_BYTES
    with file.open() as source:
        source.seek(start)
        while block := source.read(min(size, length)):
            length -= len(block)
            yield block
