"""The one place that decides whether torch runs on a GPU, and on which.

Whoever knows the rules (a runner, a Spark task) states a grant, and code that needs a device calls
`choose_device`. Only that imports torch, and no environment variable is changed.
"""

import os
import socket
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from enum import Enum, auto
from functools import cache
from typing import TypeAlias

from hmltc.core.errors import ClusterError

_WORKERS_PER_GPU = 2  # Each holds a copy of the model. Two let one tokenise while the other computes.


class Gpus(Enum):
    NONE = auto()
    ANY = auto()
    SHARED = auto()  # with the other Python workers of a local Spark


@dataclass(frozen=True)
class GpuAddress:
    """The GPU that Spark gave a task, as the cluster's discovery script names it."""

    name: str


Grant: TypeAlias = Gpus | GpuAddress | str
"""What this process may use. A string is a device of torch that is already chosen."""

_grant: ContextVar[Grant] = ContextVar("grant", default=Gpus.ANY)
_held_slots: list[socket.socket] = []


@contextmanager
def granted(grant: Grant) -> Iterator[None]:
    token = _grant.set(grant)
    try:
        yield
    finally:
        _grant.reset(token)


@contextmanager
def gpus_allowed(allowed: bool) -> Iterator[None]:
    """Keep a block off the GPUs, or else leave it what it has."""
    with granted(_grant.get() if allowed else Gpus.NONE):
        yield


def follow_spark_task(addresses: Sequence[str], *, is_local: bool) -> None:
    """Call at the start of every task. On a cluster, a task that was given no GPU takes none."""
    if addresses:
        _grant.set(GpuAddress(addresses[0]))
    else:
        _grant.set(Gpus.SHARED if is_local else Gpus.NONE)


def choose_device() -> str:
    """Either "cpu" or "cuda:N"."""
    grant = _grant.get()
    if isinstance(grant, str):
        return grant
    if grant is Gpus.NONE or not (count := gpu_count()):
        return "cpu"
    if isinstance(grant, GpuAddress):
        return f"cuda:{_ordinal(grant.name, count)}"
    return _claim_slot(count) if grant is Gpus.SHARED else "cuda:0"


def why_no_gpu() -> str | None:
    """Why torch can use no GPU in this process, or None if it can."""
    import torch

    if gpu_count():
        return None
    if not (torch.version.cuda or torch.version.hip):
        return f"torch {torch.__version__} is built for CPUs only"
    return f"torch {torch.__version__} finds no GPU: none is visible, or the driver is too old for this build"


def has_bfloat16() -> bool:
    """Whether the CPU computes in bfloat16. Where torch emulates it, it is slower than float32."""
    import torch

    return torch.cpu._is_avx512_bf16_supported()


def gpu_count() -> int:
    import torch

    return torch.cuda.device_count() if torch.cuda.is_available() else 0


def gpu_uuid(ordinal: int) -> str:
    import torch

    return str(torch.cuda.get_device_properties(ordinal).uuid)


def _ordinal(address: str, count: int) -> int:
    """A number counts among the visible GPUs, as it does for Spark's own TorchDistributor."""
    if address.isdecimal() and int(address) < count:
        return int(address)
    visible = os.environ.get("CUDA_VISIBLE_DEVICES", "")
    names = [name.strip() for name in visible.split(",")][:count]
    if address in names:
        return names.index(address)
    for ordinal in range(count):
        if address.endswith(f"-{gpu_uuid(ordinal)}"):
            return ordinal
    raise ClusterError(
        f"Spark gave a task the GPU {address!r}, but its executor sees {count} GPUs "
        f"(CUDA_VISIBLE_DEVICES is {visible or 'not set'}). Let the discovery script number them from 0."
    )


@cache
def _claim_slot(count: int) -> str:
    """A local Spark has a worker per core, more than a GPU has memory for. The rest score on their CPUs.

    A slot is a name in Linux's abstract socket namespace: it leaves no file, and is free when its holder dies.
    """
    holder = socket.socket(socket.AF_UNIX)
    for slot in range(count * _WORKERS_PER_GPU):
        try:
            holder.bind(f"\0hmltc-gpu-{os.getppid()}-{slot}")  # The workers are forks of one daemon.
        except OSError:
            continue
        _held_slots.append(holder)
        return f"cuda:{slot % count}"
    holder.close()
    return "cpu"
