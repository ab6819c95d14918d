"""The sheets of an xlsx workbook, as rows of text."""

import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from hmltc.core.errors import HmltcError, InputError
from hmltc.core.storage import Location
from hmltc.data.files.compression import check_expansion
from hmltc.data.files.source import MAX_RECORD_BYTES, open_seekable, too_large

ZIP_MARK = "PK\x03\x04"
_MAX_ROWS = 1 << 20  # The format's own limit.
_OTHER_ARCHIVES = {  # by a member that only they have
    "content.xml": "an OpenDocument file (ods or odt). Save its table as xlsx or CSV.",
    "word/document.xml": "a Word document (docx). Copy its table into a spreadsheet, and save that as xlsx or CSV.",
    "Index/Document.iwa": "an Apple Numbers or Pages file. Export its table as xlsx or CSV.",
    "META-INF/container.xml": "an EPUB book. Export records with titles and abstracts from your catalogue.",
    "sdb/sdb.eni": "a compressed EndNote library (enlx). In EndNote, export it as XML or RIS.",
}


class Converted(str):
    """A cell that the spreadsheet holds as a fraction or a date, so that what was typed is lost."""


@contextmanager
def _refusing_damage(file: Location) -> Iterator[None]:
    try:
        yield
    except HmltcError:
        raise
    except Exception as error:  # openpyxl passes on whatever its zip, XML and cell parsers raise.
        raise InputError(f"{file} is a damaged xlsx workbook: {error}") from None


def read_sheets(file: Location) -> Iterator[Iterator[tuple[int, list[str]]]]:
    """For each visible sheet, its rows that are not blank, with their numbers."""
    return (rows for _, is_visible, rows in read_named_sheets(file) if is_visible)


def read_named_sheets(file: Location) -> Iterator[tuple[str, bool, Iterator[tuple[int, list[str]]]]]:
    """Each sheet's name, whether it is visible, and its rows."""
    from openpyxl import load_workbook

    with open_seekable(file) as opened, _refusing_damage(file):
        _check_archive(file, zipfile.ZipFile(opened))
        with warnings.catch_warnings(action="ignore"):  # They are about styles and extensions.
            book = load_workbook(opened, read_only=True, data_only=True, keep_links=False)
        for sheet in book.worksheets:
            yield sheet.title, sheet.sheet_state == "visible", _rows(file, sheet)


def _check_archive(file: Location, archive: zipfile.ZipFile) -> None:
    names = archive.namelist()
    if "xl/workbook.bin" in names:
        raise InputError(f"{file} is a binary Excel workbook (xlsb). Save it as xlsx or CSV.")
    if not any(name.startswith("xl/") for name in names):
        kinds = (kind for member, kind in _OTHER_ARCHIVES.items() if member in names)
        raise InputError(f"{file} is {next(kinds, 'a zip archive. Unpack it, and give its folder.')}")
    check_expansion(file, file.info().size, sum(member.file_size for member in archive.infolist()))


def _rows(file: Location, sheet: Any) -> Iterator[tuple[int, list[str]]]:
    sheet.reset_dimensions()  # Some programs state a size that leaves rows out.
    width = 0
    with _refusing_damage(file):
        for number, row in enumerate(sheet.iter_rows(), 1):
            if number > _MAX_ROWS:
                raise ValueError(f"it has over {_MAX_ROWS:,} rows")
            cells = [_text(cell) for cell in row]
            if sum(map(len, cells)) > MAX_RECORD_BYTES:
                raise too_large(file, number)
            if any(map(str.strip, cells)):
                width = max(width, len(cells))
                yield number, cells + [""] * (width - len(cells))


def _text(cell: Any) -> str:
    value = cell.value
    if value is None or isinstance(value, str):
        return (value or "").replace("_x000D_", "")
    if isinstance(value, bool):
        return str(value).lower()
    if not isinstance(value, int | float):
        return Converted(value)
    if shown := re.fullmatch(r"0+(?:\.(0+))?", cell.number_format):
        padded = f"{value:0{len(shown[0])}.{len(shown[1] or '')}f}"
        if float(padded) == value and abs(value) < 1e15:
            return padded
    return str(int(value)) if value == int(value) and abs(value) < 1e15 else Converted(value)
