"""Papers from the files that libraries export."""

import logging
from collections.abc import Iterator, Mapping

import pyarrow.compute as pc

from hmltc.papers import Papers
from hmltc.readers.base import Part, ReadOptions, Source
from hmltc.readers.formats import find_sources
from hmltc.readers.records import read_part
from hmltc.storage import PathLike

__all__ = ["read", "stream"]

log = logging.getLogger(__name__)


def read(
    path: PathLike,
    *,
    format: str | None = None,
    encoding: str | None = None,
    fields: Mapping[str, str] | None = None,
) -> Papers:
    """All the papers of a file, folder or pattern, cleaned. Rejected records are logged as a warning."""
    return Papers.concat(stream(path, format=format, encoding=encoding, fields=fields))


def stream(
    path: PathLike,
    *,
    format: str | None = None,
    encoding: str | None = None,
    fields: Mapping[str, str] | None = None,
) -> Iterator[Papers]:
    """The same papers as `read` gives, a batch at a time."""
    for source in find_sources([path], ReadOptions(format, encoding, fields or {})):
        yield from stream_source(source)


def stream_source(source: Source) -> Iterator[Papers]:
    rejects, first = 0, ""
    for records in read_part(Part(source)):
        bad = records["problem"].is_valid()
        if bad.true_count and not first:
            first = "line {line}: {problem}".format_map(records.filter(bad).slice(0, 1).to_pylist()[0])
        rejects += bad.true_count
        yield Papers.cleaned(records.filter(pc.invert(pc.or_(bad, records["deleted"]))))
    if rejects:
        log.warning("%s: %s rejected; the first is at %s", source.file, f"{rejects:,}", first)
