"""Where the parts of training run: fits in this process or on Ray Train, and preprocessing on Spark."""

from collections.abc import Callable
from functools import partial

from hmltc.core.errors import UsageError
from hmltc.core.storage import Location
from hmltc.engines.ray.cluster import is_remote
from hmltc.engines.ray.resources import ResourceRequest
from hmltc.engines.ray.runner import RayRunner
from hmltc.models.base import Preprocessor
from hmltc.models.plan import FitResult, LocalRunner, Runner

RunnerFactory = Callable[[Location, Callable[[FitResult], None]], Runner]
"""Makes a runner from the folder for its fits and what to call as each one ends."""


def choose_runner(
    local: bool, workers: int | None, cpus: int | None, gpus: float | None, ignore_memory: bool = False
) -> RunnerFactory:
    """`cpus` and `gpus` are each worker's."""
    if not local:
        # On this machine the budget has been checked already, against all of its memory and not Ray's share.
        ignore_memory = ignore_memory or not is_remote()
        return partial(RayRunner, request=ResourceRequest(workers, cpus, gpus, ignore_memory))
    if (workers or 1) > 1 or cpus or gpus:
        raise UsageError("--local trains in this process. Leave it out to ask for workers, CPUs or GPUs.")
    return partial(LocalRunner, use_gpu=gpus != 0)


def spark_preprocessor() -> Preprocessor:
    from hmltc.engines.spark import sequences  # Most recipes need no Spark.

    return sequences
