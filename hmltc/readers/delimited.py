"""CSV and TSV."""

from collections.abc import Iterator
from typing import Any

from hmltc.files.table import read_rows
from hmltc.readers.base import Format, Part, in_batches, rejected
from hmltc.readers.fields import require_fields, to_record


def _records(part: Part) -> Iterator[dict[str, Any]]:
    rows = read_rows(part.source.file)
    header = next(rows, (0, []))[1]
    fields = require_fields(part.source, header)
    for line, cells in rows:
        if len(cells) == len(header):
            yield to_record(dict(zip(header, cells, strict=True)), fields, line)
        else:
            yield rejected(line, f"{len(cells)} cells under {len(header)} headings", ",".join(cells))


DELIMITED = Format(lambda head: "\0" not in head, lambda part: in_batches(_records(part)))
