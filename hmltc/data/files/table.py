"""Rows of delimited text, or of a workbook."""

import csv
import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from itertools import islice

from hmltc.core.errors import InputError
from hmltc.core.storage import Location
from hmltc.data.files.source import MAX_RECORD_BYTES, too_large
from hmltc.data.files.text import head_text, text_lines
from hmltc.data.files.workbook import ZIP_MARK, read_sheets

Row = tuple[int, list[str]]

SEPARATORS = "\t,;|"
UNCLOSED = "a quote opens and does not close"
_HINT = re.compile(r'"?sep=(.)"?$', re.IGNORECASE | re.MULTILINE)  # Excel's own first line
_MAX_LINES_READ_AGAIN = 200_000


class Unclosed(list[str]):
    """The cells of a line in which a quote opens and does not close, so that they cannot be trusted."""


def read_rows(file: Location, encoding: str | None = None) -> Iterator[Row]:
    """Each row that is not blank, with the line on which it starts. Of a workbook, the first sheet with rows."""
    head = head_text(file, encoding)
    if head.startswith(ZIP_MARK):
        yield from _first_sheet(file)
        return
    if "\0" in head:
        raise InputError(f"{file} is not text, nor an xlsx workbook.")
    for line, cells in parse_rows(file, text_lines(file, encoding), detect_separator(file, head)):
        if isinstance(cells, Unclosed):
            raise InputError(f"{file}, line {line}: {UNCLOSED}.")
        yield line, cells


def _first_sheet(file: Location) -> Iterator[Row]:
    for rows in read_sheets(file):
        if first := next(rows, None):
            yield first
            yield from rows
            return


def detect_separator(file: Location, head: str) -> str:
    """The separator that parts the most rows, and the most evenly."""
    if hint := _HINT.match(head):
        return hint[1]

    def evenness(separator: str) -> int:
        widths = [len(cells) for _, cells in islice(parse_rows(file, head.split("\n"), separator), 50)]
        parted = Counter(width for width in widths if width > 1)
        if not parted or (2 * parted.total() < len(widths) and widths[0] == 1):
            return 0
        return parted.total() + max(parted.values())

    return max(SEPARATORS, key=evenness)


class _Feed:
    """Lines for the CSV parser, which can be taken back when a quote turns out not to have opened a cell."""

    def __init__(self, file: Location, lines: Iterable[str]) -> None:
        self._file = file
        self._lines = iter(lines)
        self._size = 0
        self._read_again = 0
        self._returned: deque[str] = deque()
        self.taken: list[str] = []
        self.line = 1  # on which the present row starts

    def __iter__(self) -> "_Feed":
        return self

    def __next__(self) -> str:
        line = self._returned.popleft() if self._returned else next(self._lines)
        self.taken.append(line)
        self._size += len(line) + 1
        if self._size > MAX_RECORD_BYTES + 1:
            raise too_large(self._file, self.line)
        return line + "\n"

    def keep_first(self) -> str:
        """End the row at its first line, and give the others to the parser again. Bounded, or it is quadratic."""
        self._read_again += len(self.taken) - 1
        if self._read_again > _MAX_LINES_READ_AGAIN + 2 * self.line:
            raise InputError(f"{self._file}, line {self.line}: {UNCLOSED}.")
        self._returned.extendleft(reversed(self.taken[1:]))
        del self.taken[1:]
        return self.taken[0]

    def end_row(self) -> None:
        self.line += len(self.taken)
        self.taken = []
        self._size = 0


def parse_rows(
    file: Location, lines: Iterable[str], separator: str, width: int = 0, padded: bool = True
) -> Iterator[Row]:
    """Rows by RFC 4180. A line that breaks its rules is read alone, so a stray quote never swallows other rows."""
    csv.field_size_limit(2 * MAX_RECORD_BYTES)
    feed = _Feed(file, lines)
    reader = csv.reader(feed, delimiter=separator, strict=True, skipinitialspace=padded and separator in ",;")
    while True:
        try:
            cells = next(reader, None)
            if len(feed.taken) > 1 and separator == "\t" and _each_is_a_row(feed.taken, width):
                raise csv.Error
        except csv.Error:
            cells = _loose_cells(feed.keep_first(), separator)
        if cells is None:
            return
        if any(map(str.strip, cells)) and not (feed.line == 1 and _HINT.match(feed.taken[0])):
            width = width or (len(cells) if len(cells) > 1 else 0)
            yield feed.line, cells
        feed.end_row()


def _each_is_a_row(lines: list[str], width: int) -> bool:
    return width > 1 and all(line.count("\t") >= width - 1 for line in lines if line)


def _loose_cells(line: str, separator: str) -> list[str]:
    """Quotes that do not enclose a whole cell are text, as they are in most tab-separated files."""
    mark = re.escape(separator)
    found = re.findall(f'(?:"((?:[^"]++|"")*+)" *|([^{mark}]*)){mark}', line + separator)
    cells = [bare or quoted.replace('""', '"') for quoted, bare in found]
    unclosed = any(bare.lstrip().startswith('"') and bare.count('"') % 2 for _, bare in found)
    return Unclosed(cells) if unclosed and separator != "\t" else cells
