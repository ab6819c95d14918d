"""How many workers of what size, given what was asked and what the cluster has."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from hmltc.core.errors import ClusterError
from hmltc.models.plan import Fit

_GPUS_PER_SMALL_FIT = 0.25
_MAX_DEFAULT_CPUS = 8

Node = Mapping[str, float]
"""A node's resources, under Ray's names "CPU", "GPU" and "memory"."""


@dataclass(frozen=True)
class ResourceRequest:
    """What the user asked for. None leaves the choice to hmltc."""

    workers: int | None = None
    cpus_per_worker: int | None = None
    gpus_per_worker: float | None = None
    ignore_memory: bool = False


@dataclass(frozen=True)
class WorkerGroup:
    workers: int
    cpus: int  # of each worker
    gpus: float
    memory: int = 0  # bytes

    @property
    def bundle(self) -> dict[str, float]:
        """One worker's resources, as a placement group wants them."""
        resources = {"CPU": self.cpus, "GPU": self.gpus, "memory": self.memory}
        return {name: amount for name, amount in resources.items() if amount}

    def __str__(self) -> str:
        memory = f" and {self.memory / 1e9:.1f} GB of memory" if self.memory else ""
        return f"{self.workers} workers with {self.cpus} CPUs and {self.gpus:g} GPUs each{memory}"


def size_group(request: ResourceRequest, nodes: Sequence[Node], fits: Sequence[Fit]) -> WorkerGroup:
    """As many workers as can be kept busy, on GPUs where there are any, and sharing out the cores."""
    cpus = request.cpus_per_worker or 1
    gpus = _default_gpus(nodes, fits) if request.gpus_per_worker is None else request.gpus_per_worker
    memory = _memory_to_reserve(request, nodes, fits)
    room = _capacity(nodes, cpus, gpus, memory)
    useful = max([sum(not fit.shared for fit in fits), *(fit.workers for fit in fits if fit.shared)])
    workers = request.workers or max(1, min(room, useful))
    if workers > room:
        total_cpus = sum(node.get("CPU", 0) for node in nodes)
        total_gpus = sum(node.get("GPU", 0) for node in nodes)
        raise ClusterError(
            f"Asked for {WorkerGroup(workers, cpus, gpus, memory)}, but the cluster has {total_cpus:g} CPUs and "
            f"{total_gpus:g} GPUs on {len(nodes)} nodes: room for {room}. Ask for less, or add nodes."
        )
    if request.cpus_per_worker is None:
        while cpus < _MAX_DEFAULT_CPUS and _capacity(nodes, cpus + 1, gpus, memory) >= workers:
            cpus += 1
    return WorkerGroup(workers, cpus, gpus, memory)


def _memory_to_reserve(request: ResourceRequest, nodes: Sequence[Node], fits: Sequence[Fit]) -> int:
    """Any worker may draw the largest fit. One that is to run regardless gets the largest node to itself."""
    needed = max(fit.memory for fit in fits)
    largest_node = int(max(node.get("memory", 0) for node in nodes))
    if needed > largest_node and not request.ignore_memory:
        raise ClusterError(
            f"A fit needs about {needed / 1e9:,.1f} GB of memory, and the largest node of the cluster has "
            f"{largest_node / 1e9:,.1f} GB. Add a larger node, or add --ignore-memory to go on regardless."
        )
    return min(needed, largest_node)


def split_by_device(fits: Sequence[Fit]) -> tuple[list[Fit], list[Fit]]:
    """The fits that can run first, on workers with no GPU, and the rest. A group's workers are all alike."""
    names = {fit.name for fit in fits}
    on_cpus = [fit for fit in fits if not fit.uses_gpu and names.isdisjoint(fit.dependencies)]
    names_on_cpus = {fit.name for fit in on_cpus}
    return on_cpus, [fit for fit in fits if fit.name not in names_on_cpus]


def _default_gpus(nodes: Sequence[Node], fits: Sequence[Fit]) -> float:
    gpu_fits = [fit for fit in fits if fit.uses_gpu]
    if not gpu_fits or not any(node.get("GPU") for node in nodes):
        return 0.0
    # Workers in one process group need a GPU each; separate small fits can share one.
    may_share = all(fit.small and not fit.shared for fit in gpu_fits)
    return _GPUS_PER_SMALL_FIT if may_share else 1.0


def _capacity(nodes: Sequence[Node], cpus: int, gpus: float, memory: int) -> int:
    """How many such workers fit on these nodes. A worker's fraction of a GPU cannot span two devices."""
    total = 0
    for node in nodes:
        workers = int(node.get("CPU", 0) // cpus)
        if gpus:
            workers_per_gpu = int(1 / gpus + 1e-9)
            workers = min(workers, int(node.get("GPU", 0)) * workers_per_gpu)
        if memory:
            workers = min(workers, int(node.get("memory", 0) // memory))
        total += workers
    return total
