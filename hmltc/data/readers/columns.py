"""Taking a field's value from a row of a table, or from a JSON object."""

import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any

from hmltc.data.readers.values import Converter

Row = Mapping[str, Any]

_LANGUAGE = re.compile(r"\[([\w-]+)\]\s*$")  # DSpace's dc.title[en_US]
_MAX_DEPTH = 4
_MAX_KEYS = 100  # An object with more is data, such as an inverted index, and its keys are no names.


@dataclass(frozen=True)
class Column:
    name: str
    read: Converter
    inner: tuple[str, ...] = ()  # the keys that lead to a value within an object, or a list of objects

    def __str__(self) -> str:
        return ".".join((self.name, *self.inner))

    @property
    def language(self) -> str:
        found = _LANGUAGE.search(self.name)
        return found[1] if found else ""

    def value(self, row: Row) -> Any:
        value = row.get(self.name)
        if self.inner:
            value = _under(value, self.inner)
        try:
            return self.read(value)
        except ValueError as error:
            raise ValueError(f"{self} {error}") from None


def as_found(value: Any) -> Any:
    return value


def _under(value: Any, path: tuple[str, ...]) -> Any:
    if not path:
        return value
    if isinstance(value, dict):
        for length in range(1, len(path) + 1):  # A key may hold dots itself, as DSpace's dc.title does.
            key = ".".join(path[:length])
            if key in value and (found := _under(value[key], path[length:])) is not None:
                return found
        return None
    if not isinstance(value, list):
        return None
    entries = []
    for entry in value:
        inner = _under(entry, path)
        entries += inner if isinstance(inner, list) else [inner]
    return entries


@dataclass(frozen=True)
class Rule:
    """A field's columns: all of them joined, or the first that has a value."""

    columns: tuple[Column, ...]
    joined: bool

    def __str__(self) -> str:
        return (" + " if self.joined else " or ").join(map(str, self.columns))

    def getter(self, field: str) -> Callable[[Row], Any]:
        """The quickest function that gives the field's value."""
        if field in ("title", "abstract") and not self.joined and any(c.language for c in self.columns):
            return self._translations
        return self.columns[0].value if len(self.columns) == 1 else self.value

    def value(self, row: Row) -> Any:
        if self.joined:
            return self._joined(row)
        for column in self.columns:
            value = column.value(row)
            if _is_filled(value):
                return value
        return None

    def source_of(self, row: Row) -> str:
        """The name under which this row has its value."""
        if self.joined:
            return str(self)
        return next((str(column) for column in self.columns if _is_filled(column.value(row))), "")

    def _joined(self, row: Row) -> Any:
        parts = [value for column in self.columns if _is_filled(value := column.value(row))]
        if len(parts) == 1 and isinstance(parts[0], dict):
            return parts[0]
        if parts and isinstance(parts[0], list):
            return list(dict.fromkeys(entry for part in parts for entry in part))
        return (
            ": ".join(next(iter(part.values())) if isinstance(part, dict) else part for part in parts) or None
        )

    def _translations(self, row: Row) -> dict[str, str]:
        found: dict[str, str] = {}
        for column in self.columns:
            value = column.value(row)
            if isinstance(value, dict):
                found = found or value
            elif _is_filled(value):
                found.setdefault(column.language, value)
        return found


def _is_filled(value: Any) -> bool:
    return bool(value.strip() if isinstance(value, str) else value)


def flattened(row: Row, without: Collection[str] = ()) -> dict[str, list[str]]:
    """The row's texts under their dotted names, as `--field` takes them."""
    found: dict[str, list[str]] = {}

    def add(name: str, value: Any, depth: int) -> None:
        if name in without or depth > 2 * _MAX_DEPTH:
            return
        if isinstance(value, dict) and len(value) <= _MAX_KEYS and name.count(".") < _MAX_DEPTH:
            for key, inner in value.items():
                add(f"{name}.{key}", inner, depth + 1)
        elif isinstance(value, list):
            for entry in value[:20]:
                add(name, entry, depth + 1)
        elif type(value) is int or (isinstance(value, str) and value.strip()):
            found.setdefault(name, []).append(str(value).strip())

    for name, value in row.items():
        if name:
            add(name, value, 0)
    return found
