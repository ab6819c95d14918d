"""How many workers of what size, given what was asked and what the cluster has."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from hmltc.core.errors import ClusterError
from hmltc.models.plan import Fit

_GPUS_PER_SMALL_FIT = 0.25
_MAX_DEFAULT_CPUS = 8

Node = Mapping[str, float]
"""A node's resources, under Ray's names "CPU" and "GPU"."""


@dataclass(frozen=True)
class ResourceRequest:
    """What the user asked for. None leaves the choice to hmltc."""

    workers: int | None = None
    cpus_per_worker: int | None = None
    gpus_per_worker: float | None = None


@dataclass(frozen=True)
class WorkerGroup:
    workers: int
    cpus: int  # of each worker
    gpus: float

    @property
    def bundle(self) -> dict[str, float]:
        """One worker's resources, as a placement group wants them."""
        if self.gpus:
            return {"CPU": self.cpus, "GPU": self.gpus}
        return {"CPU": self.cpus}

    def __str__(self) -> str:
        return f"{self.workers} workers with {self.cpus} CPUs and {self.gpus:g} GPUs each"


def size_group(request: ResourceRequest, nodes: Sequence[Node], fits: Sequence[Fit]) -> WorkerGroup:
    """As many workers as can be kept busy, on GPUs where there are any, and sharing out the cores."""
    cpus = request.cpus_per_worker or 1
    gpus = _default_gpus(nodes, fits) if request.gpus_per_worker is None else request.gpus_per_worker
    room = _capacity(nodes, cpus, gpus)
    useful = sum(fit.default_workers for fit in fits)
    workers = request.workers or max(1, min(room, useful))
    if workers > room:
        total_cpus = sum(node.get("CPU", 0) for node in nodes)
        total_gpus = sum(node.get("GPU", 0) for node in nodes)
        raise ClusterError(
            f"Asked for {WorkerGroup(workers, cpus, gpus)}, but the cluster has {total_cpus:g} CPUs and "
            f"{total_gpus:g} GPUs on {len(nodes)} nodes: room for {room}. Ask for less, or add nodes."
        )
    if request.cpus_per_worker is None:
        while cpus < _MAX_DEFAULT_CPUS and _capacity(nodes, cpus + 1, gpus) >= workers:
            cpus += 1
    return WorkerGroup(workers, cpus, gpus)


def split_by_device(fits: Sequence[Fit]) -> tuple[list[Fit], list[Fit]]:
    """The fits that can run first, on workers with no GPU, and the rest. A group's workers are all alike."""
    names = {fit.name for fit in fits}
    on_cpus = [fit for fit in fits if not fit.needs_torch and names.isdisjoint(fit.dependencies)]
    names_on_cpus = {fit.name for fit in on_cpus}
    return on_cpus, [fit for fit in fits if fit.name not in names_on_cpus]


def _default_gpus(nodes: Sequence[Node], fits: Sequence[Fit]) -> float:
    torch_fits = [fit for fit in fits if fit.needs_torch]
    if not torch_fits or not any(node.get("GPU") for node in nodes):
        return 0.0
    # Workers in one process group need a GPU each; separate small fits can share one.
    may_share = all(fit.small and not fit.shared for fit in torch_fits)
    return _GPUS_PER_SMALL_FIT if may_share else 1.0


def _capacity(nodes: Sequence[Node], cpus: int, gpus: float) -> int:
    """How many such workers fit on these nodes. A worker's fraction of a GPU cannot span two devices."""
    total = 0
    for node in nodes:
        workers = int(node.get("CPU", 0) // cpus)
        if gpus:
            workers_per_gpu = int(1 / gpus + 1e-9)
            workers = min(workers, int(node.get("GPU", 0)) * workers_per_gpu)
        total += workers
    return total
