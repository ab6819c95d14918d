"""Rows of delimited text."""

import csv
import io
from collections.abc import Iterator

from hmltc.errors import InputError
from hmltc.files.source import MAX_RECORD_BYTES, open_bytes
from hmltc.storage import Location


def read_rows(file: Location) -> Iterator[tuple[int, list[str]]]:
    """Each row that is not blank, with the line on which it starts."""
    csv.field_size_limit(MAX_RECORD_BYTES)
    with io.TextIOWrapper(open_bytes(file), "utf-8-sig", newline="") as text:
        line = 1
        try:
            separator = max("\t,;", key=text.readline().count)
            text.seek(0)
            rows = csv.reader(text, delimiter=separator)
            for cells in rows:
                if any(cell.strip() for cell in cells):
                    yield line, cells
                line = rows.line_num + 1
        except (UnicodeDecodeError, csv.Error) as error:
            raise InputError(f"{file}, from line {line}: not a UTF-8 table ({error}).") from None
