"""What lies at an export's output. Only an earlier export may be replaced."""

import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from hmltc.core.errors import InputError, UsageError
from hmltc.core.folders.checksums import file_checksum
from hmltc.core.storage import Location

PART = re.compile(r"(part|removed)-\d{6}\.\w+")  # the files of an export's folder

Recogniser = Callable[[Location], bool]

_HEAD_BYTES = 1 << 16
_CHECKSUMS = "exports/checksums.json"
_MOST_CHECKSUMS = 400


def holds_export(out: Location) -> bool:
    """Whether anything that a catalogue would load still lies there."""
    if out.is_folder():
        return any(PART.fullmatch(entry.name) for entry in out.children())
    return bool(out.info().size)


def starts_with(pattern: str) -> Recogniser:
    """Recognises a format's files by their first bytes."""

    def recognises(file: Location) -> bool:
        with file.open() as source:
            return re.match(pattern.encode(), source.read(_HEAD_BYTES)) is not None

    return recognises


def check_plain_file(out: Location) -> None:
    if out.is_folder():
        raise UsageError(f"{out} is a folder. Name a file.")
    # Moving the finished file into place would replace a device or a pipe.
    is_device = (
        out.is_local and out.path.startswith(("/dev/", "/proc/")) and not out.path.startswith("/dev/shm/")
    )
    if is_device or (out.is_local and out.exists() and not Path(out.path).is_file()):
        raise UsageError(f"{out} is not a plain file. For standard output, write: --out -")


def check_replaceable(out: Location, formats: Iterable[Recogniser], indexes: Sequence[Location]) -> None:
    if not out.info().size or any(recognises(out) for recognises in formats):
        return
    checksum = file_checksum(out)["xxh3"]
    if not any(checksum in _checksums(index) for index in indexes):
        raise UsageError(f"{out} exists and is not an earlier export, so it stays. Choose another output.")


def remember_export(out: Location, index: Location) -> None:
    """For an export that its content does not give away: binary MARC looks like the library's own dump."""
    if not holds_export(out):
        return
    checksums = [*_checksums(index), file_checksum(out)["xxh3"]]
    with suppress(OSError):  # An index that cannot be written can still be exported.
        (index / _CHECKSUMS).write_json(checksums[-_MOST_CHECKSUMS:])


def _checksums(index: Location) -> list[str | None]:
    with suppress(InputError, TypeError):
        return list((index / _CHECKSUMS).read_json())
    return []
