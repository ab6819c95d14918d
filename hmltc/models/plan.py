"""Training as data: fits with their dependencies, and the runner that executes them in this process."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, ClassVar, Protocol

from hmltc.core import progress
from hmltc.core.devices import choose_device, gpus_allowed, granted
from hmltc.core.folders import fingerprint
from hmltc.core.machine import keep_freed_memory
from hmltc.core.storage import Location

_RESULT = "result.json"
_PAPERS_PER_WORKER = 125_000
_MOST_WORKERS = 16  # More would mostly wait for each other.


@dataclass(frozen=True)
class FitContext:
    """What a fit is given, wherever it runs."""

    out: Location  # where it saves its files
    parent: Location | None = None  # the files of the fit that it starts from
    device: str = "cpu"
    rank: int = 0  # A shared fit runs on `workers` workers at once, in one torch process group.
    workers: int = 1
    report: Callable[[float], None] = lambda fraction: None  # takes the fraction done, from 0 to 1
    inputs: Mapping[str, Location] = field(default_factory=dict)  # the files of the fits in `after`, by name
    checkpoint_seconds: float = 20  # the least time between two checkpoints


@dataclass(frozen=True)
class Fit:
    """One piece of training. `work` is sent to a worker, saves its files and returns its metrics."""

    name: str
    work: Callable[[FitContext], Mapping[str, float]]
    inputs: Any  # JSON that identifies its data and settings
    parent: str | None = None
    shared: bool = False  # whether all workers run it together, each on its own shard
    small: bool = False  # whether a fraction of a GPU is enough
    needs_torch: bool = True  # If no fit of a plan does, its workers neither import torch nor reserve a GPU.
    after: tuple[str, ...] = ()  # further fits whose files it reads
    cpu_only: bool = False  # whether it leaves a GPU idle, although it uses torch
    memory: int = 0  # bytes at its peak, on each worker; Ray starts no more workers than have room
    workers: int = 4  # that a shared fit can keep busy, and gets when the user does not say

    @property
    def uses_gpu(self) -> bool:
        return self.needs_torch and not self.cpu_only

    @property
    def dependencies(self) -> tuple[str, ...]:
        """The fits that must be finished before this one starts."""
        return self.after if self.parent is None else (self.parent, *self.after)


@dataclass(frozen=True)
class FitResult:
    name: str
    folder: Location
    metrics: Mapping[str, float]
    seconds: float
    reused: bool = False


class Runner(Protocol):
    @property
    def use_gpu(self) -> bool:
        """False if the user asked for no GPU, which holds for the work around the fits too."""

    @property
    def workers(self) -> int | None:
        """How many the user asked for."""

    def __call__(self, fits: Sequence[Fit]) -> dict[str, FitResult]:
        """Do the fits that are not finished yet. A fit stands after those that it depends on."""


def workers_to_share(papers: int, run: Runner) -> int:
    """Over how many workers to spread a fit that streams so many papers. A small one is quicker on one."""
    return run.workers or min(max(1, papers // _PAPERS_PER_WORKER), _MOST_WORKERS)


@dataclass(frozen=True)
class Plan:
    """Fits with their folders, keyed by data, settings and dependencies, so a rerun does what is missing."""

    fits: Mapping[str, Fit]
    folders: Mapping[str, Location]

    @classmethod
    def of(cls, fits: Sequence[Fit], store: Location) -> "Plan":
        folders: dict[str, Location] = {}
        for fit in fits:
            parent_key = folders[fit.parent].name if fit.parent is not None else None
            other_keys = [folders[name].name for name in fit.after]
            folders[fit.name] = store / fingerprint(fit.name, fit.inputs, parent_key, *other_keys)
        return cls({fit.name: fit for fit in fits}, folders)

    def finished(self) -> set[str]:
        return {name for name, folder in self.folders.items() if (folder / _RESULT).exists()}

    def result(self, name: str, *, reused: bool = False) -> FitResult:
        folder = self.folders[name]
        stored = (folder / _RESULT).read_json()
        return FitResult(name, folder, stored["metrics"], stored["seconds"], reused)

    def execute(self, name: str, **placement: Any) -> None:
        """Do one fit, and mark it as finished once its files are saved. `placement` goes into its context."""
        started = time.perf_counter()
        keep_freed_memory()
        fit = self.fits[name]
        parent = self.folders[fit.parent] if fit.parent is not None else None
        inputs = {other: self.folders[other] for other in fit.after}
        context = FitContext(self.folders[name], parent, inputs=inputs, **placement)
        with granted(context.device):
            metrics = {key: float(value) for key, value in fit.work(context).items()}
        if context.rank == 0:
            seconds = time.perf_counter() - started
            (context.out / _RESULT).write_json({"name": name, "metrics": metrics, "seconds": seconds})


def show_progress(task: progress.Task, done: int, running: Mapping[str, float]) -> None:
    """Describe a plan's state. `running` holds the fraction done of each fit under way."""
    waiting = int(task.total or 0) - done - len(running)
    task.done = done + sum(running.values())
    task.detail = f"{done} done, {len(running)} running ({', '.join(running)}), {waiting} waiting"


@dataclass(frozen=True)
class LocalRunner:
    """Runs a plan in the calling process, on its GPU if it has one."""

    store: Location
    on_result: Callable[[FitResult], None] = field(default=lambda result: None)
    use_gpu: bool = True
    workers: ClassVar[int] = 1

    def __call__(self, fits: Sequence[Fit]) -> dict[str, FitResult]:
        plan = Plan.of(fits, self.store)
        finished = plan.finished()
        results: dict[str, FitResult] = {}
        with progress.task("Fitting", len(fits)) as task:

            def report(name: str, fraction: float) -> None:
                show_progress(task, len(results), {name: fraction})

            for name, fit in plan.fits.items():
                if name not in finished:
                    report(name, 0)
                    plan.execute(name, device=self._device(fit), report=partial(report, name))
                results[name] = plan.result(name, reused=name in finished)
                self.on_result(results[name])
        return results

    def _device(self, fit: Fit) -> str:
        with gpus_allowed(self.use_gpu and fit.uses_gpu):
            return choose_device()
