"""Two nights of a small index, and its exports as Python values."""

import csv
import io
import json
import uuid

import hmltc

FIRST = {"007": {"cs/ai": 0.75, "cs": 1}, "b": {"logic": 0.6}, "c": {"math": 0.9}, "d": {}}
SECOND = {"007": FIRST["007"], "b": {}, "d": {}, "e": {"math": 0.5}}


def item(number):
    """An id that DSpace can match."""
    return str(uuid.UUID(int=number))


def text(index, to, **options):
    sink = io.BytesIO()
    hmltc.export(index, to=to, out=sink, **options)
    return sink.getvalue().decode()


def lines(index, **options):
    return {row["id"]: row for row in map(json.loads, text(index, "jsonl", **options).splitlines())}


def table(content):
    return list(csv.reader(io.StringIO(content, newline="")))
