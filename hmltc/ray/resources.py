"""How many workers of what size, given what was asked and what the cluster has."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from hmltc.errors import ClusterError
from hmltc.models.plan import Fit

_SMALL_GPU_SHARE = 0.25


@dataclass(frozen=True)
class Request:
    """What the user asked for. None leaves the choice to hmltc."""

    workers: int | None = None
    cpus_per_worker: int | None = None
    gpus_per_worker: float | None = None


@dataclass(frozen=True)
class Group:
    workers: int
    cpus: int
    gpus: float

    @property
    def bundle(self) -> dict[str, float]:
        return {"CPU": self.cpus} | ({"GPU": self.gpus} if self.gpus else {})

    def __str__(self) -> str:
        return f"{self.workers} workers with {self.cpus} CPUs and {self.gpus:g} GPUs each"


def capacity(nodes: Sequence[Mapping[str, float]], cpus: int, gpus: float) -> int:
    """How many such workers fit on these nodes."""

    def on(node: Mapping[str, float]) -> int:
        by_gpu = int(node.get("GPU", 0)) * int(1 / gpus + 1e-9) if gpus else float("inf")
        return int(min(node.get("CPU", 0) // cpus, by_gpu))

    return sum(map(on, nodes))


def size_group(request: Request, nodes: Sequence[Mapping[str, float]], fits: Sequence[Fit]) -> Group:
    """As many workers as can be kept busy, on GPUs where there are any, and sharing out the cores."""
    cpus, gpus = request.cpus_per_worker or 1, request.gpus_per_worker
    if gpus is None:
        # Workers in one process group need a GPU each; separate small fits can share one.
        may_share = all(fit.small and not fit.shared for fit in fits)
        gpus = (_SMALL_GPU_SHARE if may_share else 1.0) if any(node.get("GPU") for node in nodes) else 0.0
    room = capacity(nodes, cpus, gpus)
    workers = request.workers or max(1, min(room, sum(fit.most_workers for fit in fits)))
    if workers > room:
        has = {name: sum(node.get(name, 0) for node in nodes) for name in ("CPU", "GPU")}
        raise ClusterError(
            f"Asked for {Group(workers, cpus, gpus)}, but the cluster has {has['CPU']:g} CPUs and "
            f"{has['GPU']:g} GPUs on {len(nodes)} nodes: room for {room}. Ask for less, or add nodes."
        )
    while request.cpus_per_worker is None and cpus < 8 and capacity(nodes, cpus + 1, gpus) >= workers:
        cpus += 1
    return Group(workers, cpus, gpus)
