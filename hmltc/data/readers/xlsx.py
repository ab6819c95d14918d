"""Excel workbooks: every visible sheet that has a paper's headings."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice

from hmltc.core.errors import InputError
from hmltc.data.files.table import Row
from hmltc.data.files.workbook import ZIP_MARK, read_named_sheets
from hmltc.data.readers.base import Format, Part, Record, Source, Survey, in_batches
from hmltc.data.readers.headings import ROWS_SEARCHED, Headings, find_headings


def _tables(source: Source, passed_over: list[str] | None = None) -> Iterator[tuple[Headings, Iterator[Row]]]:
    """Each sheet's headings and rows. A sentence on each other sheet that has rows is added to `passed_over`."""
    passed_over = [] if passed_over is None else passed_over
    found = False
    refusals = []
    for name, is_visible, rows in read_named_sheets(source.file):
        if not is_visible:
            passed_over.append(
                f"the sheet {name!r} is hidden, and is not read. If it holds papers, unhide it."
            )
            continue
        if not (first := list(islice(rows, ROWS_SEARCHED))):
            continue
        try:
            headings = find_headings(source, first)
        except InputError as refusal:
            refusals.append(refusal)
            passed_over.append(
                f"the sheet {name!r} is not read. If it holds papers, give it the headings of the others."
            )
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


def _survey(source: Source) -> Survey:
    passed_over: list[str] = []
    sheets = [headings.survey(rows) for headings, rows in _tables(source, passed_over)]
    return replace(
        sheets[0],
        papers=[paper for sheet in sheets for paper in sheet.papers],
        unused=list(dict.fromkeys(name for sheet in sheets for name in sheet.unused)),
        remarks=passed_over,
        names=list(dict.fromkeys(name for sheet in sheets for name in sheet.names)),
    )


XLSX = Format(
    lambda head: head.startswith(ZIP_MARK),
    lambda part: in_batches(_records(part)),
    fields=lambda source: next(_tables(source))[0].binding.described(),
    layout=lambda source: next(_tables(source))[0].binding.layout.name,
    survey=_survey,
)
