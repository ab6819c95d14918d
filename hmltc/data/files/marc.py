"""MARC records through pymarc, from ISO 2709 or MARCXML, and the text of their headings."""

import codecs
import html
import logging
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import pymarc
from pymarc import Field, Indicators, Subfield

from hmltc.core.errors import InputError
from hmltc.core.storage import Location
from hmltc.data.files.source import MAX_RECORD_BYTES, TOO_LARGE, head_bytes, open_bytes
from hmltc.data.files.text import head_text
from hmltc.data.files.xml import Element, first_names, read_elements

_LEADER = r"\d{5}[a-z][a-z][ -~]{3}22\d{5}[ -~]{3}45[ -~]{2}"
_LEADERS = re.compile(rf"{_LEADER}(?=\w{{3}}\d{{9}})".encode())
_BINARY_START = re.compile(r"(?:\A|\x1d)\s*[ -~]{24}(?:\w{3}\d{9})+\x1e")
_AUTHORITY_LEADER = re.compile(r"\A\s*\d{5}[a-z]z|<(?:[\w.-]+:)?leader\b[^<>]*>[^<]{6}z")
_END_OF_RECORD = b"\x1d"
_END_OF_FIELD = b"\x1e"
_PADDING = b" \t\r\n\0\x1a"  # Systems put these between records.
_LEADER_BYTES = 24
_DIRECTORY_ENTRY_BYTES = 12
_CHUNK = 1 << 18

_XML_PARTS = ("leader", "controlfield", "datafield")
_XML_ROOTS = ("collection", "record", "searchRetrieveResponse", "OAI-PMH")

_CHARACTER_REFERENCE = re.compile(r"&#x[0-9A-Fa-f]{2,6};")
_SUBDIVISIONS = frozenset("vxyz")
_NOT_IN_HEADING = frozenset("eiuw")  # relator, relationship, affiliation, control
_NON_SORTING_CONTROLS = re.compile("[\x88\x89\x98\x9c]")
_NON_SORTING_BRACKETS = re.compile(r"(?<!\S)(?:<<|¬)([^\W\d][\w'’ .-]{0,20})(?:>>|¬)")
_OWN_FULL_STOP = re.compile(r"(?:\.\.|(?:\b[^\W\d]\.){2}|\b(?:etc|et al|Inc|Ltd|Co|Jr|Sr|spp?)\.)$")

# pymarc would print a line for every field whose indicators it had to mend.
logging.getLogger("pymarc").addHandler(logging.NullHandler())


@dataclass(frozen=True)
class DamagedRecord:
    problem: str
    excerpt: str
    id: str | None = None  # the control number, where it is certain and no other record can be lost with it


def is_binary_marc(head: str) -> bool:
    """By the first record or, if that is damaged, by a later one."""
    return bool(re.match(rf"\s*{_LEADER}\w{{3}}\d{{9}}", head) or _BINARY_START.search(head))


def is_marcxml(head: str) -> bool:
    names = first_names(head)[:30]
    if names == ["collection"]:
        return "MARC21" in head
    return "record" in names and "mods" not in names and any(name in _XML_PARTS for name in names)


def is_authority(head: str) -> bool:
    """Whether the file starts with an authority record, in either form."""
    return bool(_AUTHORITY_LEADER.search(head))


def read_marc(
    file: Location, encoding: str | None = None
) -> Iterator[tuple[int, pymarc.Record | DamagedRecord]]:
    """The records of a file in either form, each with its line or its number."""
    if is_binary_marc(head_bytes(file).decode("latin-1")):
        return read_iso2709(file, encoding)
    return read_marcxml(file, encoding)


def read_marcxml(
    file: Location, encoding: str | None = None
) -> Iterator[tuple[int, pymarc.Record | DamagedRecord]]:
    is_recognised = is_marcxml(head_text(file, encoding))  # Systems wrap records in elements of their own.

    def wanted(path: list[str]) -> bool:
        if not is_recognised and path[0] not in _XML_ROOTS:
            raise InputError(f"{file} is not MARCXML: its outermost element is <{path[0]}>.")
        return path[-1] == "record"

    for line, element in read_elements(file, wanted, encoding):
        if holds_marc(element):
            yield line, from_marcxml(element)
        elif element.find("header[@status='deleted']") is None:
            yield line, DamagedRecord("no MARC field", "".join(element.itertext()))


def holds_marc(element: Element) -> bool:
    return next(element.iter(_XML_PARTS), None) is not None


def from_marcxml(element: Element) -> pymarc.Record:
    """pymarc's own XML reader has no limits and gives no lines, so the record is built from lxml's element."""
    record = pymarc.Record()
    record.leader = pymarc.Leader(element.findtext(".//leader", "").ljust(_LEADER_BYTES)[:_LEADER_BYTES])
    for part in element.iter("controlfield", "datafield"):
        indicators = Indicators(part.get("ind1") or " ", part.get("ind2") or " ")
        subfields = [Subfield(child.get("code", ""), dereferenced(_text(child))) for child in part]
        field = Field(part.get("tag", ""), indicators, subfields)
        if field.control_field:
            field.data = _text(part)
        record.fields.append(field)
    return record


def _text(element: Element) -> str:
    if not len(element):
        return element.text or ""
    for block in element.iter("p", "br", "div", "li"):  # HTML that was pasted into a summary
        block.text = f" {block.text or ''}"
        block.tail = f" {block.tail or ''}"
    return "".join(element.itertext())


def read_iso2709(
    file: Location, encoding: str | None = None
) -> Iterator[tuple[int, pymarc.Record | DamagedRecord]]:
    for number, data in enumerate(iso2709_records(file), start=1):
        yield number, decode_iso2709(data, encoding)


def iso2709_records(file: Location) -> Iterator[bytes]:
    """Records by their terminators. pymarc's reader goes by stated lengths, and stops at a wrong one."""
    rest = b""
    with open_bytes(file) as opened:
        while chunk := opened.read(_CHUNK):
            *pieces, rest = (rest + chunk).split(_END_OF_RECORD)
            for piece in pieces:
                if piece := piece.lstrip(_PADDING):
                    yield from _parted(piece + _END_OF_RECORD)
            if len(rest) > MAX_RECORD_BYTES:
                raise InputError(f"{file}: {TOO_LARGE}.")
    if rest := rest.strip(_PADDING):
        yield from _parted(rest)


def _parted(data: bytes) -> list[bytes]:
    """A record that has lost its end runs into the next one."""
    if data[:5] == b"%05d" % len(data):
        return [data]
    starts = [0, *(leader.start() for leader in _LEADERS.finditer(data, 1))]
    return [data[start:stop] for start, stop in zip(starts, [*starts[1:], None], strict=True)]


def decode_iso2709(data: bytes, encoding: str | None) -> pymarc.Record | DamagedRecord:
    problem = _structural_fault(data)
    if problem is None:
        try:
            return _pymarc_record(data, encoding)
        except UnicodeError as error:
            name = encoding or ("UTF-8" if data[9:10] == b"a" else "MARC-8")
            reason = getattr(error, "reason", error)
            problem = f"the record is not valid {name} ({reason}); name its encoding with --encoding"
        except (pymarc.PymarcException, ValueError, IndexError) as error:
            problem = f"the record is damaged ({error})"
    excerpt = re.sub(r"[\0-\x1f]", " ", data[:1000].decode(errors="replace"))
    return DamagedRecord(problem, excerpt, _certain_id(data))


def _pymarc_record(data: bytes, encoding: str | None) -> pymarc.Record:
    if encoding:
        # pymarc heeds an encoding only if the leader does not say Unicode, and takes iso8859-1 for MARC-8.
        name = codecs.lookup(encoding).name
        return pymarc.Record(
            data[:9] + b" " + data[10:], file_encoding="latin_1" if name == "iso8859-1" else name
        )
    # Many systems write UTF-8 and leave the leader's flag blank. MARC-8's accents are never valid UTF-8.
    is_utf8 = not data.isascii() and "\ufffd" not in data.decode(errors="replace")
    # pymarc reads MARC-8 a letter at a time, which is needless where it is plain ASCII without escapes.
    is_plain = data.isascii() and b"\x1b" not in data
    record = pymarc.Record(
        data, force_utf8=is_utf8, hide_utf8_warnings=True, file_encoding="ascii" if is_plain else "iso8859-1"
    )
    if b"&#x" in data:
        for field in record.fields:
            field.subfields = [Subfield(code, dereferenced(value)) for code, value in field.subfields]
    return record


def dereferenced(text: str) -> str:
    """MARC-8 writes a character that it lacks as &#x03B2;, and that often survives a conversion to Unicode."""
    return _CHARACTER_REFERENCE.sub(lambda reference: html.unescape(reference[0]), text)


def _structural_fault(data: bytes) -> str | None:
    """pymarc trusts the directory, and would give parts of the wrong fields."""
    if not data.endswith(_END_OF_RECORD):
        return "the record is cut short"
    if data[:5] != b"%05d" % len(data):
        stated = data[:5].decode("latin-1")
        return f"the record has {len(data)} bytes, but its leader says {stated!r}"
    base = data.find(_END_OF_FIELD) + 1
    if data[12:17] != b"%05d" % base or any(_field_at(data, entry) is None for entry in _directory(data)):
        return "the record's directory does not match its fields"
    return None


def _directory(data: bytes) -> list[bytes]:
    starts = range(_LEADER_BYTES, data.find(_END_OF_FIELD), _DIRECTORY_ENTRY_BYTES)
    return [data[start : start + _DIRECTORY_ENTRY_BYTES] for start in starts]


def _field_at(data: bytes, entry: bytes) -> bytes | None:
    """The field that a directory entry points at, if it lies exactly between two terminators."""
    if len(entry) < _DIRECTORY_ENTRY_BYTES or not entry[3:].isdigit():
        return None
    start = data.find(_END_OF_FIELD) + 1 + int(entry[7:])
    end = start + int(entry[3:7]) - 1
    if data[start - 1 : start] != _END_OF_FIELD or data.find(_END_OF_FIELD, start) != end:
        return None
    return data[start:end]


def _certain_id(data: bytes) -> str | None:
    """The control number, if the leader or the directory accounts for every byte.

    Otherwise bytes may have been lost, and other records with them, so that no one id stands for the damage.
    """
    directory = _directory(data)
    fields = [_field_at(data, entry) for entry in directory]
    described = data.find(_END_OF_FIELD) + sum(len(field or b"") + 1 for field in fields) + 2
    fits_directory = None not in fields and described == len(data)
    if not data.endswith(_END_OF_RECORD) or not (fits_directory or data[:5] == b"%05d" % len(data)):
        return None
    numbers = [field for entry, field in zip(directory, fields, strict=True) if entry.startswith(b"001")]
    if len(numbers) != 1 or not numbers[0] or not re.fullmatch(rb"[ -~]+", numbers[0]):
        return None
    return numbers[0].decode().strip() or None


def without_non_sorting_marks(text: str) -> str:
    """The marks go, and the article between them stays."""
    return _NON_SORTING_BRACKETS.sub(r"\1", _NON_SORTING_CONTROLS.sub("", text))


def without_closing_punctuation(text: str) -> str:
    """Cataloguing rules end a field with a full stop, and a subfield with the mark that leads to the next."""
    text = text.rstrip(" \t\n/:;=,")
    return text if _OWN_FULL_STOP.search(text[-12:]) else text.removesuffix(".").rstrip()


def heading(subfields: Iterable[Subfield]) -> str:
    """The name in a subject or authority field, with ` -- ` before each subdivision."""
    parts: list[str] = []
    follows_qualifier = False
    for code, value in subfields:
        text = " ".join(without_non_sorting_marks(value).split())
        if (
            not text or not code.islower() or code in _NOT_IN_HEADING
        ):  # Capitals are codes of German networks.
            continue
        if code in _SUBDIVISIONS or not parts:
            parts.append(text)
        elif code != "g" or text.startswith("("):
            parts[-1] += f" {text}"
        elif follows_qualifier:  # GND writes its qualifiers in one pair of brackets.
            parts[-1] = f"{parts[-1].removesuffix(')')}, {text})"
        else:
            parts[-1] += f" ({text})"
        follows_qualifier = code == "g" and parts[-1].endswith(")")
    return " -- ".join(map(without_closing_punctuation, parts))


def subject_label(name: str, identifiers: Iterable[str]) -> str:
    """`Name <id> <id>`, which a taxonomy resolves by the first id that it knows, and else by the name."""
    ids = (identifier.strip(" \n<>.").removeprefix("(uri)").strip() for identifier in identifiers)
    return " ".join([name, *(f"<{id_}>" for id_ in dict.fromkeys(ids) if id_)]).strip()
