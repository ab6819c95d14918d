"""The dry run: how each input would be read."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow.compute as pc

from hmltc.files.source import compression
from hmltc.files.text import detect_encoding
from hmltc.papers import Papers
from hmltc.readers.base import ReadOptions, Source
from hmltc.readers.formats import BINARY, FORMATS, find_sources
from hmltc.readers.tally import Tally
from hmltc.steps.arguments import Paths, as_paths


def inspect(
    inputs: Paths,
    *,
    format: str | None = None,
    encoding: str | None = None,
    fields: Mapping[str, str] | None = None,
) -> dict[str, Any]:
    """Read the inputs through and write nothing. Gives each file's format, fields and counts, and the totals."""
    sources = find_sources(as_paths(inputs), ReadOptions(format, encoding, fields or {}))
    ids = [np.empty(0, np.int64)]
    files = [_described(source) | _counted(source, ids) for source in sources]
    totals = {name: sum(file["counts"][name] for file in files) for name in files[0]["counts"]}
    repeated = totals["papers"] - len(np.unique(np.concatenate(ids)))
    return {"files": files, "counts": totals | {"duplicate": repeated}}


def _described(source: Source) -> dict[str, Any]:
    format_, is_text = FORMATS[source.format], source.format not in BINARY
    return {
        "file": str(source.file),
        "format": source.format,
        "layout": format_.layout(source) or None,
        "compression": compression(source.file),
        "encoding": (source.options.encoding or detect_encoding(source.file)) if is_text else None,
        "fields": dict(format_.fields(source)),
    }


def _counted(source: Source, ids: list[np.ndarray]) -> dict[str, Any]:
    tally, holding = Tally(source), Counter(_holding(Papers.concat([])))
    for papers in tally.papers():
        holding.update(_holding(papers))
        ids.append(papers.id_keys())
    return {"counts": {**tally.counts, **holding}, "rejects": tally.rejects}


def _holding(papers: Papers) -> dict[str, int]:
    marks = {
        "with_title": pc.binary_length(papers.titles),
        "with_abstract": pc.binary_length(papers.abstracts),
        "with_keywords": pc.list_value_length(papers.keywords),
        "with_labels": pc.list_value_length(papers.labels),
        "no_text": ~papers.has_text(),
    }
    return {name: int(np.count_nonzero(np.asarray(mark))) for name, mark in marks.items()}
