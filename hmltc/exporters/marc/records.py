"""The library's own records, as `--into` reads them, and the ids that each may have in an index."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import pyarrow as pa
from pymarc import Field, Record, Subfield

from hmltc.core.errors import InputError
from hmltc.core.storage import Location
from hmltc.data.files.marc import (
    DamagedRecord,
    decode_iso2709,
    from_marcxml,
    holds_marc,
    is_binary_marc,
    iso2709_records,
)
from hmltc.data.files.marc_codes import ID_FIELDS, MarcKey, is_koha_number, marc_key
from hmltc.data.files.source import head_bytes
from hmltc.data.files.text import head_text
from hmltc.data.files.xml import Element, first_names, read_elements
from hmltc.data.ids import comparable_ids
from hmltc.exporters.marc.marc8 import MARC8
from hmltc.exporters.marc.writing import SourceRecord, iso2709_fields
from hmltc.index.index_versions import Version

OAI_HEADER = "header"  # the readers' name for the identifier in an OAI-PMH header

_NOT_BIBLIOGRAPHIC = (
    "quvwxyz"  # leader/06: holdings, authority and other records, whose 001 may be a paper's too
)
_MARC_FIELD = re.compile(r"\d{3}(\$?[a-z0-9]+)?")


@dataclass(frozen=True)
class FoundRecord:
    """It is parsed on first use, since on most nights few of a catalogue's records are wanted."""

    place: str  # its file, and its line or number
    original: bytes | Element | None  # None for an OAI-PMH tombstone
    oai_identifier: str | None = None
    other_encoding: str | None = None  # for binary MARC that is neither Unicode nor MARC-8

    @cached_property
    def content(self) -> SourceRecord | DamagedRecord | None:
        data = self.original
        if data is None:
            return None
        if not isinstance(data, bytes):
            is_marc = holds_marc(data)
            return (
                SourceRecord(from_marcxml(data), data)
                if is_marc
                else DamagedRecord("it has no MARC field", "")
            )
        # Many systems write UTF-8 and leave the leader's flag blank. No other encoding's accents are valid UTF-8.
        is_utf8 = data[9:10] == b"a" if data.isascii() else data.decode(errors="ignore").encode() == data
        record = decode_iso2709(data, None if is_utf8 else self.other_encoding)
        encoding = "utf-8" if is_utf8 else self.other_encoding or MARC8
        return record if isinstance(record, DamagedRecord) else SourceRecord(record, data, encoding)

    def key(self, name: str | None) -> MarcKey:
        """As `marc_key` gives it, from only the fields that may hold it. A record that is no paper has none."""
        tags = {"003", *(each[:3] for each in ([name] if name else ID_FIELDS))}
        record = None
        if isinstance(self.original, bytes):
            with suppress(ValueError):  # It is damaged, or its key is not ASCII.
                record = _binary_excerpt(self.original, tags)
        elif self.original is not None:
            record = _xml_excerpt(self.original, tags)
        record = self.bibliographic if record is None else record
        if record is None or record.leader[6] in _NOT_BIBLIOGRAPHIC:
            return MarcKey("")
        return marc_key(record, name)

    @property
    def is_deleted(self) -> bool:
        content = self.content
        return content is None or (isinstance(content, SourceRecord) and content.record.leader[5] == "d")

    @property
    def koha_number(self) -> str:
        """Empty for another system's record. Koha lets two of its records have one control number."""
        record = self.bibliographic
        is_kohas = record is not None and is_koha_number(record.get_fields("999"))
        return self.key("999$c").id if is_kohas else ""

    @property
    def bibliographic(self) -> Record | None:
        if isinstance(self.content, SourceRecord) and self.content.record.leader[6] not in _NOT_BIBLIOGRAPHIC:
            return self.content.record
        return None


def read_records(files: Sequence[Location], encoding: str | None) -> Iterator[FoundRecord]:
    """`encoding` is for binary records that are neither Unicode nor MARC-8."""
    for file in files:
        if not file.is_folder() and is_binary_marc(head_bytes(file).decode("latin-1")):
            for number, data in enumerate(iso2709_records(file), start=1):
                yield FoundRecord(f"{file}, record {number}", data, other_encoding=encoding)
        elif not file.is_folder() and first_names(head_text(file)):
            yield from _xml_records(file)
        else:
            raise InputError(
                f"{file} is not MARC. --into takes the library's records, as MARCXML, binary MARC or a harvest."
            )


def _xml_records(file: Location) -> Iterator[FoundRecord]:
    for line, element in read_elements(file, lambda path: path[-1] == "record"):
        identifier = element.findtext("header/identifier", "").strip() or None
        is_tombstone = element.find("header[@status='deleted']") is not None
        # OAI-PMH and SRU wrap the MARC record in one of their own.
        first_part = next(element.iter("leader", "controlfield", "datafield"), None)
        marc = element if first_part is None else first_part.getparent()
        yield FoundRecord(f"{file}, line {line}", None if is_tombstone else marc, identifier)


def _binary_excerpt(data: bytes, tags: set[str]) -> Record:
    fields = []
    for tag, content in iso2709_fields(data, tags):
        first, *subfields = content.decode("ascii").split("\x1f")
        fields.append(Field(tag, data=first, subfields=[Subfield(part[:1], part[1:]) for part in subfields]))
    return Record(fields=fields, leader=data[:24].decode("ascii"))


def _xml_excerpt(record: Element, tags: set[str]) -> Record:
    fields = []
    for part in record:
        if (tag := part.get("tag")) in tags:
            subfields = [Subfield(subfield.get("code", ""), subfield.text or "") for subfield in part]
            fields.append(Field(tag, data=part.text, subfields=subfields))
    return Record(fields=fields, leader=record.findtext("leader", "").ljust(24))


class IdField(NamedTuple):
    """Where a record has the id of its paper in one index."""

    name: str | None  # such as 999$c or `OAI_HEADER`; None for the readers' usual choice

    @classmethod
    def of(cls, version: Version, match_on: str | None) -> "IdField":
        """The field that the index's ids were read from, unless the user names another."""
        given = match_on or version.manifest["settings"].get("fields", {}).get("id") or ""
        if _MARC_FIELD.fullmatch(given):
            return cls(given)
        is_harvested = set(version.manifest["id_fields"].values()) == {OAI_HEADER}
        return cls(OAI_HEADER if is_harvested or given.startswith(OAI_HEADER) else None)

    def keys(self, found: FoundRecord) -> list[MarcKey]:
        """The surest first."""
        keys = []
        if found.oai_identifier and self.name in (None, OAI_HEADER):
            keys.append(MarcKey(found.oai_identifier))
        if self.name != OAI_HEADER:
            keys.append(found.key(self.name))
        return [MarcKey(_comparable(key.id), key.agency) for key in keys if key.id]

    def __str__(self) -> str:
        return "the identifier in an OAI-PMH header" if self.name == OAI_HEADER else self.name or "001"


def _comparable(id_: str) -> str:
    """Few ids have a second spelling, and a call to Arrow for each record would cost as much as parsing it."""
    return id_ if id_.isascii() and "10." not in id_ else comparable_ids(pa.array([id_]))[0].as_py()
