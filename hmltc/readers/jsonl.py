"""JSON Lines, and JSON documents: one paper, an array of papers, or an API's envelope around them."""

import json
import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import islice
from typing import Any

import pyarrow as pa

from hmltc.errors import InputError
from hmltc.files.json import DECODER, TOO_DEEP, stream_json, too_deep
from hmltc.readers.base import Format, Part, Record, Source, in_batches, rejected, whole
from hmltc.readers.fields import Binding
from hmltc.readers.lines import count_lines, lines_of, split_lines
from hmltc.readers.strangers import what_else

_ENVELOPES = (
    "results",
    "message",
    "items",
    "data",
    "documents",
    "papers",
    "records",
    "works",
    "response",
    "docs",
)
_OPENS_ENVELOPE = re.compile(rf'"({"|".join(_ENVELOPES)})"\s*:\s*\[\s*\{{')
_OBJECTS_SEARCHED = 1000
_NO_PAPER = "not an object with a paper's fields"

BindingOf = Callable[[tuple[str, ...]], Binding]
Found = tuple[int, Any, Binding | None]  # a line, the value on it, and its binding if it is an object


class _Broken(ValueError):
    """A line that is not JSON: the reason, and the line."""


def _line_values(part: Part) -> Iterator[tuple[int, Any]]:
    for number, line in enumerate(lines_of(part), 1):
        if not line or line.isspace():
            continue
        if too_deep(line):
            raise InputError(f"{part.source.file}, line {number}: {TOO_DEEP}.")
        try:
            yield number, DECODER.decode(line)
        except json.JSONDecodeError as error:
            yield number, _Broken(f"not valid JSON: {error.msg.removesuffix(' at')}", line)


def _found(part: Part) -> Iterator[Found]:
    source = part.source
    binding_of = lru_cache(maxsize=256)(lambda names: Binding(names, source.options.fields))
    is_lines = source.format == "jsonl"
    for line, value in (
        _line_values(part) if is_lines else stream_json(source.file, source.options.encoding, _ENVELOPES)
    ):
        yield from _unwrapped(line, value, binding_of)


def _unwrapped(line: int, value: Any, binding_of: BindingOf) -> Iterator[Found]:
    if isinstance(value, dict):
        binding = binding_of(tuple(value))
        inner = _enclosed(value, binding, binding_of)
        if inner is None:
            yield line, value, binding
        else:
            yield from _unwrapped(line, inner, binding_of)
    elif isinstance(value, list) and (not value or any(isinstance(entry, dict) for entry in value)):
        for entry in value:
            yield from _unwrapped(line, entry, binding_of)
    else:
        yield line, value, None


def _enclosed(value: dict[str, Any], binding: Binding, binding_of: BindingOf) -> Any:
    """What an envelope holds, or None for a paper. An envelope may have an id and a title of its own."""
    if binding.rules.keys() - {"id", "title"}:
        return None
    inner = next((value[key] for key in _ENVELOPES if isinstance(value.get(key), dict | list)), None)
    if not binding.rules:
        return inner
    first = inner[0] if isinstance(inner, list) and inner else None
    return inner if isinstance(first, dict) and binding_of(tuple(first)).rules.keys() - {"id"} else None


def _records(part: Part) -> Iterator[Record]:
    if not part.start:
        _check(part.source)
    for line, value, binding in _found(part):
        if binding and binding.rules:
            yield binding.record(value, line)
        elif isinstance(value, _Broken):
            yield rejected(line, *value.args)
        else:
            yield rejected(line, _NO_PAPER, json.dumps(value))


def _bindings(source: Source) -> Iterator[Binding]:
    found = islice(_found(Part(source)), _OBJECTS_SEARCHED)
    return (binding for _, _, binding in found if binding)


def _check(source: Source) -> None:
    """Refuse a file whose first objects, taken together, do not have a paper's keys."""
    names: dict[str, None] = {}
    for binding in _bindings(source):
        if not binding.problem():
            return
        names |= dict.fromkeys(binding.names)
    together = Binding(list(names), source.options.fields)
    if len(names) > ("id" in together.rules) and (problem := together.problem()):
        raise InputError(f"{source.file} {problem}")


def _fields(source: Source) -> dict[str, str]:
    fields: dict[str, str] = {}
    for binding in dict.fromkeys(_bindings(source)):
        fields |= {field: name for field, name in binding.described().items() if field not in fields}
    return fields


def _layout(source: Source) -> str:
    return next((binding.layout.name for binding in _bindings(source) if binding.rules), "")


def _is_json(head: str) -> bool:
    return bool(re.match(r"\s*+(\{|\[\s*+([{\]]|null\b|$))", head)) and not what_else(head)


def _is_lines(head: str) -> bool:
    """Each line opens an object. Of two, one may be cut short, and the head may end within the last."""
    lines = [line.strip() for line in head.split("\n", 200)[:200] if line.strip()][:20]
    if not (_is_json(head) and lines[0].startswith("{")) or lines[0] == "{":
        return False
    if len(lines) == 1:
        return not _OPENS_ENVELOPE.search(lines[0])
    closed = [line.count("{") == line.count("}") and line.endswith("}") for line in lines]
    return closed[0] or (lines[1].startswith("{") and closed[1] and not lines[0].endswith(("[", ",")))


def _read(part: Part) -> Iterator[pa.RecordBatch]:
    return in_batches(_records(part))


JSONL = Format(_is_lines, _read, split_lines, count_lines, _fields, _layout)
JSON = Format(_is_json, _read, whole, fields=_fields, layout=_layout)
