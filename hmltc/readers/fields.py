"""Which of a file's columns or keys hold a paper's fields, and their values under the one schema."""

from collections.abc import Iterable, Mapping
from typing import Any

from hmltc.errors import InputError
from hmltc.readers.base import Source, rejected

_NAMES = {
    "id": ("id",),
    "title": ("title",),
    "abstract": ("abstract", "text"),
    "keywords": ("keywords",),
    "labels": ("labels", "categories"),
    "deleted": ("deleted",),
}
_SEPARATORS = {"categories": None}  # arXiv parts its categories with spaces.


def match_fields(names: Iterable[str]) -> dict[str, str]:
    by_spelling = {name.strip().lower(): name for name in names}
    found = {field: [by_spelling[n] for n in known if n in by_spelling] for field, known in _NAMES.items()}
    return {field: matches[0] for field, matches in found.items() if matches}


def require_fields(source: Source, names: list[str]) -> dict[str, str]:
    fields = match_fields(names)
    if not fields.keys() - {"id"}:
        raise InputError(
            f"{source.file} has no title, abstract or labels column. It has: {', '.join(names)}."
        )
    return fields


def to_record(row: Mapping[str, Any], fields: Mapping[str, str], line: int) -> dict[str, Any]:
    try:
        return {"line": line} | {field: _value(field, name, row.get(name)) for field, name in fields.items()}
    except ValueError as error:
        return rejected(line, str(error), ascii(row))


def _value(field: str, name: str, value: Any) -> Any:
    if field == "deleted":
        return str(value).strip().lower() in ("true", "1", "yes")
    if value is None or field not in ("keywords", "labels"):
        return _text(name, value)
    entries = value.split(_SEPARATORS.get(name, ";")) if isinstance(value, str) else value
    if not isinstance(entries, list):
        raise ValueError(f"{name} is not a list")
    return [text.strip() for entry in entries if (text := _text(name, entry)) and text.strip()]


def _text(name: str, value: Any) -> str | None:
    if value is None or isinstance(value, str):
        return value and value.encode().decode()  # Raises on half of a surrogate pair.
    if type(value) is int:
        return str(value)
    raise ValueError(f"{name} is not text")
