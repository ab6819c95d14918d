"""MARC 21 authority records, as MARCXML or ISO 2709."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from pymarc import Field, Record

from hmltc.core.errors import InputError
from hmltc.core.storage import Location
from hmltc.data.files.marc import DamagedRecord, heading, is_binary_marc, read_marc, without_non_sorting_marks
from hmltc.data.files.source import head_bytes
from hmltc.data.taxonomy.columns import MAX_TOPICS
from hmltc.data.taxonomy.formats.builder import TaxonomyBuilder, too_many_topics
from hmltc.data.taxonomy.identifiers import local_part, spellings
from hmltc.data.taxonomy.names import folded, is_uri, one_line
from hmltc.data.taxonomy.subject_headings import KIND_OF_DIGITS, authority_heading
from hmltc.data.taxonomy.tree import Taxonomy, Topic

_KINDS = KIND_OF_DIGITS | {"62": "topic"}  # A medium of performance has no subject field of its own.
_DELETED = "dosx"  # leader/05
_NOT_ESTABLISHED = ("b", "c", "d", "g")  # 008/09: references and subdivisions
_BROADER_RELATION = re.compile(r"ob(al|ge|in|pa)$|.*#broader")  # $4, as GND uses it
_NOTE_TAGS = ("677", "679", "680")
_OTHER_RECORDS = {
    "w": "MARC classification records, which hmltc does not read. Save the classes as a table of code and name."
}
_BIBLIOGRAPHIC = "a file of papers (MARC bibliographic records), not a taxonomy. Give the authority records."


class _Reference(NamedTuple):
    """A field that points to another record."""

    identifiers: tuple[str, ...]
    kind: str
    name: str


@dataclass(frozen=True, slots=True)
class _Authority:
    line: int
    id: str
    name: str
    kind: str
    heading: str
    note: str
    other_names: tuple[str, ...]
    other_ids: tuple[str, ...]
    broader: tuple[_Reference, ...]
    narrower: tuple[_Reference, ...]
    is_deleted: bool
    successors: tuple[_Reference, ...]


def read_authorities(file: Location, language: str | None) -> Taxonomy:
    builder = TaxonomyBuilder(file)
    authorities = list(_read_records(file, builder.problems))
    targets = _Targets(authorities)
    broader = defaultdict(list)
    for authority in authorities:
        for reference in authority.narrower:
            broader[targets.find(reference)].append(authority.id)
    for authority in authorities:
        parents = (*map(targets.find, authority.broader), *broader.get(authority.id, ()))
        topic = Topic(
            id=authority.id,
            name=authority.name,
            parents=parents,
            description=authority.note,
            other_names=authority.other_names,
            other_ids=authority.other_ids,
            kind=authority.kind,
            heading=authority.heading,
        )
        builder.add(topic, authority.line)
        if authority.is_deleted:
            builder.retire(authority.id, targets.successors(authority))
    # Large authority files have a few cycles.
    return builder.build(break_cycles=True)


def _read_records(file: Location, problems: list[str]) -> Iterator[_Authority]:
    unit = "record" if is_binary_marc(head_bytes(file).decode("latin-1")) else "line"
    passed_over: Counter[str] = Counter()
    for count, (line, record) in enumerate(read_marc(file)):
        if isinstance(record, DamagedRecord):
            raise InputError(f"{file}, {unit} {line}: {record.problem}. Export the authority records again.")
        if count - passed_over.total() >= MAX_TOPICS:
            raise too_many_topics(file)
        record_type = str(record.leader)[6]
        is_authority = record_type == "z" or (record_type == " " and not record.get("245"))
        if not is_authority and not count:
            raise InputError(f"{file} is {_OTHER_RECORDS.get(record_type, _BIBLIOGRAPHIC)}")
        if not is_authority:
            passed_over["that are not authority records"] += 1
        elif authority := _authority(line, record):
            yield authority
        else:
            passed_over["with no established heading, such as references and subdivisions"] += 1
    problems += [f"Records {reason} are left out: {count:,}." for reason, count in passed_over.items()]


def _authority(line: int, record: Record) -> _Authority | None:
    headings = _fields(record, "1")
    name = _name(headings[0]) if headings else ""
    identifiers = _identifiers(record)
    is_deleted = str(record.leader)[5] in _DELETED
    is_established = name and _control(record, "008")[9:10] not in _NOT_ESTABLISHED
    if not (is_established or (is_deleted and identifiers)):
        return None
    notes = [text for field in record.get_fields(*_NOTE_TAGS) for text in field.get_subfields("i", "a")]
    see_also = _fields(record, "5")
    return _Authority(
        line=line,
        id=identifiers[0] if identifiers else name,
        name=name,
        kind=_KINDS[headings[0].tag[1:]] if headings else "",
        heading=_coded(headings[0]) if headings else "",
        note=one_line(" ".join(notes)),
        other_names=tuple(filter(None, map(_name, _fields(record, "4") + _fields(record, "7")))),
        other_ids=tuple(identifiers[1:]),
        broader=tuple(_reference(field) for field in see_also if _is_broader(field)),
        narrower=tuple(_reference(field) for field in see_also if field.get("w", "").startswith("h")),
        is_deleted=is_deleted,
        successors=tuple(_successors(record)),
    )


def _fields(record: Record, hundred: str) -> list[Field]:
    return [field for field in record.fields if field.tag[:1] == hundred and field.tag[1:] in _KINDS]


def _name(field: Field) -> str:
    return one_line(heading(field.subfields))


def _coded(field: Field) -> str:
    subfields = [(code, one_line(without_non_sorting_marks(text))) for code, text in field.subfields]
    return authority_heading(field.tag, (field.indicator1, field.indicator2), subfields)


def _control(record: Record, tag: str) -> str:
    field = record.get(tag)
    return (field.data or "") if field else ""


def _identifiers(record: Record) -> list[str]:
    """The control number, and then all else by which a $0 may name this record, cancelled numbers too."""
    number = _control(record, "001").strip()
    agency = _control(record, "003").strip()
    others = [f"({agency}){number}"] if number and agency else []
    for field in record.get_fields("010"):
        others += field.get_subfields("a", "z")
    for field in record.get_fields("024", "035"):
        others += field.get_subfields("a", "z", "0")
    compact = ["".join(identifier.split()) for identifier in (number, *others)]
    # Exports need a URI for $0, and the large authority files make theirs from the current number.
    current = [value for field in record.get_fields("035") for value in field.get_subfields("a")]
    current += [f"(DLC){value}" for field in record.get_fields("010") for value in field.get_subfields("a")]
    uris = [] if any(map(is_uri, compact)) else [s for id_ in current for s in spellings(id_) if is_uri(s)]
    return list(dict.fromkeys(filter(None, (number, *compact, *uris))))


def _is_broader(field: Field) -> bool:
    return field.get("w", "").startswith("g") or any(map(_BROADER_RELATION.match, field.get_subfields("4")))


def _reference(field: Field) -> _Reference:
    identifiers = tuple(value.removeprefix("(uri)") for value in field.get_subfields("0", "1"))
    return _Reference(identifiers, _KINDS[field.tag[1:]], _name(field))


def _successors(record: Record) -> Iterator[_Reference]:
    """682 has a replacement heading in each $a, or a replacement's number in each $0."""
    for field in record.get_fields("682"):
        if identifiers := field.get_subfields("0"):
            yield from (_Reference((identifier,), "", "") for identifier in identifiers)
        else:
            yield from (_Reference((), "", one_line(name).rstrip(".,;")) for name in field.get_subfields("a"))


class _Targets:
    """Finds the record that a reference points to: by an identifier, or else by its heading."""

    def __init__(self, authorities: Iterable[_Authority]) -> None:
        self._by_id: dict[str, str] = {}
        self._by_name: dict[str, list[_Authority]] = defaultdict(list)
        self._by_variant: dict[str, list[str]] = defaultdict(list)
        ordered = sorted(authorities, key=lambda authority: authority.is_deleted)
        deleted_names = {authority.name for authority in ordered if authority.is_deleted}
        for authority in ordered:
            self._by_id[authority.id] = authority.id
            for identifier in authority.other_ids:
                self._by_id.setdefault(identifier.replace("https://", "http://"), authority.id)
            self._by_name[folded(authority.name)].append(authority)
            for name in deleted_names.intersection(authority.other_names):
                self._by_variant[name].append(authority.id)

    def find(self, reference: _Reference) -> str:
        """The record's id. If the file lacks it, what the reference says, which then gets a warning."""
        for identifier in reference.identifiers:
            for spelling in (identifier, *spellings(identifier)):
                if spelling in self._by_id:
                    return self._by_id[spelling]
        named = self._by_name.get(folded(reference.name), []) if reference.name else []
        for identifier in reference.identifiers:
            found = self._by_id.get(local_part(identifier))
            if found and (not named or any(authority.id == found for authority in named)):
                return found
        named = [authority for authority in named if not authority.is_deleted] or named
        named = [authority for authority in named if authority.kind == reference.kind] or named
        return named[0].id if len(named) == 1 else reference.name or "".join(reference.identifiers[:1])

    def successors(self, deleted: _Authority) -> list[str]:
        """Those that 682 names, or else those that have the deleted heading as a variant."""
        named = [self.find(reference) for reference in deleted.successors]
        return named or [id_ for id_ in self._by_variant.get(deleted.name, ()) if id_ != deleted.id]
