"""The loop that each Ray Train worker runs: draw a fit from the queue, do it, and say so."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from hmltc.core.errors import HmltcError
from hmltc.core.machine import schedule_as_batch
from hmltc.engines.ray.fit_queue import NoFit
from hmltc.engines.ray.resources import WorkerGroup
from hmltc.models.plan import Fit, Plan

_WAIT_SECONDS = 0.1
_REPORT_INTERVAL_SECONDS = 0.5


@dataclass(frozen=True)
class WorkerConfig:
    plan: Plan
    queue: Any  # the handle of the `FitQueue` actor
    group: WorkerGroup
    fits: Sequence[Fit]  # those of the plan that this group is to do

    @property
    def needs_torch(self) -> bool:
        return any(fit.needs_torch for fit in self.fits)

    @property
    def needs_process_group(self) -> bool:
        return self.group.workers > 1 and any(fit.shared for fit in self.fits)


def run_worker(train_loop_config: Mapping[str, WorkerConfig]) -> None:
    """It never calls `ray.train.report`, a barrier that would hold workers with separate fits in step."""
    import ray
    from ray.train.collective import barrier

    config = train_loop_config["worker"]
    queue = config.queue
    rank = ray.train.get_context().get_world_rank()
    if config.needs_torch:
        import torch

        torch.set_num_threads(config.group.cpus)
    if config.needs_process_group:
        schedule_as_batch()
    if rank == 0:
        ray.get(queue.restart.remote(config.plan.finished()))
    barrier()  # No worker draws until the queue has forgotten the previous group.
    while (name := ray.get(queue.draw.remote(rank))) is not NoFit.STOP:
        if name is NoFit.WAIT:
            time.sleep(_WAIT_SECONDS)
            continue
        try:
            config.plan.execute(name, **_placement(config.plan.fits[name], config))
            ray.get(queue.finish.remote(name, rank))
        except HmltcError as error:
            ray.get(queue.fail.remote(error))


def _placement(fit: Fit, config: WorkerConfig) -> dict[str, Any]:
    """The fields of the fit's `FitContext` that depend on this worker."""
    from ray.train import get_context

    placement: dict[str, Any] = {"report": _reporter(fit.name, config.queue), "device": _device(fit, config)}
    if fit.shared:
        placement["rank"] = get_context().get_world_rank()
        placement["workers"] = get_context().get_world_size()
    return placement


def _device(fit: Fit, config: WorkerConfig) -> str:
    if not (config.group.gpus and fit.uses_gpu):
        return "cpu"
    from ray.train.torch import get_device  # The workers of a process group see each other's GPUs.

    return str(get_device())


def _reporter(name: str, queue: Any) -> Callable[[float], None]:
    """Sends a fit's progress to the queue, but not at every step."""
    last_sent = 0.0

    def report(fraction: float) -> None:
        nonlocal last_sent
        if time.monotonic() - last_sent > _REPORT_INTERVAL_SECONDS:
            last_sent = time.monotonic()
            queue.report.remote(name, fraction)

    return report
