"""The Ray Train trainer for a group of workers. This imports ray, so import it only once connected."""

import uuid
from typing import Any

from ray.train import FailureConfig, RunConfig, ScalingConfig
from ray.train.v2.api.data_parallel_trainer import DataParallelTrainer

from hmltc.core.storage import Location
from hmltc.engines.ray.worker import WorkerConfig, run_worker

_RETRIES = 3


class _ShortLivedTrainer(DataParallelTrainer):
    """For a Ray that ends with the job, and so needs no process to free resources after a crash."""

    def _create_default_callbacks(self) -> list[Any]:
        callbacks = super()._create_default_callbacks()
        return [each for each in callbacks if type(each).__name__ != "PlacementGroupCleanerCallback"]


def make_trainer(config: WorkerConfig, storage: Location, *, owns_ray: bool) -> Any:
    group = config.group
    filesystem, path = storage.resolve()
    options: dict[str, Any] = {
        "train_loop_config": {"worker": config},
        "scaling_config": ScalingConfig(
            num_workers=group.workers, use_gpu=group.gpus > 0, resources_per_worker=group.bundle
        ),
        "run_config": RunConfig(
            name=uuid.uuid4().hex,
            storage_path=path,
            storage_filesystem=filesystem,
            failure_config=FailureConfig(max_failures=_RETRIES, controller_failure_limit=_RETRIES),
        ),
    }
    if not config.needs_process_group:  # TorchTrainer would make the driver and the controller import torch.
        trainer = _ShortLivedTrainer if owns_ray else DataParallelTrainer
        return trainer(run_worker, **options)

    from ray.train.torch import TorchConfig, TorchTrainer

    backend = "nccl" if group.gpus >= 1 else "gloo"  # NCCL refuses two workers on one GPU.
    return TorchTrainer(run_worker, torch_config=TorchConfig(backend=backend), **options)
