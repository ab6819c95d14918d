"""Which of a file's columns or keys hold a paper's fields, and rows as records."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from hmltc.errors import InputError, choices_hint
from hmltc.readers import values
from hmltc.readers.base import FIELDS, LIST_FIELDS, Record, Source, rejected
from hmltc.readers.layouts import PLAIN, WOS_TAGS, Layout, key_of, layout_of

_CONVERTERS: dict[str, values.Converter] = {
    "id": values.code,
    "title": values.prose,
    "abstract": values.prose,
    "deleted": values.flag,
}
_OF_A_TAXONOMY = {
    "parent",
    "parents",
    "parentid",
    "broader",
    "preflabel",
    "notation",
    "topicname",
    "treenumber",
    "subfieldid",
}


@dataclass(frozen=True)
class Column:
    name: str
    read: values.Converter
    inner: tuple[str, ...] = ()  # the keys that lead to a value within an object

    def __str__(self) -> str:
        return ".".join((self.name, *self.inner))

    def value(self, row: Mapping[str, Any]) -> Any:
        value = row.get(self.name)
        for key in self.inner:
            value = value.get(key) if isinstance(value, dict) else None
        try:
            return self.read(value)
        except ValueError as error:
            raise ValueError(f"{self} {error}") from None


@dataclass(frozen=True)
class Rule:
    """A field's columns: all of them joined, or the first that has a value."""

    columns: tuple[Column, ...]
    joined: bool

    def __str__(self) -> str:
        return (" + " if self.joined else " or ").join(map(str, self.columns))

    def value(self, row: Mapping[str, Any]) -> Any:
        found = (column.value(row) for column in self.columns)
        filled = (value for value in found if (value.strip() if isinstance(value, str) else value))
        if not self.joined:
            return next(filled, None)
        parts = list(filled)
        if parts and isinstance(parts[0], list):
            return list(dict.fromkeys(entry for part in parts for entry in part))
        return ": ".join(map(str, parts)) or None


class Binding:
    """A layout, and the user's choices, applied to one set of names."""

    def __init__(self, names: Sequence[str], chosen: Mapping[str, str]) -> None:
        self.names, self._chosen = names, chosen
        self._by_key: dict[str, list[str]] = {}
        for name in names:
            self._by_key.setdefault(key_of(name), []).append(name)
        self.layout: Layout = layout_of(self._by_key)
        self.rules = {field: rule for field in FIELDS if (rule := self._rule(field)).columns}
        self._getters: list[tuple[str, Callable[[Mapping[str, Any]], Any]]] = [
            (field, rule.columns[0].value if len(rule.columns) == 1 else rule.value)
            for field, rule in self.rules.items()
        ]

    def _rule(self, field: str) -> Rule:
        if field in self._chosen:
            return self._chosen_rule(field, self._chosen[field])
        if field in self._by_key and self._was_added(field):
            return Rule(self._columns(field, field), joined=False)
        keys = self.layout.fields.get(field, "")
        found = self._present(field, keys.replace("+", " ").split())
        used = found[:1] if self.layout is PLAIN else found
        if not found and self.layout is not PLAIN and field in ("abstract", *LIST_FIELDS):
            plain = [key for key in PLAIN.fields[field].split() if key not in self.layout.fields.values()]
            used = self._present(field, plain)[:1]
        translated = field in LIST_FIELDS and any(len(columns) > 1 for columns in used)
        return Rule(sum(used, ()), joined="+" in keys or translated)

    def _present(self, field: str, keys: Sequence[str]) -> list[tuple[Column, ...]]:
        """For each of these keys that the file has, its columns: one, or one per language."""
        return [columns for key in keys if (columns := self._columns(field, key))]

    def _was_added(self, field: str) -> bool:
        """Whether a column with a field's own name is one that someone added to an export."""
        if field == "id":  # Web of Science's ID holds keywords.
            return self.layout is not WOS_TAGS and "id" not in self.layout.fields["id"].split()
        return field in ("labels", "deleted")

    def _chosen_rule(self, field: str, wanted: str) -> Rule:
        if not wanted.strip():
            return Rule((), joined=False)
        if columns := self._columns(field, wanted):
            return Rule(columns, joined=field in LIST_FIELDS)
        parts = [self._columns(field, name.strip()) for name in wanted.split("+")]
        return Rule(sum(parts, ()) if all(parts) and field != "deleted" else (), joined=True)

    def _columns(self, field: str, wanted: str) -> tuple[Column, ...]:
        names = self._by_key.get(key_of(wanted), [])
        if wanted in names and (field == "id" or wanted.endswith("]")):
            names = [wanted]
        if names:
            return tuple(Column(name, self._converter(field, key_of(name))) for name in names)
        outer, *inner = wanted.split(".")
        if inner and outer in self.names:
            return (Column(outer, self._converter(field, key_of(wanted)), tuple(inner)),)
        return ()

    def _converter(self, field: str, key: str) -> values.Converter:
        if key in self.layout.converters and key in self.layout.fields.get(field, "").split():
            return self.layout.converters[key]
        if field == "abstract" and key == "abstractinvertedindex":
            return values.uninverted
        if field not in LIST_FIELDS:
            return _CONVERTERS[field]
        usual = values.categories if key == "categories" else values.label_list
        split = self.layout.split if "." in key else None
        return partial(values.entries, field, split or usual)

    def described(self) -> dict[str, str]:
        return {field: str(rule) for field, rule in self.rules.items()}

    def record(self, row: Mapping[str, Any], line: int) -> Record:
        try:
            record = {field: get(row) for field, get in self._getters}
        except ValueError as error:
            names = (rule.columns[0].name for rule in self.rules.values())
            return rejected(line, str(error), ascii({name: row.get(name) for name in names}))
        record["line"] = line
        return record

    def problem(self) -> str | None:
        """Why these are not the names of a file of papers."""
        for field, wanted in self._chosen.items():
            if wanted.strip() and field not in self.rules:
                return f"has no {wanted!r} to take as {field}. {choices_hint(wanted, self.names)}"
        if self._is_taxonomy():
            return "is a taxonomy, not a file of papers. If it does hold papers, add --field title=NAME."
        if not self.rules.keys() - {"id"}:
            listed = ", ".join(name[:40] for name in self.names[:30])
            return (
                f"has no title, abstract or labels. It has: {listed}. "
                "Name them with --field FIELD=COLUMN or, if it is a taxonomy, give it as --taxonomy."
            )
        return None

    def _is_taxonomy(self) -> bool:
        keys = self._by_key.keys()
        if self._chosen or self.layout is not PLAIN or keys & {"abstract", "labels"}:
            return False
        return bool(keys & _OF_A_TAXONOMY) or keys == {"code", "text", "description"}


def bind(source: Source, names: Sequence[str]) -> Binding:
    """The binding for a table's headings, or the reason why there is none."""
    binding = Binding(names, source.options.fields)
    if problem := binding.problem():
        raise InputError(f"{source.file} {problem}")
    for column in (column for rule in binding.rules.values() for column in rule.columns):
        if names.count(column.name) > 1:
            raise InputError(f"{source.file} has two columns named {column.name!r}. Rename one.")
    return binding
