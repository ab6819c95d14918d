"""Papers from the files that libraries export."""

import logging
from collections.abc import Iterator, Mapping, Sequence

from hmltc.core.storage import PathLike
from hmltc.data.papers import Papers
from hmltc.data.readers.base import ReadOptions, Source
from hmltc.data.readers.formats import check_named, find_sources
from hmltc.data.readers.tally import Tally, check_some_read

__all__ = ["read", "stream"]

log = logging.getLogger(__name__)


def read(
    path: PathLike,
    *,
    format: str | None = None,
    encoding: str | None = None,
    fields: Mapping[str, str] | None = None,
) -> Papers:
    """All the papers of a file, folder or pattern, cleaned.

    Deletions are left out. Records that cannot be read are left out too, and logged as a warning.
    `hmltc.inspect` tells which columns were used, and which were passed over.

    Args:
        path: A file, folder, pattern or URI. It may be compressed.
        format: The format's name, such as `csv` or `ris`. By default it is found from the content.
        encoding: The text encoding, such as `cp1251`. By default it is found from the content.
        fields: The column, key or tag to take a field from, such as `{"labels": "Subject"}`. An empty
            name leaves the field empty.

    Returns:
        The papers, in the order of the files. Those that share an id are all kept.

    Raises:
        UsageError: There is no such format, encoding or field.
        InputError: A file is missing, damaged or not a file of papers, or none of its records can be read.

    Example:
        >>> papers = hmltc.read("export.ris")
        >>> papers.table.to_pandas()[["id", "title"]]
    """
    return Papers.concat(stream(path, format=format, encoding=encoding, fields=fields))


def stream(
    path: PathLike,
    *,
    format: str | None = None,
    encoding: str | None = None,
    fields: Mapping[str, str] | None = None,
) -> Iterator[Papers]:
    """The papers that `read` gives, a batch at a time, for files that do not fit in memory.

    Args:
        path: A file, folder, pattern or URI. It may be compressed.
        format: As for `read`.
        encoding: As for `read`.
        fields: As for `read`.

    Yields:
        Batches of at most 4,096 papers. A batch may be empty.

    Raises:
        UsageError: As for `read`, when the first batch is asked for.
        InputError: As for `read`. Damage late in a file is raised after the batches before it.

    Example:
        >>> sum(len(papers) for papers in hmltc.stream("snapshot.jsonl.gz"))
        2500000
    """
    sources = find_sources([path], ReadOptions.of(format, encoding, fields))
    check_named(sources, ["labels"])
    yield from stream_sources(sources)


def stream_sources(sources: Sequence[Source]) -> Iterator[Papers]:
    tallies = [Tally(source) for source in sources]
    for tally in tallies:
        yield from tally.papers()
        if (
            tally.rejects and len(tallies) + tally.counts["read"] > 2
        ):  # A lone record's fault is raised below.
            log.warning("%s rejected. The first: %s", f"{tally.counts['rejected']:,}", tally.rejects[0])
    check_some_read(tallies)
