"""One run at a time on an output, with no lock that outlives a dead run."""

import errno
import fcntl
import os
import socket
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from hmltc.core.errors import BusyError, InputError, UsageError
from hmltc.core.storage import Location

LOCK = ".hmltc.lock"
LEASE_SECONDS = 120.0

# What mounts answer that have no flock (NFS with no lock daemon, Lustre) or no append (object stores).
_UNSUPPORTED = (errno.ENOLCK, errno.ENOSYS, errno.ENOTSUP, errno.EINVAL, errno.ESPIPE, errno.EPERM)

_leases: dict[Location, Location] = {}


def check_held(folder: Location) -> None:
    """Call before publishing. A run that was frozen for long may find that another has taken its lease."""
    if folder in _leases and not _leases[folder].exists():
        raise BusyError(f"This run stalled, and another took over {folder}. Nothing was published.")


@contextmanager
def lock(folder: Location) -> Iterator[None]:
    file = _locked_file(folder) if folder.is_local else None
    with file or hold_lease(folder):
        yield


def _holder() -> str:
    return f"process {os.getpid()} on {socket.gethostname()}"


def _busy(folder: Location, holder: str) -> BusyError:
    return BusyError(f"Another run ({holder or 'unknown'}) is writing {folder}. Wait for it to end.")


def _locked_file(folder: Location) -> BinaryIO | None:
    """The kernel releases this lock when its holder dies, however it dies. None on a mount that has no locks."""
    path = Path((folder / LOCK).path)
    try:
        with ExitStack() as unless_locked:
            # Some mounts let a new file be written but no old one. Every run must get the same answer.
            path.open("ab").close()
            file = unless_locked.enter_context(path.open("a+b", buffering=0))
            _take(file, folder)
            unless_locked.pop_all()
            return file
    except OSError as error:
        if error.errno in _UNSUPPORTED:
            return None
        raise _not_writable(folder, error) from None


def _take(file: BinaryIO, folder: Location) -> None:
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        file.seek(0)
        raise _busy(folder, file.read(200).decode(errors="replace")) from None
    try:
        file.truncate(0)
        file.write(_holder().encode())
    except OSError as error:  # The name only improves a message, so a full disk may lose it.
        if error.errno in _UNSUPPORTED:
            raise


def _not_writable(folder: Location, error: OSError) -> UsageError:
    return UsageError(f"Cannot write in {folder}: {error.strerror or error}.")


@contextmanager
def hold_lease(folder: Location) -> Iterator[None]:
    """For stores without locks: announce this run, then give way if another live one is announced too.

    The store must list what was just written, as S3 does. Ages come from the store's own clock.
    """
    mine = folder / f"{LOCK}.{uuid.uuid4().hex}"
    ended = threading.Event()
    renewer = threading.Thread(target=_renew, args=(mine, ended), daemon=True)
    try:
        mine.write_bytes(_holder().encode())
    except OSError as error:
        raise _not_writable(folder, error) from None
    renewer.start()
    try:
        _give_way(folder, mine)
        _leases[folder] = mine
        yield
    finally:
        if _leases.get(folder) == mine:
            del _leases[folder]
        ended.set()
        renewer.join()
        mine.delete()


def _give_way(folder: Location, mine: Location) -> None:
    now = mine.info().mtime_ns or time.time_ns()
    for other in folder.children():
        if other == mine or not other.name.startswith(f"{LOCK}."):
            continue
        if now - (other.info().mtime_ns or 0) > LEASE_SECONDS * 1e9:
            other.delete()
            continue
        with suppress(InputError):  # It ended since the listing.
            raise _busy(folder, other.read_bytes().decode(errors="replace"))


def _renew(lease: Location, ended: threading.Event) -> None:
    while not ended.wait(LEASE_SECONDS / 6):
        with suppress(OSError):
            if not lease.exists():
                return
            lease.write_bytes(_holder().encode())
