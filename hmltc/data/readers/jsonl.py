"""JSON Lines, and JSON documents: one paper, an array of papers, or an API's envelope around them."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from itertools import chain, islice, pairwise
from typing import Any

import ijson
import pyarrow as pa

from hmltc.core.errors import InputError
from hmltc.data.files.json import DECODER, TOO_DEEP, stream_json, too_deep
from hmltc.data.files.text import ends_with_line_end
from hmltc.data.files.wrong_kinds import wrong_kind
from hmltc.data.readers.base import (
    SURVEYED_RECORDS,
    Format,
    Part,
    Record,
    Source,
    Survey,
    count_lines,
    in_batches,
    lines_of,
    rejected,
    split_lines,
    whole,
)
from hmltc.data.readers.columns import flattened
from hmltc.data.readers.fields import Binding, WrongColumnsError, survey
from hmltc.data.readers.json_shapes import other_shape
from hmltc.data.readers.layouts import ITEM_TYPES
from hmltc.data.readers.lookalikes import named_like, valued_like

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
    "hits",
    "entries",
    "articles",
    "publications",
)
_OPENS_ENVELOPE = re.compile(rf'"({"|".join(_ENVELOPES)})"\s*:\s*\[\s*\{{')
_CITED = re.compile(
    r"(?i)ref|cit|relat|bib|section|version|translation|similar"
)  # lists that belong to one paper
_OPENS_ARRAY = re.compile(r"\s*+\[\s*+([{\]]|null\b|$)")
_WHOLE_OBJECT = re.compile(r"\s*\{.*\}")
_MAX_ENVELOPE_DEPTH = 3
_OBJECTS_SEARCHED = 1000
_END: Any = object()  # stands after a part's last value
_TEXT_AND_ID = frozenset(("id", "title", "abstract"))
_NO_PAPER = "not an object with a paper's fields"

BindingOf = Callable[[dict[str, Any]], Binding]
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


def _binder(source: Source) -> BindingOf:
    """Objects with the same keys share a binding, which is slow to make."""

    @lru_cache(maxsize=256)
    def bound(names: tuple[str, ...], item_type: str | None) -> Binding:
        return Binding(names, source.chosen, item_type, source.keep)

    def binding_of(value: dict[str, Any]) -> Binding:
        item_type = value.get("type")
        return bound(tuple(value), item_type if type(item_type) is str and item_type in ITEM_TYPES else None)

    return binding_of


def _found(part: Part) -> Iterator[Found]:
    source = part.source
    binding_of = _binder(source)
    if source.format == "jsonl":
        values = _line_values(part)
    else:
        values = stream_json(source.file, source.options.encoding, _ENVELOPES)
    for line, value in values:
        yield from _unwrapped(line, value, binding_of)


def _unwrapped(line: int, value: Any, binding_of: BindingOf) -> Iterator[Found]:
    if isinstance(value, dict):
        binding = binding_of(value)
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
    own_fields = binding.main_fields
    if isinstance(value.get("body"), dict):  # that of an HTTP response, and no full text
        own_fields = own_fields - {"body"}
    if own_fields - {"id", "title"}:
        return None
    inner = next((value[key] for key in _ENVELOPES if isinstance(value.get(key), dict | list)), None)
    if inner is not None and (not own_fields or _first_fields(inner, binding_of) - {"id"}):
        return inner
    # Under any other key, it takes more to tell a list of papers from one of authors or files.
    needed = {"title", "abstract"} if own_fields else {"title"}
    return _list_of_papers(value, needed, binding_of, _MAX_ENVELOPE_DEPTH)


def _first_fields(entries: Any, binding_of: BindingOf) -> set[str]:
    if isinstance(entries, list) and entries and isinstance(entries[0], dict):
        return binding_of(entries[0]).main_fields
    return set()


def _list_of_papers(value: dict[str, Any], needed: set[str], binding_of: BindingOf, depth: int) -> Any:
    """The one list in this object whose entries have the needed fields. With two, either would be half."""
    lists = []
    for key, inner in value.items():
        if not isinstance(inner, dict | list) or _CITED.search(key):
            continue
        if needed <= _first_fields(inner, binding_of):
            lists.append(inner)
        elif isinstance(inner, dict) and depth > 1:
            lists += filter(None, [_list_of_papers(inner, needed, binding_of, depth - 1)])
    return lists[0] if len(lists) == 1 else None


def _records(part: Part) -> Iterator[Record]:
    source = part.source
    if not part.start:
        _check(source)
    usual = lru_cache(lambda: next(_bindings(source), None))
    first_keys = lru_cache(lambda: _first_keys(source))
    for (line, value, binding), following in pairwise(chain(_found(part), [(0, _END, None)])):
        if binding and binding.main_fields:
            record = binding.record(value, line)
            if binding.unused and not binding.main_fields >= _TEXT_AND_ID:
                record["notes"] = [*record.get("notes", ()), *_renamed_keys(binding, value, *first_keys())]
            yield record
        elif isinstance(value, _Broken):
            # Where the file was cut, the broken line stands for all that came after it too.
            is_cut = following[1] is _END and not ends_with_line_end(source.file, source.options.encoding)
            yield _broken_record(line, value, None if is_cut else usual())
        else:
            yield rejected(line, _NO_PAPER, json.dumps(value))


def _first_keys(source: Source) -> tuple[set[str], set[str]]:
    """The fields and the keys of the records that the notes on a file rest on."""
    bindings = set(islice(_bindings(source), SURVEYED_RECORDS))
    fields = {field for binding in bindings for field in binding.main_fields}
    return fields, {name for binding in bindings for name in binding.names}


def _renamed_keys(binding: Binding, value: dict[str, Any], fields: set[str], keys: set[str]) -> Iterator[str]:
    """A note on each new key that stands where the file's first records have their id, title or abstract."""
    for field in sorted(fields & _TEXT_AND_ID - binding.main_fields):
        for key in binding.unused:
            if key in keys or not isinstance(text := value[key], str) or not text.strip():
                continue
            if named_like(field, key) or (field != "id" and valued_like(field, [text], 1)):
                yield f"have no {field} where the first ones do, but have {key!r}. Give that key one name throughout."


def _broken_record(line: int, broken: _Broken, usual: Binding | None) -> Record:
    """Its id is certain if it stands before the damage, under the file's usual key, in the only object."""
    problem, text = broken.args
    if usual is None or "id" not in usual.rules:
        return rejected(line, problem, text)
    key = usual.rules["id"].columns[0].name
    before = {}
    if text.count(json.dumps(key)) == 1 and len(re.findall(r'\{\s*"', text)) == 1:
        with suppress(ijson.JSONError, ValueError, ArithmeticError):
            events = ijson.parse(text.encode(), buf_size=64)
            for prefix, event, value in events:
                if prefix == key and event in ("string", "number"):
                    # A number that is cut short would pass for a smaller one, so an event must follow it.
                    if event == "string" or next(events, None):
                        before[key] = str(value)
                    break
    return usual.reject(before, line, problem, text)


def _bindings(source: Source) -> Iterator[Binding]:
    found = islice(_found(Part(source)), _OBJECTS_SEARCHED)
    return (binding for _, _, binding in found if binding)


def _check(source: Source) -> None:
    """Refuse a file whose first objects, taken together, do not have a paper's keys."""
    names: dict[str, None] = {}
    nested: dict[str, None] = {}
    found = _found(Part(source))
    first = list(islice(found, 2))
    if len(first) == 1 and isinstance(document := first[0][1], dict):
        shape = other_shape(document, _binder(source))
        if shape:
            raise InputError(f"{source.file} is {shape}")
    for _, value, binding in islice(chain(first, found), _OBJECTS_SEARCHED):
        if binding is None:
            continue
        if not binding.problem():
            return
        names |= dict.fromkeys(binding.names)
        nested |= dict.fromkeys(flattened(value))
    together = Binding(list(names), source.options.fields)
    if len(names) > ("id" in together.rules) and (problem := together.problem(list(names | nested))):
        raise WrongColumnsError(f"{source.file} {problem}", together.names)


def _survey(source: Source) -> Survey:
    found = islice(_found(Part(source)), SURVEYED_RECORDS)
    objects = [(binding, value) for _, value, binding in found if binding]
    surveyed = survey(objects, _fields(source))
    if len(objects) != 1:
        return surveyed
    binding_of = _binder(source)
    binding, value = objects[0]
    used = {column.name for rule in binding.rules.values() for column in rule.columns}
    remarks = [
        f"read as one paper. If the objects under {key!r} are the papers, rename that key to 'items'."
        for key, inner in value.items()
        if key not in used and not _CITED.search(key) and "title" in _first_fields(inner, binding_of)
    ]
    return replace(surveyed, remarks=remarks)


def _fields(source: Source) -> dict[str, str]:
    fields: dict[str, str] = {}
    for binding in dict.fromkeys(_bindings(source)):
        fields |= {field: name for field, name in binding.described().items() if field not in fields}
    return fields


def _layout(source: Source) -> str:
    return next((binding.layout.name for binding in _bindings(source) if binding.main_fields), "")


def _is_json(head: str) -> bool:
    return (head.lstrip().startswith("{") or bool(_OPENS_ARRAY.match(head))) and not wrong_kind(
        head, "papers"
    )


def _is_lines(head: str) -> bool:
    """Each line is an object. Any of them may be cut, and the head may end within the last."""
    lines = [line.rstrip() for line in head.split("\n", 200)[:200] if line.strip()][:20]
    first = lines[0].lstrip()
    if (
        first == "{"
        or _OPENS_ARRAY.match(first)
        or any(line.strip() == "," for line in lines)
        or wrong_kind(head, "papers")
    ):
        return False
    if len(lines) == 1:
        return first.startswith("{") and not _OPENS_ENVELOPE.search(first)
    are_whole = [bool(_WHOLE_OBJECT.fullmatch(line)) and line.count("{") == line.count("}") for line in lines]
    if first.startswith("{") and not first.endswith(("[", ",")):
        return any(are_whole[:2]) or any(
            is_whole and line[0] == "{" for line, is_whole in zip(lines, are_whole, strict=True)
        )
    return sum(are_whole) >= max(2, len(lines) / 2) and not any(line.endswith("},") for line in lines[1:])


def _read(part: Part) -> Iterator[pa.RecordBatch]:
    return in_batches(_records(part))


JSONL = Format(_is_lines, _read, split_lines, count_lines, _fields, _layout, _survey)
JSON = Format(_is_json, _read, whole, fields=_fields, layout=_layout, survey=_survey)
