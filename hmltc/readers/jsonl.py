"""JSON Lines."""

import json
from collections.abc import Iterator
from typing import Any

from hmltc.files.source import open_bytes
from hmltc.readers.base import Format, Part, Source, in_batches, rejected
from hmltc.readers.fields import match_fields, to_record


def _split(source: Source, size: int) -> list[Part]:
    return [Part(source, start, start + size) for start in range(0, source.file.info().size, size)]


def _lines(part: Part) -> Iterator[bytes]:
    """The lines that begin within the part."""
    with open_bytes(part.source.file) as file:
        if part.start:
            file.seek(part.start - 1)
            file.readline()
        while (part.stop is None or file.tell() < part.stop) and (line := file.readline()):
            yield line


def _record(text: bytes, line: int) -> dict[str, Any]:
    try:
        # Numbers keep their spelling, since an id such as 704.0010 may have been written as one.
        row = json.loads(text, parse_float=str, parse_int=str)
    except (ValueError, RecursionError) as error:
        return rejected(
            line, f"not valid JSON: {getattr(error, 'msg', error)}", text.decode(errors="replace")
        )
    if not isinstance(row, dict) or not (fields := match_fields(row)):
        return rejected(line, "not an object with a paper's fields", text.decode(errors="replace"))
    return to_record(row, fields, line)


JSONL = Format(
    lambda head: head.lstrip().startswith("{"),
    lambda part: in_batches(_record(text, n) for n, text in enumerate(_lines(part), 1) if text.strip()),
    _split,
    lambda part: sum(1 for _ in _lines(part)),
)
