"""The table of formats, and finding a file's format from its content."""

from collections.abc import Iterable

from hmltc.errors import InputError
from hmltc.files.source import find_files
from hmltc.files.text import head_text
from hmltc.readers.base import Format, Part, ReadOptions, Source
from hmltc.readers.delimited import DELIMITED
from hmltc.readers.jsonl import JSONL
from hmltc.readers.parquet import PARQUET
from hmltc.storage import Location, PathLike

FORMATS: dict[str, Format] = {
    "parquet": PARQUET,
    "jsonl": JSONL,
    "csv": DELIMITED,
}


def find_sources(inputs: Iterable[PathLike], options: ReadOptions) -> list[Source]:
    """Recognise every input, and read its first records, so that a wrong file is refused at once."""
    sources = [Source(file, options.format or _detect(file), options) for file in find_files(inputs)]
    for source in sources:
        next(FORMATS[source.format].read(Part(source)), None)
    return sources


def _detect(file: Location) -> str:
    head = head_text(file)
    if not head.strip():
        raise InputError(f"{file} is empty.")
    for name, format_ in FORMATS.items():
        if format_.recognises(head):
            return name
    raise InputError(f"{file} is in none of the known formats: {', '.join(FORMATS)}.")
