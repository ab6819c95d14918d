"""Logs and progress, on standard error. rich is imported on use, to keep `--help` instant."""

import logging
import sys
import threading
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

from hmltc.cli.terminal import printable
from hmltc.core import progress
from hmltc.core.redaction import redact

_LOG_EVERY_SECONDS = 30


class _StderrHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = "warning: " if record.levelno >= logging.WARNING else ""
        with suppress(OSError):  # A log that cannot be written must not stop the work.
            print(prefix + printable(redact(self.format(record))), file=sys.stderr)


@contextmanager
def watching(*, verbose: bool) -> Iterator[None]:
    """Show hmltc's logs and progress on standard error: bars on a terminal, and a line now and then in a log."""
    logger = logging.getLogger("hmltc")
    handler = _StderrHandler()
    ended = threading.Event()
    logger.setLevel(logging.DEBUG if verbose else logging.INFO)
    logger.addHandler(handler)
    logger.propagate = False  # Libraries give the root logger a handler, which would repeat each line.
    show = partial(_bars, _new_bars()) if sys.stderr.isatty() else _log_lines
    display = threading.Thread(target=show, args=(ended,), daemon=True)
    display.start()
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("default" if verbose else "ignore")
            yield
    finally:
        ended.set()
        display.join()
        logger.removeHandler(handler)
        logger.propagate = True


def _new_bars() -> Any:
    """Made on the main thread, since two threads that import one package may each get half of it."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    return Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(24),
        TimeElapsedColumn(),
        TextColumn("{task.fields[detail]}", markup=False),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=sys.stdout.isatty(),
    )


def _bars(bars: Any, ended: threading.Event) -> None:
    while not ended.wait(0.2):
        if progress.running:
            _bars_while_running(bars, ended)


def _bars_while_running(bars: Any, ended: threading.Event) -> None:
    with bars:
        shown: dict[progress.Task, Any] = {}
        while (tasks := list(progress.running)) and not ended.is_set():
            for task in shown.keys() - set(tasks):
                bars.remove_task(shown.pop(task))
            for task in tasks:
                if task not in shown:
                    shown[task] = bars.add_task(task.name, total=None, detail="")
                share = min(task.done / task.total, 0.999) if task.total else 0  # A full bar stops its clock.
                bars.update(
                    shown[task], total=task.total and 1, completed=share, detail=printable(task.detail)
                )
            ended.wait(0.1)
    for row in shown.values():
        bars.remove_task(row)


def _log_lines(ended: threading.Event) -> None:
    started = time.monotonic()
    while not ended.wait(_LOG_EVERY_SECONDS):
        for task in progress.running[-1:]:
            state = task.detail or (f"{task.done / task.total:.0%}" if task.total else "running")
            print(printable(f"[{time.monotonic() - started:.0f} s] {task.name}: {state}"), file=sys.stderr)
