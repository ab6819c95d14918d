"""CSV and TSV, and Annif's TSV, which has no headings."""

import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import dropwhile, islice

from hmltc.core.storage import Location
from hmltc.data.files.source import MAX_RECORD_BYTES, open_bytes
from hmltc.data.files.table import SEPARATORS, Row, detect_separator, parse_rows
from hmltc.data.files.text import can_split, head_text
from hmltc.data.files.wrong_kinds import wrong_kind
from hmltc.data.readers.base import (
    Format,
    Part,
    Record,
    Source,
    Survey,
    count_lines,
    in_batches,
    lines_of,
    split_lines,
    whole,
)
from hmltc.data.readers.fields import bind
from hmltc.data.readers.headings import ROWS_SEARCHED, Headings, find_headings, likeliest
from hmltc.data.readers.layouts import WOS_TAGS

_ANNIF_LINE = re.compile(r"[^\t]*\t *(<[a-z]+:[^\s<>]+> *|https?://\S+ *)+\t*")
_QUOTED_CELL = re.compile(r'(?:^|\t)"(?:[^"\t]|"")*+"(?=\t|$)')


@dataclass(frozen=True)
class _DelimitedFile:
    source: Source
    separator: str
    headings: Headings
    literal: bool = False  # Quotes are text, so each line is a row.
    padded: bool = False  # A space follows each separator.

    def rows(self, lines: Iterable[str]) -> Iterator[Row]:
        if self.literal:
            return ((number, line.split("\t")) for number, line in enumerate(lines, 1) if line.strip())
        return parse_rows(self.source.file, lines, self.separator, len(self.headings.names), self.padded)


def _table(source: Source) -> _DelimitedFile:
    head = head_text(source.file, source.options.encoding)
    lines = head.split("\n")
    if source.format == "annif-tsv":
        names = ["text", "subject_uris"]
        return _DelimitedFile(
            source, "\t", Headings(source, 0, names, bind(source, names), frozenset([3])), _unquoted(lines)
        )
    separator, rows = _first_rows(source, head)
    headings = find_headings(source, rows)
    literal = separator == "\t" and headings.binding.layout is WOS_TAGS and _unquoted(lines)
    padded = separator != "\t" and f"{separator} " in lines[headings.line - 1]
    if len(headings.names) == 1:
        separator = _lone_column_separator(separator, rows)
    return _DelimitedFile(source, separator, headings, literal, padded)


def _lone_column_separator(separator: str, rows: list[Row]) -> str:
    """In a table of one column, a comma is text, unless every row ends with one."""
    return separator if all(len(cells) > 1 for _, cells in rows) else "\t"


def _first_rows(source: Source, head: str) -> tuple[str, list[Row]]:
    """The separator under which some row names the most fields, and the first rows as it parts them."""
    likely = "\t" if source.format == "tsv" else detect_separator(source.file, head)
    tried = []
    for separator in dict.fromkeys(likely + SEPARATORS):
        rows = list(islice(parse_rows(source.file, head.split("\n"), separator), ROWS_SEARCHED))
        tried.append((likeliest(source, rows)[0], separator, rows))
        if tried[-1][0] >= 2:
            break
    return max(tried, key=lambda attempt: attempt[0])[1:]


def _unquoted(lines: list[str]) -> bool:
    """Whether a file of a format without quoting is still so, or has been through a spreadsheet."""
    quoted = [cell for line in lines if '"' in line for cell in _QUOTED_CELL.findall(line)]
    return not any('""' in cell.strip()[1:-1] for cell in quoted) and len(quoted) <= max(1, len(lines) // 5)


def _body(table: _DelimitedFile, part: Part) -> Iterator[Row]:
    rows = table.rows(lines_of(part))
    return rows if part.start else dropwhile(lambda row: row[0] <= table.headings.line, rows)


def _records(part: Part) -> Iterator[Record]:
    table = _table(part.source)
    return table.headings.records(_body(table, part))


def _survey(source: Source) -> Survey:
    table = _table(source)
    return table.headings.survey(_body(table, Part(source)))


def _split(source: Source, size: int) -> list[Part]:
    if source.file.info().size <= size or not can_split(source.file, source.options.encoding):
        return whole(source, size)
    table = _table(source)
    if table.literal and not table.headings.line:
        return split_lines(source, size)
    starts = _row_starts(table, size)
    return [Part(source, start, stop) for start, stop in zip(starts, [*starts[1:], None], strict=True)]


def _row_starts(table: _DelimitedFile, size: int) -> list[int]:
    """Where to cut. Only a pass from the start can tell a line break between rows from one in a cell."""
    starts = [0]
    candidates = deque[tuple[int, int]]()  # lines that are far enough from the last cut, with their offsets

    def lines() -> Iterator[str]:
        for number, (offset, line) in enumerate(_lines_with_offsets(table.source.file), 1):
            if offset >= starts[-1] + size and number > table.headings.line:
                candidates.append((number, offset))
            yield line

    rows = dropwhile(lambda row: row[0] <= table.headings.line, table.rows(lines()))
    for headings, line, _ in table.headings.above(rows):
        if headings is not table.headings:  # A part starts with the file's first headings.
            candidates.clear()
        while candidates and candidates[0][0] <= line:
            number, offset = candidates.popleft()
            if number == line and offset >= starts[-1] + size:
                starts.append(offset)
    return starts


def _lines_with_offsets(file: Location) -> Iterator[tuple[int, str]]:
    """Each line with its first byte's offset, or with -1 after a lone carriage return, where no cut is made."""
    with open_bytes(file) as opened:
        offset = 0
        while (raw := opened.readline(MAX_RECORD_BYTES)) and raw.endswith(b"\n"):
            first, *others = raw.decode(errors="replace")[:-1].removesuffix("\r").split("\r")
            yield offset, first.removeprefix("\ufeff")
            yield from ((-1, line) for line in others)
            offset += len(raw)


def _is_annif(head: str) -> bool:
    lines = [line for line in head.split("\n", 50)[:50] if "\t" in line.strip()]
    fitting = [bool(_ANNIF_LINE.fullmatch(line)) for line in lines]
    return bool(lines) and fitting[0] and 2 * sum(fitting) >= len(lines) and not wrong_kind(head, "papers")


def _is_tabbed(head: str) -> bool:
    return "\t" in head and detect_separator(Location("the input"), head) == "\t"


def _format(recognises: Callable[[str], bool]) -> Format:
    return Format(
        recognises,
        lambda part: in_batches(_records(part)),
        _split,
        count_lines,
        lambda source: _table(source).headings.binding.described(),
        lambda source: _table(source).headings.binding.layout.name,
        _survey,
    )


ANNIF_TSV = _format(_is_annif)
CSV = _format(lambda head: not wrong_kind(head, "papers") and not _is_tabbed(head))
TSV = _format(lambda head: not wrong_kind(head, "papers"))
