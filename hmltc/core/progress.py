"""Progress of long work. The library only reports it; whoever is watching decides what to show."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

running: list["Task"] = []
"""The tasks under way, outermost first. A display polls this list."""


@dataclass(eq=False)
class Task:
    name: str
    total: float | None = None
    done: float = 0
    detail: str = ""

    def advance(self, amount: float = 1) -> None:
        self.done += amount


@contextmanager
def task(name: str, total: float | None = None) -> Iterator[Task]:
    started = Task(name, total)
    running.append(started)
    try:
        yield started
    finally:
        running.remove(started)
