"""Records as MARCXML or ISO 2709. A field that stays in its form is copied, and never parsed and written again."""

import re
from collections.abc import Callable, Container, Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass
from functools import lru_cache
from xml.sax.saxutils import escape, quoteattr

from lxml import etree
from pymarc import Field, Record

from hmltc.data.files.xml import Element
from hmltc.exporters.marc.marc8 import MARC8, decode_marc8, encode_marc8

XML_HEAD = (
    '<?xml version="1.0" encoding="UTF-8"?>\n'
    "<!-- Exported by hmltc -->\n"
    '<collection xmlns="http://www.loc.gov/MARC21/slim">\n'
)
XML_TAIL = "</collection>\n"

_SUBFIELD = "\x1f"
_END_OF_FIELD = b"\x1e"
_END_OF_RECORD = b"\x1d"
_LEADER_BYTES = 24
_ENTRY_BYTES = 12
_MOST_RECORD_BYTES = 99_999
_MOST_FIELD_BYTES = 9_999
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1e\ufffe\uffff]")
_USE_XML = "--to marcxml has no such limit"
_USE_BINARY = "--to marc keeps its bytes"


class UnwritableRecord(Exception):
    """The record cannot be written in this form without loss. The message says why."""


@dataclass(frozen=True)
class SourceRecord:
    """A record, with what it was read from. `record` has a field for each of the original's, in the same order."""

    record: Record
    original: bytes | Element | None = None
    encoding: str = "utf-8"  # of an original in ISO 2709


RecordWriter = Callable[[SourceRecord, Sequence[Field]], bytes]
"""Writes a record with these fields, which are its own objects or new ones."""


def as_marcxml(source: SourceRecord, fields: Sequence[Field]) -> bytes:
    attributes = ""
    own: list[str] = []
    if isinstance(source.original, bytes):
        stored = iso2709_fields(source.original)
        own = [_xml_field(tag, _decoded(data, source.encoding)) for tag, data in stored]
    elif source.original is not None:
        plain = ((name, value) for name, value in source.original.attrib.items() if name in ("type", "id"))
        attributes = "".join(f" {name}={quoteattr(value)}" for name, value in plain)
        element = deepcopy(source.original)  # Only a copy can shed the namespaces of what it was wrapped in.
        element.attrib.clear()
        etree.cleanup_namespaces(element)
        own = [etree.tostring(part, encoding="unicode", with_tail=False) for part in _xml_parts(element)]
    by_identity = dict(zip(map(id, source.record.fields), own, strict=False))
    lines = [by_identity.get(id(field)) or _xml_field(field.tag, _field_text(field)) for field in fields]
    leader = _leader(source)
    if isinstance(source.original, bytes) and not all(map(str.isascii, lines)):
        leader = _as_unicode(leader)
    body = "".join(f"  {line}\n" for line in (f"<leader>{escape(leader)}</leader>", *lines))
    return f"<record{attributes}>\n{body}</record>\n".encode()


def as_iso2709(source: SourceRecord, fields: Sequence[Field]) -> bytes:
    own: list[bytes] = []
    if isinstance(source.original, bytes):
        if fields is source.record.fields:
            return source.original
        own = [data for _, data in iso2709_fields(source.original)]
    elif source.original is not None:
        own = [_element_text(part).encode() for part in _xml_parts(source.original)]
    by_identity = dict(zip(map(id, source.record.fields), own, strict=False))
    contents = [
        by_identity[id(field)] if id(field) in by_identity else _encoded(_field_text(field), source.encoding)
        for field in fields
    ]
    leader = _leader(source)
    if not isinstance(source.original, bytes):
        # MARCXML may leave these blank, and a binary record cannot be read without them.
        leader = f"{leader[:10]}22{leader[12:20]}450{leader[23]}"
        if not all(map(bytes.isascii, contents)):
            leader = _as_unicode(leader)
    return _assembled(leader, [field.tag for field in fields], contents)


def _leader(source: SourceRecord) -> str:
    if isinstance(source.original, bytes):
        return source.original[:_LEADER_BYTES].decode("ascii")
    return str(source.record.leader)


def _as_unicode(leader: str) -> str:
    return f"{leader[:9]}a{leader[10:]}"


def _assembled(leader: str, tags: Sequence[str], contents: Sequence[bytes]) -> bytes:
    """pymarc would write the lengths of too large a record with a digit more, which no system can read."""
    directory = ""
    start = 0
    for tag, content in zip(tags, contents, strict=True):
        length = len(content) + 1
        if length > _MOST_FIELD_BYTES:
            raise UnwritableRecord(f"its {tag} has over {_MOST_FIELD_BYTES:,} bytes; {_USE_XML}")
        directory += f"{tag}{length:04d}{start:05d}"
        start += length
    base = _LEADER_BYTES + len(directory) + 1
    size = base + start + 1
    if size > _MOST_RECORD_BYTES:
        raise UnwritableRecord(f"it would have over {_MOST_RECORD_BYTES:,} bytes; {_USE_XML}")
    head = f"{size:05d}{leader[5:12]}{base:05d}{leader[17:]}{directory}"
    if not head.isascii() or any(len(tag) != 3 for tag in tags):
        raise UnwritableRecord(f"its leader or one of its tags is malformed; {_USE_XML}")
    return _END_OF_FIELD.join([head.encode(), *contents]) + _END_OF_FIELD + _END_OF_RECORD


def iso2709_fields(data: bytes, tags: Container[str] | None = None) -> Iterator[tuple[str, bytes]]:
    """The tag and the content of each field, or of those with these tags, as the directory has them."""
    base = int(data[12:17])
    directory = data[_LEADER_BYTES : base - 1].decode("ascii")
    for entry in range(0, len(directory), _ENTRY_BYTES):
        tag = directory[entry : entry + 3]
        if tags is None or tag in tags:
            start = base + int(directory[entry + 7 : entry + 12])
            yield tag, data[start : start + int(directory[entry + 3 : entry + 7]) - 1]


def _xml_parts(record: Element) -> Iterator[Element]:
    return record.iter("controlfield", "datafield")


def _field_text(field: Field) -> str:
    """A field's content as ISO 2709 lays it out. Both forms are made from this."""
    if field.control_field:
        return field.data or ""
    subfields = (f"{_SUBFIELD}{code}{value}" for code, value in field.subfields)
    return field.indicator1 + field.indicator2 + "".join(subfields)


def _element_text(part: Element) -> str:
    """The same for an element. pymarc would drop the text of a control field such as Aleph's FMT."""
    if part.tag == "controlfield":
        return "".join(part.itertext())
    indicators = [part.get("ind1") or " ", part.get("ind2") or " "]
    codes = [subfield.get("code", "") for subfield in part]
    if any(len(mark.encode()) != 1 for mark in (*indicators, *codes)):
        raise UnwritableRecord(
            f"its {part.get('tag')} has a malformed indicator or subfield code; {_USE_XML}"
        )
    subfields = (
        _SUBFIELD + code + "".join(subfield.itertext()) for code, subfield in zip(codes, part, strict=True)
    )
    return "".join([*indicators, *subfields])


@lru_cache(maxsize=65_536)  # The same subjects come again and again.
def _xml_field(tag: str, text: str) -> str:
    """As lxml would write it, so that a merge into this output gives the same bytes."""
    indicators, *subfields = text.split(_SUBFIELD)
    is_control = not subfields and (tag < "010" or not tag.isdigit())
    if _NOT_IN_XML.search(tag + text) or (not is_control and len(indicators) > 2):
        raise UnwritableRecord(f"its {tag} holds what XML cannot; {_USE_BINARY}")
    if is_control:
        return _xml_element("controlfield", f'tag="{_attribute(tag)}"', _text(text))
    first, second = map(_attribute, indicators.ljust(2))
    children = "".join(
        _xml_element("subfield", f'code="{_attribute(subfield[0])}"', _text(subfield[1:]))
        for subfield in subfields
        if subfield
    )
    return _xml_element("datafield", f'tag="{_attribute(tag)}" ind1="{first}" ind2="{second}"', children)


def _xml_element(name: str, attributes: str, content: str) -> str:
    return f"<{name} {attributes}>{content}</{name}>" if content else f"<{name} {attributes}/>"


def _text(text: str) -> str:
    return escape(text).replace("\r", "&#13;")


def _attribute(text: str) -> str:
    return text if text.isalnum() else escape(text, {'"': "&quot;"})


def _encoded(text: str, encoding: str) -> bytes:
    try:
        return encode_marc8(text) if encoding == MARC8 else text.encode(encoding)
    except UnicodeError:
        raise UnwritableRecord(f"{encoding} cannot hold its new subjects; {_USE_XML}") from None


def _decoded(data: bytes, encoding: str) -> str:
    try:
        return decode_marc8(data) if encoding == MARC8 else data.decode(encoding)
    except UnicodeError:
        raise UnwritableRecord(f"it is not valid {encoding}; name its encoding with --encoding") from None
