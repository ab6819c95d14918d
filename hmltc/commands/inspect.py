"""`hmltc inspect`."""

from collections import Counter
from collections.abc import Mapping
from typing import TypedDict, cast

import numpy as np

from hmltc.commands.options.base import as_paths
from hmltc.commands.options.command import command
from hmltc.commands.options.inputs import InspectOptions
from hmltc.data.files.source import compression
from hmltc.data.paper_fields import FIELDS
from hmltc.data.papers import Papers
from hmltc.data.readers.base import Survey, about_some
from hmltc.data.readers.formats import FORMATS, check_named, find_sources
from hmltc.data.readers.notes import encoding_of, gathered, largest_has_abstracts, source_notes, survey_of
from hmltc.data.readers.records import record_keys
from hmltc.data.readers.tally import Tally, check_some_read, without_deletions


class RecordCounts(TypedDict):
    """`read` is the sum of `papers`, `deleted` and `rejected`. The others count among `papers`."""

    read: int
    papers: int
    deleted: int
    rejected: int
    made_id: int  # had no id, and got one made from the text
    cut: int  # have a title or an abstract of over 100,000 characters, which goes on in the body
    with_title: int
    with_abstract: int
    with_keywords: int
    with_labels: int
    with_authors: int
    with_venue: int
    with_publisher: int
    with_year: int
    with_classes: int
    with_body: int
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
    check_named(sources, ["labels"])
    tallies = [Tally(source) for source in sources]
    id_keys = [np.empty(0, np.int64)]
    expected = largest_has_abstracts(sources)
    files = [_inspect_file(tally, id_keys, others_have_abstracts=expected) for tally in tallies]
    check_some_read(tallies)
    totals = Counter[str]()
    for file in files:
        totals.update(cast(Mapping[str, int], file["counts"]))
    totals["duplicate"] = totals["papers"] - len(np.unique(np.concatenate(id_keys)))
    notes = gathered([(source, file["notes"]) for source, file in zip(sources, files, strict=True)])
    return {"files": files, "counts": cast(TotalRecordCounts, dict(totals)), "notes": notes}


def _inspect_file(tally: Tally, id_keys: list[np.ndarray], *, others_have_abstracts: bool) -> InspectedFile:
    """Adds the hashes of the file's ids to `id_keys`."""
    source = tally.source
    filled = Counter(_filled_fields(Papers.concat([])))
    for records in map(without_deletions, tally.records()):
        filled.update(_filled_fields(Papers.cleaned(records)))
        id_keys.append(record_keys(records))
    counts = {**tally.counts, **filled}
    if FORMATS[source.format].is_document:  # A survey would read it all again.
        survey = Survey([], {"id": "file name"} | {name: name for name in FIELDS if filled[f"with_{name}"]})
    else:
        survey = survey_of(source)
    encoding = encoding_of(source)
    notes = source_notes(
        source, survey, encoding, counts, others_have_abstracts=others_have_abstracts
    ) + about_some(tally.notes)
    return {
        "file": str(source.file),
        "format": source.format,
        "layout": FORMATS[source.format].layout(source) or None,
        "compression": None if source.members else compression(source.file),
        "encoding": encoding,
        "fields": dict(survey.fields),
        "counts": cast(RecordCounts, counts),
        "rejects": tally.rejects,
        "notes": list(dict.fromkeys(notes)),
    }


def _filled_fields(papers: Papers) -> dict[str, int]:
    marks = {f"with_{name}": papers.has(name) for name in FIELDS if name != "id"}
    marks["no_text"] = ~papers.has_text()
    return {name: int(mark.sum()) for name, mark in marks.items()}
