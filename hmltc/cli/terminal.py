"""Text and tables. rich is imported on use, to keep `--help` instant."""

import re
import sys
from collections.abc import Iterable, Sequence
from typing import Any, TextIO

_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def printable(text: str) -> str:
    """Users' text must not be able to drive the terminal."""
    return _CONTROLS.sub("\N{REPLACEMENT CHARACTER}", text)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def first_few(ids: Iterable[str], most: int = 8) -> str:
    listed = list(ids)
    return ", ".join(listed[:most]) + (", …" if len(listed) > most else "")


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
