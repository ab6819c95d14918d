"""Text, tables, progress and logs. rich is imported on use, to keep `--help` instant."""

import logging
import re
import sys
import threading
import time
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, TextIO

from hmltc import progress

_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")
_LOG_EVERY_SECONDS = 30


def printable(text: str) -> str:
    """Users' text must not be able to drive the terminal."""
    return _CONTROLS.sub("\N{REPLACEMENT CHARACTER}", text)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


class Printer:
    def __init__(self, stream: TextIO | None = None) -> None:
        self._stream = stream

    @property
    def has_stdout(self) -> bool:
        """False when `--json` has taken standard output."""
        return self._stream is None

    def line(self, text: str = "") -> None:
        print(printable(text), file=self._stream or sys.stdout, flush=True)

    def table(self, headings: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
        """Whole numbers get separators and fractions three decimals, both to the right."""
        from rich.cells import cell_len

        body = list(rows)
        is_number = [any(isinstance(row[n], int | float) for row in body) for n in range(len(headings))]
        cells = [list(headings), *([_cell(value) for value in row] for row in body)]
        widths = [max(cell_len(row[n]) for row in cells) for n in range(len(headings))]
        for row in cells:
            gaps = (" " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True))
            padded = (
                gap + cell if right else cell + gap
                for cell, gap, right in zip(row, gaps, is_number, strict=True)
            )
            self.line(("  " + "  ".join(padded)).rstrip())


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.3f}"
    text = f"{value:,}" if isinstance(value, int) else " ".join(str(value).split())
    return text if len(text) <= 72 else text[:71] + "…"


class _Lines(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = "warning: " if record.levelno >= logging.WARNING else ""
        with suppress(OSError):  # A log that cannot be written must not stop the work.
            print(prefix + printable(self.format(record)), file=sys.stderr)


@contextmanager
def watching(*, verbose: bool) -> Iterator[None]:
    """Show hmltc's logs and progress on standard error: bars on a terminal, and a line now and then in a log."""
    logger, handler, ended = logging.getLogger("hmltc"), _Lines(), threading.Event()
    logger.setLevel(logging.DEBUG if verbose else logging.INFO)
    logger.addHandler(handler)
    display = threading.Thread(
        target=_bars if sys.stderr.isatty() else _log_lines, args=(ended,), daemon=True
    )
    display.start()
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("default" if verbose else "ignore")
            yield
    finally:
        ended.set()
        display.join()
        logger.removeHandler(handler)


def _bars(ended: threading.Event) -> None:
    while not ended.wait(0.2):
        if progress.running:
            _bars_while_running(ended)


def _bars_while_running(ended: threading.Event) -> None:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    name, detail = (
        TextColumn(text, markup=False) for text in ("{task.description}", "{task.fields[detail]}")
    )
    options = {"console": Console(stderr=True), "transient": True, "redirect_stdout": sys.stdout.isatty()}
    with Progress(name, BarColumn(24), TimeElapsedColumn(), detail, **options) as bars:  # type: ignore[arg-type]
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


def _log_lines(ended: threading.Event) -> None:
    started = time.monotonic()
    while not ended.wait(_LOG_EVERY_SECONDS):
        for task in progress.running[-1:]:
            state = task.detail or (f"{task.done / task.total:.0%}" if task.total else "running")
            print(printable(f"[{time.monotonic() - started:.0f} s] {task.name}: {state}"), file=sys.stderr)
