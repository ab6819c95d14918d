"""What the tagged and XML formats share: a record is named values, and a table picks a paper's fields."""

import dataclasses
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from itertools import islice
from typing import Any

from hmltc.core.errors import choices_hint
from hmltc.data.metadata import parse_classes
from hmltc.data.paper_fields import LIST_FIELDS, OPTIONAL_FIELDS
from hmltc.data.readers.base import (
    SURVEYED_RECORDS,
    Format,
    Record,
    Sampled,
    Source,
    Survey,
    about_some,
    in_batches,
)
from hmltc.data.readers.kept import first_text, is_own_field


@dataclass(frozen=True)
class Entry:
    """One record as the file has it."""

    line: int
    values: Callable[[str], list[str]]  # under a name, in the file's order
    names: Callable[[], Iterable[str]]
    deleted: bool = False
    notes: tuple[str, ...] = ()  # on what the reader passed over; each continues "some records"
    agency: str = ""  # whose number its id is, where another agency's record may have the same


def split_list(values: Iterable[str], separator: str = ";") -> list[str]:
    """ACM's CCSXML is one value, whatever it holds."""
    return [
        piece.strip()
        for value in values
        for piece in ([value] if "<ccs2012" in value else value.split(separator))
        if piece.strip()
    ]


def _as_written(field: str, name: str, values: list[str]) -> list[str]:
    return values


@dataclass(frozen=True)
class EntryReader:
    """A format whose records are named values. Each tuple of names is in order of preference."""

    entries: Callable[[Source], Iterator[Entry | Record]]  # a `Record` here is a reject
    names: Mapping[str, tuple[str, ...]]  # per field; the first that a record has is used
    shape: Callable[[str, str, list[str]], list[str]] = _as_written  # undoes the format's own syntax
    local_ids: tuple[str, ...] = ()  # the names whose values are unique only within a file or library
    dois: tuple[str, ...] = ()
    others: Mapping[str, tuple[str, ...]] = dataclasses.field(
        default_factory=dict
    )  # per field, for the notes

    def format(self, recognises: Callable[[str], bool]) -> Format:
        return Format(
            recognises,
            lambda part: in_batches(self._records(part.source)),
            fields=lambda source: self._survey(source).fields,
            survey=self._survey,
            lacks=self._lacks,
        )

    def _wanted(self, source: Source) -> dict[str, tuple[str, ...]]:
        """What the user named for one field is no other's by default: labels must never be evidence too."""
        chosen = source.chosen
        labels = {_innermost(chosen.get("labels", ""))}
        named = {name.lower() for name in chosen.values()}
        wanted = dict(self.names)
        for field, names in self.names.items():
            if field in ("keywords", *OPTIONAL_FIELDS):
                wanted[field] = tuple(name for name in names if _innermost(name) not in labels)
            if field in OPTIONAL_FIELDS:
                wanted[field] = tuple(name for name in wanted[field] if name.lower() not in named)
        return wanted | {field: (name,) if name.strip() else () for field, name in chosen.items()}

    def _record(self, entry: Entry, wanted: Mapping[str, tuple[str, ...]]) -> tuple[Record, dict[str, str]]:
        """The record, and for each field the name under which the entry has it."""
        record: Record = {"line": entry.line, "deleted": entry.deleted}
        found = {}
        for field, names in wanted.items():
            for name in names:
                values = [value.strip() for value in entry.values(name) if value.strip()]
                if not values:
                    continue
                shaped = self.shape(field, name, values)
                if shaped or field not in OPTIONAL_FIELDS:
                    found[field] = name
                if field == "classes":  # Each name may hold another scheme, so all of them count.
                    record[field] = record.get(field, []) + parse_classes(shaped, _innermost(name))
                    continue
                record[field] = _value(field, shaped)
                if shaped and record[field] is not None:
                    break
        record["local_id"] = found.get("id", "").lower() in map(str.lower, self.local_ids)
        record["doi"] = " ".join(value for name in self.dois for value in entry.values(name))
        if entry.agency:
            record |= {"local_id": True, "agency": entry.agency}
        if entry.notes:
            record["notes"] = entry.notes
        return record, found

    def _kept(self, entry: Entry, name: str, wanted: str) -> str | None:
        if is_own_field(wanted):
            return None
        return first_text(name, [self.shape("kept", wanted, entry.values(wanted))])

    def _records(self, source: Source) -> Iterator[Record]:
        wanted = self._wanted(source)
        for entry in self.entries(source):
            if not isinstance(entry, Entry):
                yield entry
                continue
            record, _ = self._record(entry, wanted)
            if source.keep:
                record["kept"] = [self._kept(entry, name, given) for name, given in source.keep.items()]
            yield record

    def _lacks(self, source: Source, fields: Collection[str]) -> dict[str, str]:
        """A file without papers lacks them all, with no complaint."""
        unseen = {field: (source.options.fields[field],) for field in fields}
        example = None
        for entry in self.entries(source):
            if isinstance(entry, Entry) and not entry.deleted:
                example = example or entry
                _, found = self._record(entry, unseen)
                unseen = {field: names for field, names in unseen.items() if field not in found}
                if not unseen:
                    break
        if example is None:
            return dict.fromkeys(unseen, "")
        return {
            field: f"{name!r}, which was named for the {field}. {choices_hint(name, set(example.names()))}"
            + "".join(f" Some records {note}" for note in example.notes if field in note)
            for field, (name,) in unseen.items()
        }

    def _survey(self, source: Source) -> Survey:
        wanted = self._wanted(source)
        used: dict[str, dict[str, None]] = {field: {} for field in wanted}
        names: dict[str, None] = {}
        remarks: dict[str, None] = {}
        papers = []
        for entry in islice(self.entries(source), SURVEYED_RECORDS):
            if not isinstance(entry, Entry):
                continue
            record, found = self._record(entry, wanted)
            for field, name in found.items():
                used[field][name] = None
            names |= dict.fromkeys(entry.names())
            remarks |= dict.fromkeys(entry.notes)
            if not entry.deleted:
                papers.append(Sampled(record, entry.values))
        # Class numbers may serve as labels, so the notes still offer them.
        taken = {name.lower() for field, found in used.items() if field != "classes" for name in found}
        names |= dict.fromkeys(name for others in self.others.values() for name in others)
        return Survey(
            papers,
            fields={field: " or ".join(found) for field, found in used.items() if found},
            unused=[name for name in names if name.lower() not in taken],
            alternatives=self.others,
            remarks=about_some(remarks),
        )


@cache
def _innermost(name: str) -> str:
    """The tag or element that a name ends on: `subject` for `dc:subject[lang=en]`."""
    return re.split("[/:]", re.sub(r"\[.*?\]|@.*", "", name))[-1].strip().lower()


def _value(field: str, values: list[str]) -> Any:
    if field in OPTIONAL_FIELDS:
        return OPTIONAL_FIELDS[field](values)
    if field in LIST_FIELDS:
        return values
    if field == "deleted":
        return any(value.lower() in ("true", "1", "yes") for value in values)
    return " ".join(values if field == "abstract" else values[:1])
