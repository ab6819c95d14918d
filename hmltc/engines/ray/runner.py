"""Running a plan of fits on Ray Train: one trainer per plan, with workers that outlive their fits."""

import logging
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from hmltc.core import progress
from hmltc.core.devices import why_no_gpu
from hmltc.core.errors import ClusterError
from hmltc.core.storage import Location
from hmltc.engines.ray.cluster import connected
from hmltc.engines.ray.fit_queue import FitQueue
from hmltc.engines.ray.resources import Node, ResourceRequest, WorkerGroup, size_group, split_by_device
from hmltc.engines.ray.worker import WorkerConfig
from hmltc.models.plan import Fit, FitResult, Plan, show_progress

log = logging.getLogger(__name__)

_PROBE_GPUS = 0.01
_WAIT_FOR_PROBE_SECONDS = 120  # It imports torch, which is slow from a network disk.
_WAIT_FOR_RESOURCES_SECONDS = 60
_POLL_SECONDS = 0.5

Collect = Callable[[Sequence[str]], None]
"""Takes the names of finished fits, which may have been reported before."""


@dataclass(frozen=True)
class RayRunner:
    store: Location
    on_result: Callable[[FitResult], None]
    request: ResourceRequest

    @property
    def use_gpu(self) -> bool:
        return self.request.gpus_per_worker != 0

    @property
    def workers(self) -> int | None:
        return self.request.workers

    def __call__(self, fits: Sequence[Fit]) -> dict[str, FitResult]:
        plan = Plan.of(fits, self.store)
        results: dict[str, FitResult] = {}

        def collect(names: Sequence[str], *, reused: bool = False) -> None:
            for name in names:
                if name not in results:
                    results[name] = plan.result(name, reused=reused)
                    self.on_result(results[name])

        collect(sorted(plan.finished()), reused=True)
        missing = [fit for fit in fits if fit.name not in results]
        if missing:
            with progress.task("Fitting on Ray Train", len(fits)) as task:
                task.detail = "starting workers"
                with connected() as owns_ray:
                    for request, stage in plan_stages(self.request, missing):
                        group = reserve_workers(request, stage)
                        config = WorkerConfig(plan, _start_queue(plan, stage, group), group, stage)
                        self._train(config, task, collect, owns_ray=owns_ray)
        collect(list(plan.fits))
        return {name: results[name] for name in plan.fits}

    def _train(self, config: WorkerConfig, task: progress.Task, collect: Collect, *, owns_ray: bool) -> None:
        import ray

        from hmltc.engines.ray.trainers import make_trainer

        queue = config.queue
        ended = threading.Event()
        watcher = threading.Thread(target=_watch, args=(queue, task, collect, ended), daemon=True)
        watcher.start()
        try:
            make_trainer(config, self.store / "ray", owns_ray=owns_ray).fit()
            state = ray.get(queue.state.remote())
            if state.error:
                raise state.error
        finally:
            ended.set()
            watcher.join(10)
            ray.kill(queue)


def _nodes() -> list[Node]:
    import ray

    return [node["Resources"] for node in ray.nodes() if node["Alive"]]


def plan_stages(request: ResourceRequest, fits: Sequence[Fit]) -> list[tuple[ResourceRequest, Sequence[Fit]]]:
    """The groups of workers to start in turn, each with its fits. Only a plan on GPUs may need two."""
    without_gpus = replace(request, gpus_per_worker=0)
    if not any(fit.uses_gpu for fit in fits):
        return [(without_gpus, fits)]
    if request.gpus_per_worker == 0 or not any(node.get("GPU") for node in _nodes()):
        return [(request, fits)]
    if reason := why_workers_have_no_gpu():
        remedy = "To use the GPUs, install a build of torch that suits them."
        if request.gpus_per_worker:
            raise ClusterError(f"Asked for GPUs, but {reason}. {remedy}")
        log.warning("Training on the CPUs: Ray counts GPUs, but %s. %s", reason, remedy)
        return [(without_gpus, fits)]
    on_cpus, on_gpus = split_by_device(fits)
    return [(without_gpus, on_cpus), (request, on_gpus)] if on_cpus else [(request, fits)]


def why_workers_have_no_gpu() -> str | None:
    """Ray counts GPUs through their driver, whatever torch can use. Ask on a node that has one."""
    import ray

    answer = ray.remote(num_cpus=0, num_gpus=_PROBE_GPUS)(why_no_gpu).remote()
    try:
        return ray.get(answer, timeout=_WAIT_FOR_PROBE_SECONDS)
    except ray.exceptions.GetTimeoutError:
        ray.cancel(answer, force=True)
        return None  # Other work holds the GPUs, which `reserve_workers` will report.


def reserve_workers(request: ResourceRequest, fits: Sequence[Fit]) -> WorkerGroup:
    """Size the group, and make sure that it can start, since Ray Train would wait for ever."""
    import ray

    group = size_group(request, _nodes(), fits)
    placement = ray.util.placement_group([group.bundle] * group.workers)
    is_ready = placement.wait(_WAIT_FOR_RESOURCES_SECONDS)
    ray.util.remove_placement_group(placement)
    if not is_ready:
        free = ray.available_resources()
        raise ClusterError(
            f"Asked for {group}, but other work holds the cluster: after {_WAIT_FOR_RESOURCES_SECONDS} s, "
            f"{free.get('CPU', 0):g} CPUs and {free.get('GPU', 0):g} GPUs are free."
        )
    return group


def _start_queue(plan: Plan, fits: Sequence[Fit], group: WorkerGroup) -> Any:
    """The queue's actor, on the driver's node, so that losing a worker's node does not lose it."""
    import ray

    dependencies = {fit.name: fit.dependencies for fit in fits}
    shared = [fit.name for fit in fits if fit.shared]
    this_node = {"ray.io/node-id": ray.get_runtime_context().get_node_id()}
    actor = ray.remote(num_cpus=0, label_selector=this_node)(FitQueue)
    return actor.remote(dependencies, shared, plan.finished(), group.workers)


def _watch(queue: Any, task: progress.Task, collect: Collect, ended: threading.Event) -> None:
    """Pass on progress and results while `Trainer.fit` blocks the main thread."""
    import ray

    while not ended.wait(_POLL_SECONDS):
        with suppress(ray.exceptions.RayError):
            state = ray.get(queue.state.remote(), timeout=5)
            collect(state.done)
            if state.running:
                show_progress(task, len(state.done), state.running)
