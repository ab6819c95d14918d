"""What this process may use of the machine, and its environment."""

import ctypes
import math
import os
import platform
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

CGROUPS = Path("/sys/fs/cgroup")
OWN_CGROUP = Path("/proc/self/cgroup")
_TRIM_THRESHOLD = -1  # the numbers of mallopt's parameters
_MMAP_THRESHOLD = -3


def cores() -> int:
    """The cores that affinity, a container's quota and a Slurm job's allocation leave to this process."""
    count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    for limit in _cgroup_limits("cpu.max"):
        quota, period = limit.split()
        count = min(count, math.ceil(int(quota) / int(period)))
    with suppress(KeyError, ValueError):  # Not every site binds a job to its cores.
        count = min(count, int(os.environ["SLURM_CPUS_ON_NODE"]))
    return count


def memory() -> int:
    """The bytes of physical memory, or the limit of a container or a Slurm job if that is lower."""
    physical = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    return min([physical, *map(int, _cgroup_limits("memory.max"))])


def _cgroup_limits(name: str) -> list[str]:
    """Those that are set on this process's cgroup (version 2) or above it, where Slurm sets a job's."""
    own = Path()
    with suppress(OSError):
        own = Path(OWN_CGROUP.read_text().partition("0::/")[2].partition("\n")[0])
    limits = []
    for group in (own, *own.parents):
        with suppress(OSError):
            limits.append((CGROUPS / group / name).read_text())
    return [limit for limit in limits if not limit.startswith("max")]


@contextmanager
def environment(values: Mapping[str, str]) -> Iterator[None]:
    """Set these variables for a while, for a library that takes a setting in no other way."""
    earlier = {key: os.environ.get(key) for key in values}
    os.environ.update(values)
    try:
        yield
    finally:
        for key, value in earlier.items():
            if value is None:
                os.environ.pop(key, None)
            else:
                os.environ[key] = value


@cache
def keep_freed_memory() -> None:
    """Have glibc reuse one batch's arrays for the next, unless the user has tuned it.

    It would hand them back to the kernel, and page faults would take a tenth of the time.
    """
    if platform.libc_ver()[0] == "glibc" and "MALLOC_TRIM_THRESHOLD_" not in os.environ:
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_MMAP_THRESHOLD, 32 << 20)
        mallopt(_TRIM_THRESHOLD, 256 << 20)


def schedule_as_batch() -> None:
    """Keep this process's threads from interrupting each other when they wake.

    Gloo's network thread would interrupt the thread whose lock it needs, and then spin until its time is up.
    """
    if hasattr(os, "SCHED_BATCH"):
        for thread in Path("/proc/self/task").iterdir():
            with suppress(OSError):  # It has ended, or a sandbox forbids this.
                os.sched_setscheduler(int(thread.name), os.SCHED_BATCH, os.sched_param(0))
