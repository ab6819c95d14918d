"""Training as data: fits with their dependencies, and the runner that executes them in this process."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from hmltc import progress
from hmltc.folders import fingerprint
from hmltc.storage import Location

_RESULT = "result.json"


@dataclass(frozen=True)
class FitContext:
    """What a fit is given, wherever it runs."""

    out: Location  # where it saves its files
    parent: Location | None = None  # the files of the fit that it starts from
    device: str = "cpu"
    rank: int = 0  # A shared fit runs on `workers` workers at once, in one torch process group.
    workers: int = 1
    report: Callable[[float], None] = lambda share: None  # takes the share done, from 0 to 1


@dataclass(frozen=True)
class Fit:
    """One piece of training. `work` is sent to a worker, saves its files and returns its metrics."""

    name: str
    work: Callable[[FitContext], Mapping[str, float]]
    inputs: Any  # JSON that identifies its data and settings
    parent: str | None = None
    shared: bool = False  # whether all workers run it together, each on its own shard
    small: bool = False  # whether a fraction of a GPU is enough

    @property
    def most_workers(self) -> int:
        """How many workers it gets when the user does not say. More would mostly wait for each other."""
        return 4 if self.shared else 1


@dataclass(frozen=True)
class FitResult:
    name: str
    folder: Location
    metrics: Mapping[str, float]
    seconds: float
    reused: bool = False


class Runner(Protocol):
    def __call__(self, fits: Sequence[Fit]) -> dict[str, FitResult]:
        """Do the fits that are not finished yet. Parents stand before their children."""


@dataclass(frozen=True)
class Plan:
    """Fits with their folders, keyed by data, settings and parent, so that a rerun does what is missing."""

    fits: Mapping[str, Fit]
    folders: Mapping[str, Location]

    @classmethod
    def of(cls, fits: Sequence[Fit], store: Location) -> "Plan":
        folders: dict[str, Location] = {}
        for fit in fits:
            parent = folders[fit.parent].name if fit.parent is not None else None
            folders[fit.name] = store / fingerprint(fit.name, fit.inputs, parent)
        return cls({fit.name: fit for fit in fits}, folders)

    def finished(self) -> set[str]:
        return {name for name, folder in self.folders.items() if (folder / _RESULT).exists()}

    def result(self, name: str, *, reused: bool = False) -> FitResult:
        stored = (self.folders[name] / _RESULT).read_json()
        return FitResult(name, self.folders[name], stored["metrics"], stored["seconds"], reused)

    def execute(self, name: str, **placement: Any) -> None:
        """Do one fit, and mark it as finished once its files are saved."""
        fit, started = self.fits[name], time.perf_counter()
        parent = self.folders[fit.parent] if fit.parent is not None else None
        context = FitContext(self.folders[name], parent, **placement)
        metrics = {key: float(value) for key, value in fit.work(context).items()}
        if context.rank == 0:
            seconds = time.perf_counter() - started
            (context.out / _RESULT).write_json({"name": name, "metrics": metrics, "seconds": seconds})


def show_progress(task: progress.Task, done: int, running: Mapping[str, float]) -> None:
    """Describe a plan's state. `running` holds the share done of each fit under way."""
    task.done = done + sum(running.values())
    waiting = int(task.total or 0) - done - len(running)
    task.detail = f"{done} done, {len(running)} running ({', '.join(running)}), {waiting} waiting"


@dataclass(frozen=True)
class LocalRunner:
    """Runs a plan in the calling process, on its GPU if it has one."""

    store: Location
    on_result: Callable[[FitResult], None] = field(default=lambda result: None)
    use_gpu: bool = True

    def __call__(self, fits: Sequence[Fit]) -> dict[str, FitResult]:
        import torch

        device = "cuda" if self.use_gpu and torch.cuda.is_available() else "cpu"
        plan, results = Plan.of(fits, self.store), dict[str, FitResult]()
        finished = plan.finished()
        with progress.task("Fitting", len(fits)) as task:
            for name in plan.fits:

                def report(share: float, name: str = name) -> None:
                    show_progress(task, len(results), {name: share})

                if name not in finished:
                    report(0)
                    plan.execute(name, device=device, report=report)
                results[name] = plan.result(name, reused=name in finished)
                self.on_result(results[name])
        return results
