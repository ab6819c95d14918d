"""Reading back what nights of `classify` left."""

import io
import json
from contextlib import nullcontext
from unittest.mock import patch

import hmltc
from hmltc.index.index_versions import Version
from hmltc.index.runner import InProcessRunner
from hmltc.index.stored_rows import read_rows

_COLUMNS = ["id", "status", "topics", "ranking", "model"]


def without_spark():
    """Every stage of `classify` then runs in this process, as those of a small delta do."""
    return patch(
        "hmltc.engines.spark.runner.runners", lambda name: nullcontext(lambda is_small: InProcessRunner())
    )


def rows_of(index):
    rows = [row for batch in Version.current(index).batches("rows", _COLUMNS) for row in batch.to_pylist()]
    assert len({row["id"] for row in rows}) == len(rows)
    return {row["id"]: row for row in rows}


def predicted(model, papers):
    return {row["id"]: row for row in hmltc.load(model).predict(papers).select(_COLUMNS).to_pylist()}


def exported(index, **options):
    sink = io.BytesIO()
    hmltc.export(index, to="jsonl", out=sink, **options)
    return [json.loads(line) for line in sink.getvalue().splitlines()]


def ris(key, title, doi=None, abstract=None, year=None):
    """A record as EndNote exports it, with its number in the library for an id."""
    tags = {"TY": "JOUR", "TI": title, "AB": abstract, "PY": year, "DO": doi, "ID": key}
    return "".join(f"{tag}  - {value}\n" for tag, value in tags.items() if value) + "ER  - \n\n"


def directs(index, corrected_only=False):
    """Each paper's direct topics."""
    batches = read_rows(Version.current(index), ["id", "direct", "corrected"])
    rows = (row for batch in batches for row in batch.to_pylist())
    return {row["id"]: row["direct"] for row in rows if row["corrected"] or not corrected_only}
