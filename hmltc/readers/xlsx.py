"""Excel workbooks: every visible sheet that has a paper's headings."""

from collections.abc import Iterator
from itertools import chain, islice

from hmltc.errors import InputError
from hmltc.files.table import Row
from hmltc.files.workbook import ZIP_MARK, read_sheets
from hmltc.readers.base import Format, Part, Record, Source, in_batches
from hmltc.readers.headings import ROWS_SEARCHED, Headings, find_headings


def _tables(source: Source) -> Iterator[tuple[Headings, Iterator[Row]]]:
    found, refusals = False, []
    for rows in read_sheets(source.file):
        if not (first := list(islice(rows, ROWS_SEARCHED))):
            continue
        try:
            headings = find_headings(source, first)
        except InputError as refusal:
            refusals.append(refusal)
            continue
        # A cell cannot slip in a workbook, so one without a heading is only a note beside the table.
        below = (
            (line, cells[: len(headings.names)]) for line, cells in chain(first, rows) if line > headings.line
        )
        found = True
        yield headings, (row for row in below if any(map(str.strip, row[1])))
    if not found:
        raise refusals[0] if refusals else InputError(f"{source.file} is empty.")


def _records(part: Part) -> Iterator[Record]:
    for headings, rows in _tables(part.source):
        yield from headings.records(rows)


XLSX = Format(
    lambda head: head.startswith(ZIP_MARK),
    lambda part: in_batches(_records(part)),
    fields=lambda source: next(_tables(source))[0].binding.described(),
    layout=lambda source: next(_tables(source))[0].binding.layout.name,
)
