"""Running a plan of fits on Ray Train: one trainer per plan, with workers that outlive their fits."""

import threading
import time
import uuid
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from hmltc import progress
from hmltc.errors import ClusterError, HmltcError
from hmltc.models.plan import Fit, FitResult, Plan, show_progress
from hmltc.ray.board import STOP, WAIT, Board
from hmltc.ray.cluster import connected
from hmltc.ray.resources import Group, Request, size_group
from hmltc.storage import Location

_RETRIES = 3
_WAIT_FOR_RESOURCES_SECONDS = 60


@dataclass(frozen=True)
class RayRunner:
    store: Location
    on_result: Callable[[FitResult], None]
    request: Request

    def __call__(self, fits: Sequence[Fit]) -> dict[str, FitResult]:
        plan, results = Plan.of(fits, self.store), dict[str, FitResult]()

        def collect(names: Sequence[str], *, reused: bool = False) -> None:
            for name in names:
                if name not in results:
                    results[name] = plan.result(name, reused=reused)
                    self.on_result(results[name])

        collect(sorted(plan.finished()), reused=True)
        if missing := [fit for fit in fits if fit.name not in results]:
            with progress.task("Fitting on Ray Train", len(fits)) as task:
                task.detail = "starting workers"
                with connected():
                    self._train(plan, _reserve(self.request, missing), task, collect)
        collect(list(plan.fits))
        return {name: results[name] for name in plan.fits}

    def _train(
        self, plan: Plan, group: Group, task: progress.Task, collect: Callable[[Sequence[str]], None]
    ) -> None:
        import ray

        parents = {name: fit.parent for name, fit in plan.fits.items()}
        shared = [name for name, fit in plan.fits.items() if fit.shared]
        here = {"ray.io/node-id": ray.get_runtime_context().get_node_id()}
        board = ray.remote(num_cpus=0, label_selector=here)(Board).remote(
            parents, shared, plan.finished(), group.workers
        )
        ended = threading.Event()
        watcher = threading.Thread(target=_watch, args=(board, task, collect, ended), daemon=True)
        watcher.start()
        try:
            _trainer(plan, board, group, self.store / "ray").fit()
            if error := ray.get(board.state.remote())[2]:
                raise error
        finally:
            ended.set()
            watcher.join(10)
            ray.kill(board)


def _reserve(request: Request, fits: Sequence[Fit]) -> Group:
    """Size the group, and make sure that it can start, since Ray Train would wait for ever."""
    import ray

    group = size_group(request, [node["Resources"] for node in ray.nodes() if node["Alive"]], fits)
    trial = ray.util.placement_group([group.bundle] * group.workers)
    is_ready = trial.wait(_WAIT_FOR_RESOURCES_SECONDS)
    ray.util.remove_placement_group(trial)
    if not is_ready:
        free = ray.available_resources()
        raise ClusterError(
            f"Asked for {group}, but other work holds the cluster: after {_WAIT_FOR_RESOURCES_SECONDS} s, "
            f"{free.get('CPU', 0):g} CPUs and {free.get('GPU', 0):g} GPUs are free."
        )
    return group


def _trainer(plan: Plan, board: Any, group: Group, storage: Location) -> Any:
    from ray.train import FailureConfig, RunConfig, ScalingConfig
    from ray.train.torch import TorchConfig, TorchTrainer

    filesystem, path = storage.resolve()
    return TorchTrainer(
        _work,
        train_loop_config={"plan": plan, "board": board, "threads": group.cpus},
        # NCCL refuses two workers on one GPU.
        torch_config=TorchConfig(backend="nccl" if group.gpus >= 1 else "gloo"),
        scaling_config=ScalingConfig(
            num_workers=group.workers, use_gpu=group.gpus > 0, resources_per_worker=group.bundle
        ),
        run_config=RunConfig(
            name=uuid.uuid4().hex,
            storage_path=path,
            storage_filesystem=filesystem,
            failure_config=FailureConfig(max_failures=_RETRIES, controller_failure_limit=_RETRIES),
        ),
    )


def _watch(
    board: Any, task: progress.Task, collect: Callable[[Sequence[str]], None], ended: threading.Event
) -> None:
    import ray

    while not ended.wait(0.5):
        with suppress(ray.exceptions.RayError):
            done, running, _ = ray.get(board.state.remote(), timeout=5)
            collect(done)
            if running:
                show_progress(task, len(done), running)


def _work(config: dict[str, Any]) -> None:
    """A worker's whole life. It never calls `ray.train.report`, a barrier that would hold siblings in step."""
    import ray
    import torch

    plan, board, rank = config["plan"], config["board"], ray.train.get_context().get_world_rank()
    torch.set_num_threads(config["threads"])
    if rank == 0:
        ray.get(board.restart.remote(plan.finished()))
    torch.distributed.barrier()
    while (drawn := ray.get(board.draw.remote(rank))) != STOP:
        if drawn == WAIT:
            time.sleep(0.1)
            continue
        try:
            plan.execute(drawn[1], **_placement(plan.fits[drawn[1]], board))
            ray.get(board.finish.remote(drawn[1], rank))
        except HmltcError as error:
            ray.get(board.fail.remote(error))


def _placement(fit: Fit, board: Any) -> dict[str, Any]:
    from ray.train import get_context
    from ray.train.torch import get_device

    last = 0.0

    def report(share: float) -> None:
        nonlocal last
        if time.monotonic() - last > 0.5:
            last = time.monotonic()
            board.report.remote(fit.name, share)

    team = {"rank": get_context().get_world_rank(), "workers": get_context().get_world_size()}
    return {"device": str(get_device()), "report": report} | (team if fit.shared else {})
