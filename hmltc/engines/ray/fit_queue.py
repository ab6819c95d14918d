"""The queue from which workers draw fits. It lives outside the worker group, and so outlasts its restarts."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from enum import Enum, auto

from hmltc.core.errors import HmltcError


class NoFit(Enum):
    """What a worker draws in place of a fit's name."""

    WAIT = auto()  # The fits that are left are running, or wait for running ones.
    STOP = auto()


@dataclass(frozen=True)
class QueueState:
    done: list[str]
    running: dict[str, float]  # the fraction done of each fit under way
    error: HmltcError | None


class FitQueue:
    """Runs as a Ray actor, so its methods are called one at a time. Workers are known by their ranks."""

    def __init__(
        self,
        dependencies: Mapping[str, Collection[str]],
        shared: Collection[str],
        done: Collection[str],
        workers: int,
    ) -> None:
        self._dependencies = dependencies
        self._shared = set(shared)
        self._workers = workers
        self._error: HmltcError | None = None
        self.restart(done)

    def restart(self, done: Collection[str]) -> None:
        """A new group of workers has begun, so whatever is not saved is to be done again."""
        self._done = list(done)
        self._drawn_by: dict[str, set[int]] = {}
        self._finished_by: dict[str, set[int]] = {}
        self._running: dict[str, float] = {}

    def draw(self, rank: int) -> str | NoFit:
        """The name of a fit that can start. Every worker draws a shared fit, and all in the same order."""
        done = set(self._done)
        left = [name for name in self._dependencies if name not in done]
        if self._error or not left:
            return NoFit.STOP
        ready = [name for name in left if done.issuperset(self._dependencies[name])]
        # A shared fit blocks until all workers have joined it, so one that has begun comes before all else.
        for name in (*self._drawn_by, *ready):
            if name in self._shared and name not in done:
                return NoFit.WAIT if rank in self._drawn_by.get(name, ()) else self._assign(name, rank)
        for name in ready:
            if name not in self._drawn_by:
                return self._assign(name, rank)
        return NoFit.WAIT

    def _assign(self, name: str, rank: int) -> str:
        self._drawn_by.setdefault(name, set()).add(rank)
        self._running[name] = 0.0
        return name

    def report(self, name: str, fraction: float) -> None:
        if name in self._running:
            self._running[name] = fraction

    def finish(self, name: str, rank: int) -> None:
        finishers = self._finished_by.setdefault(name, set())
        finishers.add(rank)
        needed = self._workers if name in self._shared else 1
        if len(finishers) == needed:
            self._done.append(name)
            self._running.pop(name, None)

    def fail(self, error: HmltcError) -> None:
        """End the run for a reason that a retry would not mend."""
        self._error = error

    def state(self) -> QueueState:
        return QueueState(self._done, self._running, self._error)
