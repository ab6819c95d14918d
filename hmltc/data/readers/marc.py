"""MARC 21 bibliographic records as papers: one mapping for MARCXML and ISO 2709."""

import re
from collections.abc import Callable, Iterator
from functools import partial

import pymarc

from hmltc.core.errors import InputError
from hmltc.data.files.marc import DamagedRecord, is_binary_marc, is_marcxml, read_iso2709, read_marcxml
from hmltc.data.files.source import head_bytes
from hmltc.data.readers.base import Record, Source, rejected
from hmltc.data.readers.entries import Entry, EntryReader
from hmltc.data.readers.marc_fields import DATE_IN_008, MarcFields
from hmltc.data.readers.other_xml import TAXONOMY

_NAMES = {
    "id": ("001", "035$a"),
    "title": ("245$abnp",),
    "abstract": ("520$ab",),
    "keywords": ("653$a",),
    "labels": ("650",),
    "year": (DATE_IN_008, "264$c", "260$c"),
}
_OTHER_LABELS = (
    *("600", "610", "611", "630", "648", "651", "655", "689"),
    *map(str, range(690, 700)),  # local subjects
    *("050$a", "060$a", "072$a", "080$a", "082$a", "084$a"),  # classifications
)
_OTHER_TYPES = {  # by leader/06
    **dict.fromkeys("uvxy", "holdings"),
    "q": "community information",
    "w": "classification",
    "z": "authority",
}
_MARC8_NOTE = (
    "are not Unicode, and are read as MARC-8. "
    "If their letters come out wrong, name the encoding with --encoding."
)
_UNIMARC = (
    "a UNIMARC record, not MARC 21. Convert it, or name its fields: "
    "--field 'title=200$ae' --field 'abstract=330$a' --field 'keywords=610$a' --field labels=606"
)


def marc_entry(source: Source, line: int, record: pymarc.Record) -> Entry | Record:
    leader = str(record.leader)
    given = source.options.fields
    if kind := _OTHER_TYPES.get(leader[6]):
        return rejected(line, f"a MARC {kind} record, which describes no paper", str(record))
    if "title" not in given and record.get("200") is not None and record.get("245") is None:
        return rejected(line, _UNIMARC, str(record))
    fields = MarcFields(record, labels=given.get("labels", _NAMES["labels"][0]))
    notes = fields.notes(given)
    is_unicode = leader[9] == "a" or record.force_utf8
    if source.format == "marc" and not is_unicode and not source.options.encoding:
        notes += (_MARC8_NOTE,)
    return Entry(line, fields.values, fields.names, deleted=leader[5] == "d", notes=notes)


def refuse_authorities(source: Source, first: pymarc.Record) -> None:
    if str(first.leader)[6] == "z":
        raise InputError(f"{source.file} is {TAXONOMY.format('MARC authority records')}")


def _entries(
    read: Callable[..., Iterator[tuple[int, pymarc.Record | DamagedRecord]]], source: Source
) -> Iterator[Entry | Record]:
    for position, (line, record) in enumerate(read(source.file, source.options.encoding)):
        if isinstance(record, DamagedRecord):
            # The control number says which paper it is only where ids are control numbers.
            is_id = source.options.fields.get("id", "001") == "001"
            yield rejected(line, record.problem, record.excerpt, id=record.id if is_id else None)
            continue
        if position == 0:
            refuse_authorities(source, record)
        yield marc_entry(source, line, record)


def _binary_entries(source: Source) -> Iterator[Entry | Record]:
    if not re.search(b"[\x1d\x1e]", head_bytes(source.file)):
        raise InputError(f"{source.file} is not binary MARC (ISO 2709): no field of it has a terminator.")
    return _entries(read_iso2709, source)


_reader = partial(
    EntryReader,
    names=_NAMES,
    dois=("024$a:doi",),
    others={"labels": _OTHER_LABELS, "id": ("024$a",)},
)
MARCXML_READER = _reader(partial(_entries, read_marcxml))
MARCXML = MARCXML_READER.format(is_marcxml)
MARC = _reader(_binary_entries).format(is_binary_marc)
