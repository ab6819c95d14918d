"""`hmltc inspect`."""

from collections import Counter
from collections.abc import Mapping
from typing import TypedDict, cast

import numpy as np
import pyarrow.compute as pc

from hmltc.commands.options.base import as_paths
from hmltc.commands.options.command import command
from hmltc.commands.options.inputs import InspectOptions
from hmltc.data.files.source import compression
from hmltc.data.papers import Papers
from hmltc.data.readers.base import Source
from hmltc.data.readers.formats import FORMATS, find_sources
from hmltc.data.readers.notes import encoding_of, gathered, source_notes, survey_of
from hmltc.data.readers.tally import Tally


class RecordCounts(TypedDict):
    """`read` is the sum of `papers`, `deleted` and `rejected`. The others count among `papers`."""

    read: int
    papers: int
    deleted: int
    rejected: int
    made_id: int  # had no id, and got one made from the text
    cut: int  # have a text that was cut at 100,000 characters
    with_title: int
    with_abstract: int
    with_keywords: int
    with_labels: int
    no_text: int


class TotalRecordCounts(RecordCounts):
    duplicate: int  # have an id that an earlier paper has


class InspectedFile(TypedDict):
    file: str
    format: str
    layout: str | None  # the system whose columns or keys a table or JSON file has
    compression: str | None
    encoding: str | None  # None for a binary format
    fields: dict[str, str]  # a paper's field -> the file's names for it
    counts: RecordCounts
    rejects: list[str]  # the first few, each with its line and reason
    notes: list[str]


class InspectResult(TypedDict):
    """What `hmltc.inspect` returns."""

    files: list[InspectedFile]
    counts: TotalRecordCounts
    notes: list[str]  # those of all the files, each once, after the names of the files that it is about


@command(InspectOptions)
def inspect(options: InspectOptions) -> InspectResult:
    """Read the inputs through and say how they were read. Writes nothing, and starts neither Spark nor Ray.

    Args:
        The fields of `InspectOptions`.

    Returns:
        Each file's format, fields and counts, the total counts, and notes on what was passed over.

    Raises:
        UsageError: There is no such format, encoding or field.
        InputError: An input is missing, damaged or not a file of papers, or none of its records can be read.

    Example:
        >>> result = hmltc.inspect("export.csv")
        >>> result["counts"]["papers"], result["files"][0]["fields"]["id"]
        (200, 'EID')
    """
    sources = find_sources(as_paths(options.inputs), options.reading)
    id_keys = [np.empty(0, np.int64)]
    files = [_inspect_file(source, id_keys) for source in sources]
    totals = Counter[str]()
    for file in files:
        totals.update(cast(Mapping[str, int], file["counts"]))
    totals["duplicate"] = totals["papers"] - len(np.unique(np.concatenate(id_keys)))
    notes = gathered([(source, file["notes"]) for source, file in zip(sources, files, strict=True)])
    return {"files": files, "counts": cast(TotalRecordCounts, dict(totals)), "notes": notes}


def _inspect_file(source: Source, id_keys: list[np.ndarray]) -> InspectedFile:
    """Adds the hashes of the file's ids to `id_keys`."""
    tally = Tally(source)
    filled = Counter(_filled_fields(Papers.concat([])))
    for papers in tally.papers():
        filled.update(_filled_fields(papers))
        id_keys.append(papers.id_keys())
    counts = {**tally.counts, **filled}
    survey = survey_of(source)
    encoding = encoding_of(source)
    return {
        "file": str(source.file),
        "format": source.format,
        "layout": FORMATS[source.format].layout(source) or None,
        "compression": None if source.members else compression(source.file),
        "encoding": encoding,
        "fields": dict(survey.fields),
        "counts": cast(RecordCounts, counts),
        "rejects": tally.rejects,
        "notes": source_notes(source, survey, encoding, counts),
    }


def _filled_fields(papers: Papers) -> dict[str, int]:
    marks = {
        "with_title": pc.binary_length(papers.titles),
        "with_abstract": pc.binary_length(papers.abstracts),
        "with_keywords": pc.list_value_length(papers.keywords),
        "with_labels": pc.list_value_length(papers.labels),
        "no_text": ~papers.has_text(),
    }
    return {name: int(np.count_nonzero(np.asarray(mark))) for name, mark in marks.items()}
