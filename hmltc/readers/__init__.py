"""Papers from the files that libraries export."""

import logging
from collections.abc import Iterator, Mapping

from hmltc.papers import Papers
from hmltc.readers.base import ReadOptions, Source
from hmltc.readers.formats import find_sources
from hmltc.readers.tally import Tally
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
    tally = Tally(source)
    yield from tally.papers()
    if tally.rejects:
        log.warning("%s rejected. The first: %s", f"{tally.counts['rejected']:,}", tally.rejects[0])
