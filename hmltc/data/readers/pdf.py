"""PDF files, a paper each. PDFium gives the text, and `page_layout.py` finds the paper's parts in it."""

import ctypes
import math
import threading
from collections.abc import Iterator
from dataclasses import replace
from statistics import median
from typing import Any

from hmltc.core.errors import InputError
from hmltc.data.files.source import MAX_RECORD_BYTES, TOO_LARGE, open_bytes
from hmltc.data.readers.base import Record, Source, rejected
from hmltc.data.readers.entries import Entry, EntryReader
from hmltc.data.readers.page_layout import SizedLine, paper_on_pages

_FIELDS = ("title", "abstract", "keywords", "authors", "year", "body")
_LEAST_LETTERS_PER_PAGE = 50  # A scan may bear a library's stamp, or page numbers, as text.
_LEAST_SHARE_OF_LETTERS = 0.3  # A font without a table of its characters gives signs and control codes.
_HYPHEN_AT_LINE_END = dict.fromkeys((0x02, 0xFFFE), "-\n")  # as PDFium marks it
_PDFIUM = threading.Lock()  # It must never be called from two threads at once.

_SCAN = "the PDF has no text layer, so it is a scan. Add one with OCR, as ocrmypdf does"
_GARBLED = "the PDF's fonts do not say which letters they show. Replace its text with OCR, as ocrmypdf --force-ocr does"
_PARTLY_SCANNED_NOTE = "are PDFs in which most pages have no text layer, so only the other pages are read."


class _Unreadable(Exception):
    """Its message is the reason."""


def is_pdf(head: str) -> bool:
    return head.lstrip().startswith("%PDF-")


def paper_from_pdf(data: bytes) -> dict[str, Any]:
    """The raw fields of the paper in a PDF, for `Papers.from_dicts`.

    Raises:
        InputError: It is a scan, or is locked or damaged.
    """
    try:
        return _paper(data)[0]
    except _Unreadable as error:
        raise InputError(f"This file cannot be read: {error}.") from None


def _paper(data: bytes) -> tuple[dict[str, Any], tuple[str, ...]]:
    """The fields, and the notes on what was passed over."""
    pages, first_lines, properties = _content(data)
    letters = [sum(map(str.isalpha, page)) for page in pages]
    if not sum(letters) and not "".join(pages).strip():
        raise _Unreadable(_SCAN)
    if sum(letters) < _LEAST_SHARE_OF_LETTERS * sum(len("".join(page.split())) for page in pages):
        raise _Unreadable(_GARBLED if max(map(len, pages)) > 10 * _LEAST_LETTERS_PER_PAGE else _SCAN)
    paper = paper_on_pages(pages, first_lines, properties)
    text_pages = sum(count >= _LEAST_LETTERS_PER_PAGE for count in letters)
    if not text_pages or (len(pages) > 1 and not paper["body"].strip() and not paper["abstract"]):
        raise _Unreadable(_SCAN)
    return paper, (_PARTLY_SCANNED_NOTE,) if 2 * text_pages < len(pages) else ()


def _content(data: bytes) -> tuple[list[str], list[SizedLine], dict[str, str]]:
    """Each page's text, the first page's lines with their sizes, and the document's properties."""
    import pypdfium2 as pdfium

    pages: list[str] = []
    first_lines: list[SizedLine] = []
    size = 0
    try:
        with _PDFIUM, pdfium.PdfDocument(data) as document:
            for page in document:
                characters = page.get_textpage()
                pages.append(characters.get_text_range().translate(_HYPHEN_AT_LINE_END))
                if not first_lines:
                    first_lines = list(_sized_lines(characters))
                characters.close()
                page.close()
                size += len(pages[-1])
                if size > MAX_RECORD_BYTES:
                    raise _Unreadable(TOO_LARGE)
            return pages, first_lines, _properties(document)
    except pdfium.PdfiumError as error:
        if "password" in str(error).lower():
            raise _Unreadable("the PDF is locked with a password. Save a copy without one") from None
        raise _Unreadable("the PDF is damaged or cut short. Copy or download it again") from None


def _properties(document: Any) -> dict[str, str]:
    try:
        return document.get_metadata_dict(skip_empty=True)
    except UnicodeError:
        return {}


def _sized_lines(characters: Any) -> Iterator[SizedLine]:
    """Text that runs up the margin, as arXiv's stamp does, is left out."""
    import pypdfium2.raw as raw

    text = ""
    sizes: list[float] = []
    matrix = raw.FS_MATRIX()
    for index in range(characters.count_chars() + 1):
        code = raw.FPDFText_GetUnicode(characters, index) if index < characters.count_chars() else ord("\n")
        character = chr(code) if code < 0xD800 or 0xDFFF < code < 0x110000 else " "
        if character.isalpha() and raw.FPDFText_GetMatrix(characters, index, ctypes.byref(matrix)):
            # Many files have a font of size 1, and scale it.
            size = raw.FPDFText_GetFontSize(characters, index) * math.hypot(matrix.c, matrix.d)
            sizes += [size] if abs(matrix.a) > abs(matrix.b) else []
        if character != "\n":
            text += character
            continue
        if sizes:
            yield SizedLine(text.translate(_HYPHEN_AT_LINE_END).strip(), round(median(sizes), 1))
        text = ""
        sizes = []


def _entries(source: Source) -> Iterator[Entry | Record]:
    """A file's name is unique only in its folder, so the id is a local one."""
    name = source.file.name
    stem = name[: name.lower().rindex(".pdf")] if ".pdf" in name.lower() else name
    with open_bytes(source.file) as opened:
        data = opened.read()
    try:
        paper, notes = _paper(data)
    except _Unreadable as error:
        is_named_by_file = source.options.fields.get("id", "file name") == "file name"
        yield rejected(1, str(error), "", stem if is_named_by_file else None, local_id=True)
        return
    paper["file name"] = stem

    def values(field: str) -> list[str]:
        value = paper.get(field) or []
        return value if isinstance(value, list) else [str(value)]

    yield Entry(1, values, paper.keys, notes=notes)


PDF = replace(
    EntryReader(
        _entries,
        {"id": ("file name",), **{field: (field,) for field in _FIELDS}},
        local_ids=("file name",),
        dois=("doi",),
    ).format(is_pdf),
    is_document=True,
)
