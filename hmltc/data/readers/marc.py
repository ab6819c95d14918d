"""MARC 21 bibliographic records as papers: one mapping for MARCXML and ISO 2709."""

import re
from collections.abc import Callable, Iterator
from functools import partial

import pymarc

from hmltc.core.errors import InputError
from hmltc.data.files.marc import DamagedRecord, is_binary_marc, is_marcxml, read_iso2709, read_marcxml
from hmltc.data.files.marc_codes import ID_FIELDS, is_koha_number, marc_key
from hmltc.data.files.source import head_bytes
from hmltc.data.files.wrong_kinds import TAXONOMY
from hmltc.data.readers.base import Record, Source, rejected
from hmltc.data.readers.entries import Entry, EntryReader
from hmltc.data.readers.marc_fields import DATE_IN_008, MarcFields

_NAMES = {
    "id": ID_FIELDS,
    "title": ("245$abnp",),
    "abstract": ("520$ab",),
    "keywords": ("653$a",),
    "labels": ("600,610,611,630,647,648,650,651,655,689",),
    "authors": ("100,110,111,700,710,711",),
    "venue": ("773$t", "830$a", "490$a", "440$a"),
    "publisher": ("264$b", "260$b"),
    "year": (DATE_IN_008, "264$c", "260$c"),
    "classes": ("050,060,072,080,082,083,084$a",),
}
_OTHER_LABELS = (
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
_KOHA_NUMBER = "999$c"
_KOHA_NOTE = (
    "have Koha's own number, but are known by their 001 or 035. "
    f"To use Koha's number in a new index, add --field 'id={_KOHA_NUMBER}'"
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
    names = {field: given.get(field, _NAMES[field][0]) for field in ("labels", "authors", "classes")}
    fields = MarcFields(record, **names, scheme=source.subject_scheme)
    notes = fields.notes(given)
    is_unicode = leader[9] == "a" or record.force_utf8
    if source.format == "marc" and not is_unicode and not source.options.encoding:
        notes += (_MARC8_NOTE,)
    has_koha_number = is_koha_number(record.get_fields("999"))
    if has_koha_number and "id" not in given and marc_key(record) != marc_key(record, _KOHA_NUMBER):
        notes += (_KOHA_NOTE,)
    is_999_no_id = "id" not in given and not (has_koha_number and source.options.koha_ids)

    def values(name: str) -> list[str]:
        return [] if name == _KOHA_NUMBER and is_999_no_id else fields.values(name)

    agency = marc_key(record, given.get("id")).agency if given.get("id") != "" else ""
    return Entry(line, values, fields.names, deleted=leader[5] == "d", notes=notes, agency=agency)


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
            yield rejected(line, record.problem, record.excerpt, record.id if is_id else None, local_id=True)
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
