"""Parts of a file in which each line stands alone."""

from collections.abc import Iterator

from hmltc.data.files.text import can_split, text_lines
from hmltc.data.readers.base import Part, Source, whole


def split_lines(source: Source, size: int) -> list[Part]:
    total = source.file.info().size
    if total <= size or not can_split(source.file, source.options.encoding):
        return whole(source, size)
    return [Part(source, start, start + size) for start in range(0, total, size)]


def lines_of(part: Part) -> Iterator[str]:
    return text_lines(part.source.file, part.source.options.encoding, part.start, part.stop)


def count_lines(part: Part) -> int:
    return sum(1 for _ in lines_of(part))
